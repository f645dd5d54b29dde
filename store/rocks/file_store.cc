#include "store/rocks/file_store.h"

#include <algorithm>
#include <thread>

#include "base/periodic_task.h"
#include "base/scheduler.h"
#include "base/text.h"
#include "store/rocks/cache.h"
#include "store/rocks/database.h"
#include "store/rocks/group_commit.h"

namespace perigee {
namespace {

size_t DiskThreads() { return std::clamp<size_t>(std::thread::hardware_concurrency(), 4, 16); }

class FileStore final : public Store {
 public:
  FileStore(std::unique_ptr<Database> database, size_t cache_bytes, absl::Duration tidy_period)
      : database_(std::move(database)),
        cache_(cache_bytes, database_->sequence()),
        compactor_(database_->NewCompactor(tidy_period)),
        tidier_([this, tidy_period] {
          Tidy();
          return tidy_period;
        }) {}
  ~FileStore() override { database_->StopCompactors(); }

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    if (cache_.Read(set, keys, records) == keys.size()) {
      done(absl::OkStatus());
      return;
    }
    readers_.Post([this, &set, keys, records, done = std::move(done)]() mutable {
      done(ReadMissing(set, keys, records));
    });
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    if (writes.empty()) {
      done();
      return;
    }
    committer_.Commit(writes, std::move(done));
  }

  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    if (split.partition >= kPartitions) {
      done(BadScanPositionError());
      return;
    }
    scanners_.Post([this, &set, &split, &cursor, limit, done = std::move(done)]() mutable {
      const uint64_t before = cache_.published();
      absl::StatusOr<ScanPage> page = database_->Scan(set, split.partition, cursor, limit);
      if (page.ok()) cache_.LearnScanned(set, page->records, {before, database_->sequence()});
      done(std::move(page));
    });
  }

  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    readers_.Post([this, &ns, done = std::move(done)]() mutable { done(database_->ListSets(ns)); });
  }

  absl::StatusOr<std::unique_ptr<BackupReader>> StartBackup() override {
    return std::unique_ptr<BackupReader>(database_->StartBackup());
  }

 private:
  // Without this a quiet store would keep its journal in memory, and its old values on the disk.
  void Tidy() {
    compactor_.EraseOldValues(/*journal_emptied=*/committer_.EmptyJournal());
    compactor_.FreeSpace();
  }

  absl::Status ReadMissing(const SetName& set, std::span<const ValueView> keys,
                           std::span<Record> records) {
    std::vector<ValueView> missing;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!records[i]) missing.push_back(keys[i]);
    }
    std::vector<Record> found(missing.size());
    const uint64_t before = cache_.published();
    RETURN_IF_ERROR(database_->Read(set, missing, found));
    cache_.LearnRead(set, missing, found, {before, database_->sequence()});

    auto next = found.begin();
    for (Record& record : records.first(keys.size())) {
      if (!record) record = std::move(*next++);
    }
    return absl::OkStatus();
  }

  std::unique_ptr<Database> database_;
  RecordCache cache_;
  GroupCommitter committer_{*database_, cache_};
  TaskGroup readers_{DiskThreads()};
  TaskGroup scanners_{DiskThreads()};  // Apart, so that no read queues behind a job's scans.
  Compactor compactor_;
  PeriodicTask tidier_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenFileStore(const std::string& directory,
                                                     const StoreOptions& options) {
  const size_t memory_bytes = options.cache_bytes;
  absl::StatusOr<std::unique_ptr<Database>> database = Database::Open(directory, memory_bytes / 2);
  if (!database.ok()) {
    return WithContext(database.status(),
                       fmt::format("data directory '{}'", Printable(directory, 1024)));
  }
  return std::make_unique<FileStore>(*std::move(database), memory_bytes / 2, options.tidy_period);
}

}  // namespace perigee
