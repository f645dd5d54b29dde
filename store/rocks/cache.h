#pragma once

#include <atomic>
#include <deque>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "store/conditions.h"
#include "store/memory/record_index.h"
#include "store/rocks/pending_write.h"

namespace perigee {

// Differ between processes, so that nobody can choose keys that collide.
uint64_t HashSet(const SetName& set);
uint64_t TagOf(uint64_t set_hash, ValueView key);

// What is known of the database without reading it. All of it is durable and current.
//
// It holds hot records, and drops the oldest to stay within its size. For other keys that were
// lately read or written it holds a witness, a few bytes that tell which revision is current, so
// that committing what a scan gave needs neither a second read nor room among the hot records.
//
// Thread-safe. Judge and Publish are for the one thread that writes to the database.
class RecordCache {
 public:
  // The database's sequence numbers around a read of it.
  struct ReadSpan {
    uint64_t before;  // published(), taken before the read.
    uint64_t after;
  };

  RecordCache(size_t max_bytes, uint64_t sequence);

  // As RecordIndex::Read. Never waits for the writer.
  size_t Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records) {
    return index_.Read(set, keys, records);
  }

  uint64_t published() const { return published_.load(std::memory_order_acquire); }
  // Both first wait for the cache to catch up with the read, so that no later Read gives an older
  // state than this read did.
  void LearnRead(const SetName& set, std::span<const ValueView> keys,
                 std::span<const Record> records, ReadSpan span);
  void LearnScanned(const SetName& set, std::span<const Record> records, ReadSpan span);

  // Sets the verdicts that need no read.
  void Judge(std::span<PendingWrite> writes);
  // Must follow every write to the database, also a failed one, with the writes that it made and
  // its sequence number now. Each atomic group's writes are adjacent.
  void Publish(std::span<const PendingWrite> writes, uint64_t sequence);

 private:
  struct Witness {
    uint64_t state = 0;       // StateOf the key that was last here.
    uint64_t written_at = 0;  // The sequence number of the last write to any key that maps here.
  };
  struct Arrival {
    IndexedSet* set;
    KeyPlace place;
  };

  Witness& WitnessOf(uint64_t tag) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return witnesses_[tag & (witnesses_.size() - 1)];
  }
  void AwaitPublished(uint64_t sequence) const;
  // Returns whether `record`, which may be absent, is still current.
  bool Attest(uint64_t tag, const Record& record, ReadSpan span)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These two need the partition's lock.
  void Update(const PendingWrite& pending, IndexedSet* set) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Admit(IndexedSet& set, KeyPlace place, const Record& record)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Evict() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t max_bytes_;
  RecordIndex index_;
  std::atomic<uint64_t> published_;

  Mutex mutex_;  // For the rest, and for any change to the index. Taken before a partition's.
  std::vector<Witness> witnesses_ ABSL_GUARDED_BY(mutex_);
  std::deque<Arrival> arrivals_
      ABSL_GUARDED_BY(mutex_);  // Oldest first. A deleted record's stays until its turn.
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace perigee
