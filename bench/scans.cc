#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/redis_peer.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

constexpr int kScannedRecords = 1'000'000;

Run TimedJob(const PerigeeServer& server) {
  return Timed({server.pid()}, [&](Run& run) {
    server.IncrementAll(kScannedRecords);
    run.records = kScannedRecords;
  });
}

}  // namespace

void Job() {
  const PerigeeServer server("memory:");
  server.Load(kScannedRecords, FiveBins);
  int jobs = 0;
  const auto run_job = [&] {
    ++jobs;
    return TimedJob(server);
  };
  const RedisPeer redis;
  Compare("job", {{"Perigee", run_job}, redis.Increment()});
  CheckSums(server.SumByGroup("n"), kScannedRecords, [&](int /*key*/) { return jobs; });
}

void JobDurable() {
  const auto first_job = [] {
    const PerigeeServer server("");
    const auto ttl = [](int key) { return key % 2 == 0 ? 0 : 3600; };
    Timed({server.pid()}, [&](Run&) { server.Load(kScannedRecords, FiveBins, ttl); });
    Run run = TimedJob(server);
    CheckSums(server.SumByGroup("n"), kScannedRecords, [](int /*key*/) { return 1; });
    return run;
  };
  const RedisPeer redis;
  Compare("job-durable", {{"Perigee", first_job}, redis.Increment()});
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
