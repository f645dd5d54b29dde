#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/redis_peer.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

constexpr int kScannedRecords = 1'000'000;

Run TimedJobs(const PerigeeServer& server, int jobs) {
  return Timed({server.pid()}, [&](Run& run) {
    for (int job = 0; job < jobs; ++job) server.IncrementAll(kScannedRecords);
    run.records = int64_t{jobs} * kScannedRecords;
  });
}

void CompareJob(std::string_view workload, const std::string& store, int jobs_in_a_run) {
  const PerigeeServer server(store);
  server.Load(kScannedRecords, FiveBins);
  int jobs = 0;
  const auto run_jobs = [&] {
    jobs += jobs_in_a_run;
    return TimedJobs(server, jobs_in_a_run);
  };
  const RedisPeer redis;
  Compare(workload, {{"Perigee", run_jobs}, redis.Increment()});
  CheckSums(server.SumByGroup("n"), kScannedRecords, [&](int /*key*/) { return jobs; });
}

}  // namespace

void Job() { CompareJob("job", "memory:", 1); }

// Compaction comes only every few jobs, and a run of one job could miss it.
void JobDurable() { CompareJob("job-durable", "", 3); }

void FirstJobDurable() {
  const auto first_job = [] {
    const PerigeeServer server("");
    Timed({server.pid()}, [&](Run&) { server.Load(kScannedRecords, FiveBins); });
    Run run = TimedJobs(server, 1);
    CheckSums(server.SumByGroup("n"), kScannedRecords, [](int /*key*/) { return 1; });
    return run;
  };
  const RedisPeer redis;
  Compare("job-durable-first", {{"Perigee", first_job}, redis.Increment()});
}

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
