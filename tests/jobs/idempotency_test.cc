// Idempotency keys on PostgreSQL and on sources, and a job that finds no memory for a while.
#include <thread>

#include "perigee/v1/executor.pb.h"
#include "tests/jobs/sets.h"
#include "tests/support/databases.h"
#include "tests/support/eventually.h"
#include "tests/support/redis.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Two replicas that share the set `ns`.t. The first reaches it through a relay.
class RetriedWrites : public testing::Test {
 protected:
  std::vector<std::string> Mounting(const std::string& name, const std::string& properties) const {
    files_.Write(name + "/catalog/shop.properties", properties);
    return {"--store", "memory:", "--config-dir", files_.path() + "/" + name};
  }

  void RunOnTable(DatabaseServer& server) {
    const std::string database = server.NewDatabase();
    server.Sql(database, "CREATE TABLE t (id int PRIMARY KEY, n int)");
    Relay relay(server.port());
    const auto properties = [&](int port) {
      return fmt::format("connector.name={}\nconnection-url={}&sslmode=disable", server.kind(),
                         server.Url(database, port));
    };
    Run("shop", relay, "COMMIT", Mounting("a", properties(relay.port())),
        Mounting("b", properties(0)));
    EXPECT_EQ(server.Sql(database, "SELECT id, n FROM t"), "1|3");
  }

  // `commit` is a text in the request that makes a write.
  void Run(const std::string& ns, Relay& relay, const std::string& commit,
           std::vector<std::string> first_flags, std::vector<std::string> second_flags) {
    const std::string module = files_.Write("counter.lua", R"(
      function add(rec) rec.n = rec.n + 1; aerospike:update(rec); return "now " .. rec.n end)");
    for (auto* flags : {&first_flags, &second_flags}) {
      flags->insert(flags->end(), {"--register", module});
    }
    const ServerProcess servers[] = {ServerProcess(first_flags), ServerProcess(second_flags)};
    const auto call = [&](int server, const std::string& method, const std::string& fields) {
      return CallJson(Client(servers[server].address()), method,
                      "{'namespace':'" + ns + "','set':'t'," + fields + "}");
    };
    const auto twice = [&](const std::string& method, const std::string& fields) {
      std::string reply = call(0, method, fields);
      EXPECT_EQ(call(1, method, fields), reply);
      return reply;
    };
    const auto adding = [](const std::string& key, const std::string& keys) {
      return "'function':'counter.add','options':{'idempotency_key':'" + key + "'}," + keys;
    };

    EXPECT_THAT(twice("Records.BatchPut",
                      "'idempotency_key':'put','records':[{'key':{'int':1},'bins':{'n':{'int':0}}},"
                      "{'key':{'int':2},'bins':{'n':{'int':0}}}]"),
                HasSubstr("WRITE_CREATED"));
    EXPECT_THAT(
        twice("Executor.BatchApply", adding("add", "'keys':[{'int':1},{'int':2},{'int':1}]")),
        HasSubstr("now 2"));
    EXPECT_EQ(twice("Records.Delete", "'idempotency_key':'delete','key':{'int':2}"),
              "{'write':'WRITE_DELETED'}");
    EXPECT_THAT(call(1, "Executor.Apply", adding("add", "'key':{'int':1}")),
                StartsWith("IDEMPOTENCY_KEY_REUSED"));

    // The trap may spring first on the commit that claims the key.
    const std::string last = adding("lost", "'key':{'int':1}");
    std::string reply;
    for (int attempt = 0; attempt < 1000 && !reply.starts_with("COMMIT_UNKNOWN"); ++attempt) {
      relay.SetTrap(commit, Relay::Fault::kLoseReply);
      ASSERT_THAT(reply = call(0, "Executor.Apply", last), testing::Not(HasSubstr("'result'")));
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    EXPECT_THAT(call(1, "Executor.Apply", last), HasSubstr("now 3"));
    EXPECT_THAT(call(1, "Records.Get", "'key':{'int':1}"), HasSubstr("'n':{'int':'3'}"));
  }

  const Scratch files_;
};

TEST_F(RetriedWrites, AreMadeOnceInThePostgresStore) {
  DatabaseServer& server = DatabaseServer::Postgres();
  const std::string database = server.NewDatabase();
  Relay relay(server.port());
  Run("test", relay, "now 3", {"--store", server.Url(database, relay.port()) + "&sslmode=disable"},
      {"--store", server.Url(database)});
}

TEST_F(RetriedWrites, AreMadeOnceInAPostgresTable) { RunOnTable(DatabaseServer::Postgres()); }
TEST_F(RetriedWrites, AreMadeOnceInAMariadbTable) { RunOnTable(DatabaseServer::Mariadb()); }

TEST_F(RetriedWrites, AreMadeOnceInRedisHashes) {
  const RedisServer redis;
  Relay relay(std::stoi(redis.port()));
  const std::string properties = "connector.name=redis\nsets=t\nconnection-url=redis://127.0.0.1:";
  Run("shop", relay, "now 3", Mounting("a", properties + std::to_string(relay.port())),
      Mounting("b", properties + redis.port()));
  EXPECT_EQ(redis.Cli({"hget", "t:1", "n"}), "3");
}

TEST(OverloadedJob, IsHeldUpUntilThereIsMemoryAndFailsNoRecord) {
  const Scratch files;
  const std::string module = files.Write("m.lua", R"(
    local function take(mebibytes)
      local held = {}
      for i = 1, 32 * mebibytes do held[i] = string.rep("x", 32 << 10) end
      return held
    end
    function hog() local held = take(7); while held do end end
    function add(rec)
      local held = take(6)
      rec.n = (rec.n or 0) + 1
      aerospike:update(rec)
    end)");
  const ServerProcess server({"--store", "memory:", "--register", module, "--lua-memory", "24MiB",
                              "--time-limit", "1h", "--metrics-listen", "0"});
  const Client client(server.address());
  Fill(client, "demo", 20);

  // Two of them leave too little of the three quarters that large states share.
  const auto hog = MessageFrom<v1::ApplyRequest>("{'function':'m.hog','record':{}}");
  std::unique_ptr<ClientStream> hogs[2];
  for (auto& call : hogs) call = client.Open("Executor.Apply", hog);
  ASSERT_TRUE(Eventually([&] { return server.Metric("perigee_lua_memory_bytes") >= 14 << 20; }));
  const std::string id = StartJob(client, "'set':'demo','function':'m.add'").id();

  const v1::Job held = AwaitJob(client, id, [](const v1::Job& job) { return job.has_error(); });
  EXPECT_EQ(held.error().reason(), "OVERLOADED");
  EXPECT_EQ(Summary(held), "RUNNING");
  for (auto& call : hogs) call.reset();
  EXPECT_EQ(Summary(AwaitJob(client, id)), "SUCCEEDED scanned 20 written 20");
  for (const auto& [key, record] : ReadSet(client, "demo"))
    EXPECT_EQ(record.generation(), 2) << key;
}

}  // namespace
}  // namespace perigee
