#include "store/rocks/cache.h"

#include <absl/hash/hash.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>

namespace perigee {
namespace {

uint64_t StateOf(uint64_t tag, const Record& record) {
  return record ? tag ^ record.revision() : tag;
}

constexpr size_t kPrefetchDistance = 8;

}  // namespace

uint64_t HashSet(const SetName& set) { return absl::HashOf(set.ns, set.set); }

uint64_t TagOf(uint64_t set_hash, ValueView key) {
  return XXH3_64bits_withSeed(key.encoded().data(), key.encoded().size(), set_hash);
}

RecordCache::RecordCache(size_t max_bytes, uint64_t sequence)
    : max_bytes_(max_bytes),
      published_(sequence),
      witnesses_(std::bit_floor(std::clamp<size_t>(max_bytes / 512, 1 << 10, 1 << 18))) {}

void RecordCache::AwaitPublished(uint64_t sequence) const {
  for (uint64_t now = published(); now < sequence; now = published()) published_.wait(now);
}

bool RecordCache::Attest(uint64_t tag, const Record& record, ReadSpan span) {
  Witness& witness = WitnessOf(tag);
  if (witness.written_at > span.before) return false;
  witness.state = StateOf(tag, record);
  return true;
}

void RecordCache::LearnRead(const SetName& set, std::span<const ValueView> keys,
                            std::span<const Record> records, ReadSpan span) {
  AwaitPublished(span.after);
  const uint64_t set_hash = HashSet(set);
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!Attest(TagOf(set_hash, keys[i]), records[i], span) || !records[i]) continue;
    if (MemoryCostOf(records[i]) > max_bytes_ / 8) continue;
    IndexedSet& indexed = index_.FindOrAddSet(set);
    const KeyPlace place(keys[i]);
    const std::lock_guard partition_lock(index_.LockOf(place.partition));
    if (indexed.Find(place, keys[i]) == nullptr) Admit(indexed, place, records[i]);
  }
  Evict();
}

void RecordCache::LearnScanned(const SetName& set, std::span<const Record> records, ReadSpan span) {
  AwaitPublished(span.after);
  const uint64_t set_hash = HashSet(set);
  std::vector<uint64_t> tags(records.size());
  for (size_t i = 0; i < records.size(); ++i) tags[i] = TagOf(set_hash, records[i].key());
  const MutexLock lock(mutex_);
  for (const uint64_t tag : tags) __builtin_prefetch(&WitnessOf(tag));
  for (size_t i = 0; i < records.size(); ++i) Attest(tags[i], records[i], span);
}

void RecordCache::Judge(std::span<PendingWrite> writes) {
  using enum PendingWrite::Verdict;
  Liveness live;
  SetFinder find_set(index_);
  // Holding this is enough to read the index, since nothing changes it meanwhile.
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < writes.size(); ++i) {
    if (i + kPrefetchDistance < writes.size()) {
      __builtin_prefetch(&WitnessOf(writes[i + kPrefetchDistance].tag));
    }
    PendingWrite& pending = writes[i];
    const Record& before = pending.write->before;
    if (WitnessOf(pending.tag).state == StateOf(pending.tag, before)) {
      pending.verdict = Unchanged(before, before, live) ? kHolds : kChanged;
    } else if (IndexedSet* set = find_set(pending.write->set)) {
      if (const RecordTable::Slot* slot = set->Find(pending.place, pending.write->key())) {
        pending.verdict = Unchanged(before, slot->record, live) ? kHolds : kChanged;
      }
    }
  }
}

void RecordCache::Publish(std::span<const PendingWrite> writes, uint64_t sequence) {
  SetFinder find_set(index_);
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < writes.size();) {
    const uint32_t partition = writes[i].place.partition;
    const std::lock_guard partition_lock(index_.LockOf(partition));
    for (; i < writes.size() && writes[i].place.partition == partition; ++i) {
      const PendingWrite& pending = writes[i];
      IndexedSet* set = find_set(pending.write->set);
      if (i + kPrefetchDistance < writes.size()) {
        const PendingWrite& later = writes[i + kPrefetchDistance];
        __builtin_prefetch(&WitnessOf(later.tag));
        if (set != nullptr) set->PrefetchSlot(later.place);
      }
      WitnessOf(pending.tag) = {StateOf(pending.tag, pending.write->after), sequence};
      Update(pending, set);
    }
  }
  Evict();
  published_.store(sequence, std::memory_order_release);
  published_.notify_all();
}

void RecordCache::Update(const PendingWrite& pending, IndexedSet* set) {
  const Write& write = *pending.write;
  RecordTable::Slot* slot = set == nullptr ? nullptr : set->Find(pending.place, write.key());
  if (slot == nullptr) {
    // A new record may soon be read, but is not worth another's place. An old one that is not
    // here came from a scan.
    if (!write.before && bytes_ + sizeof(Arrival) + MemoryCostOf(write.after) <= max_bytes_) {
      Admit(set != nullptr ? *set : index_.FindOrAddSet(*write.set), pending.place, write.after);
    }
    return;
  }
  RecordTable& table = set->tables[pending.place.partition];
  bytes_ -= MemoryCostOf(slot->record);
  if (write.after) {
    bytes_ += MemoryCostOf(write.after);
    table.Replace(*slot, write.after);
  } else {
    table.Erase(*slot);
  }
}

void RecordCache::Admit(IndexedSet& set, KeyPlace place, const Record& record) {
  set.tables[place.partition].Insert(set.RankOf(place), record);
  arrivals_.push_back({&set, place});
  bytes_ += MemoryCostOf(record) + sizeof(Arrival);
}

void RecordCache::Evict() {
  for (; bytes_ > max_bytes_; arrivals_.pop_front()) {
    const auto& [set, place] = arrivals_.front();
    bytes_ -= sizeof(Arrival);
    const std::lock_guard partition_lock(index_.LockOf(place.partition));
    RecordTable& table = set->tables[place.partition];
    if (RecordTable::Slot* slot = table.FindAny(set->RankOf(place))) {
      bytes_ -= MemoryCostOf(slot->record);
      table.Erase(*slot);
    }
  }
}

}  // namespace perigee
