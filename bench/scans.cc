#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/redis_peer.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

constexpr int kScannedRecords = 1'000'000;

void CompareJob(std::string_view workload, const std::string& store) {
  const PerigeeServer server(store);
  server.Load(kScannedRecords, FiveBins);
  int jobs = 0;
  const auto run_job = [&] {
    ++jobs;
    return Timed({server.pid()}, [&](Run& run) {
      server.IncrementAll(kScannedRecords);
      run.records = kScannedRecords;
    });
  };
  const RedisPeer redis;
  Compare(workload, {{"Perigee", run_job}, redis.Increment()});
  CheckSums(server.SumByGroup("n"), kScannedRecords, [&](int /*key*/) { return jobs; });
}

}  // namespace

void Job() { CompareJob("job", "memory:"); }

void JobDurable() { CompareJob("job-durable", ""); }

void Aggregate() {
  const PerigeeServer server("memory:");
  server.Load(kScannedRecords, FiveBins);
  const auto aggregate = [&] {
    Value sums;
    Run run = Timed({server.pid()}, [&](Run&) { sums = server.SumByGroup("score"); });
    run.records = kScannedRecords;
    CheckSums(sums, kScannedRecords, ScoreOf);
    return run;
  };
  const RedisPeer redis;
  Compare("aggregate", {{"Perigee", aggregate}, redis.Slice()});
}

}  // namespace perigee::bench
