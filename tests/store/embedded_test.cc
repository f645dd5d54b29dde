// What is particular to `memory:` and to `file:`.

#include <absl/cleanup/cleanup.h>
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <thread>

#include "store/rocks/cache.h"
#include "store/rocks/directory.h"
#include "store/rocks/layout.h"
#include "store/rocks/record_list.h"
#include "tests/store/fixture.h"

namespace perigee {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

TEST(OpenStoreTest, RefusesAnUnknownUrlWithoutRepeatingItsPassword) {
  for (const char* url : {"", "file:", "data", "memory:x", "mongodb://me:secret@host"}) {
    EXPECT_FAILS(OpenStore(url), kInvalidConfig, "use file:DIR");
    EXPECT_EQ(OpenStore(url).status().ToString().find("secret"), std::string::npos);
  }
}

TEST(StoredFormatTest, HashesPartitionsAndKeysNeverChange) {
  EXPECT_EQ(HashKey(Value::Int(1)), 0x66e9c4aa7c53ef78U);
  EXPECT_EQ(HashKey(Value::String("alice")), 0x2739d370aa920cecU);
  EXPECT_EQ(HashKey(Value::Bytes("alice")), 0xd4a778f75b7fb575U);
  EXPECT_EQ(PartitionOf(Value::String("alice")), 236);
  EXPECT_EQ(PartitionOf(SideKey(200, "job")), 200);

  std::string key;
  AppendStorageKey({"test", "users"}, 0x81, Value::String("zoe"), key);
  EXPECT_EQ(key, "test\0users\0\x81\x04zoe"s);
  EXPECT_EQ(JournalKey(12), "\xff"s + "e00000000000000000012");
  EXPECT_EQ(CheckpointKey(12), "\xff"s + "c012");
  std::string list;
  AppendToList({"k", "vv"}, list);
  EXPECT_EQ(list, "\1\0\0\0\2\0\0\0kvv"s);
}

using MemoryStoreTest = StoreFixture;

TEST_F(MemoryStoreTest, FreesExpiredRecordsUnasked) {
  // A record's buffer starts with its count of references.
  const auto held_by_store = [](const Write& write) {
    return static_cast<const std::atomic<uint32_t>*>(write.after.address())->load() > 1;
  };
  store_ = OpenStore("memory:").value();
  std::vector<Write> writes;
  const UnixMillis soon = NowMillis() + 50;
  for (const int64_t key : KeysIn(4, 600)) {
    writes.push_back(Put({}, key, 0, writes.size() < 550 ? soon : soon + 3'600'000));
  }
  ASSERT_OK(store().Commit(writes));
  EXPECT_TRUE(Eventually([&] { return std::ranges::count_if(writes, held_by_store) == 50; }));
  EXPECT_EQ(ScanSet(set_).size(), 50);
}

TEST_F(MemoryStoreTest, CountsItsRoomThroughGroupsExpiryAndDeletion) {
  store_ = OpenStore("memory:", {.memory_store_bytes = 1 << 20}).value();
  const Value large = Value::String(std::string(400 << 10, 'x'));
  const std::vector<int64_t> keys = KeysIn(3, 3);
  std::vector<Write> writes;
  writes.reserve(keys.size());
  for (const int64_t key : keys) writes.push_back(Put(set_, {}, Value::Int(key), large));
  EXPECT_FAILS(store().CommitTogether(writes), kStoreFull, "1 MiB");
  EXPECT_TRUE(ScanSet(set_).empty());

  Fill(0, 1, large);
  Fill(1, 2, large, NowMillis() + 50);
  EXPECT_TRUE(Eventually([&] { return Commit(Put(set_, {}, Value::Int(2), large)).ok(); }));
  EXPECT_FAILS(Commit(Put(set_, {}, Value::Int(3), large)), kStoreFull, "");
  EXPECT_OK(Commit(Put(set_, Get(0), Value::Int(0), large)));
  ASSERT_OK(Commit(Delete(Get(0))));
  EXPECT_OK(Commit(Put(set_, {}, Value::Int(3), large)));
}

class RecordCacheTest : public StoreFixture {
 protected:
  void Learn(const Record& record, RecordCache::ReadSpan span = {}) {
    const ValueView key = record.key();
    cache_.LearnRead(set_, {&key, 1}, {&record, 1}, span);
  }
  bool Holds(int64_t number) {
    const Value value = Value::Int(number);
    const ValueView key = value;
    Record record;
    return cache_.Read(set_, {&key, 1}, {&record, 1}) == 1;
  }
  PendingWrite Pending(Write& write) const {
    return {&write, HashSet(set_), TagOf(HashSet(set_), write.key()), KeyPlace(write.key())};
  }
  PendingWrite::Verdict Judge(Write write) {
    PendingWrite pending = Pending(write);
    cache_.Judge({&pending, 1});
    return pending.verdict;
  }

