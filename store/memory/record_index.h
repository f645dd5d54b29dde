// Records in memory by set, partition and key: all of `memory:`, and the cache of `file:`.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "record/key.h"
#include "store/memory/record_table.h"

namespace perigee {

// Held for nanoseconds, once or twice per record, where a mutex would cost several times as much.
class alignas(64) PartitionLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) Wait();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  void Wait() const;

  std::atomic<bool> held_ = false;
};

// A key's hash and partition, computed once.
struct KeyPlace {
  KeyPlace() = default;
  explicit KeyPlace(ValueView key)
      : hash(HashKey(key)),
        partition(key.is(Type::kList) ? PartitionOf(key) : hash % kPartitions) {}

  uint64_t hash;
  uint32_t partition;
};

struct IndexedSet {
  IndexedSet(SetName set_name, uint64_t odd_multiplier, IndexedSet* next)
      : name(std::move(set_name)), multiplier(odd_multiplier), next_in_bucket(next) {}

  uint64_t RankOf(KeyPlace place) const { return place.hash * multiplier; }
  RecordTable::Slot* Find(KeyPlace place, ValueView key) {
    return tables[place.partition].Find(RankOf(place), key);
  }
  void PrefetchSlot(KeyPlace place) const { tables[place.partition].PrefetchSlot(RankOf(place)); }

  const SetName name;
  // Odd and random, so that keys which arrive in another set's scan order do not pile up.
  const uint64_t multiplier;
  IndexedSet* const next_in_bucket;
  std::array<RecordTable, kPartitions> tables{};
};

// Thread-safe, but a table may be used only under its partition's lock. That lock covers the
// partition in every set, so one lock makes a group of writes atomic.
class RecordIndex {
 public:
  // Sets stay for as long as the index does.
  IndexedSet* FindSet(const SetName& name) const;  // Null if there is none. Takes no lock.
  IndexedSet& FindOrAddSet(const SetName& name);
  std::vector<IndexedSet*> Sets() const;

  PartitionLock& LockOf(uint32_t partition) { return locks_[partition]; }

  // Sets `records[i]` for each key that has a live record, and returns how many do.
  size_t Read(const SetName& name, std::span<const ValueView> keys, std::span<Record> records);

 private:
  static constexpr size_t kBuckets = 4096;
  static size_t BucketOf(const SetName& name);

  std::array<PartitionLock, kPartitions> locks_;
  std::array<std::atomic<IndexedSet*>, kBuckets> buckets_{};
  mutable Mutex sets_mutex_;
  std::vector<std::unique_ptr<IndexedSet>> sets_ ABSL_GUARDED_BY(sets_mutex_);
};

// About what it takes to keep `record` in an index.
inline size_t MemoryCostOf(const Record& record) {
  constexpr size_t kOverhead = 72;  // Its slot, its share of empty ones, and the allocator's.
  return record.key().encoded().size() + record.stored().size() + kOverhead;
}

// Saves looking up the set for each of a run of writes to it.
class SetFinder {
 public:
  explicit SetFinder(const RecordIndex& index) : index_(index) {}

  IndexedSet* operator()(const SetName* name) {
    if (name != name_ || set_ == nullptr) set_ = index_.FindSet(*name);
    name_ = name;
    return set_;
  }

 private:
  const RecordIndex& index_;
  const SetName* name_ = nullptr;
  IndexedSet* set_ = nullptr;
};

}  // namespace perigee
