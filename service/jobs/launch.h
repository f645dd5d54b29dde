// Bringing a job into being.
#pragma once

#include "registry/registry.h"
#include "service/jobs/active_job.h"

namespace perigee {

// Checks the request, pins its code, and stores the job. If its request_id has a job already, it
// returns that. Waits for the stores.
absl::StatusOr<stored::JobEntry> LaunchJob(const JobContext& context, const Registry& registry,
                                           const v1::StartJobRequest& request,
                                           const Cancellation& cancellation);

}  // namespace perigee
