// A `file:` store whose files are damaged or torn.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/durability/calls.h"
#include "tests/support/eventually.h"

namespace perigee {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

class DamagedStore : public testing::Test {
 protected:
  static std::vector<fs::path> FilesIn(const fs::path& store, std::string_view extension) {
    std::vector<fs::path> files;
    for (const auto& entry : fs::directory_iterator(store / "rocksdb")) {
      if (entry.path().extension() == extension) files.push_back(entry.path().filename());
    }
    std::ranges::sort(files);
    return files;
  }
  static void Overwrite(const fs::path& file, size_t at, const std::string& bytes) {
    std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(at))
        << bytes;
  }
  static void PutLetters(const Client& client, int from, int to, size_t length) {
    Fill(client, "demo", from, to,
         [&](int key) { return fmt::format(R"({{"v":"{}"}})", RandomLetters(length, key)); });
  }

  // Makes `copy_` the same as `whole_`.
  void Copy() const {
    fs::remove_all(copy_);
    fs::copy(whole_, copy_, fs::copy_options::recursive);
  }

  const Scratch files_;
  const fs::path whole_ = files_.path() + "/whole";
  const fs::path copy_ = files_.path() + "/copy";
};

// The directory of a store whose records are in several files of one level, and in no other.
class DamagedTable : public DamagedStore {
 protected:
  void SetUp() override {
    {
      const CountingServer server("file:" + whole_.string(), flags_);
      PutLetters(server.client(), 0, 24'000, 800);
    }
    fs::remove(whole_ / "ERASED");  // So that the next server compacts everything at once.
    CountingServer server("file:" + whole_.string(), flags_);
    ASSERT_TRUE(Eventually([&] { return fs::exists(whole_ / "ERASED"); }));
    server.process().Stop();
    tables_ = FilesIn(whole_, ".sst");
    ASSERT_GE(tables_.size(), 3);
  }

  // Where a table's first, a middle and its last block of records are.
  std::vector<size_t> BlocksOf(const fs::path& table) const {
    const std::string content =
        (std::ostringstream() << std::ifstream(whole_ / "rocksdb" / table).rdbuf()).str();
    size_t last = 0;
    for (size_t at = 0, letters = 0; at < content.size(); ++at) {
      letters = std::isalpha(static_cast<unsigned char>(content[at])) != 0 ? letters + 1 : 0;
      if (letters == 100) last = at - 50;
    }
    return {100, last / 2, last};
  }

  void ExpectEveryReadOfAllToFail(CountingServer& server) const {
    const std::string address = server.process().address();
    const std::string output = files_.path() + "/output";
    for (const auto& command :
         std::vector<std::vector<std::string>>{{"export", "--addr", address, "test.demo", output},
                                               {"backup", "--addr", address, output}}) {
      const Finished finished = RunPerigee(command);
      EXPECT_EQ(finished.status, 1) << command[0];
      EXPECT_THAT(finished.err, HasSubstr("corrupt")) << command[0];
      EXPECT_FALSE(fs::exists(output)) << command[0];
    }
  }

  const std::vector<std::string> flags_ = {"--cache-size", "8MiB"};
  std::vector<fs::path> tables_;
};

TEST_F(DamagedTable, FailsEveryExportBackupAndJobWhereverTheDamageIs) {
  for (const fs::path& table : tables_) {
    for (const size_t at : BlocksOf(table)) {
      SCOPED_TRACE(fmt::format("{} at {}", table.string(), at));
      Copy();
      Overwrite(copy_ / "rocksdb" / table, at, "####");
      // A server reads the very first and the very last block as it starts.
      if (const std::string refusal = RefusalOf("file:" + copy_.string()); !refusal.empty()) {
        EXPECT_THAT(refusal, HasSubstr("corrupt"));
        EXPECT_TRUE(table == tables_.front() || table == tables_.back());
        continue;
      }
      CountingServer server("file:" + copy_.string(), flags_);
      ExpectEveryReadOfAllToFail(server);
      const std::string started =
          server.Call("Jobs.Start",
                      "{'namespace':'test','set':'demo','function':'counter.add','dry_run':true}");
      if (started.starts_with("DATA_CORRUPT")) continue;
      const v1::Job job = AwaitJob(server.client(), MessageFrom<v1::Job>(started).id());
      EXPECT_EQ(job.state(), v1::JOB_STATE_FAILED);
      EXPECT_EQ(job.error().reason(), "DATA_CORRUPT");
    }
  }
}

// A compaction that meets damage makes RocksDB refuse all writes, so the job cannot store its end.
TEST_F(DamagedTable, ThatACompactionFindsEndsARunningJobToo) {
  std::string id;
  {
    CountingServer server("file:" + whole_.string(), flags_);
    id = StartJob(server.client(), "'set':'demo','function':'counter.add','rate_limit':5").id();
    server.process().Stop();
  }
  fs::remove(whole_ / "ERASED");
  Overwrite(whole_ / "rocksdb" / tables_[1], 100, "####");
  CountingServer server("file:" + whole_.string(), flags_);
  const v1::Job job = AwaitJob(server.client(), id);
  EXPECT_EQ(job.state(), v1::JOB_STATE_FAILED);
  EXPECT_EQ(job.error().reason(), "DATA_CORRUPT");
  EXPECT_THAT(server.Add(-1), StartsWith("DATA_CORRUPT"));
  ExpectEveryReadOfAllToFail(server);
}

// The log has 20 writes that were acknowledged, and then a long one that is taken not to have been.
class TornLog : public DamagedStore {
 protected:
  static constexpr size_t kPage = 4096;

