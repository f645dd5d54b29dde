#include "service/exec/executor.h"

#include <algorithm>
#include <bit>
#include <map>
#include <thread>

#include "service/exec/read_plan.h"

namespace perigee {

// One read, run and commit. A batch's first round covers all its keys; after a conflict, a round
// covers keys that it owns, for everyone in their queues. It deletes itself when it is over.
class Round {
 public:
  static void OfBatch(Executor& executor, Batch& batch) {
    auto* round = new Round(executor, batch.target);
    round->batch_ = &batch;
    round->hands_off_ = batch.hand_off;
    round->AssignSlots();
    if (batch.mode == Batch::Mode::kGiven || batch.items.empty()) {
      round->read_ = std::move(batch.records);
      round->Run();
    } else {
      round->Read();
    }
  }

 private:
  // Conflicts in a key's queue come from other replicas. After this many the key is reserved.
  static constexpr int kConflictsBeforeReserving = 2;
  // A call that comes to one of them later waits for the whole round.
  static constexpr size_t kMostSharedKeys = 128;
  static constexpr std::chrono::milliseconds kReservationSlack{1000};

  Round(Executor& executor, Target target) : executor_(executor), target_(std::move(target)) {}

  // What is next to run on a contended key.
  struct Turn {
    ValueView key;
    std::vector<Step> steps;
    int conflicts = 0;  // In a row.
  };

  // Keys that only one batch waits for share a round, and so its trips to the store. Any other key
  // has its own, so that one batch's slow function does not hold up another's keys.
  void StartRounds(std::span<const Turn> turns) const {
    std::vector<Round*> rounds;
    std::map<std::pair<const Batch*, int>, Round*> shared;
    for (const auto& [key, steps, conflicts] : turns) {
      const Batch* batch = steps.front().batch;
      const bool shares =
          conflicts < kConflictsBeforeReserving &&
          std::ranges::all_of(steps, [&](const Step& step) { return step.batch == batch; });
      Round* own = nullptr;
      Round*& round = shares ? shared[{batch, conflicts}] : own;
      if (round == nullptr || round->owned_keys_.size() == kMostSharedKeys) {
        round = rounds.emplace_back(new Round(executor_, batch->target));
        round->conflicts_ = conflicts;
      }
      const auto slot = static_cast<uint32_t>(round->owned_keys_.size());
      round->owned_keys_.emplace_back(key);
      for (const Step& step : steps) round->steps_.push_back({step.batch, step.index, slot});
    }
    for (Round* round : rounds) {
      round->keys_.assign(round->owned_keys_.begin(), round->owned_keys_.end());
      // Never on this stack, which a key that stays hot would otherwise grow without end.
      executor_.pool_.Post([round] { round->reserves() ? round->Reserve() : round->Read(); });
    }
  }

  // Gives each distinct key a slot, so that a repeated key sees its earlier writes.
  void AssignSlots() {
    const std::vector<Batch::Item>& items = batch_->items;
    steps_.reserve(items.size());
    keys_.reserve(items.size());
    const bool may_repeat = items.size() > 1 && batch_->mode != Batch::Mode::kGiven;
    constexpr uint32_t kFree = UINT32_MAX;
    std::vector<uint32_t> slots(may_repeat ? std::bit_ceil(4 * items.size()) : 0, kFree);
    for (const auto& [key, index] : items) {
      auto slot = static_cast<uint32_t>(keys_.size());
      if (may_repeat) {
        size_t at = HashKey(key) & (slots.size() - 1);
        while (slots[at] != kFree && keys_[slots[at]] != key) at = (at + 1) & (slots.size() - 1);
        slot = slots[at] = std::min(slots[at], slot);
      }
      if (slot == keys_.size()) keys_.push_back(key);
      steps_.push_back({batch_, index, slot});
    }
  }

  // A store's callback that goes on with `next`: at once if the store has answered inline, and
  // otherwise off the store's thread.
  template <typename Next>
  auto Then(Next next) {
    return [this, next, caller = std::this_thread::get_id()](const auto&... result) {
      if (std::this_thread::get_id() == caller) return next(*this, result...);
      executor_.pool_.Post([this, next, result...] { next(*this, result...); });
    };
  }

  bool reserves() const { return conflicts_ >= kConflictsBeforeReserving; }

  void Reserve() {
    // Failing to reserve is no reason not to try: at worst the commit conflicts again.
    store().Reserve(target_.name, keys_[0], executor_.limits_.time + kReservationSlack,
                    Then([](Round& round, const absl::Status&) { round.Read(); }));
  }

  // No commit is going to end the reservation, and other replicas would wait for it to expire.
  void Unreserve() {
    store().Reserve(target_.name, keys_[0], std::chrono::milliseconds(0),
                    Then([](Round& round, const absl::Status&) { round.Settle(); }));
  }

