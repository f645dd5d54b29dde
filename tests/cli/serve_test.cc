// `perigee serve` as a process: starting, stopping, being killed, and talking to grpcurl.
#include <array>
#include <atomic>
#include <fstream>
#include <thread>

#include "cli/messages.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/records.pb.h"
#include "service/transport/grpc/client.h"
#include "tests/support/process.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

// `args` must be refused in one line that holds `cause`.
void ExpectRefusal(std::vector<std::string> args, const std::string& cause, int status = 1) {
  args.insert(args.begin(), {"perigee", "serve"});
  const Finished run = RunProgram(
      {.argv = args, .environment = {"PERIGEE_LISTEN=127.0.0.1:0", "PERIGEE_STORE=memory:"}});
  EXPECT_EQ(run.status, status) << run.err;
  EXPECT_THAT(run.err, testing::HasSubstr(cause));
  EXPECT_THAT(run.err, testing::MatchesRegex("perigee: [^\n]*\n"));
}

TEST(Serve, KeepsModulesAndRecordsOverARestart) {
  ServerProcess server;
  server.Shell("register module 'examples/util.lua'; insert into test.s (PK, x) values (1, 'abc')");
  for (const int signal : {SIGTERM, SIGINT}) {
    EXPECT_EQ(server.Stop(signal).status, 0);
    server.Start();
    EXPECT_EQ(server.Shell("execute util.slice('x', 2, 3) on test.s where PK=1", {"--json"}).out,
              "{\"slice\":\"bc\"}\n");
  }
}

TEST(Serve, TakesItsSettingsFromFlagsAndVariables) {
  const Scratch modules;
  modules.Write("a.lua", "local b = require('b') function spin() while b do end end");
  modules.Write("b.lua", "return require('c')");
  modules.Write("c.LUA", "return {}");
  modules.Write("notes.txt", "not Lua");
  const ServerProcess server({"--register", modules.path(), "--time-limit", "50ms"},
                             {"PERIGEE_NAMESPACE=cache=2h,kept", "PERIGEE_TIME_LIMIT=bad"});
  const Finished run = server.Shell(R"(set record_print_metadata true
insert into cache.s (PK, x) values (1, 1); select x from cache.s where PK=1
insert into kept.s (PK, x) values (1, 2); select x from kept.s where PK=1
execute a.spin() on test.s where PK=1)",
                                    {"--json"});
  EXPECT_THAT(run.out, testing::ContainsRegex(R"("x":1,".ttl.":7[12]..,.*"x":2,".ttl.":-1,)"));
  EXPECT_THAT(run.err, testing::AllOf(testing::HasSubstr("TIME_LIMIT"), testing::HasSubstr("50")));

  modules.Write("c.LUA", "return }");
  ExpectRefusal({"--register", modules.path()}, "--register: c.lua:1:");
}

TEST(Serve, RefusesToStartWithOneClearLine) {
  ExpectRefusal({"--time-limit", "5"}, "--time-limit: '5' is not a duration", 2);
  ExpectRefusal({"--memory-limit", "64"}, "--memory-limit: '64' is 64 bytes", 2);
  ExpectRefusal({"--namespace", "a b=1d"}, "'a b'", 2);
  ExpectRefusal({"--register", "no-such-directory"}, "cannot read 'no-such-directory'");
  ExpectRefusal({"--store", "floppy:a"}, "unknown store");
  ExpectRefusal({"--listen", "0.0.0.0:0"}, "loopback");

  ServerProcess first;
  const std::string store = "file:" + first.data_directory();
  ExpectRefusal({"--listen", first.address()}, "in use");
  ExpectRefusal({"--store", store}, "locked");
  EXPECT_EQ(first.Shell("insert into test.s (PK, x) values (1, 1)").status, 0);
  first.Stop();
  std::ofstream(first.data_directory() + "/rocksdb/CURRENT") << "damaged";
  ExpectRefusal({"--store", store}, "corrupt");
}

TEST(Serve, LosesNoAcknowledgedWriteWhenKilled) {
  constexpr int kWriters = 8;
  const Scratch modules;
  modules.Write("count.lua", R"(function up(r)
    r.n = (r.n or 0) + 1
    if aerospike:exists(r) then aerospike:update(r) else aerospike:create(r) end
  end)");
  ServerProcess server({"--register", modules.path()});

  for (int round = 0; round < 3; ++round) {
    const SetName set{"test", "round" + std::to_string(round)};
    const Value shared_key = Value::String("shared");
    const auto own_key = [](int writer, int n) { return Value::Int(n * kWriters + writer); };
    std::array<int, kWriters> own_writes{};
    std::atomic<int> shared_writes = 0;
    std::atomic<int> writing = kWriters;
    {
      std::vector<std::jthread> writers(kWriters);
      for (int writer = 0; writer < kWriters; ++writer) {
        writers[writer] = std::jthread([&, writer, client = Client(server.address())] {
          const auto increment = [&](const Value& key) {
            auto request = RequestFor<v1::ApplyRequest>(set, key);
            request.set_function("count.up");
            return client.Call<v1::ApplyResult>("Executor.Apply", request).ok();
          };
          while (increment(own_key(writer, own_writes[writer]))) {
            ++own_writes[writer];
            if (!increment(shared_key)) break;
            ++shared_writes;
          }
          --writing;
        });
      }
      while (shared_writes < 200 && writing == kWriters) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      EXPECT_EQ(writing, kWriters);
      EXPECT_EQ(server.Stop(SIGKILL).status, 128 + SIGKILL);
    }

    server.Start();
    const Client client(server.address());
    const auto count = [&](const Value& key) {
      const auto reply =
          client.Call<v1::RecordResult>("Records.Get", RequestFor<v1::GetRequest>(set, key));
      return reply.ok() ? reply->record().bins().at("n").int_() : 0;
    };
    for (int writer = 0; writer < kWriters; ++writer) {
      for (int n = 0; n < own_writes[writer]; ++n) ASSERT_EQ(count(own_key(writer, n)), 1);
    }
    // Each writer may have had one more on its way.
    EXPECT_GE(count(shared_key), shared_writes);
    EXPECT_LE(count(shared_key), shared_writes + kWriters);
  }
}

TEST(Serve, AnswersGrpcurlThroughReflection) {
  if (!IsOnPath("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  const ServerProcess server({"--register", "examples"});
  const auto call = [&](const std::string& method, const std::string& request) {
    const Finished run =
        RunProgram({{"grpcurl", "-plaintext", "-d", request, server.address(), method}});
    return run.out + run.err;
  };
  EXPECT_THAT(call("grpc.health.v1.Health/Check", "{}"), testing::HasSubstr("\"SERVING\""));
  EXPECT_THAT(call("perigee.v1.Records/Put", R"({"namespace": "test", "set": "foo", "record": {
      "key": {"string": "1"}, "bins": {"x": {"string": "Alright I like the beat except"}}}})"),
              testing::HasSubstr("WRITE_CREATED"));
  EXPECT_THAT(call("perigee.v1.Executor/Apply", R"({"function": "util.slice", "namespace": "test",
      "set": "foo", "key": {"string": "1"}, "args_json": "[\"x\", 9, 23]"})"),
              testing::HasSubstr(R"("string": "I like the beat")"));
  EXPECT_THAT(
      call("perigee.v1.Records/Get", R"({"namespace": "test", "set": "foo", "key": {"int": 2}})"),
      testing::AllOf(testing::HasSubstr("NotFound"), testing::HasSubstr("record not found")));
}

}  // namespace
}  // namespace perigee
