#include "store/rocks/database.h"

#include <absl/cleanup/cleanup.h>
#include <rocksdb/db.h>
#include <spdlog/spdlog.h>

#include "store/rocks/migration.h"
#include "store/rocks/options.h"
#include "store/rocks/reads.h"
#include "store/rocks/recovery.h"

namespace perigee {

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path,
                                                         size_t memory_bytes) {
  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> directory, DataDirectory::Open(path));
  const rocksdb::Options options = TunedOptions(memory_bytes, directory->disk());
  ASSIGN_OR_RETURN(std::unique_ptr<rocksdb::DB> db, Recover(options, *directory));
  if (directory->format_at_open() == 2) {
    spdlog::info("converting the store from format 2 to format 3, which rewrites all of it");
    const UnixMillis began = NowMillis();
    RETURN_IF_ERROR(WithContext(MigrateFromFormat2(*db), "cannot convert it to format 3"));
    RETURN_IF_ERROR(directory->WriteFormat());
    directory->NoteErasure({.began = began});
  }
  std::unique_ptr<Database> database(
      new Database(std::move(directory), std::move(db), options.write_buffer_size));
  RETURN_IF_ERROR(database->journal_.Load(*database->db_));
  return database;
}

Database::Database(std::unique_ptr<DataDirectory> directory, std::unique_ptr<rocksdb::DB> db,
                   size_t buffer_bytes)
    : directory_(std::move(directory)),
      db_(std::move(db)),
      journal_(buffer_bytes),
      // Two write buffers to flush, the journal's checkpoint, and the next log.
      reserve_bytes_(4 * buffer_bytes) {}

uint64_t Database::sequence() const { return db_->GetLatestSequenceNumber(); }

std::unique_ptr<Backup> Database::StartBackup() {
  static const rocksdb::Slice kEnd(kPastEveryRecord);
  MutexLock lock(changing_);
  std::unique_ptr<rocksdb::Iterator> at(db_->NewIterator(ScanOptions(&kEnd)));
  const std::vector<JournaledRecord> journaled = journal_.AllRecords();
  lock.Unlock();
  return std::make_unique<Backup>(std::move(at), journaled);
}

absl::Status Database::Read(const SetName& set, std::span<const ValueView> keys,
                            std::span<Record> records) {
  return ReadRecords(journal_, *db_, set, keys, records);
}

absl::StatusOr<ScanPage> Database::Scan(const SetName& set, uint32_t partition,
                                        const std::string& cursor, size_t limit) {
  return ScanRecords(journal_, *db_, set, partition, cursor, limit);
}

absl::StatusOr<std::vector<std::string>> Database::ListSets(const std::string& ns) {
  return FindSets(journal_, *db_, ns);
}

absl::Status Database::Apply(std::span<const PendingWrite> writes) {
  const absl::Cleanup clear = [this] { changes_.Clear(); };
  return MakeChanges(plan_.Make(writes, changes_));
}

absl::Status Database::Checkpoint(uint32_t partitions) {
  if (journal_.empty()) return absl::OkStatus();
  const absl::Cleanup clear = [this] { changes_.Clear(); };
  return MakeChanges(journal_.Prepare({}, partitions, changes_));
}

absl::Status Database::MakeChanges(const Journal::Step& step) {
  // After a failure, also of a flush, RocksDB takes no writes until it has resumed, which a full
  // disk allows once there is room again. Otherwise this does nothing.
  if (const rocksdb::Status status = db_->Resume(); !status.ok()) {
    if (status.IsCorruption()) return WithContext(FromRocks(status), "the store takes no writes");
    // Busy means that RocksDB is itself waiting to resume.
    return Error(kStoreUnavailable, "the store takes no writes until it has recovered from {}",
                 status.IsBusy() ? "a full or failing disk" : status.ToString());
  }
  const MutexLock lock(changing_);
  if (const rocksdb::Status status = changes_.WriteAndSync(*db_); !status.ok()) {
    return Error(kCommitUnknown, "the write may not have reached the disk: {}", status.ToString());
  }
  journal_.Complete(step);
  directory_->NoteAcknowledged(sequence());
  return absl::OkStatus();
}

}  // namespace perigee