  RecordCache cache_{16 << 10, 0};
};

TEST_F(RecordCacheTest, ReadsDisplaceTheOldestAndScansDisplaceNothing) {
  for (int64_t key = 0; key < 1000; ++key) Learn(Put({}, key, 0).after);
  EXPECT_FALSE(Holds(800));
  for (int64_t key = 1000; key < 2000; ++key) {
    const Record scanned = Put({}, key, 0).after;
    cache_.LearnScanned(set_, {&scanned, 1}, {});
    ASSERT_EQ(Judge(Put(scanned, key, 1)), PendingWrite::Verdict::kHolds);
  }
  EXPECT_TRUE(Holds(950));
  EXPECT_FALSE(Holds(1999));
}

TEST_F(RecordCacheTest, LearnsNothingFromAReadThatAWriteOvertook) {
  const Record old = Put({}, 1, 0).after;
  Write overtaking = Delete(old);
  const PendingWrite pending = Pending(overtaking);
  cache_.Publish({&pending, 1}, 1);
  Learn(old, {.before = 0, .after = 1});
  cache_.LearnScanned(set_, {&old, 1}, {.before = 0, .after = 1});
  EXPECT_FALSE(Holds(1));
  EXPECT_NE(Judge(Put(old, 1, 1)), PendingWrite::Verdict::kHolds);
}

class FileStoreTest : public StoreFixture {
 protected:
  void SetUp() override { ASSERT_OK(Reopen()); }

  absl::Status Reopen() {
    store_.reset();
    ASSIGN_OR_RETURN(store_, OpenStore("file:" + data_.string(), {cache_bytes_, tidy_period_}));
    return absl::OkStatus();
  }
  // Leaves the files as kill -9 would now.
  void Crash() {
    // A compaction may change files during the copy.
    std::map<fs::path, std::string> files = Files();
    while (files != Files()) files = Files();
    store_.reset();
    fs::remove_all(data_);
    fs::create_directories(data_ / "rocksdb");
    for (const auto& [path, content] : files) std::ofstream(path) << content;
  }

  static std::string Content(const fs::path& path) {
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  }
  std::map<fs::path, std::string> Files() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(data_)) {
      if (entry.is_regular_file()) files[entry.path()] = Content(entry.path());
    }
    return files;
  }
  // The newest file of the database with this extension; empty if there is none.
  fs::path Newest(std::string_view extension) const {
    fs::path newest;
    for (const auto& entry : fs::directory_iterator(data_ / "rocksdb")) {
      if (entry.path().extension() == extension) newest = std::max(newest, entry.path());
    }
    return newest;
  }
  static void FlipByte(const fs::path& path, size_t at) {
    std::string content = Content(path);
    content.at(at) ^= 0x55;
    std::ofstream(path) << content;
  }
  void ExpectRefusedUntouched(Reason reason, std::string_view text) {
    const auto files = Files();
    const absl::Status status = Reopen();
    EXPECT_FAILS(status, reason, text);
    EXPECT_FAILS(status, reason, data_.string());
    EXPECT_TRUE(Files() == files);
  }

  size_t cache_bytes_ = StoreOptions().cache_bytes;
  absl::Duration tidy_period_ = StoreOptions().tidy_period;
  const fs::path data_ = scratch_ / "nested" / "data";
};

