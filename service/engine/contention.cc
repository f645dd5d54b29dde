#include "service/engine/contention.h"

#include <algorithm>

namespace perigee {
namespace {

// Conflicts in a key's queue come from other replicas. After this many the key is reserved.
constexpr int kConflictsBeforeReserving = 2;
// A round has at most this many keys, since a call that comes to one later waits for all of it.
constexpr size_t kMostSharedKeys = 128;
// A reservation lasts for the function's time limit and this much more.
constexpr std::chrono::milliseconds kReservationSlack{1000};

}  // namespace

// A round on keys whose queues it owns, for everyone who waited there.
class Contention::RetryRound final : public Round {
 public:
  RetryRound(Contention& contention, std::unique_ptr<const Target> target, int conflicts)
      : Round(contention.context_, *target),
        contention_(contention),
        conflicts_(conflicts),
        owned_target_(std::move(target)) {}

  bool full() const { return owned_keys_.size() == kMostSharedKeys; }

  void Add(const Turn& turn) {
    const auto slot = static_cast<uint32_t>(owned_keys_.size());
    owned_keys_.emplace_back(turn.key);
    for (const Step& step : turn.steps) steps_.push_back({step.batch, step.index, slot});
  }

  void Start() {
    keys_.assign(owned_keys_.begin(), owned_keys_.end());
    if (!reserves()) return Read();
    context_.stage.Reserve(target_, keys_[0], context_.limits.time + kReservationSlack,
                           [this] { Read(); });
  }

 private:
  // If so, it has one key.
  bool reserves() const { return conflicts_ >= kConflictsBeforeReserving; }

  void OnRun() override {
    CollectWrites();
    if (writes_.all().empty()) return UnreserveAndSettle();
    // A commit to the key ends its reservation. Side writes alone do not.
    context_.stage.Commit(*target_.space.store, writes_.all(),
                          [this] { changes_[0].made ? Settle() : UnreserveAndSettle(); });
  }

  void Abandon(const absl::Status& status) override {
    FailAll(status);
    UnreserveAndSettle();
  }

  // Other replicas would otherwise wait for the reservation to expire.
  void UnreserveAndSettle() {
    if (!reserves()) return Settle();
    context_.stage.Reserve(target_, keys_[0], std::chrono::milliseconds(0), [this] { Settle(); });
  }

  void Settle() {
    const std::unique_ptr<Round> self(this);
    Conflicts conflicts = TakeConflicts();
    std::vector<Turn> turns;
    for (uint32_t slot = 0; slot < keys_.size(); ++slot) {
      Turn turn{keys_[slot], std::move(conflicts[slot])};
      turn.conflicts = turn.steps.empty() ? 0 : conflicts_ + 1;
      contention_.queues_.TakeWaiting(target_.name, turn.key, turn.steps);
      if (!turn.steps.empty()) turns.push_back(std::move(turn));
    }
    contention_.StartRounds(turns);
    for (const Step& step : steps_) CountSettled(*step.batch, 1);
  }

  Contention& contention_;
  const int conflicts_;
  // These are copies, since the batch that they came from may finish before the round does.
  const std::unique_ptr<const Target> owned_target_;
  std::vector<Value> owned_keys_;
};

void Contention::Divert(Batch& batch) {
  const size_t items = batch.items.size();
  queues_.Divert(batch);
  if (batch.items.size() < items) Park(batch);
}

void Contention::RunAgain(Batch& batch, std::span<const ValueView> keys,
                          Round::Conflicts conflicts) {
  std::vector<Turn> turns;
  for (auto& [slot, steps] : conflicts) {
    if (queues_.JoinOrOwn(batch.target.name, keys[slot], steps)) {
      turns.push_back({keys[slot], std::move(steps)});
    }
  }
  Park(batch);
  StartRounds(turns);
}

// Keys that only one batch waits for share a round, and so its trips to the store. Any other key
// has its own, so that one batch's slow function does not hold up another's keys.
void Contention::StartRounds(std::span<const Turn> turns) {
  std::vector<RetryRound*> rounds;
  std::map<std::pair<const Batch*, int>, RetryRound*> shared;
  for (const Turn& turn : turns) {
    const Batch* batch = turn.steps.front().batch;
    const bool shares =
        turn.conflicts < kConflictsBeforeReserving &&
        std::ranges::all_of(turn.steps, [&](const Step& step) { return step.batch == batch; });
    RetryRound* own = nullptr;
    RetryRound*& round = shares ? shared[{batch, turn.conflicts}] : own;
    if (round == nullptr || round->full()) {
      round = rounds.emplace_back(
          new RetryRound(*this, std::make_unique<Target>(batch->target), turn.conflicts));
    }
    round->Add(turn);
  }
  // Never on this stack, which a key that stays hot would otherwise grow without end.
  for (RetryRound* round : rounds) context_.tasks.Post([round] { round->Start(); });
}

// A batch in a key's queue counts as waiting for its code. A slow function could otherwise fill the
// whole server through the queue of one key.
void Contention::Park(Batch& batch) {
  if (batch.concurrency_key.empty() || std::exchange(batch.parked_, true)) return;
  context_.limiter.Park(batch.concurrency_key, batch.request_bytes);
}

}  // namespace perigee
