#pragma once

#include "service/engine/contention.h"
#include "service/engine/round.h"

namespace perigee {

// The first round of a call's batch, which covers all its keys that are not contended. Each key's
// writes commit on their own. Steps that conflict are left to Contention.
class CallRound final : public Round {
 public:
  static void Start(RoundContext& context, Contention& contention, Batch& batch);

 private:
  CallRound(RoundContext& context, Contention& contention, Batch& batch)
      : Round(context, batch.target), contention_(contention), batch_(batch) {}

  void OnRun() override;
  void Abandon(const absl::Status& status) override;
  void Settle();

  Contention& contention_;
  Batch& batch_;
};

}  // namespace perigee
