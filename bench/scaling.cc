// Whether one job or one aggregation gains from a second core.
#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

constexpr int kScaledRecords = 500'000;

Run TimeAggregation(const PerigeeServer& server) {
  Value sums;
  Run run = Timed({server.pid()}, [&](Run&) { sums = server.SumByGroup("score"); });
  CheckSums(sums, kScaledRecords, ScoreOf);
  run.records = kScaledRecords;
  return run;
}

Run TimeJob(const PerigeeServer& server) {
  double seconds = 0;
  const Run run =
      Timed({server.pid()}, [&](Run&) { seconds = server.IncrementAll(kScaledRecords); });
  return {kScaledRecords, seconds, run.cpu_seconds, {seconds}};
}

void CompareCores(std::string_view label, const std::string& store) {
  const PerigeeServer two(ServerSetup{.store = store, .cores = 2});
  const PerigeeServer one(ServerSetup{.store = store, .cores = 1});
  two.Load(kScaledRecords, FiveBins);
  one.Load(kScaledRecords, FiveBins);
  using Work = Run (*)(const PerigeeServer&);
  const auto compare = [&](std::string_view name, Work work) {
    Compare(fmt::format("scaling-{}-{}", name, label),
            {{"two cores", [&] { return work(two); }}, {"one core", [&] { return work(one); }}},
            Cost::kWallTime);
  };
  compare("aggregate", TimeAggregation);
  compare("job", TimeJob);
}

}  // namespace

void Scaling() {
  CompareCores("memory", "memory:");
  CompareCores("file", "");
}

}  // namespace perigee::bench
