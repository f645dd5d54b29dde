// A server that cannot keep what it acknowledges is refused, at the start and later.
#include "tests/durability/calls.h"
#include "tests/support/databases.h"
#include "tests/support/eventually.h"
#include "tests/support/redis.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

bool IsWritten(const std::string& reply) { return reply.find("'write'") != std::string::npos; }

TEST(RedisSettings, ThoseThatLoseWritesInACrashNeedAllowLoss) {
  for (const auto& [name, value] : {std::pair{"appendonly", "no"},
                                    {"appendfsync", "everysec"},
                                    {"appendfsync", "no"},
                                    {"no-appendfsync-on-rewrite", "yes"}}) {
    const RedisServer redis({.flags = {std::string("--") + name, value}});
    const auto names_both =
        AllOf(HasSubstr(fmt::format("has {} {}", name, value)), HasSubstr("allow_loss=true"));
    EXPECT_THAT(RefusalOf(redis.url()), names_both);
    EXPECT_THAT(RefusalOf(redis.url() + "?replicas=1"), names_both);
    EXPECT_EQ(redis.Cli({"DBSIZE"}), "0");
    EXPECT_EQ(RefusalOf(redis.url() + "?allow_loss=true"), "");
  }
}

TEST(RedisSettings, WhereTheyAreHiddenInfoDecides) {
  const RedisServer redis({.flags = {"--appendfsync", "everysec"}});
  redis.Cli(
      {"ACL", "SETUSER", "app", "on", "nopass", "~perigee:*", "+@all", "-@dangerous", "+info"});
  const std::string url = "redis://app:x@" + redis.address();
  EXPECT_EQ(RefusalOf(url), "");
  EXPECT_EQ(redis.Cli({"ACL", "LOG"}), "");
  redis.Cli({"CONFIG", "SET", "appendonly", "no"});
  EXPECT_THAT(RefusalOf(url), HasSubstr("appendonly no"));
  redis.Cli({"ACL", "SETUSER", "app", "-info"});
  EXPECT_THAT(RefusalOf(url + "?allow_loss=true"), HasSubstr("+info"));
  EXPECT_EQ(RefusalOf(url + "?allow_loss=true&allow_eviction=true"), "");

  const RedisServer hosted({.flags = {"--rename-command", "CONFIG", ""}});
  EXPECT_EQ(RefusalOf(hosted.url()), "");
}

TEST(RedisSettings, TheUrlMustSayHowManyReplicasConfirm) {
  const RedisServer primary;
  const RedisServer replica({.flags = {"--replicaof", "127.0.0.1", primary.port()}});
  primary.AwaitReplica();
  EXPECT_THAT(RefusalOf(primary.url()), AllOf(HasSubstr("replicas=1"), HasSubstr("allow_loss")));
  for (const char* option : {"?replicas=0", "?replicas=1", "?allow_loss=true"}) {
    EXPECT_EQ(RefusalOf(primary.url() + option), "") << option;
  }
  primary.Cli({"CONFIG", "SET", "appendonly", "no"});
  EXPECT_EQ(RefusalOf(primary.url() + "?replicas=1"), "");
  EXPECT_THAT(RefusalOf(primary.url() + "?replicas=0"), HasSubstr("appendonly no"));
}

TEST(RedisSettings, AUserWhoMayNotWaitIsToldSo) {
  const RedisServer primary;
  const RedisServer replica({.flags = {"--replicaof", "127.0.0.1", primary.port()}});
  primary.AwaitReplica();
  const CountingServer server(primary.url() + "?replicas=1");
  primary.Cli({"ACL", "SETUSER", "default", "-wait"});
  EXPECT_THAT(server.Add(1), AllOf(HasSubstr("WAIT"), Not(HasSubstr("replicas confirmed"))));
  EXPECT_THAT(RefusalOf(primary.url() + "?replicas=1"), HasSubstr("may not run WAIT"));
}

TEST(RedisSettings, AreCheckedAgainAfterAReconnect) {
  RedisServer durable;
  const RedisServer careless({.flags = {"--appendonly", "no"}});
  Relay address(std::stoi(durable.port()));
  const CountingServer server(fmt::format("redis://127.0.0.1:{}", address.port()));
  address.Redirect(std::stoi(careless.port()));
  durable.Stop();
  std::string reply;
  const std::string put =
      "{'namespace':'test','set':'demo','record':{'key':{'int':1},'json':'{\\'n\\':1}'}}";
  EXPECT_TRUE(Eventually([&] {
    reply = server.Call("Records.Put", put);
    return IsWritten(reply) || reply.find("appendonly no") != std::string::npos;
  }));
  EXPECT_THAT(reply, StartsWith("STORE_UNAVAILABLE"));
  EXPECT_EQ(careless.Cli({"DBSIZE"}), "0");
}

