#include "service/frontend.h"

#include <thread>

#include "base/address.h"
#include "registry/linker.h"
#include "service/ops/log.h"
#include "store/blocking.h"

namespace perigee {

absl::Status CheckExposure(const ServerOptions& options) {
  const TlsOptions& tls = options.tls;
  const auto refuse = [](const char* problem) { return Error(kInvalidConfig, "{}", problem); };
  if (tls.certificate.empty() != tls.key.empty()) {
    return refuse("--tls-cert and --tls-key go together");
  }
  if (!tls.client_ca.empty() && tls.certificate.empty()) {
    return refuse("--tls-client-ca needs --tls-cert");
  }
  if (!tls.client_ca.empty() && options.auth_file.empty()) {
    return refuse("--tls-client-ca needs --auth-file, which gives the certificates their roles");
  }
  if (tls.require_client_certificate && tls.client_ca.empty()) {
    return refuse("--tls-require-client-cert needs --tls-client-ca");
  }

  if (options.listen.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const bool loopback, IsLoopback(options.listen));
  if (loopback) return absl::OkStatus();
  if (options.auth_file.empty() && !options.mesh_provides_auth) {
    return Error(kInvalidConfig,
                 "refusing to listen on {}: without authentication only loopback is safe; give "
                 "--auth-file, or --mesh-provides-auth if a mesh decides who may call",
                 options.listen);
  }
  if (!options.auth_file.empty() && tls.certificate.empty() && !options.mesh_provides_tls) {
    return Error(kInvalidConfig,
                 "refusing to accept tokens on {} without TLS; give --tls-cert and --tls-key, or "
                 "--mesh-provides-tls if a mesh encrypts the traffic",
                 options.listen);
  }
  return absl::OkStatus();
}

Frontend::Frontend(const ServerOptions& options, Backend& backend)
    : backend_(backend),
      middleware_{nullptr, ScopeChecker([&backend](std::string_view name) {
                    const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
                    return Linker(*snapshot).HasCatalog(name);
                  }),
                  Admissions(options.max_load, options.max_streams)} {}

absl::StatusOr<std::unique_ptr<Frontend>> Frontend::Start(const ServerOptions& options, int workers,
                                                          Store& store,
                                                          const AllStoreMeters& store_meters,
                                                          Backend& backend, Router router) {
  std::unique_ptr<Frontend> self(new Frontend(options, backend));
  if (!options.auth_file.empty()) {
    ASSIGN_OR_RETURN(self->authenticator_, Authenticator::Open(options.auth_file));
    self->middleware_.authenticator = self->authenticator_.get();
  }
  AddHealthService(backend, router);
  AddReflectionService(backend, router);
  ASSIGN_OR_RETURN(self->api_, Transport::Start(std::move(router), self->middleware_,
                                                {.listen = options.listen,
                                                 .tls = options.tls,
                                                 .pollers = workers,
                                                 .max_connection_age = options.max_connection_age,
                                                 .drain_timeout = options.drain_timeout}));
  if (!options.health_listen.empty()) {
    Router health;
    AddHealthService(backend, health);
    ASSIGN_OR_RETURN(self->probes_, Transport::Start(std::move(health), self->middleware_,
                                                     {.listen = options.health_listen,
                                                      .for_probes = true,
                                                      .drain_timeout = std::chrono::seconds(1)}));
    RETURN_IF_ERROR(self->probes_->Listen(backend.health));
  }
  if (!options.metrics_listen.empty()) {
    ASSIGN_OR_RETURN(
        self->metrics_,
        HttpEndpoint::Start(options.metrics_listen,
                            {backend.health, self->middleware_.admissions, self->middleware_.meters,
                             store_meters, backend.engine.limiter(), backend.jobs}));
  }
  self->store_watcher_.emplace([&frontend = *self, &store] {
    frontend.WatchStore(store);
    return absl::Milliseconds(500);
  });
  if (options.prepare) RETURN_IF_ERROR(options.prepare(self->api_->Connect()));
  RETURN_IF_ERROR(self->api_->Listen(backend.health));
  backend.health.started = true;
  self->shutdown_delay_ = options.shutdown_delay;
  return self;
}

void Frontend::TurnUnready() {
  backend_.health.stopping = true;
  serves_until_ = std::chrono::steady_clock::now() + shutdown_delay_;
}

Frontend::~Frontend() { std::this_thread::sleep_until(serves_until_); }

void Frontend::WatchStore(Store& store) {
  // One failure may be a connection that has just been replaced.
  constexpr int kFailuresWhenDown = 2;
  const SetName nowhere{std::string(kSystemNamespace), "health"};
  const absl::Status status = BlockingStore(store).Read(nowhere, SideKey(0, "")).status();
  store_failures_ = status.ok() ? 0 : std::min(store_failures_ + 1, kFailuresWhenDown);
  const bool up = store_failures_ < kFailuresWhenDown;
  if (backend_.health.store_up.exchange(up) == up) return;
  if (up) return Log(Severity::kInfo, "ready: the store is back");
  Log(Severity::kError, "not ready: the store is down",
      {{"error", std::string(MessageOf(status))}});
}

}  // namespace perigee
