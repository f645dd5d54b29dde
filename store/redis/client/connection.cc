#include "store/redis/client/connection.h"

#include <absl/time/time.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <hiredis/hiredis_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <cerrno>
#include <cstdlib>

#include "base/text.h"
#include "store/store.h"

namespace perigee::redis {
namespace {

// Scripts with flags, which are refused whole instead of failing half-way, came with Redis 7.
constexpr int kOldestMajorVersion = 7;

// The reply to HELLO is a list of names and values.
std::string HelloField(const ReplyView& hello, std::string_view name) {
  for (size_t i = 0; i < hello.size(); i += 2) {
    if (hello[i].text() == name) return std::string(hello[i + 1].text());
  }
  return {};
}

}  // namespace

absl::StatusOr<Connection> Connection::Open(const Options& options, const Address& address) {
  const timeval timeout = absl::ToTimeval(absl::FromChrono(options.timeout));
  redisOptions wanted{};
  REDIS_OPTIONS_SET_TCP(&wanted, address.host.c_str(), address.port);
  wanted.connect_timeout = &timeout;
  wanted.command_timeout = &timeout;
  Connection connection(redisConnectWithOptions(&wanted), address, options.read_only);
  redisContext* context = connection.context_.get();
  if (context == nullptr) return connection.Failure("out of memory");
  if (context->err != 0 || redisEnableKeepAlive(context) != REDIS_OK) {
    return connection.Failure(context->errstr);
  }
  fcntl(context->fd, F_SETFD, FD_CLOEXEC);

  if (options.tls) RETURN_IF_ERROR(connection.StartTls(options, address.host));
  RETURN_IF_ERROR(connection.LogIn(options));
  RETURN_IF_ERROR(connection.CheckServer(options));
  if (options.database != 0) {
    RETURN_IF_ERROR(connection.Ask({"SELECT", std::to_string(options.database)}).status());
  }
  return connection;
}

// hiredis's own TLS set-up checks the certificate's chain, but not whose certificate it is.
// The files are read for each connection, so renewed ones are picked up.
absl::Status Connection::StartTls(const Options& options, const std::string& host) {
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> owned(SSL_CTX_new(TLS_client_method()),
                                                                SSL_CTX_free);
  SSL_CTX* tls = owned.get();
  if (tls == nullptr) return Failure("cannot set up TLS");
  SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  if ((options.tls_ca.empty() ? SSL_CTX_set_default_verify_paths(tls)
                              : SSL_CTX_load_verify_file(tls, options.tls_ca.c_str())) != 1) {
    return Failure(fmt::format("cannot load tls_ca {}", Quote(options.tls_ca)));
  }
  if (!options.tls_cert.empty() &&
      (SSL_CTX_use_certificate_chain_file(tls, options.tls_cert.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(tls, options.tls_key.c_str(), SSL_FILETYPE_PEM) != 1)) {
    return Failure(fmt::format("cannot load tls_cert {} with tls_key {}", Quote(options.tls_cert),
                               Quote(options.tls_key)));
  }

  const std::string& name = options.tls_server_name.empty() ? host : options.tls_server_name;
  std::unique_ptr<SSL, decltype(&SSL_free)> session(SSL_new(tls), SSL_free);
  if (session == nullptr ||
      (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session.get()), name.c_str()) != 1 &&
       (SSL_set1_host(session.get(), name.c_str()) != 1 ||
        SSL_set_tlsext_host_name(session.get(), name.c_str()) != 1))) {
    return Failure("cannot set up TLS");
  }
  if (redisInitiateSSL(context_.get(), session.get()) == REDIS_OK) {
    std::ignore = session.release();  // It is hiredis's now.
    return absl::OkStatus();
  }
  if (const auto verdict = SSL_get_verify_result(session.get()); verdict != X509_V_OK) {
    return Failure(
        fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict)));
  }
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  return Failure(fmt::format("the TLS handshake failed: {}", reason ? reason : "no answer"));
}

