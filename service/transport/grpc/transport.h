#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <string>

#include "service/api/middleware.h"
#include "service/api/router.h"
#include "service/ops/health.h"
#include "service/transport/grpc/client.h"
#include "service/transport/grpc/tls.h"

namespace perigee {

struct TransportOptions {
  std::string listen;  // Empty serves only Transport::Connect.
  TlsOptions tls = {};
  int pollers = 1;
  bool for_probes = false;  // A few small calls, which may wait some milliseconds.
  std::chrono::milliseconds max_connection_age{0};
  std::chrono::milliseconds drain_timeout{0};
};

// Serves a router's methods over gRPC. Handlers run on the threads that poll the
// completion queue.
class Transport {
 public:
  // Takes the port, but serves only Connect until Listen. `middleware` must outlive it.
  static absl::StatusOr<std::unique_ptr<Transport>> Start(Router router, Middleware& middleware,
                                                          const TransportOptions& options);

  // Stops taking calls, cancels those still running after the drain timeout, and waits until every
  // handler has finished.
  virtual ~Transport() = default;

  // `health` must outlive it.
  virtual absl::Status Listen(Health& health) = 0;

  virtual const std::string& address() const = 0;
  // Within the process, with every right.
  virtual Client Connect() const = 0;
};

}  // namespace perigee