  void Read() {
    read_.resize(keys_.size());
    if (keys_.size() > ReadPlan::kSafeKeys) {
      plan_ = std::make_unique<ReadPlan>(keys_, read_, SmallSetSlot() == SetHash());
      return ReadSlice();
    }
    store().Read(target_.name, keys_, read_, Then([](Round& round, const absl::Status& status) {
                   status.ok() ? round.Run() : round.Abandon(status);
                 }));
  }

  void ReadSlice() {
    if (plan_->Next()) {
      return store().Read(target_.name, plan_->keys(), plan_->records(),
                          Then([](Round& round, const absl::Status& status) {
                            status.ok() ? round.ReadSlice() : round.Abandon(status);
                          }));
    }
    SmallSetSlot().store(plan_->found_only_small() ? SetHash() : 0, std::memory_order_relaxed);
    if (plan_->within_limit() < keys_.size()) FailUnread(plan_->within_limit());
    Run();
  }

  size_t SetHash() const {
    const std::hash<std::string> hash;
    return 31 * hash(target_.name.ns) + hash(target_.name.set);
  }
  std::atomic<size_t>& SmallSetSlot() const {
    return executor_.small_sets_[SetHash() % executor_.small_sets_.size()];
  }

  // The steps from this slot on go to the front, as if they had run.
  void FailUnread(size_t first_slot) {
    std::vector<Step> read;
    const absl::Status status = BatchReadLimitError();
    for (const Step step : steps_) {
      if (step.slot < first_slot) {
        read.push_back(step);
      } else {
        step.batch->Fail(step.index, status);
        steps_[steps_run_++] = step;
      }
    }
    std::ranges::copy(read, std::span(steps_).subspan(steps_run_).begin());
  }

  // Runs the steps that are left, a batch's at a time, each within its module's gate.
  void Run(bool inside_gate = false) {
    changes_.resize(keys_.size());
    while (steps_run_ < steps_.size()) {
      Batch& batch = *steps_[steps_run_].batch;
      const bool gated = !batch.gate.empty();
      if (gated && !std::exchange(inside_gate, false) &&
          !executor_.gates_.Enter(batch.gate, batch.request_bytes,
                                  [this] { Run(/*inside_gate=*/true); })) {
        return;
      }
      // The module's later calls then find its gate full, and wait there, where they are counted.
      if (gated && std::exchange(hands_off_, false)) {
        return executor_.pool_.Post([this] { Run(/*inside_gate=*/true); });
      }
      const std::span<const Step> rest = std::span(steps_).subspan(steps_run_);
      const auto end = batch_ != nullptr ? rest.end() : std::ranges::find_if(rest, [&](Step step) {
        return step.batch != &batch;
      });
      {
        Pass pass({rest.begin(), end}, keys_, read_, changes_, side_writes_, executor_.limits_);
        batch.Run(pass);
      }
      steps_run_ += static_cast<size_t>(end - rest.begin());
      if (gated) executor_.gates_.Leave(batch.gate);
    }
    Commit();
  }

  void Commit() {
    if (batch_ != nullptr && batch_->mode != Batch::Mode::kCommit) return Settle();
    if (batch_ != nullptr && batch_->cancellation.requested()) {
      return Abandon(batch_->cancellation.status());
    }
    if (side_writes_.size() > 1) {
      std::ranges::sort(side_writes_, {}, [](const SideWrite& side) { return side.step.slot; });
    }
    auto side = side_writes_.begin();
    for (size_t slot = 0; slot < keys_.size(); ++slot) {
      Pass::Change& change = changes_[slot];
      change.made = change.made && (change.record || read_[slot]);
      if (change.made) {
        if (writes_.empty()) writes_.reserve(keys_.size() - slot + side_writes_.size());
        writes_.push_back({&target_.name, std::move(read_[slot]), std::move(change.record)});
      }
      for (bool joins = change.made; side != side_writes_.end() && side->step.slot == slot;
           ++side) {
        writes_.emplace_back(std::move(side->write)).joins_previous = std::exchange(joins, true);
      }
    }
    if (writes_.empty()) return reserves() ? Unreserve() : Settle();
    // Side writes alone do not end a reservation.
    if (reserves() && !changes_[0].made) {
      return store().Commit(writes_, Then([](Round& round) { round.Unreserve(); }));
    }
    store().Commit(writes_, Then([](Round& round) { round.Settle(); }));
  }

  void Abandon(const absl::Status& status) {
    for (const Step& step : steps_) step.batch->Fail(step.index, status);
    reserves() ? Unreserve() : Settle();
  }

