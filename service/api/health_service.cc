#include "base/text.h"
#include "grpc/health/v1/health.pb.h"
#include "service/api/services.h"

namespace perigee {
namespace {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

constexpr Reason kServiceNotFound{absl::StatusCode::kNotFound, "SERVICE_NOT_FOUND"};

HealthCheckResponse::ServingStatus HealthOf(const Backend& backend, const std::string& service) {
  if (service.empty() || service == "live") {
    return backend.health.live() ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING;
  }
  if (service != "ready" && !backend.services.contains(service)) {
    return HealthCheckResponse::SERVICE_UNKNOWN;
  }
  const bool ready = backend.health.ready();
  return ready ? HealthCheckResponse::SERVING : HealthCheckResponse::NOT_SERVING;
}

absl::Status CheckHealth(Backend& backend, Call& call, const HealthCheckRequest& request,
                         HealthCheckResponse& response) {
  response.set_status(HealthOf(backend, request.service()));
  if (response.status() == HealthCheckResponse::SERVICE_UNKNOWN) {
    return Error(kServiceNotFound, "there is no service {}", Quote(request.service()));
  }
  call.Finish(absl::OkStatus());
  return absl::OkStatus();
}

// `response` holds what was sent last.
void SendHealthChanges(Backend& backend, Call& call, const HealthCheckRequest& request,
                       HealthCheckResponse& response) {
  constexpr std::chrono::milliseconds kPeriod{200};
  const auto again = [&] { SendHealthChanges(backend, call, request, response); };
  // Asked first, so that the last change before a drain is not missed.
  const absl::Status may_go_on = call.CheckMayGoOn();
  if (const auto health = HealthOf(backend, request.service()); health != response.status()) {
    response.set_status(health);
    call.Send(response, [again](bool /*ok*/) { again(); });
  } else if (!may_go_on.ok()) {
    call.Finish(may_go_on);
  } else if (call.cancellation().requested()) {
    call.Finish(call.cancellation().status());
  } else {
    call.After(kPeriod, again);
  }
}

absl::Status WatchHealth(Backend& backend, Call& call, const HealthCheckRequest& request,
                         HealthCheckResponse& response) {
  SendHealthChanges(backend, call, request, response);
  return absl::OkStatus();
}

}  // namespace

void AddHealthService(Backend& backend, Router& router) {
  router.Add("grpc.health.v1.Health.Check", backend, CheckHealth);
  router.Add("grpc.health.v1.Health.Watch", backend, WatchHealth);
}

}  // namespace perigee
