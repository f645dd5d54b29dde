#include "service/engine/page_round.h"

namespace perigee {

void PageRound::Start(RoundContext& context, JobPage& page) {
  auto* round = new PageRound(context, page);
  round->AddSteps(page, /*keys_may_repeat=*/false);
  if (page.records.empty()) return round->Read();
  round->read_ = std::move(page.records);
  round->Run();
}

void PageRound::OnRun() {
  if (page_.mode != Batch::Mode::kCommit) changes_.clear();
  CollectWrites();
  Commit();
}

void PageRound::Commit() {
  // This also keeps a record that the cancellation cut short from counting as failed.
  if (page_.cancellation.requested()) return Abandon(page_.cancellation.status());
  writes_.LeadWith(page_.Checkpoint(writes_.of_steps()));
  context_.stage.Commit(page_.checkpoint_store, writes_.all(), [this] { OnCommit(); });
}

void PageRound::OnCommit() {
  absl::Status status = writes_.checkpoint().status;
  if (status.ok()) {
    const std::unique_ptr<Round> self(this);
    return page_.Finish();
  }
  if (Is(status, kGroupFailed)) status = RemoveFailedSteps();
  if (!status.ok()) return Abandon(status);
  context_.tasks.Post([this] { Commit(); });  // So that attempts do not pile up on the stack.
}

absl::Status PageRound::RemoveFailedSteps() {
  const WriteSet::Outcomes outcomes = writes_.outcomes();
  std::vector<bool> leaves(keys_.size());
  for (const Step& step : steps_) {
    const absl::Status& outcome = outcomes.Of(step);
    if (outcome.ok() || Is(outcome, kGroupFailed)) continue;
    if (IsTransient(outcome)) return outcome;
    const bool conflicted = Is(outcome, kConflict) || Is(outcome, kSideConflict);
    conflicted ? page_.Defer(step.index) : page_.Fail(step.index, outcome);
    leaves[step.slot] = true;
  }
  const size_t before = writes_.of_steps().size();
  writes_.Remove([&](uint32_t slot) { return leaves[slot]; });
  if (writes_.of_steps().size() < before) return absl::OkStatus();
  return Error(kStoreUnavailable, "the store refused a page");
}

void PageRound::Abandon(const absl::Status& status) {
  const std::unique_ptr<Round> self(this);
  page_.Refuse(status);
}

}  // namespace perigee