TEST(RedisSettings, AChangeStopsWritesUntilItIsUndone) {
  const RedisServer redis({.flags = {"--maxmemory", "1gb"}});
  CountingServer server(redis.url());
  ASSERT_TRUE(IsWritten(server.Add(1)));
  for (const auto& [name, bad, good] : {std::tuple{"appendfsync", "everysec", "always"},
                                        {"maxmemory-policy", "allkeys-lru", "noeviction"}}) {
    redis.Cli({"CONFIG", "SET", name, bad});
    std::string reply;
    ASSERT_TRUE(Eventually([&] { return !IsWritten(reply = server.Add(2)); }));
    EXPECT_THAT(reply, AllOf(StartsWith("STORE_UNAVAILABLE"), HasSubstr(bad)));
    EXPECT_THAT(server.process().process().err(), HasSubstr(bad));
    EXPECT_EQ(server.Number(1), "1");
    redis.Cli({"CONFIG", "SET", name, good});
    EXPECT_TRUE(Eventually([&] { return IsWritten(server.Add(2)); }));
  }
}

TEST(RedisSettings, EveryPrimaryOfAClusterIsChecked) {
  RedisCluster cluster;
  for (size_t node = 0; node < RedisCluster::kPrimaries; ++node) {
    cluster.node(node).Cli({"ACL", "SETUSER", "default", "-mset"});
    EXPECT_THAT(RefusalOf(cluster.url()),
                AllOf(HasSubstr("may not run MSET"), HasSubstr(cluster.node(node).address())));
    cluster.node(node).Cli({"ACL", "SETUSER", "default", "+mset"});
    cluster.node(node).Cli({"CONFIG", "SET", "appendfsync", "no"});
    EXPECT_THAT(RefusalOf(cluster.url()), HasSubstr("appendfsync no"));
    cluster.node(node).Cli({"CONFIG", "SET", "appendfsync", "always"});
  }
  EXPECT_EQ(RefusalOf(cluster.url()), "");
}

TEST(RedisSettings, AStoreThatEvictsTakesNoIdempotencyKeyAndNoJob) {
  const RedisServer redis({.flags = {"--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"}});
  const std::string url = redis.url() + "?allow_eviction=true";
  const CountingServer server(url);
  EXPECT_TRUE(IsWritten(server.Add(1)));
  EXPECT_THAT(server.Add(1, "once"), StartsWith("STORE_EVICTS"));
  const std::string job = "'set':'demo','function':'counter.add'}";
  EXPECT_THAT(server.Call("Jobs.Start", "{'namespace':'test'," + job), StartsWith("STORE_EVICTS"));
  EXPECT_EQ(server.Number(1), "1");

  // On a source, a dry run keeps nothing there.
  const Scratch config;
  config.Write("catalog/app.properties", "connector.name=redis\nsets=demo\nconnection-url=" + url);
  const CountingServer mounting("memory:", {"--config-dir", config.path()});
  EXPECT_THAT(mounting.Call("Jobs.Start", "{'namespace':'app'," + job), StartsWith("STORE_EVICTS"));
  EXPECT_THAT(mounting.Call("Jobs.Start", "{'namespace':'app','dry_run':true," + job),
              HasSubstr("'id'"));
  EXPECT_THAT(
      mounting.Call("Records.Delete",
                    "{'namespace':'app','set':'demo','key':{'int':1},'idempotency_key':'k'}"),
      StartsWith("STORE_EVICTS"));
}

TEST(RedisSettings, ASourceNeedNotBeDurableAndAReadOnlyOneNeedsNoRightToWrite) {
  const RedisServer redis({.flags = {"--appendonly", "no"}});
  redis.Cli({"HSET", "demo:1", "n", "5"});
  redis.Cli({"ACL", "SETUSER", "reader", "on", "nopass", "%R~demo:*", "+@read", "+@connection",
             "+eval_ro", "+evalsha_ro"});
  const Scratch config;
  const std::string mount = "connector.name=redis\nsets=demo\nconnection-url=redis://";
  config.Write("catalog/app.properties", mount + redis.address());
  config.Write("catalog/view.properties",
               mount + "reader:x@" + redis.address() + "\nread-only=true");
  CountingServer server("memory:", {"--config-dir", config.path()});
  const std::string one = "'set':'demo','key':{'int':1}";
  EXPECT_THAT(server.Call("Records.Get", "{'namespace':'view'," + one + "}"), HasSubstr("'5'"));
  EXPECT_TRUE(IsWritten(
      server.Call("Executor.Apply", "{'namespace':'app','function':'counter.add'," + one + "}")));
  EXPECT_THAT(server.process().Shell("select n from view.demo").out, HasSubstr("6"));
  EXPECT_EQ(redis.Cli({"ACL", "LOG"}), "");
}

