// Background jobs. docs/jobs.md describes them, and jobs.proto each operation.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "perigee/v1/jobs.pb.h"
#include "registry/registry.h"
#include "service/engine/engine.h"

namespace perigee {

struct JobOptions {
  int cores = 1;
  // How long other replicas leave a lane to one that has stopped writing its checkpoint.
  std::chrono::milliseconds lease{10'000};
};

// This replica's part in all the jobs of a store: it works on them, and ends those that are over.
// Thread-safe. All but Peek wait for the stores.
class Jobs {
 public:
  // What it is given must outlive it.
  static std::unique_ptr<Jobs> Open(Store& store, const Namespaces& namespaces,
                                    const Registry& registry, Engine& engine,
                                    const JobOptions& options);
  virtual ~Jobs() = default;

  // Ends this replica's work and gives up its leases. The operations below still serve.
  virtual void StopWorking() = 0;

  virtual absl::StatusOr<v1::Job> Start(const v1::StartJobRequest& request,
                                        const Cancellation& cancellation) = 0;
  virtual absl::StatusOr<v1::Job> Get(const std::string& id) = 0;
  // What this replica knows of a job that it follows, which is at most a moment old.
  virtual std::optional<v1::Job> Peek(const std::string& id) const = 0;
  // In no order, and without failures and samples.
  virtual absl::StatusOr<std::vector<v1::Job>> List() = 0;

  virtual absl::StatusOr<v1::Job> Pause(const std::string& id) = 0;
  virtual absl::StatusOr<v1::Job> Resume(const std::string& id) = 0;
  virtual absl::StatusOr<v1::Job> Cancel(const std::string& id) = 0;
  virtual absl::StatusOr<v1::Job> SetRateLimit(const std::string& id, uint32_t rate_limit) = 0;
};

}  // namespace perigee
