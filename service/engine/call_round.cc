#include "service/engine/call_round.h"

namespace perigee {

void CallRound::Start(RoundContext& context, Contention& contention, Batch& batch) {
  ExpectSettling(batch);
  if (batch.mode == Batch::Mode::kCommit) contention.Divert(batch);
  auto* round = new CallRound(context, contention, batch);
  round->hands_off_ = batch.hand_off;
  const bool given = batch.mode == Batch::Mode::kGiven;
  round->AddSteps(batch, /*keys_may_repeat=*/!given);
  if (!given) return round->Read();
  round->read_ = std::move(batch.records);
  round->Run();
}

void CallRound::OnRun() {
  if (batch_.mode != Batch::Mode::kCommit) return Settle();
  if (batch_.cancellation.requested()) return Abandon(batch_.cancellation.status());
  CollectWrites();
  if (writes_.all().empty()) return Settle();
  context_.stage.Commit(*target_.space.store, writes_.all(), [this] { Settle(); });
}

void CallRound::Abandon(const absl::Status& status) {
  FailAll(status);
  Settle();
}

void CallRound::Settle() {
  const std::unique_ptr<Round> self(this);
  if (Conflicts conflicts = TakeConflicts(); !conflicts.empty()) {
    contention_.RunAgain(batch_, keys_, std::move(conflicts));
  }
  CountSettled(batch_, steps_.size() + 1);
}

}  // namespace perigee
