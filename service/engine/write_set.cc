#include "service/engine/write_set.h"

#include <algorithm>

namespace perigee {

const absl::Status& WriteSet::Outcomes::Of(const Step& step) const {
  const auto own = of_side_writes_.find({step.batch, step.index});
  return own == of_side_writes_.end() ? by_slot_[step.slot] : own->second;
}

void WriteSet::Collect(const SetName& set, std::span<Record> read, std::span<Pass::Change> changes,
                       std::vector<SideWrite> side_writes) {
  slots_ = changes.size();
  std::ranges::sort(side_writes, {}, [](const SideWrite& side) { return side.step.slot; });
  const size_t most = side_writes.size() + std::ranges::count(changes, true, &Pass::Change::made);
  writes_.reserve(1 + most);
  origins_.reserve(most);
  writes_.emplace_back();

  auto side = side_writes.begin();
  for (uint32_t slot = 0; slot < slots_; ++slot) {
    Pass::Change& change = changes[slot];
    change.made = change.made && (change.record || read[slot]);
    if (change.made) {
      writes_.push_back({&set, std::move(read[slot]), std::move(change.record)});
      origins_.push_back({nullptr, 0, slot});
    }
    for (bool joins = change.made; side != side_writes.end() && side->step.slot == slot; ++side) {
      writes_.emplace_back(std::move(side->write)).joins_previous = std::exchange(joins, true);
      origins_.push_back(side->step);
    }
  }
}

void WriteSet::LeadWith(Write checkpoint) {
  has_checkpoint_ = true;
  writes_.front() = std::move(checkpoint);
  for (Write& write : std::span(writes_).subspan(1)) write.joins_previous = true;
}

void WriteSet::Remove(absl::FunctionRef<bool(uint32_t slot)> leaves) {
  size_t kept = 0;
  for (size_t i = 0; i < origins_.size(); ++i) {
    if (leaves(origins_[i].slot)) continue;
    std::swap(writes_[1 + kept], writes_[1 + i]);
    writes_[1 + kept].status = absl::OkStatus();
    origins_[kept++] = origins_[i];
  }
  writes_.resize(1 + kept);
  origins_.resize(kept);
}

bool WriteSet::all_made() const {
  return std::ranges::all_of(writes_, [](const Write& write) { return write.status.ok(); });
}

WriteSet::Outcomes WriteSet::outcomes() const {
  Outcomes outcomes;
  outcomes.by_slot_.resize(slots_);
  for (size_t i = 0; i < origins_.size(); ++i) {
    const absl::Status& status = of_steps()[i].status;
    const auto& [batch, index, slot] = origins_[i];
    if (status.ok()) continue;
    if (batch == nullptr) {
      outcomes.by_slot_[slot] = status;
      continue;
    }
    outcomes.by_slot_[slot].Update(Error(kGroupFailed, "a side write failed"));
    if (Is(status, kGroupFailed)) continue;
    outcomes.of_side_writes_[{batch, index}] =
        Is(status, kConflict) ? Error(kSideConflict, "{}", MessageOf(status)) : status;
  }
  return outcomes;
}

}  // namespace perigee
