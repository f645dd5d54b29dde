#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "store/rocks/backup.h"
#include "store/rocks/compaction.h"
#include "store/rocks/directory.h"
#include "store/rocks/write_plan.h"
#include "store/store.h"

namespace perigee {

// Records in RocksDB, without conditions or caching. Every call may wait for the disk. Expired
// records are left out. Thread-safe, but for one Apply or Checkpoint at a time.
class Database {
 public:
  // `memory_bytes` is for blocks, write buffers and the journal.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path,
                                                        size_t memory_bytes);

  // As their namesakes in Store.
  absl::Status Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records);
  absl::StatusOr<ScanPage> Scan(const SetName& set, uint32_t partition, const std::string& cursor,
                                size_t limit);
  absl::StatusOr<std::vector<std::string>> ListSets(const std::string& ns);

  // Syncs the writes to disk and then makes them visible. Their conditions must hold. After any
  // failure but kCommitUnknown, nothing was written.
  absl::Status Apply(std::span<const PendingWrite> writes);
  // Moves that many partitions' records out of the journal, ahead of their turn.
  absl::Status Checkpoint(uint32_t partitions);

  std::unique_ptr<Backup> StartBackup();

  // It must not outlive the database.
  Compactor NewCompactor(absl::Duration period) {
    return {*db_, *directory_, period, reserve_bytes_};
  }
  // Makes a compactor's calls return soon, now and from now on.
  void StopCompactors() { db_->DisableManualCompaction(); }

  Disk disk() const { return directory_->disk(); }
  // What writes must leave free, so that those already made can be flushed, also by a restart.
  uint64_t reserve_bytes() const { return reserve_bytes_; }

  // Grows with each Apply, before any of its writes is visible.
  uint64_t sequence() const;

 private:
  Database(std::unique_ptr<DataDirectory> directory, std::unique_ptr<rocksdb::DB> db,
           size_t buffer_bytes);

  absl::Status MakeChanges(const Journal::Step& step);

  std::unique_ptr<DataDirectory> directory_;
  std::unique_ptr<rocksdb::DB> db_;
  Journal journal_;
  WritePlan plan_{journal_};
  Changes changes_;
  const uint64_t reserve_bytes_;
  Mutex changing_;  // Held while RocksDB and the journal do not agree.
};

}  // namespace perigee