TEST_F(FileStoreTest, RecordsConditionsAndCursorsSurviveReopening) {
  const std::vector<int64_t> keys = KeysIn(0, 4);
  for (const int64_t key : keys) ASSERT_OK(Commit(Put({}, key, 5)));
  ASSERT_OK(Commit(Delete(Get(keys[3]))));
  const ScanPage first = store().Scan(set_, {}, "", 1).value();
  const Record record = Get(keys[0]);

  ASSERT_OK(Reopen());
  EXPECT_EQ(Content(data_ / "FORMAT"), "perigee-store 3\n");
  EXPECT_EQ(store().Scan(set_, {}, first.cursor, 10).value().records.size(), 2);
  EXPECT_FAILS(Commit(Put({}, keys[1], 6)), kConflict, "");
  EXPECT_OK(Commit(Put(record, keys[0], 6)));
  EXPECT_EQ(NumberOf(Get(keys[1])), 5);
  EXPECT_FALSE(Get(keys[3]));
}

// Large commits of scattered updates are journaled; the other writes here meet their keys.
TEST_F(FileStoreTest, JournaledUpdatesAgreeWithAModelThroughCheckpointsAndCrashes) {
  constexpr int64_t kKeys = 300;
  std::mt19937_64 random(11);
  std::vector<int64_t> keys(kKeys);
  std::iota(keys.begin(), keys.end(), 0);
  std::vector<int64_t> model(kKeys, kAbsent);
  cache_bytes_ = 256 << 10;
  ASSERT_OK(Reopen());

  for (int round = 0; round < 120; ++round) {
    std::shuffle(keys.begin(), keys.end(), random);
    std::vector<Write> writes;
    for (const int64_t key : std::span(keys).first(random() % 2 == 0 ? 60 : 5)) {
      const Record before = Get(key);
      ASSERT_EQ(NumberOf(before), model[key]) << "round " << round;
      const bool deletes = before && round % 7 == 0 && random() % 4 == 0;
      const bool expired = random() % 20 == 0;
      writes.push_back(deletes ? Delete(before) : Put(before, key, round, expired ? 1 : 0));
      model[key] = deletes || expired ? kAbsent : round;
    }
    ASSERT_OK(store().Commit(writes));
    if (round % 20 == 19) {
      Crash();
      ASSERT_OK(Reopen());
    }
    if (round % 5 != 4) continue;
    std::vector<int64_t> scanned(kKeys, kAbsent);
    for (const Record& record : ScanSet(set_)) scanned[record.key().as_int()] = NumberOf(record);
    ASSERT_EQ(scanned, model) << "round " << round;
  }
}

