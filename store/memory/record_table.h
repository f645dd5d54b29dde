#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "record/record.h"

namespace perigee {

// Records by key, in a hash table whose slots are kept in the order of their hashes ("ranks"). So a
// rank is a cursor that stays valid whatever is inserted, erased or resized.
//
// Only PrefetchSlot is thread-safe.
class RecordTable {
 public:
  static constexpr UnixMillis kNoExpiry = std::numeric_limits<UnixMillis>::max();

  struct Slot {
    uint64_t rank = 0;
    Record record;
  };

  void PrefetchSlot(uint64_t rank) const {
    const Slot* first = first_.load(std::memory_order_relaxed);
    if (first != nullptr) __builtin_prefetch(first + Home(rank));
  }
  void PrefetchRecord(uint64_t rank) const {
    if (size_ != 0) Prefetch(slots_[LowerBound(rank)].record);
  }

  // Null if the key has no record. Valid until the table changes.
  Slot* Find(uint64_t rank, ValueView key) {
    if (size_ == 0) return nullptr;
    for (Slot* slot = &slots_[LowerBound(rank)]; slot->record && slot->rank == rank; ++slot) {
      if (slot->record.key() == key) return slot;
    }
    return nullptr;
  }

  // Some record of that rank, or null.
  Slot* FindAny(uint64_t rank) {
    if (size_ == 0) return nullptr;
    Slot& slot = slots_[LowerBound(rank)];
    return slot.record && slot.rank == rank ? &slot : nullptr;
  }

  void Insert(uint64_t rank, const Record& record);  // Its key must be new.
  void Replace(Slot& slot, const Record& record) {
    NoteExpiry(record);
    slot.record = record;
  }
  void Erase(Slot& slot);
  // Returns the slots, so that the caller can free them outside its lock.
  std::vector<Slot> Clear();

  // Calls `visit(slot)` in order from rank `from` on, until it returns false. Returns the rank to
  // go on from, or nothing at the end. Records of equal rank are never parted.
  template <typename Visit>
  std::optional<uint64_t> Walk(uint64_t from, Visit visit) const {
    constexpr size_t kAhead = 16;
    if (size_ == 0) return std::nullopt;
    bool more = true;
    uint64_t last_rank = 0;
    for (size_t at = LowerBound(from); at < slots_.size(); ++at) {
      if (at + kAhead < slots_.size()) Prefetch(slots_[at + kAhead].record);
      const Slot& slot = slots_[at];
      if (!slot.record) continue;
      if (!more && slot.rank != last_rank) return slot.rank;
      more &= visit(slot);
      last_rank = slot.rank;
    }
    return std::nullopt;
  }

  // One short step of a pass that starts at rank 0: erases expired records, and returns as Walk
  // does. `expired` is set to them, so that the caller can free them outside its lock.
  std::optional<uint64_t> Sweep(uint64_t from, UnixMillis now, std::vector<Slot>& expired);
  // No record expires before this. Not meaningful in the middle of a pass.
  UnixMillis earliest_expiry() const { return earliest_expiry_; }

  size_t size() const { return size_; }

 private:
  static void Prefetch(const Record& record) {
    if (!record) return;
    const auto* start = static_cast<const char*>(record.address());
    __builtin_prefetch(start);
    __builtin_prefetch(start + 64);
    __builtin_prefetch(start + 128);
  }

  size_t Home(uint64_t rank) const { return rank >> shift_.load(std::memory_order_relaxed); }
  size_t homes() const { return slots_.empty() ? 0 : Home(UINT64_MAX) + 1; }
  // Where `rank` is, or would go.
  size_t LowerBound(uint64_t rank) const {
    size_t at = Home(rank);
    while (slots_[at].record && slots_[at].rank < rank) ++at;
    return at;
  }
  void NoteExpiry(const Record& record) {
    const UnixMillis expires = record.expires();
    if (expires != 0 && expires < earliest_expiry_) earliest_expiry_ = expires;
  }
  void Rebuild(size_t home_count);

  // A record is at its home or after it, with no gap between. The last slot is always empty.
  std::vector<Slot> slots_;
  std::atomic<const Slot*> first_ = nullptr;  // slots_.data(), for PrefetchSlot.
  std::atomic<uint32_t> shift_ = 63;
  uint32_t size_ = 0;
  UnixMillis earliest_expiry_ = kNoExpiry;
};

}  // namespace perigee
