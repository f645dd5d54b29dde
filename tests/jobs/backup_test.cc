// perigee backup and perigee restore, through the real binary.
#include <atomic>
#include <filesystem>

#include "perigee/v1/backups.pb.h"
#include "perigee/v1/executor.pb.h"
#include "record/json.h"
#include "tests/jobs/sets.h"
#include "tests/support/eventually.h"
#include "tests/support/small_disk.h"

namespace perigee {
namespace {

using testing::HasSubstr;

class Backups : public testing::Test {
 protected:
  Client client() const { return Client(server_.address()); }
  std::string Path(const std::string& name) const { return files_.path() + "/" + name; }
  Finished BackUp(const std::string& path) const {
    return RunPerigee({"backup", "--addr", server_.address(), path});
  }
  void FillLarge(int records, size_t bytes) const {
    const std::string bins = R"({"text":")" + std::string(bytes, 'x') + R"("})";
    for (int key = 0; key < records; ++key) {
      Fill(client(), "large", key, key + 1, [&](int /*key*/) { return std::string(bins); });
    }
  }
  static void ExpectFailure(const Finished& run, const std::string& text) {
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err, HasSubstr(text));
  }
  static Finished Serve(const std::string& directory) {
    return RunPerigee({"serve", "--store", "file:" + directory, "--listen", "127.0.0.1:0"});
  }

  const Scratch files_;
  // So small that flushes, compactions and the journal's checkpoints happen during a backup.
  ServerProcess server_{{"--cache-size", "2MiB"}};
};

TEST_F(Backups, OneTakenUnderWritesIsOneMomentWithItsModulesAndJobs) {
  constexpr int kRecords = 4000;
  constexpr int kBatch = 100;
  const std::string source = ToJson(Value::String(kCounterModule));
  CallJson(client(), "Modules.Register", "{'name':'counter','source':" + source + "}");
  Fill(client(), "demo", kRecords);
  Fill(client(), "expiring", 10, /*ttl=*/3600);
  FillLarge(2, 5 << 20);
  // The limit only makes sure that the job outlasts the backups.
  const std::string id =
      StartJob(client(),
               "'set':'demo','function':'counter.add','args':[{'string':'n'}],'rate_limit':50")
          .id();

  // Goes round the keys in order, so the number of calls made tells every record's state.
  std::atomic<int64_t> acknowledged = 0;
  const std::jthread writer([&, connected = client()](const std::stop_token& stop) {
    auto request = MessageFrom<v1::BatchApplyRequest>(
        "{'function':'counter.add','namespace':'test','set':'demo','args':[{'string':'calls'}]}");
    while (!stop.stop_requested()) {
      request.clear_keys();
      for (int i = 0; i < kBatch; ++i) request.add_keys()->set_int_((acknowledged + i) % kRecords);
      const auto reply = connected.Call<v1::BatchApplyResponse>("Executor.BatchApply", request);
      ASSERT_OK(reply);
      for (const auto& result : reply->results()) ASSERT_EQ(result.error().message(), "");
      acknowledged += kBatch;
    }
  });
  AwaitScanned(client(), id, 1);
  ASSERT_TRUE(Eventually([&] { return acknowledged > kRecords; }));

  for (const std::string name : {"first", "second"}) {
    const int64_t before = acknowledged;
    const Finished backup = BackUp(Path(name + ".backup"));
    const int64_t after = acknowledged + kBatch;
    ASSERT_EQ(backup.status, 0) << backup.err;
    const Finished restore = RunPerigee({"restore", Path(name + ".backup"), Path(name)});
    ASSERT_EQ(restore.status, 0) << restore.err;

    const ServerProcess copy({"--store", "file:" + Path(name)});
    const Client restored(copy.address());
    CallJson(restored, "Jobs.SetRateLimit", "{'id':'" + id + "'}");
    EXPECT_EQ(Summary(AwaitJob(restored, id)),
              fmt::format("SUCCEEDED scanned {0} written {0}", kRecords));
    EXPECT_THAT(CallJson(restored, "Modules.Get", "{'name':'counter'}"), HasSubstr("'version':1"));
    EXPECT_EQ(ReadSet(restored, "large").at(1).json().size(), (5 << 20) + 11);
    EXPECT_NEAR(static_cast<double>(ReadSet(restored, "expiring").at(9).ttl()), 3000, 600);

    std::vector<int64_t> calls;
    int64_t total = 0;
    for (const auto& [key, record] : ReadSet(restored, "demo")) {
      const Value bins = Json(record.json());
      ASSERT_EQ(bins.view().as_map()["n"].as_int(), 1) << key;
      total += calls.emplace_back(bins.view().as_map()["calls"].as_int());
    }
    ASSERT_EQ(calls.size(), kRecords);
    EXPECT_TRUE(before <= total && total <= after) << before << " " << total << " " << after;
    // Only the batch that was on its way may be there in part.
    const int64_t whole = total / kBatch * kBatch;
    for (int64_t key = 0; key < kRecords; ++key) {
      const auto after_calls = [&](int64_t made) { return (made + kRecords - 1 - key) / kRecords; };
      ASSERT_GE(calls[key], after_calls(whole)) << key;
      ASSERT_LE(calls[key], after_calls(whole + kBatch)) << key;
    }
  }
}

TEST_F(Backups, ASlowReaderGetsTheMomentOfItsCall) {
  FillLarge(24, 1 << 20);
  // The job leaves its records packed.
  Fill(client(), "zoo", 8000);
  const std::string copy_i = "'set':'zoo','transform':{'expression':'{j: i}'}";
  ASSERT_EQ(AwaitJob(client(), StartJob(client(), copy_i).id()).counts().written(), 8000);
  const auto stream = client().Open("Backups.Take", v1::TakeBackupRequest());
  v1::TakeBackupResponse reply;
  ASSERT_TRUE(stream->Read(reply));
  std::string backup = reply.data();
  Fill(client(), "zoo", 7000, 9000, [](int /*key*/) { return R"({"i":-1})"; });
  FillLarge(24, 1 << 18);
  while (stream->Read(reply)) backup += reply.data();
  ASSERT_OK(stream->Finish());

  ASSERT_EQ(RunPerigee({"restore", "-", "file:" + Path("copy")}, backup).status, 0);
  const ServerProcess copy({"--store", "file:" + Path("copy")});
  const std::map<int64_t, v1::Record> records = ReadSet(Client(copy.address()), "zoo");
  EXPECT_EQ(records.size(), 8000);
  for (const auto& [key, record] : records) {
    ASSERT_EQ(record.json(), fmt::format(R"({{"i":{0},"j":{0}}})", key));
  }
}

TEST_F(Backups, APartOrADamagedOneNeverBecomesAStore) {
  FillLarge(3, 300'000);
  const std::string whole = BackUp("-").out;
  constexpr size_t kLine = 17;
  constexpr size_t kHeader = 16;
  const auto flipped = [&](size_t at) {
    std::string damaged = whole;
    damaged.at(at) ^= 0x40;
    return damaged;
  };
  const std::string copy = Path("copy");
  for (const auto& [backup, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"", "cut short"},
           {"{\"key\":1}\n", "not Perigee's"},
           {"perigee-backup 9" + whole.substr(kLine - 1), "has format 9"},
           {whole.substr(0, whole.size() / 2), "cut short"},
           {whole.substr(0, whole.size() - kHeader), "cut short"},
           {whole.substr(0, kLine) + whole.substr(whole.size() - kHeader), "damaged"},
           {flipped(kLine + 3), "damaged"},
           {flipped(whole.size() / 2), "damaged"},
           {whole + whole, "after its end"},
       }) {
    ExpectFailure(RunPerigee({"restore", "-", copy}, backup), complaint);
  }
  ExpectFailure(Serve(copy), "a restore into it did not finish");

  EXPECT_EQ(RunPerigee({"restore", "-", copy}, whole).status, 0);
  const ServerProcess restored({"--store", "file:" + copy});
  EXPECT_EQ(ReadSet(Client(restored.address()), "large").size(), 3);
}

TEST_F(Backups, RestoringNeverOverwrites) {
  ASSERT_EQ(BackUp(Path("empty.backup")).status, 0);
  EXPECT_EQ(std::filesystem::status(Path("empty.backup")).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  Fill(client(), "demo", 5);
  const std::vector<std::string> onto_store = {"restore", Path("empty.backup"),
                                               server_.data_directory()};
  ExpectFailure(RunPerigee(onto_store), "another process is using it");
  server_.Stop();
  ExpectFailure(RunPerigee(onto_store), "not empty");
  ExpectFailure(RunPerigee({"restore", Path("empty.backup"), files_.path()}), "not empty");
  ExpectFailure(RunPerigee({"restore", Path("missing"), Path("copy")}), "No such file");
  server_.Start();
  EXPECT_EQ(ReadSet(client(), "demo").size(), 5);
}

TEST_F(Backups, AFailedOneLeavesTheLastAsItWas) {
  const std::string path = files_.Write("nightly", "the last");
  const ServerProcess memory({"--store", "memory:"});
  ExpectFailure(RunPerigee({"backup", "--addr", memory.address(), path}), "only a file: store");
  server_.Stop();
  EXPECT_EQ(BackUp(path).status, 1);
  EXPECT_EQ(files_.Read("nightly"), "the last");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(files_.path()), {}), 1);

