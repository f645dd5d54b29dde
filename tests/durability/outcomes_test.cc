// A retry reports an earlier attempt's outcome only if that is whole and durable.
#include <future>

#include "tests/durability/calls.h"
#include "tests/support/databases.h"
#include "tests/support/eventually.h"
#include "tests/support/redis.h"
#include "tests/support/relay.h"
#include "tests/support/replicated.h"

namespace perigee {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

bool IsRetried(const std::string& reply) {
  return reply.starts_with("COMMIT_UNKNOWN") || reply.starts_with("STORE_UNAVAILABLE");
}

// Repeats `attempt` as the retry policy says, and returns its last reply.
std::string Settled(const std::function<std::string()>& attempt) {
  std::string reply;
  Eventually([&] { return !IsRetried(reply = attempt()); });
  return reply;
}

// Redis 7.0 and later servers differ in what WAIT waits for.
class UnconfirmedOnRedis : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!IsOnPath(GetParam())) GTEST_SKIP() << GetParam() << " is not installed";
    store_ = StartReplicatedRedis(GetParam());
    address_ = std::make_unique<Relay>(store_->port());
    server_ = std::make_unique<CountingServer>(store_->Url(address_->port()));
  }

  // Each attempt gets further, by finding what the one before has left on the primary.
  void ExpectNoAttemptSucceeds(const std::function<std::string()>& attempt, int attempts) const {
    store_->CutOffReplica();
    for (int i = 0; i < attempts; ++i) {
      address_->LoseNextReplies();  // On a new connection, a mere WAIT has nothing to wait for.
      Settled([&] { return server_->Number(-1); });
      const std::string reply = attempt();
      EXPECT_TRUE(IsRetried(reply)) << reply;
    }
  }

  std::unique_ptr<ReplicatedStore> store_;
  std::unique_ptr<Relay> address_;
  std::unique_ptr<CountingServer> server_;
};

TEST_P(UnconfirmedOnRedis, AKeyedWriteSucceedsOnlyOnceAReplicaHasIt) {
  const auto add = [&] { return server_->Add(1, "once"); };
  ExpectNoAttemptSucceeds(add, 4);
  EXPECT_EQ(Settled([&] { return server_->Number(1); }), "1");
  store_->FailOver();
  address_->Redirect(store_->port());
  EXPECT_THAT(Settled(add), HasSubstr("'result':{'int':'1'}"));
  EXPECT_EQ(server_->Number(1), "1");
}

TEST_P(UnconfirmedOnRedis, SoDoesAChangeToTheCodeOrToAJob) {
  const auto expect_confirmed = [&](const std::string& method, const std::string& request) {
    SCOPED_TRACE(method);
    const auto attempt = [&] { return server_->Call(method, request); };
    ExpectNoAttemptSucceeds(attempt, 2);
    store_->ReconnectReplica();
    const std::string reply = Settled(attempt);
    EXPECT_THAT(reply, StartsWith("{"));
    return reply;
  };
  expect_confirmed("Modules.Register", "{'name':'m','source':'function f() end'}");

  Fill(server_->client(), "demo", 1000);
  const std::string start =
      "{'namespace':'test','set':'demo','function':'m.f','rate_limit':1,'request_id':'r'}";
  const auto job =
      MessageFrom<v1::Job>(Settled([&] { return server_->Call("Jobs.Start", start); }));
  expect_confirmed("Jobs.Start", start);
  EXPECT_THAT(expect_confirmed("Jobs.Cancel", "{'id':'" + job.id() + "'}"), HasSubstr("CANCELLED"));
  ExpectNoAttemptSucceeds([&] { return server_->Call("Modules.Delete", "{'name':'m'}"); }, 2);
}

TEST_P(UnconfirmedOnRedis, ANewServerStillStartsAndShowsAJob) {
  Fill(server_->client(), "demo", 100);
  const std::string id =
      StartJob(server_->client(), "'set':'demo','function':'counter.add','rate_limit':20").id();
  AwaitScanned(server_->client(), id, 1);
  const v1::Job paused = OnJob(server_->client(), "Pause", id);
  store_->CutOffReplica();
  const CountingServer other(store_->Url(store_->port()));
  const v1::Job shown = OnJob(other.client(), "Get", id);
  EXPECT_EQ(Summary(shown), Summary(paused));
  EXPECT_FALSE(shown.has_error());
}

TEST_P(UnconfirmedOnRedis, AJobWhosePagesAFailoverTakesBackStillDoesThemOnce) {
  constexpr int kRecords = 40;
  Fill(server_->client(), "demo", kRecords);
  const std::string id =
      StartJob(server_->client(), "'set':'demo','function':'counter.add','rate_limit':20").id();
  AwaitScanned(server_->client(), id, 1);
  store_->CutOffReplica();
  std::this_thread::sleep_for(std::chrono::seconds(3));
  store_->FailOver();
  address_->Redirect(store_->port());
  ASSERT_TRUE(Eventually([&] {
    return server_->Call("Jobs.Get", "{'id':'" + id + "'}").find("end_time") != std::string::npos;
  }));
  EXPECT_EQ(Summary(OnJob(server_->client(), "Get", id)), "SUCCEEDED scanned 40 written 40");
  for (int key = 0; key < kRecords; ++key) EXPECT_EQ(server_->Number(key), "1") << key;
}

INSTANTIATE_TEST_SUITE_P(Programs, UnconfirmedOnRedis,
                         testing::Values("redis-server", "valkey-server"));

