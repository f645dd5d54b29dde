#pragma once

#include <absl/container/flat_hash_set.h>

#include <span>
#include <vector>

#include "base/mutex.h"
#include "base/scheduler.h"
#include "store/rocks/cache.h"
#include "store/rocks/database.h"

namespace perigee {

// The one writer of a `file:` store. Commits that arrive during a sync share the next one. Since a
// single thread checks conditions, writes and updates the cache, no key needs a lock.
class GroupCommitter {
 public:
  GroupCommitter(Database& database, RecordCache& cache) : database_(database), cache_(cache) {}

  // As Store::Commit. Thread-safe.
  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done);

  // Checkpoints all of the journal's partitions, a few at a time between commits, and returns
  // whether it could. Blocks. Thread-safe.
  bool EmptyJournal();

 private:
  struct Request {
    std::span<Write> writes;
    absl::AnyInvocable<void()> done;
  };

  void CommitWaiting();
  bool Checkpoint(uint32_t partitions);
  // Sets the statuses, and adds the writes that are to be made to `accepted_`. Unless the
  // request is the `last` of this sync, later ones must see them in `accepted_tags_`.
  void Decide(std::span<Write> writes, bool last);
  absl::Status Check(const PendingWrite& pending);
  // Takes the write's size from `free_bytes_`, unless that would leave too little.
  absl::Status TakeRoom(const Write& write);
  void NoteFullness();
  absl::Status WriteAccepted();

  Database& database_;
  RecordCache& cache_;

  Mutex mutex_;
  std::vector<Request> waiting_ ABSL_GUARDED_BY(mutex_);

  // The writer's own.
  std::vector<PendingWrite> pending_;
  std::vector<PendingWrite> accepted_;
  absl::flat_hash_set<uint64_t> accepted_tags_;
  uint64_t free_bytes_ = 0;
  bool full_ = false;
  absl::Status last_outcome_;  // Of writing to the disk. Each change is logged.

  TaskGroup writer_{1};
};

}  // namespace perigee
