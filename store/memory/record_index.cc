#include "store/memory/record_index.h"

#include <absl/hash/hash.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "store/conditions.h"

namespace perigee {

void PartitionLock::Wait() const {
  constexpr int kSpins = 2000;
  for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
    // The holder has lost its core, or is growing a table.
    if (spins > kSpins) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

size_t RecordIndex::BucketOf(const SetName& name) {
  return absl::HashOf(name.ns, name.set) % kBuckets;
}

IndexedSet* RecordIndex::FindSet(const SetName& name) const {
  IndexedSet* set = buckets_[BucketOf(name)].load(std::memory_order_acquire);
  while (set != nullptr && set->name != name) set = set->next_in_bucket;
  return set;
}

IndexedSet& RecordIndex::FindOrAddSet(const SetName& name) {
  if (IndexedSet* set = FindSet(name)) return *set;
  const MutexLock lock(sets_mutex_);
  if (IndexedSet* set = FindSet(name)) return *set;
  std::random_device random;
  const uint64_t multiplier = std::uniform_int_distribution<uint64_t>()(random) | 1;
  std::atomic<IndexedSet*>& bucket = buckets_[BucketOf(name)];
  sets_.push_back(std::make_unique<IndexedSet>(name, multiplier, bucket.load()));
  bucket.store(sets_.back().get(), std::memory_order_release);
  return *sets_.back();
}

std::vector<IndexedSet*> RecordIndex::Sets() const {
  const MutexLock lock(sets_mutex_);
  std::vector<IndexedSet*> sets;
  sets.reserve(sets_.size());
  for (const auto& set : sets_) sets.push_back(set.get());
  return sets;
}

size_t RecordIndex::Read(const SetName& name, std::span<const ValueView> keys,
                         std::span<Record> records) {
  IndexedSet* set = FindSet(name);
  if (set == nullptr) return 0;

  // A lookup misses the CPU's cache twice, for the slot and for the record. Taking a run of keys
  // through each step together overlaps those misses.
  constexpr size_t kRun = 32;
  std::array<KeyPlace, kRun> places;
  Liveness live;
  size_t found = 0;
  for (size_t first = 0; first < keys.size(); first += kRun) {
    const size_t count = std::min(kRun, keys.size() - first);
    for (size_t i = 0; i < count; ++i) {
      places[i] = KeyPlace(keys[first + i]);
      set->PrefetchSlot(places[i]);
    }
    for (size_t i = 0; count > 1 && i < count; ++i) {
      const std::lock_guard lock(locks_[places[i].partition]);
      set->tables[places[i].partition].PrefetchRecord(set->RankOf(places[i]));
    }
    for (size_t i = 0; i < count; ++i) {
      const std::lock_guard lock(locks_[places[i].partition]);
      const RecordTable::Slot* slot = set->Find(places[i], keys[first + i]);
      if (slot == nullptr || !live(slot->record)) continue;
      records[first + i] = slot->record;
      ++found;
    }
  }
  return found;
}

}  // namespace perigee
