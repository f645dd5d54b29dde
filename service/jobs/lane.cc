#include "service/jobs/lane.h"

#include <algorithm>

#include "service/exec/read_plan.h"

namespace perigee {
namespace {

using Outcome = WorkRunner::Outcome;

// Past either of these, the rest of a page becomes pending.
constexpr UnixMillis kMaxPageMillis = 1000;
constexpr size_t kMaxPageWriteBytes = size_t{16} << 20;

void AddPending(ValueView key, stored::Checkpoint& checkpoint) {
  checkpoint.add_pending()->assign(key.encoded());
}

// Counts any outcome but a write, which counts only once it is sure to commit.
void CountUnwritten(const absl::StatusOr<Outcome>& outcome, ValueView key, Tally& tally) {
  if (!outcome.ok()) return tally.Failed(key, outcome.status());
  *outcome == Outcome::kFiltered ? tally.Filtered() : tally.Unchanged();
}

bool IsWritten(const absl::StatusOr<Outcome>& outcome) {
  return outcome.ok() && *outcome == Outcome::kWritten;
}

}  // namespace

bool IsTransient(const absl::Status& status) {
  return status.code() == kStoreUnavailable.code || status.code() == kCommitUnknown.code ||
         Is(status, kOverloaded);
}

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

absl::StatusOr<Lane::Report> Lane::RunPage(size_t limit, const Allowance& allowance) {
  const Work& work = shift_->work;
  sql::Computed computed;
  ASSIGN_OR_RETURN(ScanPage page, selection().Scan({route().partition(), leg().range()},
                                                   state().cursor(), limit, computed));
  // Passing a set that has nothing in this partition is not worth a commit.
  if (page.records.empty() && page.last &&
      static_cast<int>(state().leg()) + 1 < route().legs_size()) {
    checkpoint_.state.set_leg(state().leg() + 1);
    checkpoint_.state.clear_cursor();
    return Report();
  }
  stored::Checkpoint next = state();
  next.set_cursor(page.cursor);
  next.set_leg_scanned(page.last);

  std::vector<ValueView> keys = KeysOf(page.records);
  std::vector<Record> targets;
  if (!work.destination) {
    targets = std::move(page.records);
  } else if (!keys.empty()) {
    ASSIGN_OR_RETURN(targets, ReadWithinLimit(keys, [&](std::span<const ValueView> slice) {
                       return records_store().Read(written_set().name, slice);
                     }));
    for (; keys.size() > targets.size(); keys.pop_back()) AddPending(keys.back(), next);
  }

  Tally tally = TallyFor(next, allowance);
  std::vector<Write> writes(1);
  writes.reserve(1 + keys.size());
  const SetName& set = written_set().name;
  const auto run = [&](Pass& pass) {
    WorkRunner runner(work, selection(), pass, computed);
    const UnixMillis deadline = pass.now() + kMaxPageMillis;
    for (size_t bytes = 0; pass.Next();) {
      if (pass.now() > deadline || bytes > kMaxPageWriteBytes || tally.over_budget()) {
        AddPending(pass.key(), next);
        continue;
      }
      const Record& source = work.destination ? page.records[pass.index()] : pass.original();
      if (const absl::StatusOr<Outcome> outcome = runner.Run(source); !IsWritten(outcome)) {
        // Want of memory is no fault of the record's.
        Is(outcome.status(), kOverloaded) ? AddPending(pass.key(), next)
                                          : CountUnwritten(outcome, pass.key(), tally);
      } else if (work.dry_run) {
        tally.Previewed(pass, work.format);
      } else {
        if (pass.record()) bytes += pass.record().stored().size();
        writes.push_back({&set, pass.original(), pass.record(), /*joins_previous=*/true});
        // Else a client that updates both sets could have its newer copy overwritten.
        if (work.destination) writes.push_back({&selection().target().name, source, source, true});
      }
    }
  };
  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(visitor_.Visit(written_set(), keys, std::move(targets), run));
  const Report report{keys.size(), std::chrono::steady_clock::now() - start};
  RETURN_IF_ERROR(CommitPage(std::move(next), std::move(writes), allowance));
  return report;
}

absl::Status Lane::CommitPage(stored::Checkpoint next, std::vector<Write> writes,
                              const Allowance& allowance) {
  const size_t per_record = shift_->work.destination ? 2 : 1;
  Tally tally = TallyFor(next, allowance);
  while (true) {
    stored::Checkpoint attempt = next;
    Tally written = TallyFor(attempt, allowance);
    for (size_t i = 1; i < writes.size(); i += per_record) written.Written(writes[i].after);
    writes[0] = WriteOf(attempt);
    // Also keeps a record that was cut short by the stop from counting as failed.
    RETURN_IF_ERROR(shift_->cancellation.status());
    shift_->checkpoints.store().Commit(writes).IgnoreError();
    if (writes[0].status.ok()) {
      checkpoint_ = {std::move(writes[0].after), std::move(attempt)};
      return absl::OkStatus();
    }
    if (!Is(writes[0].status, kGroupFailed)) return writes[0].status;

    size_t kept = 1;
    for (size_t i = 1; i < writes.size(); i += per_record) {
      const std::span<Write> own = std::span(writes).subspan(i, per_record);
      const auto cause = std::ranges::find_if(
          own, [](const Write& write) { return !Is(write.status, kGroupFailed); });
      if (cause == own.end()) {
        for (Write& write : own) {
          write.status = absl::OkStatus();
          std::swap(writes[kept++], write);
        }
      } else if (IsTransient(cause->status)) {
        return cause->status;
      } else if (Is(cause->status, kConflict)) {
        AddPending(cause->key(), next);
      } else {
        tally.Failed(cause->key(), cause->status);
      }
    }
    if (kept == writes.size()) return Error(kStoreUnavailable, "the store refused a page");
    writes.resize(kept);
  }
}

absl::Status Lane::RunPending(const Allowance& allowance) {
  const Work& work = shift_->work;
  const std::string encoded_key = *state().pending().rbegin();
  if (!IsWellFormed(encoded_key)) return Error(kDataCorrupt, "a job's checkpoint is damaged");
  const ValueView key(encoded_key);
  stored::Checkpoint rest = state();
  rest.mutable_pending()->RemoveLast();

  Checkpoint next;
  absl::Status trouble;
  const auto run = [&](Pass& pass) {
    // The source is read after the destination, so whoever writes both either conflicts or wins.
    const bool rereads = work.destination || selection().computes();
    sql::Computed computed;
    absl::StatusOr<std::vector<Record>> sources =
        rereads ? selection().Read({&key, 1}, computed) : std::vector<Record>();
    trouble = sources.status();
    if (!trouble.ok() || !pass.Next()) return;
    const Record source = rereads ? sources->front() : pass.record();
    if (!work.destination && source &&
        (!pass.record() || pass.record().revision() != source.revision())) {
      trouble = Error(kStoreUnavailable, "a row changed while its external calls were made");
      return;
    }
    next.state = rest;
    Tally tally = TallyFor(next.state, allowance);
    if (source) {
      const absl::StatusOr<Outcome> outcome =
          WorkRunner(work, selection(), pass, computed).Run(source);
      if (!outcome.ok()) trouble = shift_->cancellation.status();
      if (Is(outcome.status(), kOverloaded)) trouble = outcome.status();
      if (!trouble.ok()) return;
      if (!IsWritten(outcome)) {
        CountUnwritten(outcome, key, tally);
      } else if (work.dry_run) {
        tally.Previewed(pass, work.format);
      } else {
        tally.Written(pass.record());
      }
    }
    if (work.dry_run) return;
    Write write = WriteOf(next.state);
    next.record = write.after;
    pass.WriteBeside(std::move(write));
  };

  if (work.dry_run) {
    ASSIGN_OR_RETURN(std::vector<Record> records,
                     records_store().Read(written_set().name, std::span(&key, 1)));
    RETURN_IF_ERROR(visitor_.Visit(written_set(), {&key, 1}, std::move(records), run));
    RETURN_IF_ERROR(trouble);
    return CommitPage(std::move(next.state), std::vector<Write>(1), allowance);
  }
  absl::Status status = visitor_.Update(written_set(), key, run);
  if (Is(status, kSideConflict)) return Error(kConflict, "the lane has changed hands");
  if (IsTransient(status)) return status;
  if (!status.ok()) {
    TallyFor(rest, allowance).Failed(key, status);
    return CommitPage(std::move(rest), std::vector<Write>(1), allowance);
  }
  RETURN_IF_ERROR(trouble);
  checkpoint_ = std::move(next);
  return absl::OkStatus();
}

}  // namespace perigee
