#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "base/scheduler.h"
#include "service/engine/batch.h"
#include "service/engine/commit_stage.h"
#include "service/engine/concurrency_limiter.h"
#include "service/engine/write_set.h"

namespace perigee {

// What the rounds of one engine share.
struct RoundContext {
  RoundContext(const Limits& run_limits, size_t threads, int concurrency, const Load& max_load)
      : limits(run_limits),
        tasks(threads, TaskGroup::Growth::kElastic),
        limiter(concurrency, max_load, tasks),
        stage(tasks) {}

  const Limits limits;
  TaskGroup tasks;
  ConcurrencyLimiter limiter;
  CommitStage stage;
};

// One read, run and commit of some records of a set. Every call and every page of a job goes
// through one. A subclass says which steps it has, and what becomes of those that do not commit.
//
// It holds no thread while it waits for the store or the limiter. It is used by one thread at a
// time, and deletes itself when it is over.
class Round {
 public:
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  virtual ~Round() = default;

  // Steps that must run again, by slot.
  using Conflicts = std::map<uint32_t, std::vector<Step>>;

  // Before a batch's first round. Each item must then be settled once, and so must that round.
  static void ExpectSettling(Batch& batch) { batch.unsettled_ = batch.items.size() + 1; }

 protected:
  // `target` must last until the round's last batch is finished.
  Round(RoundContext& context, const Target& target) : context_(context), target_(target) {}

  // Makes a step of each item. With `keys_may_repeat`, items that have the same key share a slot,
  // so that each sees the writes of those before it.
  void AddSteps(Batch& batch, bool keys_may_repeat);

  // Reads the slots' records, and goes on with Run.
  void Read();
  // Runs the steps, each batch's within the limit for its code, and goes on with OnRun.
  void Run() { RunRest(/*admitted=*/false); }
  // Moves what the steps wrote into `writes_`.
  void CollectWrites() { writes_.Collect(target_.name, read_, changes_, std::move(side_writes_)); }

  virtual void OnRun() = 0;
  // No step can be committed, and this is why.
  virtual void Abandon(const absl::Status& status) = 0;
  // The step is not going to run, since the records before it are all that a batch may hold.
  virtual void OnUnread(const Step& step);

  // After a commit: fails the steps whose writes were refused, and takes those that must run again
  // out of `steps_`.
  Conflicts TakeConflicts();
  void FailAll(const absl::Status& status) const;
  // Finishes the batch if nothing else of it is left.
  void CountSettled(Batch& batch, size_t count) const;

  RoundContext& context_;
  const Target& target_;
  bool hands_off_ = false;  // Users' code must not run on the thread that starts the round.

  std::vector<Step> steps_;
  // By slot.
  std::vector<ValueView> keys_;
  std::vector<Record> read_;
  std::vector<Pass::Change> changes_;
  WriteSet writes_;

 private:
  void SkipUnread(size_t first_slot);
  // `admitted` says that the limiter has already let the next batch in.
  void RunRest(bool admitted);

  RoundMemory memory_;
  size_t steps_run_ = 0;
  std::vector<SideWrite> side_writes_;
};

}  // namespace perigee