TEST(PostgresSettings, FsyncOffNeedsAllowLoss) {
  const auto postgres = StartPostgres({"fsync=off"});
  EXPECT_THAT(RefusalOf(postgres->Url("public")),
              AllOf(HasSubstr("fsync off"), HasSubstr("allow_loss=true")));
  EXPECT_EQ(RefusalOf(postgres->Url("public") + "&allow_loss=true"), "");
}

TEST(Clocks, MustAgreeWithTheStores) {
  const RedisServer redis;
  DatabaseServer& postgres = DatabaseServer::Postgres();
  for (const std::string& url : {redis.url(), postgres.Url(postgres.NewDatabase())}) {
    for (const auto& [offset, finding] :
         {std::pair{"-1h", "3600 s ahead of this machine's"}, {"+10s", "10 s behind"}}) {
      EXPECT_THAT(
          RefusalOf(url, {"faketime", "--exclude-monotonic", "-f", offset, PerigeeProgram()}),
          HasSubstr(finding));
    }
  }
}

// The server's default user is switched off, in the way that loses data or in the right one.
class RedisRestart : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!IsOnPath(GetParam())) GTEST_SKIP() << GetParam() << " is not installed";
  }

  void WriteUsers(const std::string& default_rights, const std::string& own_rights) const {
    files_.Write("users.acl",
                 fmt::format("user default off {}\nuser admin on nopass +@all\n"
                             "user app on nopass ~perigee:* +@all -@dangerous +info {}\n",
                             default_rights, own_rights));
  }
  RedisServer StartRedis() const {
    return RedisServer(
        {.flags = {"--aclfile", files_.path() + "/users.acl"}, .program = GetParam()});
  }
  static std::string UrlOf(const RedisServer& redis) { return "redis://app:x@" + redis.address(); }

  const Scratch files_;
};

TEST_P(RedisRestart, KeepsEveryRecordWithTheDocumentedUsersAndIsRefusedWithout) {
  WriteUsers("~* &* +@all", "+acl|dryrun");
  RedisServer redis = StartRedis();
  const CountingServer server(UrlOf(redis));
  Fill(server.client(), "demo", 100);
  redis.Stop();
  redis.Start();
  ASSERT_TRUE(Eventually([&] { return IsWritten(server.Add(0)); }));
  EXPECT_EQ(ReadSet(server.client(), "demo").size(), 100);

  redis.Stop();
  WriteUsers("", "+acl|dryrun");
  redis.Start();
  EXPECT_THAT(RefusalOf(UrlOf(redis)), HasSubstr("user default off ~* &* +@all"));

  // Only a restart brings the records back.
  WriteUsers("~* &* +@all", "+acl|dryrun");
  ASSERT_EQ(redis.Cli({"--user", "admin", "--pass", "x", "ACL", "LOAD"}), "OK");
  EXPECT_THAT(RefusalOf(UrlOf(redis)), HasSubstr("dropped records"));
}

TEST_P(RedisRestart, IsRefusedIfTheDefaultUserMayWriteOnlySomeKeys) {
  WriteUsers("~perigee:{0* +@all", "+acl|dryrun");
  EXPECT_THAT(RefusalOf(UrlOf(StartRedis())), HasSubstr("user default off ~* &* +@all"));
}

TEST_P(RedisRestart, ThatDropsRecordsIsNoticedAndCanBeMendedWhereTheRightsAreHidden) {
  WriteUsers("", "");
  RedisServer redis = StartRedis();
  CountingServer server(UrlOf(redis));
  EXPECT_THAT(server.process().process().err(), HasSubstr("+acl|dryrun"));
  for (int key = 0; key < 100; ++key) ASSERT_TRUE(IsWritten(server.Add(key)));
  redis.Stop();
  redis.Start();
  std::string reply;
  ASSERT_TRUE(Eventually([&] {
    reply = server.Number(1);
    return reply.size() == 1 || reply.find("dropped records") != std::string::npos;
  }));
  EXPECT_THAT(reply, StartsWith("STORE_UNAVAILABLE"));
  EXPECT_THAT(server.Add(1), StartsWith("STORE_UNAVAILABLE"));
  EXPECT_THAT(RefusalOf(UrlOf(redis)), HasSubstr("user default off ~* &* +@all"));

  redis.Stop();
  WriteUsers("~* &* +@all", "");
  redis.Start();
  ASSERT_TRUE(Eventually([&] { return server.Number(1) == "1"; }));
  EXPECT_EQ(ReadSet(server.client(), "demo").size(), 100);
}

INSTANTIATE_TEST_SUITE_P(Programs, RedisRestart, testing::Values("redis-server", "valkey-server"));

}  // namespace
}  // namespace perigee
