#include "service/transport/grpc/transport.h"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>

#include <climits>
#include <deque>
#include <future>
#include <optional>

#include "base/address.h"
#include "service/ops/log.h"
#include "service/transport/grpc/calls.h"
#include "service/transport/grpc/polling_threads.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

// Rationed, since every failed handshake makes an entry.
void LogForGrpc(gpr_log_func_args* entry) {
  static auto* const log = new RationedLog(5);
  if (entry->severity != GPR_LOG_SEVERITY_ERROR) return Log(Severity::kDebug, entry->message);
  log->Write(Severity::kWarn, "grpc", {{"text", entry->message}});
}

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(Router router, Middleware& middleware, TransportOptions options)
      : router_(std::move(router)), options_(std::move(options)), board_(middleware) {}

  ~GrpcTransport() override {
    if (server_ == nullptr) return;
    auto shutdown = std::async(std::launch::async, [this] {
      server_->Shutdown(std::chrono::system_clock::now() + options_.drain_timeout);
    });
    board_.Drain();
    while (const int64_t calls = board_.calls) board_.calls.wait(calls);
    // gRPC would go on waiting for idle clients to acknowledge that it is going away.
    constexpr std::chrono::seconds kLinger{1};
    if (shutdown.wait_for(kLinger) == std::future_status::timeout) {
      grpc_server_cancel_all_calls(server_->c_server());
    }
    shutdown.get();
    board_.queue->Shutdown();
    pollers_.reset();
    server_.reset();
  }

  absl::Status Start() {
    // Debian's abseil otherwise tracks the order of every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    gpr_set_log_function(LogForGrpc);
    grpc::ServerBuilder builder;
    Configure(builder);
    int port = 0;
    if (!options_.listen.empty()) {
      RETURN_IF_ERROR(CheckCanListen(options_.listen));
      ASSIGN_OR_RETURN(credentials_, LoadTls(options_.tls));
      builder.AddListeningPort(options_.listen, credentials_, &port);
    }
    for (const Router::Route& route : router_.routes()) {
      builder.RegisterService(&methods_.emplace_back(route, board_.middleware));
    }
    board_.queue = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return Error(kInvalidConfig, "cannot listen on {}", options_.listen);
    if (!options_.listen.empty()) address_ = WithPort(options_.listen, port);

    // With enough calls awaited, gRPC matches a whole burst of requests while its code is in cache.
    constexpr int kAwaitedCalls = 64;
    for (MethodService& method : methods_) {
      for (int i = 0; i < kAwaitedCalls; ++i) board_.Accept(method);
    }
    pollers_.emplace(options_.pollers, [this] { return NextEvent(); });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  Client Connect() const override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    const Authenticator* authenticator = board_.middleware.authenticator;
    return Client(server_->InProcessChannel(arguments),
                  authenticator != nullptr ? authenticator->own_token() : "");
  }

 private:
  void Configure(grpc::ServerBuilder& builder) const {
    constexpr int kMaxProbeBytes = 4096;
    builder.SetMaxReceiveMessageSize(options_.for_probes ? kMaxProbeBytes : kMaxRequestBytes);
    // Otherwise a second server would silently share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    if (const int64_t age = options_.max_connection_age.count(); age > 0) {
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                                 static_cast<int>(std::min<int64_t>(age, INT_MAX)));
    }
    // Bounds the requests that are still arriving, which admission has yet to see.
    grpc::ResourceQuota quota;
    builder.SetResourceQuota(
        quota.Resize(4 * std::max(board_.middleware.admission.limit().bytes, kMaxRequestBytes)));
  }

  Task NextEvent() {
    void* tag = nullptr;
    bool ok = false;
    if (!(options_.for_probes ? NextWithoutPolling(tag, ok) : board_.queue->Next(&tag, &ok))) {
      return nullptr;
    }
    // Moved out first, since running it may set the call's next tag or delete the call.
    return [tag, ok] { std::exchange(*static_cast<Tag*>(tag), nullptr)(ok); };
  }

  // A thread that waits within gRPC reads the sockets of every server in the process, and would
  // have to hand each of the main one's requests over.
  bool NextWithoutPolling(void*& tag, bool& ok) const {
    while (true) {
      const auto outcome = board_.queue->AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
      if (outcome != grpc::CompletionQueue::TIMEOUT) {
        return outcome == grpc::CompletionQueue::GOT_EVENT;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  const Router router_;
  const TransportOptions options_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::deque<MethodService> methods_;
  Switchboard board_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<PollingThreads> pollers_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> Transport::Start(Router router, Middleware& middleware,
                                                            const TransportOptions& options) {
  auto transport = std::make_unique<GrpcTransport>(std::move(router), middleware, options);
  RETURN_IF_ERROR(transport->Start());
  return transport;
}

}  // namespace perigee
