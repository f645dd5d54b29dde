// Three replicas under mixed load, through every kind of fault.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

#include "tests/soak/settings.h"
#include "tests/soak/workload.h"
#include "tests/support/redis.h"
#include "tests/support/replicated.h"
#include "tests/support/values.h"

namespace perigee::soak {
namespace {

// From when a replica was cut off until it had been promoted.
struct Failover {
  int64_t start;
  int64_t end;
};

SharedStore OnReplicated(ReplicatedStore& store, std::vector<Failover>& failovers) {
  const auto fail_over = [&] {
    const int64_t start = Now();
    store.CutOffReplica();
    // Long enough for commits to end unconfirmed, and for their retries to find what they wrote.
    std::this_thread::sleep_for(std::chrono::milliseconds(2500));
    store.FailOver();
    failovers.push_back({start, Now()});
    return store.port();
  };
  return {store.port(), [&](int port) { return store.Url(port); }, [&] { store.Restart(); },
          fail_over};
}

void MarkProvisionalReads(const std::vector<Failover>& failovers, History& history) {
  for (Event& event : history) {
    event.provisional = event.kind == Event::Kind::kRead &&
                        std::ranges::any_of(failovers, [&](const Failover& failover) {
                          return event.end >= failover.start && event.start <= failover.end;
                        });
  }
}

// Redis shows a write to readers before its replica has confirmed it. PostgreSQL does not.
void RunThroughFaults(ReplicatedStore& store, bool shows_unconfirmed_writes) {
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
      {"store failover", &Replicas::FailOverStore},
      {"lost replies to clients", &Replicas::LoseRepliesToClients, 3},
      {"lost replies from the store", &Replicas::LoseRepliesFromStore, 3},
  };
  std::mt19937_64 random(Seed());
  std::vector<Failover> failovers;
  Replicas replicas(OnReplicated(store, failovers), Seed());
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
  Workload::Outcome outcome = workload.Stop();
  if (shows_unconfirmed_writes) MarkProvisionalReads(failovers, outcome.history);
  fmt::print("faults: {}\n", struck);
  ExpectNoHarm(workload, outcome);
  EXPECT_FALSE(outcome.retries.empty());
}

TEST(Faults, OnRedisFailNoCallAndHarmNoWrite) {
  RunThroughFaults(*StartReplicatedRedis(), /*shows_unconfirmed_writes=*/true);
}

TEST(Faults, OnPostgresFailNoCallAndHarmNoWrite) {
  RunThroughFaults(*StartReplicatedPostgres(), /*shows_unconfirmed_writes=*/false);
}

// Whether the checker finds `fault` after `strike`. A run may miss it by chance, so it gets
// several.
bool Finds(const std::string& fault, Workload::Plant plant,
           const std::function<void(RedisServer&, Replicas&, Workload&)>& strike) {
  for (uint64_t run = 0; run < 10; ++run) {
    RedisServer redis({.flags = {"--appendonly", "no"}});
    Replicas replicas(OnRedis(redis, "allow_loss=true"), Seed() + run);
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

TEST(Faults, WritesThatNoReplicaConfirmedAreFoundLostInAFailover) {
  const std::unique_ptr<ReplicatedStore> store = StartReplicatedRedis();
  std::vector<Failover> failovers;
  SharedStore unconfirmed = OnReplicated(*store, failovers);
  unconfirmed.url = [&](int port) { return store->Url(port) + "&replicas=0"; };
  Replicas replicas(unconfirmed, Seed());
  Workload workload(replicas, Seed());
  replicas.FailOverStore();
  History history = workload.Stop().history;
  MarkProvisionalReads(failovers, history);
  EXPECT_THAT(Check(history), testing::Contains(testing::StartsWith("lost")));
}

TEST(Faults, BinsThatArePutOneByOneAreFoundTorn) {
  EXPECT_TRUE(Finds("torn", Workload::Plant::kBinsPutOneByOne,
                    [](RedisServer&, Replicas&, Workload& workload) { workload.Await(500); }));
}

}  // namespace
}  // namespace perigee::soak
