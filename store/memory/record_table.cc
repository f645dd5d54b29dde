#include "store/memory/record_table.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace perigee {

void RecordTable::Insert(uint64_t rank, const Record& record) {
  if (size_ >= homes() * 3 / 4) Rebuild(std::max<size_t>(2, 2 * homes()));
  NoteExpiry(record);
  Slot carried{rank, record};
  for (size_t at = LowerBound(rank); carried.record; ++at) std::swap(carried, slots_[at]);
  ++size_;
  if (slots_.back().record) Rebuild(homes());
}

void RecordTable::Erase(Slot& slot) {
  size_t at = &slot - slots_.data();
  for (; slots_[at + 1].record && Home(slots_[at + 1].rank) <= at; ++at) {
    slots_[at] = std::move(slots_[at + 1]);
  }
  slots_[at] = {};
  --size_;

  // Erasing in scan order leaves records of similar rank, which would pile up in a smaller table.
  // So it shrinks only when too few are left for that to matter.
  constexpr size_t kFew = 64;
  if (size_ == 0) {
    Rebuild(2);
  } else if (size_ == kFew && homes() > 8 * kFew) {
    Rebuild(2 * kFew);
  }
}

std::vector<RecordTable::Slot> RecordTable::Clear() {
  size_ = 0;
  first_.store(nullptr, std::memory_order_relaxed);
  return std::exchange(slots_, {});
}

std::optional<uint64_t> RecordTable::Sweep(uint64_t from, UnixMillis now,
                                           std::vector<Slot>& expired) {
  constexpr size_t kStepRecords = 256;
  if (from == 0) earliest_expiry_ = kNoExpiry;
  size_t seen = 0;
  expired.clear();
  const std::optional<uint64_t> next = Walk(from, [&](const Slot& slot) {
    if (slot.record.ExpiredAt(now)) {
      expired.push_back(slot);
    } else {
      NoteExpiry(slot.record);
    }
    return ++seen < kStepRecords;
  });
  for (const Slot& slot : expired) Erase(*Find(slot.rank, slot.record.key()));
  return next;
}

void RecordTable::Rebuild(size_t home_count) {
  shift_.store(64 - std::countr_zero(home_count), std::memory_order_relaxed);
  size_t end = 0;
  for (const Slot& slot : slots_) {
    if (slot.record) end = std::max(end, Home(slot.rank)) + 1;
  }
  // Records near the top spill past the last home.
  const size_t spare = std::min<size_t>(home_count, 16);
  std::vector<Slot> slots(std::max(end, home_count) + spare);
  end = 0;
  for (Slot& slot : slots_) {
    if (!slot.record) continue;
    end = std::max(end, Home(slot.rank));
    slots[end++] = std::move(slot);
  }
  slots_ = std::move(slots);
  first_.store(slots_.data(), std::memory_order_relaxed);
}

}  // namespace perigee
