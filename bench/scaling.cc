// Whether one job or one aggregation gains from a second core.
#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

constexpr int kScaledRecords = 500'000;

void CompareCores(std::string_view label, const std::string& store) {
  const PerigeeServer two(ServerSetup{.store = store, .cores = 2});
  const PerigeeServer one(ServerSetup{.store = store, .cores = 1});
  two.Load(kScaledRecords, FiveBins);
  one.Load(kScaledRecords, FiveBins);
  const auto compare = [&](std::string_view work, void (*run)(const PerigeeServer&)) {
    const auto on = [run](const PerigeeServer& server) {
      return [&server, run] {
        return Timed({server.pid()}, [&](Run& counts) {
          run(server);
          counts.records = kScaledRecords;
        });
      };
    };
    Compare(fmt::format("scaling-{}-{}", work, label),
            {{"two cores", on(two)}, {"one core", on(one)}}, Cost::kWallTime);
  };
  compare("aggregate", [](const PerigeeServer& server) {
    CheckSums(server.SumByGroup("score"), kScaledRecords, ScoreOf);
  });
  compare("job", [](const PerigeeServer& server) { server.IncrementAll(kScaledRecords); });
}

}  // namespace

void Scaling() {
  CompareCores("memory", "memory:");
  CompareCores("file", "");
}

}  // namespace perigee::bench
