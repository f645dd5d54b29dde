// A server's ports, and who may use them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/periodic_task.h"
#include "service/api/services.h"
#include "service/ops/http_endpoint.h"
#include "service/server.h"
#include "service/transport/grpc/transport.h"

namespace perigee {

// Refuses options that would open the API to strangers, or send credentials in the clear.
absl::Status CheckExposure(const ServerOptions& options);

class Frontend {
 public:
  // Serves the router's methods, health and reflection. What it is given must outlive it.
  static absl::StatusOr<std::unique_ptr<Frontend>> Start(const ServerOptions& options, int workers,
                                                         Store& store,
                                                         const AllStoreMeters& store_meters,
                                                         Backend& backend, Router router);
  // Begins the shutdown delay.
  void TurnUnready();
  // Goes on serving for what is left of that, and drains. Probes are answered until the end.
  ~Frontend();

  const Transport& api() const { return *api_; }
  // Each is empty if there is no such port.
  std::string health_address() const { return probes_ != nullptr ? probes_->address() : ""; }
  std::string metrics_address() const { return metrics_ != nullptr ? metrics_->address() : ""; }

 private:
  Frontend(const ServerOptions& options, Backend& backend);

  void WatchStore(Store& store);

  Backend& backend_;
  std::chrono::milliseconds shutdown_delay_{0};
  std::chrono::steady_clock::time_point serves_until_;
  std::unique_ptr<Authenticator> authenticator_;
  Middleware middleware_;
  int store_failures_ = 0;  // In a row.
  std::optional<PeriodicTask> store_watcher_;
  std::unique_ptr<Transport> probes_;
  std::unique_ptr<HttpEndpoint> metrics_;
  std::unique_ptr<Transport> api_;
};

}  // namespace perigee
