#pragma once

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
  const Admissions& admissions;
  const std::map<std::string, Meter>& methods;
  const AllStoreMeters& stores;
  const ConcurrencyLimiter& limiter;
  Jobs& jobs;
};

// A server's metrics, each read from where it is kept when they are asked for. docs/operations.md
// lists them. Thread-safe.
class Metrics {
 public:
  // The sources must outlive it.
  static std::unique_ptr<Metrics> Of(const MetricSources& sources);
  virtual ~Metrics() = default;

  // In Prometheus's text format. It may wait some seconds for the store.
  virtual std::string Collect() = 0;
};

}  // namespace perigee
