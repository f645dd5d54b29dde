// Three replicas under mixed load, through every kind of fault.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tests/soak/settings.h"
#include "tests/soak/workload.h"
#include "tests/support/databases.h"
#include "tests/support/redis.h"
#include "tests/support/values.h"

namespace perigee::soak {
namespace {

SharedStore OnRedis(RedisServer& redis) {
  return {std::stoi(redis.port()),
          [](int port) { return fmt::format("redis://127.0.0.1:{}", port); },
          [&redis] { redis.Stop(); }, [&redis] { redis.Start(); }};
}

template <typename Texts>
std::string FirstOf(const Texts& texts) {
  const auto end = texts.begin() + std::min<ptrdiff_t>(std::ssize(texts), 20);
  return fmt::format("{}", fmt::join(texts.begin(), end, "\n"));
}

void RunThroughFaults(const SharedStore& store) {
  struct Fault {
    const char* name;
    void (Replicas::*strike)();
    int in_a_row = 1;
  };
  std::vector<Fault> faults = {
      {"rolling restart", &Replicas::RestartInTurn},
      {"kill -9 of one", &Replicas::KillOne},
      {"kill -9 of all", &Replicas::KillAll},
      {"freeze", &Replicas::FreezeOne},
      {"store crash", &Replicas::CrashStore},
      {"lost replies to clients", &Replicas::LoseRepliesToClients, 3},
      {"lost replies from the store", &Replicas::LoseRepliesFromStore, 3},
  };
  std::mt19937_64 random(Seed());
  Replicas replicas(store, Seed());
  Workload workload(replicas, Seed());
  const auto end = std::chrono::steady_clock::now() + Length(0, 180);
  std::map<std::string, int> struck;
  do {
    std::ranges::shuffle(faults, random);
    for (const Fault& fault : faults) {
      for (int i = 0; i < fault.in_a_row; ++i) {
        workload.Await(IsLongForm() ? 200 : 40);
        (replicas.*fault.strike)();
        ++struck[fault.name];
      }
    }
  } while (std::chrono::steady_clock::now() < end);
  workload.Await(40);
  const Workload::Outcome outcome = workload.Stop();
  const std::vector<std::string> findings = Check(outcome.history);

  fmt::print("seed {}: {} calls, {} jobs, {} events; {} failed, {} findings\n", Seed(),
             workload.calls(), outcome.jobs, outcome.history.size(), outcome.failures.size(),
             findings.size());
  fmt::print("faults: {}\nretries: {}\n", struck, outcome.retries);
  EXPECT_EQ(FirstOf(outcome.failures), "");
  EXPECT_EQ(FirstOf(findings), "");
  EXPECT_FALSE(outcome.retries.empty());
}

TEST(Faults, OnRedisFailNoCallAndHarmNoWrite) {
  RedisServer redis({.flags = {"--appendonly", "yes", "--appendfsync", "always"}});
  RunThroughFaults(OnRedis(redis));
}

TEST(Faults, OnPostgresFailNoCallAndHarmNoWrite) {
  DatabaseServer& postgres = DatabaseServer::Postgres();
  const std::string database = postgres.NewDatabase();
  RunThroughFaults({postgres.port(), [&](int port) { return postgres.Url(database, port); },
                    [&] { postgres.Stop(); }, [&] { postgres.Start(); }});
}

// Whether the checker finds `fault` after `strike`. A run may miss it by chance, so it gets
// several.
bool Finds(const std::string& fault, Workload::Plant plant,
           const std::function<void(RedisServer&, Replicas&, Workload&)>& strike) {
  for (uint64_t run = 0; run < 10; ++run) {
    RedisServer redis;
    Replicas replicas(OnRedis(redis), Seed() + run);
    Workload workload(replicas, Seed() + run, plant);
    strike(redis, replicas, workload);
    for (const std::string& finding : Check(workload.Stop().history)) {
      if (finding.starts_with(fault)) return true;
    }
  }
  return false;
}

TEST(Faults, RetriesWithoutIdempotencyKeysAreFoundDoubled) {
  EXPECT_TRUE(Finds("doubled", Workload::Plant::kNoIdempotencyKeys,
                    [](RedisServer&, Replicas& replicas, Workload& workload) {
                      for (int i = 0; i < 10; ++i) {
                        workload.Await(20);
                        replicas.LoseRepliesToClients();
                      }
                    }));
}

TEST(Faults, WritesSinceRedisLastSavedAreFoundLost) {
  EXPECT_TRUE(Finds("lost", Workload::Plant::kNothing,
                    [](RedisServer& redis, Replicas& replicas, Workload& workload) {
                      redis.Cli({"SAVE"});
                      workload.Await(100);
                      replicas.CrashStore();
                    }));
}

TEST(Faults, BinsThatArePutOneByOneAreFoundTorn) {
  EXPECT_TRUE(Finds("torn", Workload::Plant::kBinsPutOneByOne,
                    [](RedisServer&, Replicas&, Workload& workload) { workload.Await(500); }));
}

}  // namespace
}  // namespace perigee::soak
