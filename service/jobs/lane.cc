#include "service/jobs/lane.h"

#include <algorithm>

#include "store/conditions.h"

namespace perigee {
namespace {

using Outcome = WorkRunner::Outcome;

// Past either of these, the rest of a page becomes pending.
constexpr UnixMillis kMaxPageMillis = 1000;
constexpr size_t kMaxPageWriteBytes = size_t{16} << 20;

void AddPending(ValueView key, stored::Checkpoint& checkpoint) {
  checkpoint.add_pending()->assign(key.encoded());
}

// Counts any outcome but a real write, which counts only once it is sure to commit. Returns whether
// it was one of those.
bool CountUnlessWritten(const absl::StatusOr<Outcome>& outcome, const Work& work, const Pass& pass,
                        Tally& tally) {
  if (!outcome.ok()) {
    tally.Failed(pass.key(), outcome.status());
  } else if (*outcome != Outcome::kWritten) {
    *outcome == Outcome::kFiltered ? tally.Filtered() : tally.Unchanged();
  } else if (work.dry_run) {
    tally.Previewed(pass, work.format);
  } else {
    return true;
  }
  return false;
}

}  // namespace

// A page of the lane, which counts what becomes of its items in the checkpoint that it commits.
class Lane::LanePage final : public Awaited<JobPage> {
 public:
  LanePage(const Lane& lane, stored::Checkpoint state, const Allowance& allowance)
      : Awaited(lane.written_set(), lane.shift_->work.dry_run ? Mode::kGiven : Mode::kCommit,
                lane.shift_->cancellation, lane.shift_->checkpoints.nonblocking_store()),
        next(std::move(state)),
        tally(lane.TallyFor(next, allowance)),
        lane_(lane),
        allowance_(allowance) {}

  void Run(Pass& pass) override { run(pass); }
  void Fail(size_t index, const absl::Status& status) override {
    tally.Failed(items[index].key, status);
  }
  void Defer(size_t index) override { AddPending(items[index].key, next); }

  Write Checkpoint(std::span<const Write> writes) override {
    attempt.state = next;
    Tally written = lane_.TallyFor(attempt.state, allowance_);
    for (const Write& write : writes) {
      if (!OnlyChecks(write)) written.Written(write.after);
    }
    Write write = lane_.WriteOf(attempt.state);
    attempt.record = write.after;
    return write;
  }

  absl::AnyInvocable<void(Pass&)> run;
  stored::Checkpoint next;  // It counts everything but the writes.
  Tally tally;
  perigee::Checkpoint attempt;  // The last one that was sent to the store.