// Pages go under their own keys, unless the journal holds those.
TEST_F(FileStoreTest, PagesAgreeWithAModelThroughOtherWritesAndCrashes) {
  constexpr uint32_t kPartition = 7;
  const std::vector<int64_t> keys = KeysIn(kPartition, 900);
  std::mt19937_64 random(3);
  std::map<int64_t, int64_t> model;
  cache_bytes_ = 1 << 20;
  ASSERT_OK(Reopen());

  for (int round = 0; round < 200; ++round) {
    SCOPED_TRACE(round);
    std::vector<Write> writes;
    std::set<int64_t> written;
    const auto write = [&](const Record& before, int64_t key, bool any_kind) {
      if (!written.insert(key).second) return;
      const uint64_t kind = any_kind ? random() % 8 : 0;
      const bool deletes = kind == 1 && before;
      const UnixMillis expires = kind == 2 ? 1 : kind == 3 ? NowMillis() + 3'600'000 : 0;
      writes.push_back(deletes ? Delete(before) : Put(before, key, round, expires));
      model[key] = round;
      if (deletes || expires == 1) model.erase(key);
    };
    std::vector<Record> all;
    std::map<int64_t, int64_t> scanned;
    for (ScanPage page; !page.last;) {
      page =
          store().Scan(set_, {kPartition}, std::string(page.cursor), 50 + random() % 400).value();
      all.insert(all.end(), page.records.begin(), page.records.end());
    }
    for (const Record& record : all) scanned[record.key().as_int()] = NumberOf(record);
    ASSERT_EQ(all.size(), model.size());
    ASSERT_EQ(scanned, model);

    for (uint64_t pages = all.empty() ? 0 : random() % 3; pages > 0; --pages) {
      const uint64_t skips_one_in = std::array{1000, 1000, 10, 2}[random() % 4];
      const bool any_kind = random() % 6 == 0;
      const size_t group = writes.size();
      const size_t first = random() % all.size() / 2;
      for (size_t i = first; i < std::min<size_t>(all.size(), first + 20 + round * 97 % 600); ++i) {
        if (random() % skips_one_in != 0) write(all[i], all[i].key().as_int(), any_kind);
      }
      for (size_t i = group + 1; i < writes.size(); ++i) writes[i].joins_previous = true;
    }
    const bool any_kind = random() % 3 == 0;
    for (int count = std::array{0, 5, 5, 200}[random() % 4]; count > 0; --count) {
      const int64_t key = keys[random() % keys.size()];
      const Record before = Get(key);
      ASSERT_EQ(NumberOf(before), scanned.contains(key) ? scanned[key] : kAbsent) << key;
      write(before, key, any_kind);
    }
    ASSERT_OK(store().Commit(writes));
    if (round % 10 != 9) continue;
    Crash();
    ASSERT_OK(Reopen());
    std::vector<Value> values(keys.size());
    std::ranges::transform(keys, values.begin(), Value::Int);
    std::map<int64_t, int64_t> read;
    const std::vector<ValueView> views(values.begin(), values.end());
    const std::vector<Record> records = store().Read(set_, views).value();
    for (const Record& record : records) {
      if (record) read[record.key().as_int()] = NumberOf(record);
    }
    ASSERT_EQ(read, model);
  }
}

TEST_F(FileStoreTest, ARecordNeverGoesBackOrMissingUnderAReader) {
  cache_bytes_ = 1 << 10;  // So that each read goes to RocksDB.
  ASSERT_OK(Reopen());
  const std::vector<int64_t> keys = KeysIn(9, 300);
  for (const int64_t key : keys) Fill(key, key + 1, Value::Int(0));
  std::atomic<int64_t> acknowledged = 0;
  const std::jthread reader([&](const std::stop_token& stop) {
    for (size_t i = 0; !stop.stop_requested(); ++i) {
      const int64_t least = acknowledged;
      ASSERT_GE(NumberOf(Get(keys[i % keys.size()])), least);
      if (i % 16 != 0) continue;
      const std::vector<Record> records = store().ScanAll(set_, {9}).value();
      ASSERT_EQ(records.size(), keys.size());
      for (const Record& record : records) ASSERT_GE(NumberOf(record), least);
    }
  });
  // In turn as a page, and scattered with a TTL or without.
  for (int64_t round = 1; round <= 60; ++round) {
    std::vector<Write> writes;
    const std::vector<Record> records = store().ScanAll(set_, {9}).value();
    for (const Record& before : records) {
      const UnixMillis expires = round % 4 == 2 ? NowMillis() + 3'600'000 : 0;
      writes.push_back(Put(before, before.key().as_int(), round, expires));
    }
    ASSERT_OK(round % 2 == 1 ? store().CommitTogether(writes) : store().Commit(writes));
    acknowledged = round;
  }
}