  std::filesystem::create_symlink(path, Path("latest"));
  EXPECT_EQ(BackUp(Path("latest")).status, 1);
  EXPECT_EQ(files_.Read("nightly"), "the last");
  server_.Start();
  using std::filesystem::perms;
  std::filesystem::permissions(path, perms::owner_all | perms::others_read);
  ASSERT_EQ(BackUp(Path("latest")).status, 0);
  EXPECT_TRUE(std::filesystem::is_symlink(Path("latest")));
  EXPECT_TRUE(files_.Read("nightly").starts_with("perigee-backup"));
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
}

TEST_F(Backups, ARestoreOfNothingLeavesNoRoomForAnEmptyStore) {
  EXPECT_EQ(RunPerigee({"restore", "-", Path("copy")}, "").status, 1);
  ExpectFailure(Serve(Path("copy")), "a restore into it did not finish");
}

TEST_F(Backups, AFullDestinationIsAFailure) {
  const SmallDisk disk(1);
  if (!disk.refusal().empty()) GTEST_SKIP() << disk.refusal();
  FillLarge(3, 1 << 20);
  ExpectFailure(BackUp(disk.path() + "/backup"), "No space left");
  EXPECT_TRUE(std::filesystem::is_empty(disk.path()));

  const std::string backup = BackUp("-").out;
  disk.Occupy();
  ExpectFailure(RunPerigee({"restore", "-", disk.path() + "/copy"}, backup), "No space left");
  disk.Vacate();
  ExpectFailure(Serve(disk.path() + "/copy"), "a restore into it did not finish");
}

}  // namespace
}  // namespace perigee
