#include "service/server.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <optional>

#include "base/resources.h"
#include "registry/functions/catalog.h"
#include "registry/packages/directory.h"
#include "service/api/services.h"
#include "service/frontend.h"
#include "service/jobs/jobs.h"
#include "service/sources.h"

namespace perigee {
namespace {

class RunningServer final : public Server {
 public:
  explicit RunningServer(const ServerOptions& options)
      : workers_(options.workers > 0 ? options.workers : Resources::Find().cores),
        engine_({.limits = options.limits,
                 .threads = static_cast<size_t>(workers_),
                 .module_concurrency = options.module_concurrency > 0 ? options.module_concurrency
                                                                      : std::max(4, 2 * workers_),
                 .max_load = options.max_load,
                 .idempotency_ttl = options.idempotency_ttl}) {}

  ~RunningServer() override {
    if (frontend_) frontend_->TurnUnready();
    if (jobs_) jobs_->StopWorking();
    frontend_.reset();
  }

  absl::Status Start(const ServerOptions& options) {
    RETURN_IF_ERROR(CheckExposure(options));
    ASSIGN_OR_RETURN(store_, OpenStore(options.store, options.store_options));
    AllStoreMeters* const meters = options.metrics_listen.empty() ? nullptr : &store_meters_;
    if (meters != nullptr) store_ = MakeMetered(std::move(store_), store_meters_["(main)"]);
    std::map<std::string, int64_t> default_ttls = options.namespaces;
    default_ttls.try_emplace("test", kTtlNever);
    for (const auto& [name, default_ttl] : default_ttls) {
      RETURN_IF_ERROR(namespaces_.Add(name, {store_.get(), default_ttl}));
    }
    RETURN_IF_ERROR(sources_.Mount(options.config_dir, namespaces_, meters));
    ASSIGN_OR_RETURN(registry_, Registry::Open(*store_));
    RETURN_IF_ERROR(MountFunctionCatalogs(options.config_dir));
    RETURN_IF_ERROR(sources_.DeclareFunctions(*registry_));
    RETURN_IF_ERROR(WatchPackages(options));
    jobs_ = Jobs::Open(*store_, namespaces_, *registry_, engine_, {workers_, options.job_lease});
    backend_.reset(new Backend{*store_, namespaces_, *registry_, engine_, *jobs_});

    Router router;
    AddAggregateService(*backend_, router);
    AddBackupsService(*backend_, router);
    AddExecutorService(*backend_, router);
    AddFunctionsService(*backend_, router);
    AddInvokeService(*backend_, router);
    AddJobsService(*backend_, router);
    AddModulesService(*backend_, router);
    AddPackagesService(*backend_, router);
    AddQueryService(*backend_, router);
    AddRecordsService(*backend_, router);
    AddSetsService(*backend_, router);
    AddStatsService(*backend_, router);
    AddTransformService(*backend_, router);
    ASSIGN_OR_RETURN(frontend_, Frontend::Start(options, workers_, *store_, store_meters_,
                                                *backend_, std::move(router)));
    return absl::OkStatus();
  }

  const std::string& address() const override { return frontend_->api().address(); }
  std::string health_address() const override { return frontend_->health_address(); }
  std::string metrics_address() const override { return frontend_->metrics_address(); }
  Client Connect() const override { return frontend_->api().Connect(); }

 private:
  absl::Status MountFunctionCatalogs(const std::string& config_dir) {
    ASSIGN_OR_RETURN(const std::vector<Catalog> catalogs, ReadCatalogs(config_dir));
    for (const Catalog& catalog : catalogs) {
      if (const auto space = namespaces_.Find(catalog.name); space.ok() && space->mapped) {
        spdlog::warn("function catalog {} has the name of a data source; the two are unrelated",
                     catalog.name);
      }
    }
    return MountCatalogs(*registry_, catalogs);
  }

  absl::Status WatchPackages(const ServerOptions& options) {
    if (options.udt_dir.empty()) return absl::OkStatus();
    const auto report = [](bool refused, const std::string& message) {
      refused ? spdlog::error("refused: {}", message) : spdlog::info("{}", message);
    };
    ASSIGN_OR_RETURN(packages_,
                     PackageWatcher::Start(*registry_, options.udt_dir, options.limits, report));
    return absl::OkStatus();
  }

  const int workers_;
  AllStoreMeters store_meters_;
  std::unique_ptr<Store> store_;
  Sources sources_;
  Namespaces namespaces_;
  std::unique_ptr<Registry> registry_;
  std::unique_ptr<PackageWatcher> packages_;
  Engine engine_;
  std::unique_ptr<Jobs> jobs_;
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Frontend> frontend_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  auto server = std::make_unique<RunningServer>(options);
  RETURN_IF_ERROR(server->Start(options));
  return server;
}

}  // namespace perigee
