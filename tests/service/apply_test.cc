#include <atomic>
#include <thread>

#include "grpc/health/v1/health.pb.h"
#include "perigee/v1/executor.pb.h"
#include "runtime/lua/program.h"
#include "tests/support/process.h"
#include "tests/support/service.h"

namespace perigee {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

constexpr char kCounter[] = R"(
function add(rec, by)
  rec.n = (rec.n or 0) + (by or 1)
  info("now %d", rec.n)
  if aerospike:exists(rec) then aerospike:update(rec) else aerospike:create(rec) end
  if rec.n < 0 then error("negative") end
  return rec.n
end
function drop(rec) aerospike:remove(rec) end
function spin(rec)
  add(rec)
  while true do pcall(function() while true do end end) end
end
function text(rec, n) return string.rep("x", n) end
function shout(rec) info(string.rep("\255", 9000)); error(string.rep("\255%", 9000)) end
)";

class ApplyTest : public ServiceTest {
 protected:
  void Start() { Register("counter", kCounter); }

  static std::string Request(const std::string& function, const std::string& fields) {
    return "{'function':'counter." + function + "','namespace':'test','set':'demo'," + fields + "}";
  }
  std::string One(const std::string& function, const std::string& fields) {
    return Call("Executor.Apply", Request(function, fields));
  }
  std::string Many(const std::string& function, const std::string& fields) {
    return Call("Executor.BatchApply", Request(function, fields));
  }
};

TEST_F(ApplyTest, TheReplySaysWhatWasWritten) {
  Start();
  EXPECT_EQ(One("add", "'key':{'string':'k'},'args':[{'int':5}],'options':{'ttl':60,'log':true}"),
            "{'generation':1,'log':[{'level':'info','text':'now 5'}],'result':{'int':'5'},"
            "'ttl':'60','write':'WRITE_CREATED'}");
  EXPECT_EQ(One("add", "'key':{'string':'k'},'args_json':'[2]'"),
            "{'generation':2,'result':{'int':'7'},'ttl':'-1','write':'WRITE_UPDATED'}");
  EXPECT_EQ(One("text", "'key':{'string':'k'},'args_json':'[1]'"),
            "{'generation':2,'result':{'string':'x'},'ttl':'-1'}");
  EXPECT_EQ(One("drop", "'key':{'string':'k'}"), "{'write':'WRITE_DELETED'}");
  EXPECT_EQ(Get("k"), "RECORD_NOT_FOUND");
}

TEST_F(ApplyTest, DryRunsAndRecordsInTheRequestStoreNothing) {
  Start();
  Put("k", R"({"n":1})");
  EXPECT_EQ(One("add", "'key':{'string':'k'},'options':{'dry_run':true}"),
            "{'generation':2,'record':{'bins':{'n':{'int':'2'}}},'result':{'int':'2'},'ttl':'-1',"
            "'write':'WRITE_UPDATED'}");
  EXPECT_EQ(One("add",
                "'record':{'key':{'string':'k'},'bins':{'n':{'int':40},'z':{}},'ttl':9,"
                "'generation':7},'options':{'ttl':-2}"),
            "{'generation':8,'record':{'bins':{'n':{'int':'41'}}},'result':{'int':'41'},'ttl':'9',"
            "'write':'WRITE_UPDATED'}");
  const auto batch =
      MessageFrom<v1::BatchApplyResponse>(Many("add", "'records':[{},{'json':'nope'},{}]"));
  EXPECT_EQ(ShowMessage(batch.results(0).record()), "{'bins':{'n':{'int':'1'}}}");
  EXPECT_EQ(batch.results(1).error().reason(), "INVALID_VALUE");
  EXPECT_EQ(batch.results(2).write(), v1::WRITE_CREATED);
  EXPECT_EQ(Get("k"), R"({"n":1})");
}

TEST_F(ApplyTest, InABatchEachRecordStandsAloneAndSeesEarlierWrites) {
  Start();
  const auto reply = MessageFrom<v1::BatchApplyResponse>(
      Many("add",
           "'keys':[{'string':'k'},{'string':'k'},{'string':'j'},{'string':'k'},{'string':'k'}],"
           "'each_args':[{'json':'[2]'},{'json':'[-9]'},{'json':'[]'},{'int':1},{'json':'[3]'}]"));
  EXPECT_EQ(reply.version(), 1);
  EXPECT_EQ(reply.results(0).result().int_(), 2);
  EXPECT_EQ(reply.results(1).error().reason(), "UDF_RAISED");
  EXPECT_EQ(reply.results(1).error().metadata().at("line"), "6");
  EXPECT_EQ(reply.results(3).error().reason(), "INVALID_VALUE");
  EXPECT_EQ(reply.results(4).generation(), 2);
  EXPECT_EQ(Get("k"), R"({"n":5})");
  EXPECT_EQ(Get("j"), R"({"n":1})");
}

