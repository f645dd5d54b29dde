// Work that would take several times a server's memory if all of it were let in. The long form has
// a server of 2 GiB, and the short form a quarter of that and of the work.
#include <future>

#include "perigee/v1/executor.pb.h"
#include "perigee/v1/query.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/key.h"
#include "tests/jobs/sets.h"
#include "tests/soak/limits/trial.h"
#include "tests/soak/settings.h"
#include "tests/support/eventually.h"

namespace perigee::soak {
namespace {

using testing::AnyOf;
using testing::Each;

// "0,0," and so on.
std::string Zeros(size_t count) {
  std::string all = "0,";
  while (all.size() < 2 * count) all += all;
  all.resize(2 * count);
  return all;
}

class LimitsOfMemory : public testing::Test {
 protected:
  static size_t Scaled(size_t amount) { return IsLongForm() ? amount : amount / 4; }

  LimitsOfMemory() { CapMemory(server_.process().pid(), 2 * memory_ + 1024 * kMiB); }

  // The server must have stayed within its memory, and get back all that the work held.
  void TearDown() override {
    const size_t peak = PeakResidentBytes(server_.process().pid());
    fmt::print("peak: {} of {} MiB\n", peak / kMiB, memory_ / kMiB);
    EXPECT_LT(peak, memory_);
    EXPECT_TRUE(Eventually([&] { return server_.Metric("perigee_work_memory_bytes") < kMiB; }));
  }

  void Store(int count, size_t bytes) {
    std::string bins = R"({"s":")" + std::string(bytes, 'x') + "\"}";
    const int step = static_cast<int>(std::max<size_t>(1, 4 * kMiB / bytes));
    for (int from = 0; from < count; from += step) {
      Fill(client_, "demo", from, std::min(count, from + step), [&](int) { return bins; });
    }
  }

  // The reason of the call's or its first record's failure, or "ok".
  template <typename Response>
  std::string Outcome(std::string_view method, const google::protobuf::Message& request) const {
    const absl::StatusOr<Response> response = client_.Call<Response>(method, request);
    if (!response.ok()) return ReasonOf(response.status());
    for (const auto& result : response->results()) {
      if (result.has_error()) return result.error().reason();
    }
    return "ok";
  }

  // Each of many at once succeeds or is shed, and afterwards one on its own succeeds.
  static void ExpectServedOrShed(size_t count, const std::function<std::string(size_t)>& call) {
    std::vector<std::future<std::string>> calls(count);
    for (size_t i = 0; i < count; ++i) calls[i] = std::async(std::launch::async, call, i);
    std::vector<std::string> outcomes(count);
    for (size_t i = 0; i < count; ++i) outcomes[i] = calls[i].get();
    fmt::print("served: {} of {}\n", std::ranges::count(outcomes, "ok"), count);
    EXPECT_THAT(outcomes, Each(AnyOf("ok", "OVERLOADED")));
    EXPECT_TRUE(Eventually([&] { return call(0) == "ok"; }));
  }

