#include "store/rocks/compaction.h"

#include <rocksdb/db.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "store/rocks/expiry.h"
#include "store/rocks/options.h"

namespace perigee {
namespace {

// Passes that erase are a period apart for each this many bytes of the store, which bounds the
// share of the disk's time that they take. With the usual period they are at most a day apart.
constexpr uint64_t kErasedBytesPerPeriod = uint64_t{16} << 20;
constexpr uint64_t kMostPeriodsBetweenPasses = 24 * 60;

absl::Status CompactKeys(rocksdb::DB& db, const rocksdb::Slice* first, const rocksdb::Slice* last) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  // Otherwise a file that is only moved down, or is at the bottom, would keep its records.
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  return FromRocks(db.CompactRange(options, first, last));
}

uint64_t NumberProperty(rocksdb::DB& db, const std::string& name) {
  uint64_t number = 0;
  db.GetIntProperty(name, &number);
  return number;
}

}  // namespace

absl::Status CompactEverything(rocksdb::DB& db) { return CompactKeys(db, nullptr, nullptr); }

void Compactor::FreeSpace() {
  // Deletions free nothing while they are in a write buffer, which a full disk keeps from filling.
  constexpr uint64_t kDeletionsWorthAFlush = 1024;
  if (NumberProperty(db_, rocksdb::DB::Properties::kNumDeletesActiveMemTable) >=
      kDeletionsWorthAFlush) {
    rocksdb::FlushOptions flush;
    flush.wait = false;
    db_.Flush(flush).PermitUncheckedError();
  }
  for (const std::string& name : FindExpiredFiles(db_).worth_rewriting) {
    // The file may have gone in the compaction of another.
    std::vector<rocksdb::LiveFileMetaData> live;
    db_.GetLiveFilesMetaData(&live);
    const auto file = std::ranges::find(live, name, &rocksdb::LiveFileMetaData::relative_filename);
    if (file == live.end()) continue;
    const rocksdb::Slice first(file->smallestkey);
    const rocksdb::Slice last(file->largestkey);
    if (!CompactKeys(db_, &first, &last).ok()) return;
  }
}

void Compactor::EraseOldValues(bool journal_emptied) {
  const Erasure last = directory_.LastErasure();
  const Erasure now{.began = NowMillis(), .sequence = db_.GetLatestSequenceNumber()};
  const uint64_t size = NumberProperty(db_, rocksdb::DB::Properties::kLiveSstFilesSize);
  const absl::Duration pause =
      period_ * std::min(size / kErasedBytesPerPeriod, kMostPeriodsBetweenPasses);
  // A pass in the future means that the clock has been set back.
  if (now.began >= last.began && absl::Milliseconds(now.began - last.began) < pause) return;
  if (now.sequence == last.sequence && !FindExpiredFiles(db_).any_record) return;

  // RocksDB works in steps, and deletes a step's old files only when it has written the new ones.
  const uint64_t room = reserve_bytes_ + std::min(size, db_.GetOptions().max_compaction_bytes);
  if (directory_.disk().free < room) {
    if (std::exchange(lacks_room_, true)) return;
    return spdlog::warn(
        "old values stay on the store's disk until it has {} MiB free to erase them",
        (room >> 20) + 1);
  }
  lacks_room_ = false;
  // RocksDB logs its own failures.
  if (journal_emptied && CompactEverything(db_).ok()) directory_.NoteErasure(now);
}

}  // namespace perigee
