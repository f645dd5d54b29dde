#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

namespace grpc {
class ServerCredentials;
}

namespace perigee {

// Paths of PEM files.
struct TlsOptions {
  std::string certificate;  // With its chain. Empty is no TLS.
  std::string key;
  std::string client_ca;  // Who signs clients' certificates. Empty asks for none.
  bool require_client_certificate = false;
};

// New connections get the last version of the files that made sense together.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadTls(const TlsOptions& options);

// These judge PEM text, and name the cause, which gRPC would only log. `name` is the file's.
absl::Status CheckCertificates(const std::string& name, const std::string& pem);
absl::Status CheckKeyPair(const std::string& name, const std::string& certificate,
                          const std::string& key_name, const std::string& key);

}  // namespace perigee
