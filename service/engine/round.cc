#include "service/engine/round.h"

#include <algorithm>
#include <bit>

#include "service/engine/read_plan.h"

namespace perigee {

void Round::AddSteps(Batch& batch, bool keys_may_repeat) {
  const std::vector<Batch::Item>& items = batch.items;
  steps_.reserve(items.size());
  keys_.reserve(items.size());
  const bool looks_up = keys_may_repeat && items.size() > 1;
  constexpr uint32_t kFree = UINT32_MAX;
  std::vector<uint32_t> slots(looks_up ? std::bit_ceil(4 * items.size()) : 0, kFree);
  for (const auto& [key, index] : items) {
    auto slot = static_cast<uint32_t>(keys_.size());
    if (looks_up) {
      size_t at = HashKey(key) & (slots.size() - 1);
      while (slots[at] != kFree && keys_[slots[at]] != key) at = (at + 1) & (slots.size() - 1);
      slot = slots[at] = std::min(slots[at], slot);
    }
    if (slot == keys_.size()) keys_.push_back(key);
    steps_.push_back({&batch, index, slot});
  }
}

void Round::Read() {
  if (keys_.empty()) return Run();
  read_.resize(keys_.size());
  context_.stage.ReadWithinLimit(target_, keys_, read_, memory_,
                                 [this](const absl::StatusOr<size_t>& count) {
                                   if (!count.ok()) return Abandon(count.status());
                                   if (*count < keys_.size()) SkipUnread(*count);
                                   Run();
                                 });
}

// The steps from this slot on go to the front, as if they had run.
void Round::SkipUnread(size_t first_slot) {
  std::vector<Step> read;
  for (const Step step : steps_) {
    if (step.slot < first_slot) {
      read.push_back(step);
    } else {
      OnUnread(step);
      steps_[steps_run_++] = step;
    }
  }
  std::ranges::copy(read, std::span(steps_).subspan(steps_run_).begin());
}

void Round::OnUnread(const Step& step) { step.batch->Fail(step.index, BatchReadLimitError()); }

void Round::RunRest(bool admitted) {
  changes_.resize(keys_.size());
  while (steps_run_ < steps_.size()) {
    Batch& batch = *steps_[steps_run_].batch;
    const std::string& code = batch.concurrency_key;
    if (!code.empty() && !std::exchange(admitted, false)) {
      const auto go_on = [this] { RunRest(/*admitted=*/true); };
      if (!context_.limiter.Enter(code, batch.request_bytes, go_on)) return;
      // Later calls of the same code then find no room, and wait where they are counted.
      if (std::exchange(hands_off_, false)) return context_.tasks.Post(go_on);
    }
    hands_off_ = false;
    const std::span<const Step> rest = std::span(steps_).subspan(steps_run_);
    const auto end = std::ranges::find_if(rest, [&](Step step) { return step.batch != &batch; });
    {
      Pass pass({rest.begin(), end}, keys_, read_, changes_, side_writes_, memory_,
                context_.limits);
      batch.Run(pass);
    }
    steps_run_ += static_cast<size_t>(end - rest.begin());
    if (!code.empty()) context_.limiter.Leave(code);
  }
  OnRun();
}

Round::Conflicts Round::TakeConflicts() {
  Conflicts conflicts;
  if (writes_.all_made()) return conflicts;
  const WriteSet::Outcomes outcomes = writes_.outcomes();
  std::erase_if(steps_, [&](const Step& step) {
    const absl::Status& outcome = outcomes.Of(step);
    if (outcome.ok()) return false;
    const bool runs_again = Is(outcome, kConflict) || Is(outcome, kGroupFailed);
    runs_again ? conflicts[step.slot].push_back(step) : step.batch->Fail(step.index, outcome);
    return runs_again;
  });
  return conflicts;
}

void Round::FailAll(const absl::Status& status) const {
  for (const Step& step : steps_) step.batch->Fail(step.index, status);
}

void Round::CountSettled(Batch& batch, size_t count) const {
  if (batch.unsettled_.fetch_sub(count, std::memory_order_acq_rel) != count) return;
  if (batch.parked_) context_.limiter.Unpark(batch.concurrency_key, batch.request_bytes);
  batch.Finish();
}

}  // namespace perigee