absl::Status Connection::LogIn(const Options& options) {
  if (options.user.empty() && options.password.empty()) return absl::OkStatus();
  Command auth{"AUTH"};
  if (!options.user.empty()) auth.Add(options.user);
  auth.Add(options.password);
  Queue(auth);
  ASSIGN_OR_RETURN(const Reply reply, Receive());
  if (!reply.is_error()) return absl::OkStatus();
  // The rest of an error can quote the command's arguments.
  return Failure(fmt::format("it refused the user or password ({})", ErrorCodeOf(reply)));
}

absl::Status Connection::CheckServer(const Options& options) {
  ASSIGN_OR_RETURN(const Reply hello, Ask({"HELLO", "2"}));
  const std::string version = HelloField(hello, "version");
  if (std::strtol(version.c_str(), nullptr, 10) < kOldestMajorVersion) {
    return Failure(fmt::format("its version is {}; {}.0 or later is needed", Quote(version),
                               kOldestMajorVersion));
  }
  const std::string mode = HelloField(hello, "mode");
  if (mode != (options.cluster ? "cluster" : "standalone")) {
    return Failure(
        fmt::format("it runs in {} mode; redis:// is for a standalone server, and "
                    "redis+cluster:// for a cluster",
                    Quote(mode)));
  }
  return options.cluster || options.read_only ? absl::OkStatus() : CheckRole(hello);
}

absl::Status Connection::CheckRole(const ReplyView& hello) const {
  if (hello.is_error()) return Failure(Printable(hello.text(), 200));
  if (HelloField(hello, "role") == "master") return absl::OkStatus();
  return Failure("it is a replica, not the primary");
}

absl::Status Connection::ReceiveRole() {
  ASSIGN_OR_RETURN(const Reply hello, Receive());
  return CheckRole(hello);
}

absl::StatusOr<Reply> Connection::Ask(const Command& command) {
  Queue(command);
  ASSIGN_OR_RETURN(Reply reply, Receive());
  if (ErrorCodeOf(reply) == "NOAUTH") return Failure("it needs a password");
  if (reply.is_error()) return Failure(Printable(reply.text(), 200));
  return reply;
}

void Connection::Queue(const Command& command, bool with_source) {
  Command head{};
  if (command.script != nullptr) {
    // A user who may only read the keys may run only the _RO forms.
    head.Add(with_source ? "EVAL" : "EVALSHA", read_only_ ? "_RO" : "");
    head.Add(with_source ? command.script->source : command.script->sha1);
  }
  // A failure stays in the context, and nothing is sent after it.
  const auto append = [this](std::string_view part) {
    redisAppendFormattedCommand(context_.get(), part.data(), part.size());
  };
  append(fmt::format("*{}\r\n{}", head.arguments() + command.arguments(), head.encoded()));
  // hiredis copies what it sends. A slice at a time, the copy stays in the processor's cache.
  constexpr size_t kSliceBytes = size_t{64} << 10;
  std::string_view rest = command.encoded();
  for (; rest.size() > kSliceBytes && context_->err == 0; rest.remove_prefix(kSliceBytes)) {
    append(rest.substr(0, kSliceBytes));
    for (int done = 0; done == 0 && redisBufferWrite(context_.get(), &done) == REDIS_OK;) {
    }
  }
  append(rest);
}

absl::StatusOr<Reply> Connection::Receive() {
  void* reply = nullptr;
  ERR_clear_error();
  errno = 0;  // hiredis takes a stale EINTR for a reason to repeat a failed TLS read.
  if (redisGetReply(context_.get(), &reply) != REDIS_OK) return LastFailure();
  return Reply(static_cast<redisReply*>(reply));
}

bool Connection::Closed() const {
  pollfd socket{.fd = context_->fd, .events = POLLIN};
  return poll(&socket, 1, 0) != 0;
}

absl::Status Connection::Failure(std::string_view cause) const {
  return Error(kStoreUnavailable, "Redis at {}: {}", name_, cause);
}

absl::Status Connection::LastFailure() const {
  if (errno == EAGAIN) return Failure("no answer within timeout_ms");
  const char* tls_reason = ERR_reason_error_string(ERR_peek_last_error());
  return Failure(tls_reason != nullptr ? tls_reason : context_->errstr);
}

void Connection::Free::operator()(redisContext* context) const { redisFree(context); }

}  // namespace perigee::redis
