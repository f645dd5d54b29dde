// The real binary on a file system that is really full.
#include <future>
#include <random>

#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "tests/jobs/sets.h"
#include "tests/support/eventually.h"
#include "tests/support/small_disk.h"

namespace perigee {
namespace {

using testing::AllOf;
using testing::AnyOf;
using testing::HasSubstr;
using testing::StartsWith;

class FullDisk : public testing::Test {
 protected:
  void SetUp() override {
    if (!disk_.refusal().empty()) GTEST_SKIP() << disk_.refusal();
    server_.emplace(std::vector<std::string>{"--store", store_});
  }
  Client client() const { return Client(server_->address()); }

  // Does not compress.
  static std::string TextOf(int64_t key) {
    std::mt19937 random(static_cast<uint32_t>(key));
    std::string text(4000, ' ');
    for (char& letter : text) letter = static_cast<char>('a' + random() % 26);
    return R"({"text":")" + text + R"("})";
  }

  // Creates a few records in test.texts, and returns "REASON: message" if any was refused.
  std::string PutSome(const Client& client) {
    auto request = MessageFrom<v1::BatchPutRequest>("{'namespace':'test','set':'texts'}");
    for (int i = 0; i < 10; ++i) {
      v1::Record& record = *request.add_records();
      record.mutable_key()->set_int_(static_cast<int64_t>(outcomes_.size()) + i);
      record.set_json(TextOf(record.key().int_()));
    }
    const auto reply = Must(client.Call<v1::RecordResults>("Records.BatchPut", request));
    std::string failure;
    for (const v1::RecordResult& result : reply.results()) {
      outcomes_.push_back(result.error().reason());
      if (result.has_error()) failure = result.error().reason() + ": " + result.error().message();
    }
    return failure;
  }
  std::string PutUntilRefused() {
    const Client connected = client();
    std::string failure;
    while (failure.empty()) failure = PutSome(connected);
    return failure;
  }
  void ExpectWritesToResume() {
    const Client connected = client();
    EXPECT_TRUE(Eventually([&] { return PutSome(connected).empty(); }));
  }

  // What was acknowledged is there, and what was refused is not.
  void ExpectEveryOutcomeTrue() const {
    const std::map<int64_t, v1::Record> records = ReadSet(client(), "texts");
    for (int64_t key = 0; key < std::ssize(outcomes_); ++key) {
      const std::string& reason = outcomes_[key];
      ASSERT_THAT(reason, AnyOf("", "STORE_FULL", "STORE_UNAVAILABLE", "COMMIT_UNKNOWN"));
      if (reason != "COMMIT_UNKNOWN") {
        ASSERT_EQ(records.contains(key), reason.empty()) << key << " " << reason;
      }
      ASSERT_TRUE(!records.contains(key) || records.at(key).json() == TextOf(key)) << key;
    }
  }

  const SmallDisk disk_{32};
  const std::string store_ = "file:" + disk_.path() + "/data";
  std::optional<ServerProcess> server_;
  std::vector<std::string> outcomes_;  // By key: the reason, or nothing if it was acknowledged.
};

TEST_F(FullDisk, RecordsFillItAndNothingIsLost) {
  Fill(client(), "demo", 1);
  disk_.Occupy(20);
  EXPECT_THAT(PutUntilRefused(), AnyOf(StartsWith("STORE_FULL: the store's disk is full"),
                                       HasSubstr("a full or failing disk")));
  EXPECT_GT(outcomes_.size(), 500);
  ExpectEveryOutcomeTrue();

  // The room that writes have left is enough to start, to delete and to take a backup.
  server_->Stop(SIGKILL);
  server_->Start();
  ExpectEveryOutcomeTrue();
  EXPECT_TRUE(Eventually([&] {
    CallJson(client(), "Records.Delete", "{'namespace':'test','set':'demo','key':{'int':0}}");
    return ReadSet(client(), "demo").empty();
  }));
  EXPECT_EQ(RunPerigee({"backup", "--addr", server_->address(), "-"}).status, 0);

  PutUntilRefused();
  disk_.Vacate();
  ExpectWritesToResume();
  server_->Stop(SIGKILL);
  server_->Start();
  ExpectEveryOutcomeTrue();
}

TEST_F(FullDisk, AnotherProgramTakesTheLastByteUnderWritesAndAJob) {
  constexpr int kRecords = 5000;
  const std::string source = ToJson(Value::String(kCounterModule));
  CallJson(client(), "Modules.Register", "{'name':'counter','source':" + source + "}");
  Fill(client(), "demo", kRecords);
  // The limit only makes sure that the job outlasts the trouble.
  const std::string id =
      StartJob(client(),
               "'set':'demo','function':'counter.add','args':[{'string':'n'}],'rate_limit':100")
          .id();
  const auto fill_disk = [&] {
    AwaitScanned(client(), id, OnJob(client(), "Get", id).counts().scanned() + 1);
    auto writer = std::async(std::launch::async, [&] { return PutUntilRefused(); });
    disk_.Occupy();
    EXPECT_THAT(writer.get(), AnyOf(HasSubstr("full"), HasSubstr("No space left")));
    EXPECT_TRUE(Eventually([&] {
      disk_.Occupy();  // Whatever a compaction has freed.
      return OnJob(client(), "Get", id).error().reason() == "STORE_FULL";
    }));
    EXPECT_EQ(OnJob(client(), "Get", id).state(), v1::JOB_STATE_RUNNING);
    ExpectEveryOutcomeTrue();
  };

  fill_disk();
  disk_.Vacate();
  ExpectWritesToResume();

  fill_disk();
  EXPECT_THAT(server_->Stop(SIGKILL).err,
              AllOf(HasSubstr("disk is full"), HasSubstr("has room again")));
  disk_.Occupy();
  const Finished refused = RunPerigee({"serve", "--store", store_, "--listen", "127.0.0.1:0"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("No space left"));

  disk_.Vacate();
  server_->Start();
  ExpectEveryOutcomeTrue();
  CallJson(client(), "Jobs.SetRateLimit", "{'id':'" + id + "'}");
  EXPECT_EQ(Summary(AwaitJob(client(), id)),
            fmt::format("SUCCEEDED scanned {0} written {0}", kRecords));
  const std::map<int64_t, v1::Record> records = ReadSet(client(), "demo");
  EXPECT_EQ(records.size(), kRecords);
  for (const auto& [key, record] : records) {
    ASSERT_EQ(record.json(), fmt::format(R"({{"i":{},"n":1}})", key));
  }
}

}  // namespace
}  // namespace perigee
