#include "perigee/v1/stats.pb.h"
#include "runtime/lua/usage.h"
#include "service/api/services.h"

namespace perigee {
namespace {

absl::Status GetStats(Backend& /*backend*/, Call& /*call*/, const v1::GetStatsRequest& /*request*/,
                      v1::GetStatsResponse& response) {
  for (const lua::Usage* usage : lua::Usage::All()) {
    if (usage->calls == 0) continue;
    v1::FunctionStats& out = *response.add_functions();
    out.set_function(usage->name);
    out.set_calls(usage->calls);
    out.set_errors(usage->errors);
    const uint64_t nanos = usage->nanos;
    out.mutable_time()->set_seconds(static_cast<int64_t>(nanos / std::nano::den));
    out.mutable_time()->set_nanos(static_cast<int32_t>(nanos % std::nano::den));
    out.set_peak_memory_bytes(usage->peak_bytes);
  }
  return absl::OkStatus();
}

}  // namespace

void AddStatsService(Backend& backend, Router& router) {
  router.AddBlocking("Stats.Get", backend, GetStats);
}

}  // namespace perigee
