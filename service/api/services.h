// The handlers of each service, and what they work with.
#pragma once

#include <set>
#include <string>

#include "registry/registry.h"
#include "service/api/router.h"
#include "service/engine/engine.h"
#include "service/engine/namespaces.h"
#include "service/ops/health.h"

namespace perigee {

class Jobs;

// The parts of a server that its handlers use.
struct Backend {
  Store& main_store;
  const Namespaces& namespaces;
  Registry& registry;
  Engine& engine;
  Jobs& jobs;
  Health health = {};
  std::set<std::string> services = {};  // The full names of all that are served.
};

// Each is in the file of its name.
void AddAggregateService(Backend& backend, Router& router);
void AddBackupsService(Backend& backend, Router& router);
void AddExecutorService(Backend& backend, Router& router);
void AddFunctionsService(Backend& backend, Router& router);
void AddHealthService(Backend& backend, Router& router);
void AddInvokeService(Backend& backend, Router& router);
void AddJobsService(Backend& backend, Router& router);
void AddModulesService(Backend& backend, Router& router);
void AddPackagesService(Backend& backend, Router& router);
void AddQueryService(Backend& backend, Router& router);
void AddRecordsService(Backend& backend, Router& router);
void AddSetsService(Backend& backend, Router& router);
void AddStatsService(Backend& backend, Router& router);
void AddTransformService(Backend& backend, Router& router);
void AddReflectionService(Backend& backend, Router& router);  // Comes last.

}  // namespace perigee