  // Fails the steps whose writes failed, and takes out and returns those whose writes conflicted.
  std::map<uint32_t, std::vector<Step>> TakeConflicts() {
    std::map<uint32_t, std::vector<Step>> conflicts;
    if (std::ranges::all_of(writes_, [](const Write& write) { return write.status.ok(); })) {
      return conflicts;
    }
    std::vector<absl::Status> outcomes(keys_.size());
    std::map<std::pair<Batch*, uint32_t>, absl::Status> side_failures;
    auto write = writes_.begin();
    auto side = side_writes_.begin();
    for (size_t slot = 0; slot < keys_.size(); ++slot) {
      if (changes_[slot].made) outcomes[slot] = (write++)->status;
      for (; side != side_writes_.end() && side->step.slot == slot; ++side) {
        const absl::Status& status = (write++)->status;
        if (status.ok()) continue;
        // Whoever is not at fault runs again, without the step that is.
        outcomes[slot].Update(Error(kGroupFailed, "a side write failed"));
        if (Is(status, kGroupFailed)) continue;
        side_failures[{side->step.batch, side->step.index}] =
            Is(status, kConflict) ? Error(kSideConflict, "{}", MessageOf(status)) : status;
      }
    }
    std::erase_if(steps_, [&](const Step& step) {
      const auto own = side_failures.find({step.batch, step.index});
      const absl::Status& outcome = own == side_failures.end() ? outcomes[step.slot] : own->second;
      if (outcome.ok()) return false;
      const bool conflicted = Is(outcome, kConflict) || Is(outcome, kGroupFailed);
      conflicted ? conflicts[step.slot].push_back(step) : step.batch->Fail(step.index, outcome);
      return conflicted;
    });
    return conflicts;
  }

  void Settle() {
    const std::unique_ptr<Round> self(this);
    std::map<uint32_t, std::vector<Step>> conflicts = TakeConflicts();
    KeyQueues& queues = executor_.queues_;
    std::vector<Turn> turns;
    if (batch_ != nullptr) {
      for (auto& [slot, steps] : conflicts) {
        if (queues.JoinOrOwn(target_.name, keys_[slot], steps)) {
          turns.push_back({keys_[slot], std::move(steps)});
        }
      }
      if (!conflicts.empty()) executor_.Park(*batch_);
      StartRounds(turns);
      return CountSettled(*batch_, steps_.size() + 1);
    }

    for (uint32_t slot = 0; slot < keys_.size(); ++slot) {
      Turn turn{keys_[slot], std::move(conflicts[slot])};
      turn.conflicts = turn.steps.empty() ? 0 : conflicts_ + 1;
      queues.TakeWaiting(target_.name, turn.key, turn.steps);
      if (!turn.steps.empty()) turns.push_back(std::move(turn));
    }
    StartRounds(turns);
    for (const Step& step : steps_) CountSettled(*step.batch, 1);
  }

  void CountSettled(Batch& batch, size_t count) const {
    if (batch.unsettled_.fetch_sub(count, std::memory_order_acq_rel) != count) return;
    if (batch.parked_) executor_.gates_.Unpark(batch.gate, batch.request_bytes);
    batch.Finish();
  }

  Store& store() const { return *target_.space.store; }

  Executor& executor_;
  const Target target_;
  Batch* batch_ = nullptr;         // In a batch's first round.
  std::vector<Value> owned_keys_;  // In any other.
  int conflicts_ = 0;
  bool hands_off_ = false;
  std::unique_ptr<ReadPlan> plan_;

  std::vector<Step> steps_;
  size_t steps_run_ = 0;
  // By slot.
  std::vector<ValueView> keys_;
  std::vector<Record> read_;
  std::vector<Pass::Change> changes_;

  std::vector<SideWrite> side_writes_;
  std::vector<Write> writes_;
};

void Executor::Execute(Batch& batch) {
  if (!batch.background && !gates_.Admits(batch.gate, batch.request_bytes)) {
    return batch.Refuse(Error(kOverloaded, "too many calls are waiting for {}", batch.gate));
  }
  // Read first, so that calls do not pass the cache line between their cores.
  if (!batch.background && !foreground_seen_.load(std::memory_order_relaxed)) {
    foreground_seen_.store(true, std::memory_order_relaxed);
  }
  // Once some wait for the pool, all do: else the rest would go on piling up out of sight.
  if (batch.gate.empty() && !batch.background &&
      (batch.hand_off || handed_off_.load(std::memory_order_relaxed) > 0)) {
    ++handed_off_;
    return pool_.Post([this, &batch] {
      --handed_off_;
      Start(batch);
    });
  }
  Start(batch);
}

void Executor::Start(Batch& batch) {
  // One more for the first round, which needs the batch even if every item goes to a queue.
  const size_t items = batch.items.size();
  batch.unsettled_ = items + 1;
  if (batch.mode == Batch::Mode::kCommit) queues_.Divert(batch);
  if (batch.items.size() < items) Park(batch);
  Round::OfBatch(*this, batch);
}

// Else a slow module could fill the whole server through the queue of one key.
void Executor::Park(Batch& batch) {
  if (batch.gate.empty() || std::exchange(batch.parked_, true)) return;
  gates_.Park(batch.gate, batch.request_bytes);
}

}  // namespace perigee
