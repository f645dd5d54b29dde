#include "service/transport/grpc/tls.h"

#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/error.h"
#include "base/mutex.h"
#include "base/text.h"
#include "service/ops/watched_files.h"

namespace perigee {
namespace {

// Gives the next object of the PEM text each time; null at its end or at a fault.
class PemReader {
 public:
  explicit PemReader(const std::string& pem)
      : bio_(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free) {}
  ~PemReader() { ERR_clear_error(); }

  auto Certificate() {
    return std::unique_ptr<X509, decltype(&X509_free)>(
        PEM_read_bio_X509(bio_.get(), nullptr, NoPassword, nullptr), X509_free);
  }
  auto Key() {
    return std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>(
        PEM_read_bio_PrivateKey(bio_.get(), nullptr, NoPassword, nullptr), EVP_PKEY_free);
  }
  static bool AtEnd() { return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE; }

 private:
  // OpenSSL would otherwise ask on the terminal.
  static int NoPassword(char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

  std::unique_ptr<BIO, decltype(&BIO_free)> bio_;
};

// gRPC's own file watcher would take up a key that does not match, and fail every handshake. Its C
// interface lets the server say what is new.
class ReloadingCredentials final : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(TlsOptions options) : options_(std::move(options)) {}

  absl::Status Start() {
    ASSIGN_OR_RETURN(files_,
                     WatchedFiles::Start({options_.certificate, options_.key, options_.client_ca},
                                         [this](auto pems) { return Load(pems); }));
    return absl::OkStatus();
  }

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  absl::Status Load(std::span<const std::string> pems) {
    RETURN_IF_ERROR(CheckKeyPair(options_.certificate, pems[0], options_.key, pems[1]));
    if (!options_.client_ca.empty()) {
      RETURN_IF_ERROR(CheckCertificates(options_.client_ca, pems[2]));
    }
    const MutexLock lock(mutex_);
    news_.assign(pems.begin(), pems.end());
    return absl::OkStatus();
  }

  int AddPortToServer(const std::string& address, grpc_server* server) override {
    const grpc_ssl_client_certificate_request_type request =
        options_.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
        : options_.require_client_certificate
            ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
            : GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY;
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(request, TakeNews, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  // Before each handshake.
  static grpc_ssl_certificate_config_reload_status TakeNews(
      void* credentials, grpc_ssl_server_certificate_config** config) {
    auto& self = *static_cast<ReloadingCredentials*>(credentials);
    const MutexLock lock(self.mutex_);
    const std::vector<std::string> pems = std::exchange(self.news_, {});
    if (pems.empty()) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair{pems[1].c_str(), pems[0].c_str()};
    // gRPC aborts without roots here, even when it asks no client for a certificate.
    const std::string& roots = pems[2].empty() ? pems[0] : pems[2];
    *config = grpc_ssl_server_certificate_config_create(roots.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const TlsOptions options_;
  Mutex mutex_;
  std::vector<std::string> news_
      ABSL_GUARDED_BY(mutex_);  // The certificate, key and CA that gRPC has yet to take.
  std::unique_ptr<WatchedFiles> files_;
};

}  // namespace

absl::Status CheckCertificates(const std::string& name, const std::string& pem) {
  PemReader reader(pem);
  int count = 0;
  while (reader.Certificate() != nullptr) ++count;
  if (count > 0 && PemReader::AtEnd()) return absl::OkStatus();
  return Error(kInvalidConfig, "{} does not hold whole PEM certificates", Quote(name));
}

absl::Status CheckKeyPair(const std::string& name, const std::string& certificate,
                          const std::string& key_name, const std::string& key) {
  RETURN_IF_ERROR(CheckCertificates(name, certificate));
  const auto private_key = PemReader(key).Key();
  if (private_key == nullptr) {
    return Error(kInvalidConfig, "{} holds no PEM private key without a password", Quote(key_name));
  }
  PemReader chain(certificate);
  if (X509_check_private_key(chain.Certificate().get(), private_key.get()) != 1) {
    return Error(kInvalidConfig, "{} is not the key of the first certificate in {}",
                 Quote(key_name), Quote(name));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> LoadTls(const TlsOptions& options) {
  if (options.certificate.empty()) return grpc::InsecureServerCredentials();
  auto credentials = std::make_shared<ReloadingCredentials>(options);
  RETURN_IF_ERROR(credentials->Start());
  return credentials;
}

}  // namespace perigee
