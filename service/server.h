// A whole Perigee server: its store, registry, engine and gRPC endpoint.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "runtime/watch.h"
#include "service/engine/load.h"
#include "service/transport/grpc/client.h"
#include "service/transport/grpc/tls.h"
#include "store/open.h"

namespace perigee {

struct ServerOptions {
  // HOST:PORT; port 0 picks a free one. Empty serves only Server::Connect.
  std::string listen = "127.0.0.1:50051";
  std::string store = "file:perigee-data";
  StoreOptions store_options;
  // Holds `.properties` files. It need not exist; empty is none.
  std::string config_dir;
  // Holds packages of transforms, and is watched for changes. Empty is none.
  std::string udt_dir;
  // Name to default-ttl: seconds, or kTtlNever. Namespace `test` is always there.
  std::map<std::string, int64_t> namespaces;
  Limits limits;
  // Threads that poll for requests. 0 is one for each core that the process may use.
  int workers = 0;
  // How many calls of one module run at once. 0 is twice the workers, and at least 4.
  int module_concurrency = 0;
  // How long other replicas leave part of a job to one that has stopped working on it.
  std::chrono::milliseconds job_lease{10'000};
  // How long calls get to finish when the server is destroyed.
  std::chrono::milliseconds drain_timeout{20'000};
  // How long it serves on before that, while not ready.
  std::chrono::milliseconds shutdown_delay{0};
  // After this a client is asked to connect again. 0 is never.
  std::chrono::milliseconds max_connection_age{0};
  // The requests that it holds at once. Any more are shed.
  Load max_load = {4096, size_t{256} << 20};
  // The watches and two-way streams that may be open at once.
  size_t max_streams = 10'000;
  // Runs with every right, before the server is ready or takes any other call. It may be empty.
  std::function<absl::Status(const Client&)> prepare;

  // Who may call. Empty lets everybody do everything.
  std::string auth_file;
  TlsOptions tls;
  // These lift the refusals of CheckExposure.
  bool mesh_provides_auth = false;
  bool mesh_provides_tls = false;
  // HOST:PORT for health alone, without TLS. Empty is none.
  std::string health_listen;
  // HOST:PORT for metrics and probes over HTTP. Empty is none.
  std::string metrics_listen;
  // How long the outcome of a write with an idempotency key is remembered.
  std::chrono::milliseconds idempotency_ttl = std::chrono::hours(1);
};

class Server {
 public:
  // Returns once it is serving.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);

  // Stops taking calls, and lets those in progress finish.
  virtual ~Server() = default;

  // HOST:PORT, with the port that was picked.
  virtual const std::string& address() const = 0;
  // Each is empty if there is no such port.
  virtual std::string health_address() const = 0;
  virtual std::string metrics_address() const = 0;
  // A client within this process, with every right. It must not be used after the server is gone.
  virtual Client Connect() const = 0;
};

}  // namespace perigee