// PostgreSQL hides a commit that no standby has confirmed, until its wait is cancelled.
TEST(UnconfirmedOnPostgres, AWriteWhoseWaitIsCancelledSucceedsOnlyOnceAStandbyHasIt) {
  const auto postgres = StartPostgres({"client_min_messages=error", "synchronous_commit=local"});
  const CountingServer server(postgres->Url("public") + "&timeout=60");
  const auto need_standby = [&](const std::string& names) {
    postgres->Sql("public", fmt::format("ALTER SYSTEM SET synchronous_standby_names = '{}';"
                                        "SELECT pg_reload_conf()",
                                        names));
    // The checkpointer passes the setting on.
    postgres->Sql("public", "SELECT pg_sleep(0.2); CHECKPOINT");
  };
  const auto with_wait_cancelled = [&] {
    std::future<std::string> reply =
        std::async(std::launch::async, [&] { return server.Add(1, "once"); });
    while (reply.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
      postgres->Sql("public",
                    "SELECT pg_cancel_backend(pid) FROM pg_stat_activity "
                    "WHERE wait_event = 'SyncRep'");
    }
    return reply.get();
  };
  need_standby("absent");
  for (int attempt = 0; attempt < 4; ++attempt) {
    const std::string reply = with_wait_cancelled();
    EXPECT_TRUE(IsRetried(reply)) << reply;
  }
  EXPECT_EQ(server.Number(1), "1");
  need_standby("");
  EXPECT_THAT(server.Add(1, "once"), HasSubstr("'result':{'int':'1'}"));
}

TEST(FailedScript, LeavesNoIdempotencyEntryWithoutItsRecord) {
  constexpr int kKeys = 30;
  RedisCluster cluster;
  const CountingServer server(cluster.url());
  cluster.node(2).Cli({"ACL", "SETUSER", "default", "-mset"});
  int refused = 0;
  for (int key = 0; key < kKeys; ++key) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      const std::string reply = server.Add(key, std::to_string(key));
      refused += IsRetried(reply) ? 1 : 0;
      EXPECT_EQ(server.Number(key), IsRetried(reply) ? "0" : "1") << reply;
    }
  }
  EXPECT_GT(refused, 0);
  cluster.node(2).Cli({"ACL", "SETUSER", "default", "+mset"});
  for (int key = 0; key < kKeys; ++key) {
    EXPECT_THAT(Settled([&] { return server.Add(key, std::to_string(key)); }),
                HasSubstr("'result':{'int':'1'}"));
    EXPECT_EQ(server.Number(key), "1");
  }
}

TEST(FailedScript, LeavesNoHashHalfChanged) {
  const RedisServer redis;
  redis.Cli({"HSET", "demo:1", "a", "1", "b", "1"});
  const Scratch config;
  config.Write("catalog/app.properties",
               "connector.name=redis\nsets=demo\nconnection-url=" + redis.url());
  const CountingServer server("memory:", {"--config-dir", config.path()});
  redis.Cli({"ACL", "SETUSER", "default", "-pexpireat"});
  EXPECT_THAT(
      server.Call("Records.Put",
                  "{'namespace':'app','set':'demo','replace':true,'record':{'key':{'int':1},"
                  "'ttl':60,'bins':{'a':{'int':2}}}}"),
      StartsWith("STORE_UNAVAILABLE"));
  EXPECT_EQ(redis.Cli({"HGETALL", "demo:1"}), "a\n1\nb\n1");
}

TEST(DemotedPrimary, GivesNoReadToAServerThatOnlyReads) {
  const RedisServer redis;
  const CountingServer server(redis.url());
  server.Add(1);
  ASSERT_EQ(server.Number(1), "1");
  const RedisServer successor({.flags = {"--requirepass", "never-syncs"}});
  redis.Cli({"REPLICAOF", "127.0.0.1", successor.port()});
  EXPECT_THAT(server.Number(1), StartsWith("STORE_UNAVAILABLE"));
}

// A call that waits is sent again and again, so the refusals that the nodes count tell whether it
// did.
TEST(DeadPrimary, IsWaitedForOnlyAtTheStartOfItsOutage) {
  RedisCluster cluster;
  const CountingServer server(cluster.url() + "?timeout_ms=1000");
  for (const size_t node : {0, 1}) {
    cluster.node(node).Cli({"CONFIG", "SET", "cluster-node-timeout", "200"});
  }
  cluster.node(2).Stop();
  for (const size_t node : {0, 1})
    cluster.node(node).Await({"CLUSTER", "INFO"}, "cluster_state:fail");
  EXPECT_THAT(server.Number(0), StartsWith("STORE_UNAVAILABLE"));

  constexpr int kCalls = 60;
  for (const size_t node : {0, 1}) cluster.node(node).Cli({"CONFIG", "RESETSTAT"});
  for (int key = 0; key < kCalls; ++key) {
    EXPECT_THAT(server.Number(key), StartsWith("STORE_UNAVAILABLE"));
  }
  int refusals = 0;
  for (const size_t node : {0, 1}) {
    const std::string errors = cluster.node(node).Cli({"INFO", "errorstats"});
    refusals += std::stoi(errors.substr(errors.find('=', errors.find("CLUSTERDOWN")) + 1));
  }
  EXPECT_LT(refusals, 5 * kCalls);
}

}  // namespace
}  // namespace perigee
