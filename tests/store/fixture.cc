#include "tests/store/fixture.h"

#include <absl/synchronization/notification.h>

#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "record/value_writer.h"
#include "tests/store/redis_backends.h"
#include "tests/support/databases.h"

namespace perigee {

std::vector<Backend> Backends() {
  using Path = std::filesystem::path;
  return {
      {"memory", [](const Path&) { return OpenStore("memory:"); }},
      {"file", [](const Path& scratch) { return OpenStore("file:" + scratch.string()); }},
      // Keeps evicting, so that reads and conditions go to RocksDB.
      {"file_small_cache",
       [](const Path& scratch) {
         return OpenStore("file:" + scratch.string(), {.cache_bytes = 4096});
       }},
      {"postgresql",
       [](const Path&) {
         DatabaseServer& server = DatabaseServer::Postgres();
         return OpenStore(server.Url(server.NewDatabase()) + "&timeout=60");
       }},
      {"redis", [](const Path&) { return OpenStore(EmptyRedisStoreUrl()); }},
      {"redis_cluster", [](const Path&) { return OpenStore(EmptyRedisClusterStoreUrl()); }},
  };
}

StoreFixture::StoreFixture() {
  std::string path = std::filesystem::temp_directory_path() / "perigee-store-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot create " + path);
  scratch_ = path;
}

StoreFixture::~StoreFixture() {
  store_.reset();
  std::filesystem::remove_all(scratch_);
}

Write StoreFixture::Put(const SetName& set, const Record& before, ValueView key, ValueView value,
                        UnixMillis expires) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("v");
  bins.Append(value);
  bins.EndMap();
  return {&set, before, NextRecord(before, key, bins.view().as_map(), expires, NowMillis())};
}

Write StoreFixture::Put(const Record& before, int64_t key, int64_t number,
                        UnixMillis expires) const {
  return Put(set_, before, Value::Int(key), Value::Int(number), expires);
}

absl::Status StoreFixture::Reserve(Store& through, int64_t key,
                                   std::chrono::milliseconds duration) const {
  absl::Status outcome;
  absl::Notification done;
  through.Reserve(set_, Value::Int(key), duration, [&](const absl::Status& status) {
    outcome = status;
    done.Notify();
  });
  done.WaitForNotification();
  return outcome;
}

void StoreFixture::Fill(int64_t from, int64_t to, ValueView value, UnixMillis expires) const {
  std::vector<Write> writes;
  for (int64_t key = from; key < to; ++key) {
    writes.push_back(Put(set_, {}, Value::Int(key), value, expires));
  }
  EXPECT_OK(store().Commit(writes));
}

Record StoreFixture::Get(const SetName& set, ValueView key) const {
  const absl::StatusOr<Record> record = store().Read(set, key);
  EXPECT_OK(record);
  return record.value_or(Record());
}

std::vector<Split> StoreFixture::Splits(const SetName& set) const {
  const absl::StatusOr<std::vector<Split>> splits = store().ListSplits(set);
  EXPECT_OK(splits);
  return splits.value_or(std::vector<Split>());
}

std::vector<Record> StoreFixture::ScanSet(const SetName& set) const {
  std::vector<Record> all;
  for (const Split& split : Splits(set)) {
    const absl::StatusOr<std::vector<Record>> records = store().ScanAll(set, split);
    EXPECT_OK(records);
    if (records.ok()) all.insert(all.end(), records->begin(), records->end());
  }
  return all;
}

std::vector<int64_t> StoreFixture::KeysIn(uint32_t partition, size_t count) {
  std::vector<int64_t> keys;
  for (int64_t key = 0; keys.size() < count; ++key) {
    if (PartitionOf(Value::Int(key)) == partition) keys.push_back(key);
  }
  return keys;
}

void StoreFixture::SleepPast(UnixMillis time) {
  while (NowMillis() <= time) std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

bool StoreFixture::Eventually(const std::function<bool()>& condition) {
  const UnixMillis deadline = NowMillis() + 60'000;
  while (!condition()) {
    if (NowMillis() > deadline) return false;
    SleepPast(NowMillis() + 10);
  }
  return true;
}

}  // namespace perigee
