#include "cli/connection.h"

#include <absl/strings/ascii.h>

#include "base/address.h"
#include "base/files.h"
#include "cli/flags.h"
#include "cli/logging.h"
#include "service/access/keyring.h"

namespace perigee {

Connection::Connection(ServerOptions local) : address_(), local_options_(std::move(local)) {
  local_options_.listen.clear();
  local_options_.store = "memory:";
}

std::vector<Flag> Connection::WithFlags(std::vector<Flag> flags) {
  flags.push_back({.name = "--addr",
                   .value = "HOST:PORT",
                   .help = fmt::format("The server (default: {})",
                                       address_.empty() ? "one in this process" : address_),
                   .set =
                       [this](const std::string& address) {
                         if (address.empty()) return Error(kInvalidConfig, "the address is empty");
                         address_ = address;
                         return absl::OkStatus();
                       },
                   .environment = true});
  for (Flag flag : std::initializer_list<Flag>{
           {"--token-file", "FILE", "Holds a bearer token", Into(token_file_)},
           {"--token", "TOKEN", "The token itself; ps shows a flag, but not a variable",
            Into(given_.token)},
           {"--tls", "", "Uses TLS, as the next four also do", Into(given_.tls)},
           {"--ca", "FILE", "Who signed the server's certificate (default: the system's list)",
            Into(given_.ca)},
           {"--cert", "FILE", "A client certificate", Into(given_.certificate)},
           {"--key", "FILE", "Its private key", Into(given_.key)},
           {"--server-name", "NAME", "What the server's certificate names (default: the host)",
            Into(given_.server_name)},
           {"--plaintext", "", "Allows a token beyond loopback without TLS, as in a mesh",
            Into(plaintext_)},
       }) {
    flag.environment = true;
    flags.push_back(std::move(flag));
  }
  return flags;
}

absl::StatusOr<ClientCredentials> Connection::ReadCredentials() const {
  constexpr size_t kMaxCredentialBytes = size_t{16} << 20;
  ClientCredentials read = given_;
  if (read.certificate.empty() != read.key.empty()) {
    return Error(kInvalidConfig, "--cert and --key go together");
  }
  for (std::string* file : {&read.ca, &read.certificate, &read.key}) {
    if (file->empty()) continue;
    ASSIGN_OR_RETURN(*file, ReadUserText(*file, kMaxCredentialBytes));
    read.tls = true;
  }
  read.tls = read.tls || !read.server_name.empty();
  if (!given_.ca.empty()) RETURN_IF_ERROR(CheckCertificates(given_.ca, read.ca));
  if (!given_.key.empty()) {
    RETURN_IF_ERROR(CheckKeyPair(given_.certificate, read.certificate, given_.key, read.key));
  }

  if (!token_file_.empty()) {
    ASSIGN_OR_RETURN(read.token, ReadUserText(token_file_, kMaxCredentialBytes));
  }
  absl::StripAsciiWhitespace(&read.token);
  RETURN_IF_ERROR(CheckTokenText(read.token));
  if (!read.token.empty() && !read.tls && !plaintext_ && !IsLoopback(address_).value_or(false)) {
    return Error(kInvalidConfig,
                 "refusing to send a token to {} without TLS; give --tls or --ca, or --plaintext "
                 "if a mesh encrypts the traffic",
                 address_);
  }
  return read;
}

absl::StatusOr<Client> Connection::Open() {
  if (!address_.empty()) {
    ASSIGN_OR_RETURN(const ClientCredentials credentials, ReadCredentials());
    return Client(address_, credentials);
  }
  if (local_server_ == nullptr) {
    RETURN_IF_ERROR(StartLogging("error"));
    ASSIGN_OR_RETURN(local_server_, Server::Start(local_options_));
  }
  return local_server_->Connect();
}

}  // namespace perigee