TEST_F(FileStoreTest, ListsASetThatIsOnlyInTheJournal) {
  Fill(0, 100, Value::Int(1));
  EXPECT_THAT(store().ListSets("test").value(), testing::ElementsAre("things"));
}

TEST_F(FileStoreTest, OpensAfterACrashInTheMiddleOfAWrite) {
  Fill(0, 10, Value::Int(1));
  const std::string acknowledged = Content(data_ / "ACKNOWLEDGED");
  Fill(10, 20, Value::Int(1));
  Crash();
  fs::resize_file(Newest(".log"), fs::file_size(Newest(".log")) - 20);
  std::ofstream(data_ / "ACKNOWLEDGED") << acknowledged;
  ASSERT_OK(Reopen());
  EXPECT_EQ(ScanSet(set_).size(), 10);
}

TEST_F(FileStoreTest, RefusesADamagedLogWhereverTheDamageIs) {
  for (int64_t key = 0; key < 3; ++key) ASSERT_OK(Commit(Put({}, key, 1)));
  Crash();
  const fs::path log = Newest(".log");
  const std::string whole = Content(log);
  // Byte 5 is in the first entry's length, which makes all the rest look like a torn tail.
  for (const size_t at : {size_t{5}, whole.size() / 2, whole.size() - 1}) {
    FlipByte(log, at);
    ExpectRefusedUntouched(kDataCorrupt, "corrupt");
    FlipByte(log, at);
  }
  fs::resize_file(log, whole.size() - 1);
  ExpectRefusedUntouched(kDataCorrupt, "acknowledged writes are missing");
  fs::remove(log);
  ExpectRefusedUntouched(kDataCorrupt, "corrupt");

  std::ofstream(log) << whole;
  ASSERT_OK(Reopen());
  EXPECT_EQ(ScanSet(set_).size(), 3);
}

TEST_F(FileStoreTest, ReportsDamagedAndMissingFiles) {
  ASSERT_OK(Commit(Put({}, 1, 1)));
  ASSERT_OK(Reopen());
  store_.reset();
  FlipByte(Newest(".sst"), 10);
  ASSERT_OK(Reopen());
  EXPECT_FAILS(store().Read(set_, Value::Int(1)), kDataCorrupt, "checksum");
  EXPECT_FAILS(store().ScanAll(set_, {PartitionOf(Value::Int(1))}), kDataCorrupt, "checksum");
  EXPECT_FAILS(Commit(Put({}, 1, 2)), kDataCorrupt, "checksum");

  store_.reset();
  const fs::path table = Newest(".sst");
  fs::remove(table);
  ExpectRefusedUntouched(kDataCorrupt, table.stem().string());
  fs::remove(data_ / "rocksdb" / "CURRENT");
  ExpectRefusedUntouched(kDataCorrupt, "CURRENT is missing");
}

TEST_F(FileStoreTest, ErasesFromItsFilesWhatIsOverwrittenDeletedOrHasExpired) {
  tidy_period_ = absl::Milliseconds(20);
  ASSERT_OK(Reopen());
  // Random, so that compression leaves it as it is.
  std::mt19937_64 random(1);
  const auto secret = [&] { return Value::String(fmt::format("{:x}{:x}", random(), random())); };
  const auto is_on_disk = [&](const Value& value) {
    return std::ranges::any_of(Files(), [&](const auto& file) {
      return file.second.find(value.view().as_string()) != std::string::npos;
    });
  };
  Fill(1000, 3000, Value::Int(0));

  // One record goes under its own key, and a hundred go to the journal.
  for (const int64_t count : {1, 100}) {
    const Value overwritten = secret();
    const Value deleted = secret();
    const Value expiring = secret();
    Fill(0, count, overwritten);
    ASSERT_TRUE(Eventually([&] { return is_on_disk(overwritten); }));
    std::vector<Write> writes(count);
    for (int64_t key = 0; key < count; ++key)
      writes[key] = Put(set_, Get(key), Value::Int(key), deleted);
    ASSERT_OK(store().Commit(writes));
    EXPECT_TRUE(Eventually([&] { return is_on_disk(deleted) && !is_on_disk(overwritten); }));
    for (Write& write : writes) write = Delete(write.after);
    ASSERT_OK(store().Commit(writes));
    EXPECT_TRUE(Eventually([&] { return !is_on_disk(deleted); }));

    const UnixMillis soon = NowMillis() + 500;
    Fill(0, count, expiring, soon);
    SleepPast(soon);
    EXPECT_TRUE(Eventually([&] { return !is_on_disk(expiring); }));
  }
  EXPECT_EQ(ScanSet(set_).size(), 2000);
}

