// Readiness, draining, overload, containers' limits and idempotency keys.
#include <thread>

#include "base/resources.h"
#include "perigee/v1/executor.pb.h"
#include "tests/support/eventually.h"
#include "tests/support/redis.h"
#include "tests/support/service.h"

namespace perigee {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

constexpr char kTally[] = R"(
function add(rec)
  rec.n = (rec.n or 0) + 1
  if aerospike:exists(rec) then aerospike:update(rec) else aerospike:create(rec) end
  return rec.n
end
function add_and_tell(rec) add(rec) return string.rep("x", 2 << 20) end
function spin() while true do end end
)";

std::string Health(const Client& client, const std::string& service) {
  return CallJson(client, "grpc.health.v1.Health.Check", "{'service':'" + service + "'}");
}
constexpr char kServing[] = "{'status':'SERVING'}";
constexpr char kNotServing[] = "{'status':'NOT_SERVING'}";

std::string InDemo(const std::string& fields) {
  return "{'namespace':'test','set':'demo'," + fields + "}";
}

// An Apply that adds 1 to the record under `key`.
std::string Keyed(const std::string& idempotency_key, const std::string& key = "k",
                  const std::string& function = "tally.add") {
  return InDemo(
      fmt::format("'function':'{}','key':{{'string':'{}'}},'options':{{'idempotency_key':'{}'}}",
                  function, key, idempotency_key));
}

class OperationsTest : public ServiceTest {
 protected:
  // A stream with one request on it.
  std::unique_ptr<ClientStream> Begin(const std::string& function, size_t padding = 0) {
    auto stream = client().Open("Executor.StreamApply");
    stream->Write(MessageFrom<v1::BatchApplyRequest>(
        InDemo(fmt::format("'function':'{}','keys':[{{'int':1}}],'args':[{{'string':'{}'}}]",
                           function, std::string(padding, 'x')))));
    return stream;
  }
};

TEST_F(OperationsTest, IsLiveButNotReadyWhileTheStoreIsDown) {
  RedisServer redis;
  options_.store = redis.url();
  EXPECT_EQ(Health(client(), "ready"), kServing);
  redis.Stop();
  ASSERT_TRUE(Eventually([&] { return Health(client(), "ready") == kNotServing; }));
  EXPECT_EQ(Health(client(), "perigee.v1.Records"), kNotServing);
  EXPECT_EQ(Health(client(), "live"), kServing);
  EXPECT_EQ(Health(client(), ""), kServing);
  redis.Start();
  EXPECT_TRUE(Eventually([&] { return Health(client(), "ready") == kServing; }));
  Stop();
}

TEST_F(OperationsTest, AnIdleStreamDoesNotHoldUpTheDrain) {
  options_.drain_timeout = 1h;
  Register("tally", kTally);
  const auto stream = Begin("tally.add");
  v1::BatchApplyResponse response;
  ASSERT_TRUE(stream->Read(response));
  Stop();
  EXPECT_FALSE(stream->Read(response));
  EXPECT_EQ(ReasonOf(stream->Finish()), "SHUTTING_DOWN");
}

TEST_F(OperationsTest, ARunawayModulesQueueIsShedAndNobodyElse) {
  options_.limits.time = 1h;
  options_.module_concurrency = 1;
  options_.max_load.calls = 16;
  Register("tally", kTally);
  Register("other", kTally);
  std::vector<std::unique_ptr<ClientStream>> spinners;
  ASSERT_TRUE(Eventually([&] {
    spinners.push_back(Begin("tally.spin"));
    return Apply("tally.spin", "k", "", 20ms).starts_with("OVERLOADED");
  }));
  for (int i = 0; i < 32; ++i) {
    EXPECT_THAT(Apply("tally.spin", "k", "", 5s), HasSubstr("waiting for tally"));
  }
  EXPECT_EQ(Apply("other.add", "k"), "1");
}