TEST_F(ApplyTest, ErrorsCarryTheirFactsHoweverLongTheyAre) {
  Start();
  const auto request =
      MessageFrom<v1::ApplyRequest>(Request("shout", "'key':{'int':1},'options':{'log':true}"));
  const absl::Status status = client().Call<v1::ApplyResult>("Executor.Apply", request).status();
  EXPECT_FAILS(status, kUdfRaised, "counter.lua:15:");
  auto facts = FactsOf(status);
  EXPECT_EQ(facts["module"], "counter");
  EXPECT_EQ(facts["version"], "1");
  EXPECT_THAT(facts["traceback"], HasSubstr("counter.lua:15"));
  EXPECT_THAT(facts["log"], StartsWith("info: \\xff"));
}

TEST_F(ApplyTest, WrongRequestsAreRefusedAsAWhole) {
  Start();
  EXPECT_EQ(Apply("nope.f", "k"), "MODULE_NOT_FOUND: module 'nope' is not registered");
  EXPECT_THAT(Apply("counter", "k"), HasSubstr("module.function"));
  EXPECT_THAT(Apply("counter.add", "k", "{}"), HasSubstr("arguments are a list"));
  EXPECT_THAT(Many("nope", "'keys':[{'int':1}]"), StartsWith("FUNCTION_NOT_FOUND"));
  EXPECT_THAT(Many("add", "'keys':[{'int':1}],'records':[{}]"), HasSubstr("not both"));
  EXPECT_EQ(One("add", "'args':[]"), "INVALID_REQUEST: the key is missing");
  EXPECT_EQ(Many("add", "'keys':[]"), "{'version':1}");
}

TEST_F(ApplyTest, AStreamAnswersInOrderAndEndsWithARequestsError) {
  Start();
  const auto stream = client().Open("Executor.StreamApply");
  auto request = MessageFrom<v1::BatchApplyRequest>(Request("add", "'keys':[{'int':1}]"));
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(stream->Write(request));
  request.set_function("nope.f");
  ASSERT_TRUE(stream->Write(request));
  v1::BatchApplyResponse reply;
  for (int i = 1; i <= 3; ++i) {
    ASSERT_TRUE(stream->Read(reply));
    EXPECT_EQ(reply.results(0).result().int_(), i);
  }
  EXPECT_FALSE(stream->Read(reply));
  EXPECT_EQ(ReasonOf(stream->Finish()), "MODULE_NOT_FOUND");
}

TEST_F(ApplyTest, AStreamStopsWorkingForAClientThatDoesNotRead) {
  Register("m", R"(function f(rec)
    rec.n = (rec.n or 0) + 1
    if aerospike:update(rec) ~= 0 then aerospike:create(rec) end
    return string.rep("x", 4 << 20)
  end)");
  const auto stream = client().Open("Executor.StreamApply");
  const auto request = MessageFrom<v1::BatchApplyRequest>(
      "{'function':'m.f','namespace':'test','set':'demo','keys':[{'string':'k'}]}");
  constexpr int kRequests = 100;
  for (int i = 0; i < kRequests; ++i) ASSERT_TRUE(stream->Write(request));
  std::string seen;
  do {
    seen = Get("k");
    std::this_thread::sleep_for(300ms);
  } while (seen == "RECORD_NOT_FOUND" || seen != Get("k"));
  EXPECT_LT(Json(seen).view().as_map()["n"].as_int(), kRequests / 2);
}

TEST_F(ApplyTest, TheTimeLimitStopsOneRecordAndWritesNothing) {
  options_.limits.time = 50ms;
  Start();
  EXPECT_THAT(Apply("counter.spin", "k"), StartsWith("TIME_LIMIT"));
  EXPECT_EQ(Get("k"), "RECORD_NOT_FOUND");
}

