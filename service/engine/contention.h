#pragma once

#include <span>
#include <vector>

#include "service/engine/key_queues.h"
#include "service/engine/round.h"

namespace perigee {

// Sees that every step which meets a conflict commits in the end. Thread-safe.
//
// A key gets a queue at its first conflict. All who wait there run in turn on one read and share
// one commit, so calls on this replica no longer conflict with each other. A key that goes on
// losing to other replicas is reserved in the store.
class Contention {
 public:
  explicit Contention(RoundContext& context) : context_(context) {}

  // Before a batch's first round: takes over its items whose keys have a queue.
  void Divert(Batch& batch);
  // During that round: takes over the steps that conflicted. `keys` are by slot.
  void RunAgain(Batch& batch, std::span<const ValueView> keys, Round::Conflicts conflicts);

 private:
  class RetryRound;

  // What is next to run on a key whose queue the caller owns.
  struct Turn {
    ValueView key;
    std::vector<Step> steps;
    int conflicts = 0;  // In a row.
  };

  void StartRounds(std::span<const Turn> turns);
  void Park(Batch& batch);

  RoundContext& context_;
  KeyQueues queues_;
};

}  // namespace perigee
