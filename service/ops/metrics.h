#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "service/engine/concurrency_limiter.h"
#include "service/ops/admission.h"
#include "service/ops/health.h"
#include "service/ops/store_meters.h"

namespace perigee {

class Jobs;

// Where a server keeps its figures.
struct MetricSources {
  const Health& health;
  const Admission& admission;
  const std::map<std::string, Meter>& methods;
  const AllStoreMeters& stores;
  const ConcurrencyLimiter& limiter;
  Jobs& jobs;
};

// Serves /metrics to Prometheus, reading each figure from where it is kept when it is asked.
// docs/operations.md lists them.
class MetricsEndpoint {
 public:
  // The sources must outlive it.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(const std::string& listen,
                                                                const MetricSources& sources);
  virtual ~MetricsEndpoint() = default;

  virtual const std::string& address() const = 0;
};

}  // namespace perigee
