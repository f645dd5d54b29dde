// perigee_bench [WORKLOAD...]: see docs/performance.md.
#include <absl/synchronization/mutex.h>

#include <algorithm>
#include <cstdio>
#include <string_view>
#include <vector>

#include "bench/measure.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

struct Workload {
  std::string_view name;
  void (*run)();
  std::string_view work;
  // chart.py draws those that have these.
  std::string_view peer = {};
  double aim = 0;
};

constexpr Workload kWorkloads[] = {
    {"batch-read", BatchRead, "Slice a string, in batches", "Redis", 5},
    {"batch-write", BatchWrite, "Increment a bin, in batches", "Redis", 3.5},
    {"batch-inline", BatchInline, "Increment records sent in the request", "Redis", 2},
    {"batch-durable", BatchDurable, "Increment, synced to disk", "Redis with appendfsync always",
     1.5},
    {"big-map", BigMap, "Change one entry of a 1,000-entry map", "Redis with cmsgpack", 20},
    {"unary", Unary, "Increment, one record a call", "an empty gRPC server", 0.85},
    {"transform", Transform, "Transform JSON lines", "the faster of jq and jaq", 6},
    {"job", Job, "A job on 1,000,000 records", "Redis", 6},
    {"job-durable", JobDurable, "A set's first job, synced to disk", "Redis without persistence",
     1},
    {"aggregate", Aggregate, "Sum 1,000,000 records by group", "Redis", 9},
    {"shared-postgres", SharedPostgres, "Increment records that PostgreSQL holds",
     "SELECT FOR UPDATE, in wall time", 10},
    {"shared-redis-replicas", SharedRedisReplicas,
     "Increment records that Redis holds, through four replicas"},
    {"job-latency", JobLatency, "Calls beside a job"},
    {"scaling", Scaling, "One job or aggregation, on one core and on two"},
    {"invoke", Invoke, "Invoke a Lua function"},
    {"udt", Udt, "Call a package's transform"},
};

int RunWorkloads(const std::vector<std::string_view>& names) {
  constexpr std::string_view kSomeRows = "wide/";
  std::vector<Workload> chosen;
  std::vector<std::string_view> rows;
  for (const std::string_view name : names) {
    const auto* found = std::ranges::find(kWorkloads, name, &Workload::name);
    if (found != std::end(kWorkloads)) {
      chosen.push_back(*found);
    } else if (name == "wide" || name.starts_with(kSomeRows)) {
      rows.push_back(name.substr(std::min(name.size(), kSomeRows.size())));
    } else {
      fmt::print(stderr, "There is no workload {}. There are:\n", name);
      for (const Workload& workload : kWorkloads) fmt::print(stderr, "  {}\n", workload.name);
      fmt::print(stderr, "  wide\n  wide/START-OF-A-ROW\n");
      return 2;
    }
  }
  if (names.empty()) {
    chosen.assign(std::begin(kWorkloads), std::end(kWorkloads));
    rows.emplace_back();
  }
  PinLoad();
  for (const auto& [name, run, work, peer, aim] : chosen) {
    fmt::print("{}: {}{}\n", name, work,
               aim > 0 ? fmt::format(", beside {}; aim {}", peer, aim) : "");
    run();
  }
  if (!rows.empty()) Wide(rows);
  return 0;
}

}  // namespace
}  // namespace perigee::bench

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As in Perigee.
  const std::vector<std::string_view> args(argv + 1, argv + argc);
  if (!args.empty() && args[0] == "--serve-nothing") perigee::bench::ServeNothing();
  if (!args.empty() && args[0] == "--serve-echo") perigee::bench::ServeEcho();
  try {
    return perigee::bench::RunWorkloads(args);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