TEST_F(OperationsTest, ShedsCallsAndBytesButNeverHealth) {
  options_.limits.time = 1h;
  options_.module_concurrency = 100;
  options_.max_load = {8, 10'000};
  Register("tally", kTally);
  std::vector<std::unique_ptr<ClientStream>> spinners;
  const std::string large = InDemo("'key':{'int':1},'bins':['" + std::string(5000, 'x') + "']");
  ASSERT_TRUE(Eventually([&] {
    spinners.push_back(Begin("tally.spin", 10'000));
    return Call("Records.Get", large).starts_with("OVERLOADED");
  }));
  EXPECT_EQ(Get("small"), "RECORD_NOT_FOUND");
  ASSERT_TRUE(Eventually([&] {
    spinners.push_back(Begin("tally.spin"));
    return Get("small") == "OVERLOADED";
  }));
  EXPECT_EQ(Health(client(), "ready"), kServing);
  spinners.clear();
  EXPECT_TRUE(Eventually([&] { return Call("Records.Get", large).starts_with("RECORD_NOT"); }));
}

TEST(Resources, FollowTheTightestControlGroupOfEitherVersion) {
  const Scratch none;
  const Resources machine = Resources::Find(none.path());
  const auto expect = [](const Scratch& root, int cores, size_t bytes) {
    const Resources found = Resources::Find(root.path());
    EXPECT_EQ(found.cores, cores);
    EXPECT_EQ(found.memory_bytes, bytes);
  };

  const Scratch second;
  second.Write("proc/self/cgroup", "0::/pods/one\n");
  second.Write("sys/fs/cgroup/pods/one/memory.max", "max\n");
  second.Write("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
  expect(second, machine.cores, machine.memory_bytes);
  second.Write("sys/fs/cgroup/pods/memory.max", "268435456\n");
  second.Write("sys/fs/cgroup/pods/one/cpu.max", "50000 100000\n");
  expect(second, 1, 256 << 20);

  // As in Docker, where the group that /proc names is mounted at the top.
  const Scratch first;
  first.Write("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
  first.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  first.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  first.Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  expect(first, machine.cores, machine.memory_bytes);
  first.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "134217728\n");
  first.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  expect(first, 1, 128 << 20);
}

TEST_F(OperationsTest, ARetryGetsTheFirstOutcomeAlsoAfterARestart) {
  const Scratch directory;
  options_.store = "file:" + directory.path();
  Register("tally", kTally);
  const auto with_key = [](const std::string& key, const std::string& fields) {
    return InDemo(fields + ",'idempotency_key':'" + key + "'");
  };
  const std::string bins = "'bins':{'a':{'int':1},'b':{'int':2},'c':{'int':3},'d':{'int':4}}";
  const std::vector<std::pair<std::string, std::string>> calls = {
      {"Executor.Apply", Keyed("1")},
      {"Executor.BatchApply", InDemo("'function':'tally.add','options':{'idempotency_key':'2'},"
                                     "'keys':[{'string':'k'},{},{'string':'j'},{'string':'k'}]")},
      {"Records.Delete", with_key("3", "'key':{'string':'p'}")},
      {"Records.Put",
       with_key("4", "'if_generation':0,'record':{'key':{'string':'p'}," + bins + "}")},
      {"Records.BatchDelete", with_key("5", "'keys':[{'string':'j'},{'string':'q'}]")},
      {"Records.BatchPut", with_key("6", "'records':[{'key':{'string':'q'}," + bins + "}]")},
  };
  std::vector<std::string> first;
  first.reserve(calls.size());
  for (const auto& [method, request] : calls) first.push_back(Call(method, request));
  EXPECT_THAT(first[2], StartsWith("RECORD_NOT_FOUND"));
  Stop();
  for (size_t i = 0; i < calls.size(); ++i) {
    EXPECT_EQ(Call(calls[i].first, calls[i].second), first[i]);
  }
  EXPECT_EQ(Get("k"), R"({"n":3})");
  EXPECT_EQ(Get("j"), "RECORD_NOT_FOUND");
  EXPECT_THAT(Get("p"), HasSubstr("\"a\":1"));
  EXPECT_THAT(Get("q"), HasSubstr("\"a\":1"));

  EXPECT_THAT(Call("Executor.Apply", Keyed("1", "another")), StartsWith("IDEMPOTENCY_KEY_REUSED"));
  EXPECT_THAT(Call("Executor.Apply", Keyed(std::string(257, 'x'))), StartsWith("LIMIT_EXCEEDED"));
  const std::string verbose = Keyed("7", "v", "tally.add_and_tell");
  EXPECT_GT(Call("Executor.Apply", verbose).size(), 2U << 20);
  EXPECT_THAT(Call("Executor.Apply", verbose), StartsWith("RESULT_NOT_KEPT"));
  EXPECT_EQ(Get("v"), R"({"n":1})");
  Stop();
}

TEST_F(OperationsTest, AKeyIsForgottenAfterItsTime) {
  options_.idempotency_ttl = 20ms;
  Register("tally", kTally);
  const std::string first = Call("Executor.Apply", Keyed("1"));
  EXPECT_TRUE(Eventually([&] { return Call("Executor.Apply", Keyed("1")) != first; }));
  EXPECT_EQ(Get("k"), R"({"n":2})");
}

TEST_F(OperationsTest, TwinsThatRaceOnAHotKeyOnTwoReplicasWriteOnce) {
  constexpr int kCallers = 3;
  constexpr int kTwins = 4;
  constexpr int kRounds = 15;
  const RedisServer redis;
  options_.store = redis.url();
  Register("tally", kTally);
  {
    const auto other = Server::Start(options_);
    ASSERT_OK(other);
    const Client replicas[] = {client(), (*other)->Connect()};
    std::vector<std::vector<std::string>> replies(size_t{kCallers} * kTwins);
    {
      std::vector<std::jthread> threads(replies.size());
      for (size_t i = 0; i < threads.size(); ++i) {
        threads[i] = std::jthread([&, i] {
          for (int round = 0; round < kRounds; ++round) {
            replies[i].push_back(CallJson(replicas[i % 2], "Executor.Apply",
                                          Keyed(fmt::format("{}/{}", i / kTwins, round))));
          }
        });
      }
    }
    for (size_t i = 0; i < replies.size(); ++i) {
      EXPECT_THAT(replies[i], testing::Each(HasSubstr("'result'")));
      EXPECT_EQ(replies[i], replies[i - i % kTwins]);
    }
  }
  EXPECT_EQ(Get("k"), fmt::format(R"({{"n":{}}})", kCallers * kRounds));
  Stop();
}

}  // namespace
}  // namespace perigee
