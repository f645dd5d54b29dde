#pragma once

#include <chrono>
#include <memory>

#include "service/engine/blocking_engine.h"
#include "service/jobs/checkpoints.h"
#include "service/jobs/progress.h"
#include "service/jobs/work.h"

namespace perigee {

// One replica's work on one lane of a job, from a checkpoint that it has read. Used by one thread
// at a time. Its operations wait for the store.
//
// A page's writes and the checkpoint after it are one atomic group, and the first such commit is
// what takes the lease. Records that have changed since the scan are taken out of the group and
// listed in the checkpoint as pending. Each of those then goes through its key's queue, like any
// call, with a checkpoint as its side write. So a hot key loses nothing and holds up no page.
class Lane {
 public:
  // What the lanes of a job share, on one replica, from one pause to the next.
  struct Shift {
    const Work& work;
    const stored::JobPlan& plan;
    const Checkpoints& checkpoints;
    Engine& engine;
    uint64_t owner;
    std::chrono::milliseconds lease;
    uint32_t epoch;
    Cancellation cancellation{};
  };
  struct Report {
    size_t records = 0;
    std::chrono::nanoseconds run_time{};  // Of the job's code.
  };

  Lane(std::shared_ptr<const Shift> shift, size_t number, Checkpoint checkpoint)
      : shift_(std::move(shift)),
        engine_{shift_->engine, shift_->cancellation, shift_->work.concurrency_key},
        number_(number),
        checkpoint_(std::move(checkpoint)) {}

  size_t number() const { return number_; }
  const Shift& shift() const { return *shift_; }
  const stored::Checkpoint& state() const { return checkpoint_.state; }

  // Processes one pending key, or else a page of about `limit` records. Fails with kConflict once
  // the lane is another's. After any failure it is good only for Release.
  absl::StatusOr<Report> Advance(size_t limit, const Allowance& allowance);

  // Gives up the lease, if the store allows.
  void Release();

 private:
  class LanePage;

  absl::StatusOr<Report> RunPage(size_t limit, const Allowance& allowance);
  absl::Status RunPending(const Allowance& allowance);
  // Does the work on a pending key, and counts it in `next`. Fails if it must be tried again later.
  absl::Status RunAlone(Pass& pass, ValueView key, stored::Checkpoint& next,
                        const Allowance& allowance) const;
  // If it succeeds, the page's checkpoint becomes the lane's.
  absl::Status Execute(LanePage& page);

  const stored::JobPlan::Lane& route() const {
    return shift_->plan.lanes(static_cast<int>(number_));
  }
  const stored::JobPlan::Leg& leg() const { return route().legs(static_cast<int>(state().leg())); }
  const Selection& selection() const { return shift_->work.selections[leg().set()]; }
  const Target& written_set() const {
    return shift_->work.destination ? *shift_->work.destination : selection().target();
  }
  Tally TallyFor(stored::Checkpoint& next, const Allowance& allowance) const {
    return {next, selection().target().name.set, allowance};
  }
  // Moves `next` past a finished leg, and renews its lease.
  Write WriteOf(stored::Checkpoint& next) const;

  const std::shared_ptr<const Shift> shift_;
  const BlockingEngine engine_;
  const size_t number_;
  Checkpoint checkpoint_;
};

}  // namespace perigee