// With an hour's limit and room for one call, the last can only run if the others were stopped.
TEST_F(ApplyTest, DeadlinesAndCancellationReachTheFunction) {
  options_.limits.time = 1h;
  options_.workers = 1;
  options_.module_concurrency = 1;
  Start();
  EXPECT_THAT(Apply("counter.spin", "k", "", 100ms), testing::ContainsRegex("[Dd]eadline"));
  const auto stream = client().Open("Executor.StreamApply");
  stream->Write(MessageFrom<v1::BatchApplyRequest>(Request("spin", "'keys':[{'string':'k'}]")));
  std::this_thread::sleep_for(100ms);
  stream->Cancel();
  EXPECT_EQ(Apply("counter.add", "k"), "1");
}

// The spinners never end by themselves, so any answer at all proves that they are not in the way.
TEST_F(ApplyTest, ARunawayModuleHurtsOnlyItsOwnCalls) {
  options_.limits.time = 1h;
  options_.workers = 1;
  Start();
  Register("other", "function f() return 'fine' end");
  std::vector<std::unique_ptr<ClientStream>> spinners;
  spinners.reserve(64);
  for (int i = 0; i < 64; ++i) {
    spinners.push_back(client().Open(
        "Executor.StreamApply",
        MessageFrom<v1::BatchApplyRequest>(Request("spin", "'keys':[{'string':'k'}]"))));
  }
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(Call("grpc.health.v1.Health.Check", "{}"), "{'status':'SERVING'}");
    EXPECT_EQ(Apply("other.f", "k"), R"("fine")");
  }
  spinners.clear();
  EXPECT_EQ(Apply("counter.add", "k"), "1");
}

TEST_F(ApplyTest, SixtyFourClientsOnOneKeyLoseNothing) {
  const Scratch directory;
  for (const std::string& store : {std::string("memory:"), "file:" + directory.path()}) {
    options_.store = store;
    options_.workers = 4;
    Start();
    constexpr int kClients = 64;
    constexpr int kCalls = 30;
    std::vector<std::atomic<int>> times_seen(kClients * kCalls + 1);
    {
      std::vector<std::jthread> clients;
      clients.reserve(kClients);
      for (int i = 0; i < kClients; ++i) {
        clients.emplace_back([&] {
          for (int call = 0; call < kCalls; ++call) {
            const std::string result = Apply("counter.add", "hot");
            ASSERT_THAT(result, testing::MatchesRegex("[0-9]+"));
            ++times_seen.at(std::stoul(result));
          }
        });
      }
    }
    EXPECT_EQ(std::count(times_seen.begin(), times_seen.end(), 1), kClients * kCalls) << store;
    EXPECT_EQ(Get("hot"), R"({"n":1920})") << store;
    Stop();
  }
}

TEST_F(ApplyTest, OverlappingBatchesLoseNothing) {
  const Scratch directory;
  options_.store = "file:" + directory.path();
  Start();
  auto request = MessageFrom<v1::BatchApplyRequest>(Request("add", "'keys':[]"));
  for (int i = 0; i < 100; ++i) request.add_keys()->set_string(std::to_string(i % 50));
  {
    std::vector<std::jthread> clients;
    clients.reserve(8);
    for (int i = 0; i < 8; ++i) {
      clients.emplace_back([&] {
        for (int call = 0; call < 10; ++call) {
          const auto reply = client().Call<v1::BatchApplyResponse>("Executor.BatchApply", request);
          ASSERT_OK(reply);
          EXPECT_LT(reply->results(0).result().int_(), reply->results(50).result().int_());
        }
      });
    }
  }
  for (int i = 0; i < 50; ++i) EXPECT_EQ(Get(std::to_string(i)), R"({"n":160})");
  Stop();
}

TEST_F(ApplyTest, AHealthWatcherIsToldOfShutdown) {
  options_.drain_timeout = 1h;
  const auto stream =
      client().Open("grpc.health.v1.Health.Watch",
                    MessageFrom<grpc::health::v1::HealthCheckRequest>("{'service':'ready'}"));
  grpc::health::v1::HealthCheckResponse health;
  ASSERT_TRUE(stream->Read(health));
  EXPECT_EQ(health.status(), health.SERVING);
  const std::jthread stopper([&] { Stop(); });
  ASSERT_TRUE(stream->Read(health));
  EXPECT_EQ(health.status(), health.NOT_SERVING);
  EXPECT_FALSE(stream->Read(health));
}

}  // namespace
}  // namespace perigee