 private:
  const Lane& lane_;
  const Allowance allowance_;
};

absl::StatusOr<Lane::Report> Lane::Advance(size_t limit, const Allowance& allowance) {
  if (state().pending().empty()) return RunPage(limit, allowance);
  RETURN_IF_ERROR(RunPending(allowance));
  return Report();
}

void Lane::Release() {
  if (state().owner() != shift_->owner) return;
  stored::Checkpoint next = state();
  next.clear_lease_end();
  Write write = Checkpoints::Replace(checkpoint_.record, next);
  shift_->checkpoints.store().Commit({&write, 1}).IgnoreError();
}

Write Lane::WriteOf(stored::Checkpoint& next) const {
  if (next.leg_scanned() && next.pending().empty()) {
    next.set_leg(next.leg() + 1);
    next.clear_cursor();
    next.clear_leg_scanned();
    next.set_done(static_cast<int>(next.leg()) == route().legs_size());
  }
  next.set_epoch(shift_->epoch);
  next.set_owner(shift_->owner);
  next.set_lease_end(NowMillis() + shift_->lease.count());
  return Checkpoints::Replace(checkpoint_.record, next);
}

absl::Status Lane::Execute(LanePage& page) {
  RETURN_IF_ERROR(engine_.Execute(page));
  checkpoint_ = std::move(page.attempt);
  return absl::OkStatus();
}

absl::StatusOr<Lane::Report> Lane::RunPage(size_t limit, const Allowance& allowance) {
  const Work& work = shift_->work;
  sql::Computed computed;
  ASSIGN_OR_RETURN(ScanPage scanned, selection().Scan({route().partition(), leg().range()},
                                                      state().cursor(), limit, computed));
  // Passing a set that has nothing in this partition is not worth a commit.
  if (scanned.records.empty() && scanned.last &&
      static_cast<int>(state().leg()) + 1 < route().legs_size()) {
    checkpoint_.state.set_leg(state().leg() + 1);
    checkpoint_.state.clear_cursor();
    return Report();
  }

  LanePage page(*this, state(), allowance);
  page.next.set_cursor(scanned.cursor);
  page.next.set_leg_scanned(scanned.last);
  page.items = ItemsOf(scanned.records);
  if (!work.destination) page.records = std::move(scanned.records);

  Report report;
  page.run = [&](Pass& pass) {
    const auto start = std::chrono::steady_clock::now();
    WorkRunner runner(work, selection(), pass, computed);
    const UnixMillis deadline = pass.now() + kMaxPageMillis;
    for (size_t bytes = 0; pass.Next(); ++report.records) {
      if (pass.now() > deadline || bytes > kMaxPageWriteBytes || page.tally.over_budget()) {
        page.Defer(pass.index());
        continue;
      }
      const Record& source = work.destination ? scanned.records[pass.index()] : pass.original();
      const absl::StatusOr<Outcome> outcome = runner.Run(source);
      if (Is(outcome.status(), kOverloaded)) {
        page.Defer(pass.index());  // Want of memory is no fault of the record's.
      } else if (CountUnlessWritten(outcome, work, pass, page.tally)) {
        if (pass.record()) bytes += pass.record().stored().size();
        // A client that updates both sets could otherwise have its newer copy overwritten.
        if (work.destination) pass.WriteBeside(CheckOf(selection().target().name, source));
      }
    }
    report.run_time = std::chrono::steady_clock::now() - start;
  };
  RETURN_IF_ERROR(Execute(page));
  return report;
}

absl::Status Lane::RunAlone(Pass& pass, ValueView key, stored::Checkpoint& next,
                            const Allowance& allowance) const {
  const Work& work = shift_->work;
  // The source is read after the destination, so whoever writes both either conflicts or wins.
  const bool rereads = work.destination || selection().computes();
  sql::Computed computed;
  ASSIGN_OR_RETURN(const std::vector<Record> sources,
                   rereads ? selection().Read({&key, 1}, computed) : std::vector<Record>());
  if (!pass.Next()) return shift_->cancellation.status();
  const Record source = rereads ? sources.front() : pass.record();
  if (!source) return absl::OkStatus();
  if (!work.destination && (!pass.record() || pass.record().revision() != source.revision())) {
    return Error(kStoreUnavailable, "a row changed while its external calls were made");
  }
  const absl::StatusOr<Outcome> outcome = WorkRunner(work, selection(), pass, computed).Run(source);
  if (Is(outcome.status(), kOverloaded)) return outcome.status();
  if (!outcome.ok()) RETURN_IF_ERROR(shift_->cancellation.status());
  Tally tally = TallyFor(next, allowance);
  if (CountUnlessWritten(outcome, work, pass, tally)) tally.Written(pass.record());
  return absl::OkStatus();
}

absl::Status Lane::RunPending(const Allowance& allowance) {
  const std::string encoded_key = *state().pending().rbegin();
  if (!IsWellFormed(encoded_key)) return Error(kDataCorrupt, "a job's checkpoint is damaged");
  const ValueView key(encoded_key);
  stored::Checkpoint rest = state();
  rest.mutable_pending()->RemoveLast();

  // A dry run's checkpoints may be in another store than its records, so they commit apart.
  const bool dry_run = shift_->work.dry_run;
  Checkpoint next;
  absl::Status trouble;
  const auto run = [&](Pass& pass) {
    next.state = rest;
    trouble = RunAlone(pass, key, next.state, allowance);
    if (!trouble.ok() || dry_run) return;
    Write write = WriteOf(next.state);
    next.record = write.after;
    pass.WriteBeside(std::move(write));
  };
  absl::Status status = engine_.RunOnKey(
      written_set(), key, dry_run ? Batch::Mode::kReadOnly : Batch::Mode::kCommit, run);
  if (Is(status, kSideConflict)) return Error(kConflict, "the lane has changed hands");
  if (IsTransient(status) || (dry_run && !status.ok())) return status;
  if (status.ok()) {
    RETURN_IF_ERROR(trouble);
    if (!dry_run) {
      checkpoint_ = std::move(next);
      return absl::OkStatus();
    }
  }
  LanePage page(*this, std::move(status.ok() ? next.state : rest), allowance);
  if (!status.ok()) page.tally.Failed(key, status);
  return Execute(page);
}

}  // namespace perigee
