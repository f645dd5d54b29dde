// Servers of the last release beside present ones. `./dev soak upgrade` builds that release.
#include "perigee/v1/executor.pb.h"
#include "tests/jobs/sets.h"
#include "tests/soak/settings.h"
#include "tests/soak/workload.h"
#include "tests/support/databases.h"

namespace perigee::soak {
namespace {

class Upgrade : public testing::Test {
 protected:
  void SetUp() override {
    const char* program = std::getenv("PERIGEE_RELEASED_PROGRAM");
    if (program == nullptr) GTEST_SKIP() << "./dev soak upgrade runs this";
    released_ = program;
  }

  void ReplaceReplicasInTurn(const SharedStore& store) const {
    Replicas replicas(store, Seed(), released_);
    Workload workload(replicas, Seed());
    for (size_t number = 0; number < Replicas::kCount; ++number) {
      workload.Await(3000);
      replicas.Restart(number);
    }
    workload.Await(1000);
    const Workload::Outcome outcome = workload.Stop();
    ExpectNoHarm(workload, outcome);
    EXPECT_FALSE(outcome.retries.contains("COMMIT_UNKNOWN"));
  }

  std::string released_;
};

TEST_F(Upgrade, RollingOnRedisFailsNoCallAndHarmsNoWrite) {
  RedisServer redis;
  ReplaceReplicasInTurn(OnRedis(redis));
}

TEST_F(Upgrade, RollingOnPostgresFailsNoCallAndHarmsNoWrite) {
  DatabaseServer& postgres = DatabaseServer::Postgres();
  const std::string database = postgres.NewDatabase();
  ReplaceReplicasInTurn(
      {postgres.port(), [&](int port) { return postgres.Url(database, port); }, nullptr});
}

// The released server keeps the records of large batches without idempotency keys in a cache. It
// answers from that cache, and checks its commits against it.
TEST_F(Upgrade, ReleasedServersNeverTrustACacheThatAPresentOneHasOutdated) {
  constexpr int kKeys = 200;
  const RedisServer redis;
  const Scratch files;
  const std::vector<std::string> flags = {"--store", redis.url(), "--register",
                                          files.Write("counter.lua", R"(
      function add(rec) rec.n = rec.n + 1; aerospike:update(rec); return rec.n end)")};
  const ServerProcess old_one(flags, {}, {released_});
  const ServerProcess old_two(flags, {}, {released_});
  const ServerProcess present(flags);
  const Client clients[] = {Client(old_one.address()), Client(old_two.address()),
                            Client(present.address())};
  Fill(clients[0], "demo", 0, kKeys, [](int /*key*/) { return R"({"n":0})"; });
  auto all = MessageFrom<v1::BatchApplyRequest>(
      "{'function':'counter.add','namespace':'test','set':'demo'}");
  for (int key = 0; key < kKeys; ++key) all.add_keys()->set_int_(key);
  const auto add = [&](const Client& client) {
    return Must(client.Call<v1::BatchApplyResponse>("Executor.BatchApply", all));
  };

  // One at a time, every answer is known.
  std::mt19937_64 random(Seed());
  int64_t batches = 0;
  while (batches < 2000) {
    const Client& client = clients[random() % 3];
    for (uint64_t in_a_row = 1 + random() % 4; in_a_row > 0; --in_a_row) {
      const v1::BatchApplyResponse reply = add(client);
      ++batches;
      for (const auto& result : reply.results()) ASSERT_EQ(result.result().int_(), batches);
    }
  }
  EXPECT_THAT(redis.Cli({"INFO", "commandstats"}), testing::HasSubstr("cmdstat_exec:"))
      << "the released servers have not used their cache";

  // All at once, the sum is.
  constexpr int kBatchesEach = 300;
  {
    std::vector<std::jthread> threads;
    for (const Client& client : clients) {
      threads.emplace_back([&] {
        for (int i = 0; i < kBatchesEach; ++i) {
          const v1::BatchApplyResponse reply = add(client);
          for (const auto& result : reply.results()) ASSERT_EQ(result.error().message(), "");
          std::this_thread::sleep_for(std::chrono::milliseconds(i % 20));
        }
      });
    }
  }
  for (const auto& [key, record] : ReadSet(clients[2], "demo")) {
    EXPECT_EQ(record.json(), fmt::format(R"({{"n":{}}})", batches + 3 * kBatchesEach)) << key;
  }
}

}  // namespace
}  // namespace perigee::soak