TEST_F(FileStoreTest, RewritesNothingWhileNothingChanges) {
  tidy_period_ = absl::Milliseconds(5);
  ASSERT_OK(Reopen());
  Fill(0, 100, Value::Int(1));
  EXPECT_TRUE(Eventually([&] {
    const fs::path table = Newest(".sst");
    SleepPast(NowMillis() + 200);
    return !table.empty() && Newest(".sst") == table;
  }));
}

TEST_F(FileStoreTest, RefusesADirectoryThatItMustNotUse) {
  EXPECT_FAILS(OpenStore("file:" + data_.string()), kStoreLocked, "another process");
  EXPECT_FAILS(OpenStore("file:" + (data_ / "FORMAT" / "below").string()), kStoreUnavailable,
               "Not a directory");
  ASSERT_OK(Commit(Put({}, 1, 1)));
  store_.reset();

  std::ofstream(data_ / "FORMAT") << "perigee-store 4\nmore\n";
  ExpectRefusedUntouched(kFormatTooNew, "has format 4");
  std::ofstream(data_ / "FORMAT") << "perigee-store 1\n";
  ExpectRefusedUntouched(kInvalidConfig, "has format 1");
  std::ofstream(data_ / "FORMAT") << "junk";
  ExpectRefusedUntouched(kDataCorrupt, "FORMAT");
  fs::remove(data_ / "FORMAT");
  ExpectRefusedUntouched(kInvalidConfig, "not a Perigee store");
}

TEST_F(FileStoreTest, AFailedWriteIsUnknownAndLaterOnesAreRefused) {
  ASSERT_OK(Commit(Put({}, 1, 1)));
  {
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    const absl::Cleanup restore = [&] {
      setrlimit(RLIMIT_FSIZE, &usual);
      std::signal(SIGXFSZ, handler);
    };
    const rlimit small{1 << 20, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
    const Value large = Value::String(std::string(2 << 20, 'x'));
    EXPECT_FAILS(Commit(Put(set_, Get(1), Value::Int(1), large)), kCommitUnknown, "too large");
  }
  EXPECT_FAILS(Commit(Put({}, 2, 1)), kStoreUnavailable, "takes no writes");
  EXPECT_EQ(NumberOf(Get(1)), 1);

  ASSERT_OK(Reopen());
  EXPECT_EQ(NumberOf(Get(1)), 1);
  EXPECT_OK(Commit(Put({}, 2, 1)));
}

TEST_F(FileStoreTest, FreesTheSpaceOfExpiredRecordsWithoutFurtherWrites) {
  const UnixMillis soon = NowMillis() + 500;
  Fill(0, 500, Value::String(std::string(1000, 'x')), soon);
  Fill(500, 510, Value::Int(1));
  ASSERT_OK(Reopen());
  SleepPast(soon);
  ASSERT_OK(Reopen());  // Instead of waiting a minute for the next check.
  EXPECT_TRUE(Eventually([&] {
    size_t bytes = 0;
    for (const auto& [path, content] : Files()) {
      if (path.extension() == ".sst") bytes += content.size();
    }
    return bytes < 8000;  // Half of it is the journal's number for each partition.
  }));
  EXPECT_EQ(ScanSet(set_).size(), 10);
}

}  // namespace
}  // namespace perigee