  void SetUp() override {
    CountingServer server("file:" + whole_.string());
    for (int key = 0; key < 20; ++key) PutLetters(server.client(), key, key + 1, 5000);
    log_ = FilesIn(whole_, ".log").back();
    last_write_at_ = fs::file_size(whole_ / "rocksdb" / log_);
    fs::copy(whole_ / "ACKNOWLEDGED", earlier_mark_);
    PutLetters(server.client(), 20, 21, 80'000);
    server.process().Stop(SIGKILL);
    size_ = fs::file_size(whole_ / "rocksdb" / log_);
  }

  void Tear(size_t from, size_t to, char filling, bool acknowledged = false) const {
    Copy();
    Overwrite(copy_ / "rocksdb" / log_, from, std::string(std::min(to, size_) - from, filling));
    if (acknowledged) return;
    fs::copy(earlier_mark_, copy_ / "ACKNOWLEDGED", fs::copy_options::overwrite_existing);
  }

  const fs::path earlier_mark_ = files_.path() + "/mark";
  fs::path log_;
  size_t last_write_at_ = 0;
  size_t size_ = 0;
};

TEST_F(TornLog, OpensWithEveryAcknowledgedWrite) {
  const size_t first_page = (last_write_at_ / kPage + 1) * kPage;
  const size_t last_page = size_ / kPage * kPage;
  for (const auto& [from, to, filling] : std::vector<std::tuple<size_t, size_t, char>>{
           {last_write_at_, size_, '\0'},
           {first_page, size_, '\0'},
           {last_page, size_, '\0'},
           {last_write_at_, first_page, '\0'},
           {first_page + 9 * kPage, first_page + 10 * kPage, '\0'},
           {first_page, size_, '#'}}) {
    SCOPED_TRACE(fmt::format("from {} to {}", from, to));
    Tear(from, to, filling);
    for (int opening = 0; opening < 2; ++opening) {
      CountingServer server("file:" + copy_.string());
      EXPECT_EQ(ReadSet(server.client(), "demo").size(), 20 + opening);
      server.Add(100);
      server.process().Stop(SIGKILL);
    }
  }
}

TEST_F(TornLog, IsRefusedIfTheDamagedWriteWasAcknowledged) {
  Tear(size_ / kPage * kPage, size_, '\0', /*acknowledged=*/true);
  EXPECT_THAT(RefusalOf("file:" + copy_.string()), HasSubstr("acknowledged writes are missing"));

  // Later writes show that this one was, even if the mark is too low.
  Tear(kPage, kPage + 4, '#');
  std::ofstream(copy_ / "ACKNOWLEDGED") << "0\n";
  EXPECT_THAT(RefusalOf("file:" + copy_.string()), HasSubstr("corrupt"));
}

TEST_F(DamagedStore, ALogIsRefusedIfAnyWriteFollowsItsDamageInTheSameBlock) {
  CountingServer server("file:" + whole_.string());
  for (int key = 0; key < 10; ++key) server.Add(key);
  server.process().Stop(SIGKILL);
  const fs::path log = whole_ / "rocksdb" / FilesIn(whole_, ".log").back();
  Overwrite(log, fs::file_size(log) - 100, "##");
  std::ofstream(whole_ / "ACKNOWLEDGED") << "0\n";
  EXPECT_THAT(RefusalOf("file:" + whole_.string()), HasSubstr("corrupt"));
}

}  // namespace
}  // namespace perigee