  const size_t memory_ = Scaled(2048 * kMiB);
  ServerProcess server_{{"--memory", fmt::format("{}MiB", memory_ / kMiB), "--time-limit", "1h",
                         "--workers", "2", "--metrics-listen", "0"}};
  const Client client_{server_.address()};
};

TEST_F(LimitsOfMemory, ManyLargeReads) {
  const int records = static_cast<int>(Scaled(500));
  Store(records, 100'000);
  auto request = MessageFrom<v1::BatchGetRequest>("{'namespace':'test','set':'demo'}");
  for (int key = 0; key < records; ++key) request.add_keys()->set_int_(key);
  ExpectServedOrShed(
      48, [&](size_t) { return Outcome<v1::RecordResults>("Records.BatchGet", request); });
}

TEST_F(LimitsOfMemory, ARequestOfMillionsOfEmptyMessages) {
  auto request = MessageFrom<v1::BatchPutRequest>("{'namespace':'test','set':'demo'}");
  auto& fields = *request.GetReflection()->MutableUnknownFields(&request);
  for (size_t i = 0; i < Scaled(10'000'000); ++i) {
    fields.AddLengthDelimited(v1::BatchPutRequest::kRecordsFieldNumber);
  }
  EXPECT_THAT(Outcome<v1::RecordResults>("Records.BatchPut", request),
              AnyOf("MEMORY_LIMIT", "LIMIT_EXCEEDED"));
}

TEST_F(LimitsOfMemory, JsonOfMillionsOfItems) {
  auto request = MessageFrom<v1::BatchPutRequest>(
      "{'namespace':'test','set':'demo','records':[{'key':{'int':1}}]}");
  request.mutable_records(0)->set_json(R"({"a":[)" + Zeros(Scaled(30'000'000)) + "0]}");
  EXPECT_EQ(Outcome<v1::RecordResults>("Records.BatchPut", request), "MEMORY_LIMIT");
}

TEST_F(LimitsOfMemory, QueriesWhoseClientsDoNotRead) {
  constexpr int kRecords = 20;
  Store(kRecords, Scaled(8'000'000));
  const auto request = MessageFrom<v1::QueryRequest>("{'namespace':'test','set':'demo'}");
  std::vector<std::unique_ptr<ClientStream>> queries(Scaled(400));
  for (auto& query : queries) query = client_.Open("Executor.Query", request);
  // Once they hold all the memory, a new one waits in vain and is refused.
  v1::QueryResponse reply;
  EXPECT_TRUE(Eventually([&] {
    ClientStream& late = *queries.emplace_back(client_.Open("Executor.Query", request));
    return !late.Read(reply) && ReasonOf(late.Finish()) == "OVERLOADED";
  }));
  EXPECT_THAT(
      CallJson(
          client_, "Records.Put",
          "{'namespace':'test','set':'other','record':{'key':{'int':1},'json':'{\\'a\\':1}'}}"),
      testing::HasSubstr("WRITE_CREATED"));
  queries.clear();
  EXPECT_EQ(ReadSet(client_, "demo").size(), kRecords);
}

TEST_F(LimitsOfMemory, ManyExpressionsThatBuildLargeValues) {
  ExpectServedOrShed(60, [&](size_t i) {
    auto request = MessageFrom<v1::TransformRequest>("{'values':[{'int':1}]}");
    // Each is different, or they would share one limit on concurrency.
    request.mutable_transform()->set_expression(
        fmt::format("length(upper(upper(pad_left('', `{}`, 'x'))))", Scaled(16'000'000) + i));
    return Outcome<v1::TransformResponse>("Executor.Transform", request);
  });
}

TEST(LimitsOfASmallServer, AJobCopiesOverRecordsThatNoPageCanHoldTogether) {
  ServerProcess server({"--memory", "256MiB", "--time-limit", "1h"});
  const Client client(server.address());
  std::string large = R"({"s":")" + std::string(7'000'000, 'x') + "\"}";
  // All in one partition, and so in one page.
  for (int key = 0, found = 0; found < 14; ++key) {
    if (PartitionOf(Value::Int(key)) != 0) continue;
    Fill(client, "from", key, key + 1, [](int) { return R"({"a":1})"; });
    Fill(client, "to", key, key + 1, [&](int) { return large; });
    ++found;
  }
  const v1::Job job = StartJob(client, "'set':'from','to_set':'to','transform':{'expression':'@'}");
  EXPECT_EQ(Summary(AwaitJob(client, job.id())), "SUCCEEDED scanned 14 written 14");
}

TEST(LimitsOfImport, ALineOfMillionsOfItemsIsRefusedUnparsed) {
  const ServerProcess server({"--store", "memory:"});
  const Finished run =
      RunProgram({.argv = {"prlimit", fmt::format("--data={}", 768 * kMiB), PerigeeProgram(),
                           "import", "test.demo", "--addr", server.address()},
                  .input = R"({"key":1,"bins":{"a":[)" + Zeros(57 * kMiB / 2) + "0]}}\n"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, testing::HasSubstr("stdin:1: the record is over the limit"));
}

}  // namespace
}  // namespace perigee::soak
