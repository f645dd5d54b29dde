#include "service/jobs/active_job.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "service/wire/wire.h"

namespace perigee {
namespace {

constexpr std::chrono::milliseconds kPauseAfterTrouble{500};

bool IsRunning(const stored::JobEntry& entry) {
  return entry.job().state() == v1::JOB_STATE_RUNNING &&
         entry.ending() == v1::JOB_STATE_UNSPECIFIED;
}

absl::Status ProgressLost() {
  return Error(kProgressLost, "the job's checkpoints have been removed from the store");
}

}  // namespace

absl::StatusOr<Store*> JobContext::CheckpointStore(const v1::StartJobRequest& request) const {
  if (request.dry_run()) return &main_store;
  ASSIGN_OR_RETURN(const Namespace space, namespaces.Find(request.namespace_()));
  return space.store;
}

absl::StatusOr<std::shared_ptr<ActiveJob>> ActiveJob::Load(const JobContext& context,
                                                           const stored::JobEntry& entry) {
  const v1::StartJobRequest& request = entry.job().request();
  ASSIGN_OR_RETURN(const Namespace space, context.namespaces.Find(request.namespace_()));
  ASSIGN_OR_RETURN(Store* const store, context.CheckpointStore(request));
  ASSIGN_OR_RETURN(stored::JobPlan plan, context.job_store.ReadPlan(entry));
  ASSIGN_OR_RETURN(Definitions code, context.job_store.ReadCode(entry, plan));
  const Snapshot snapshot(std::move(code));
  Linker linker(snapshot);
  const std::vector<std::string> sets(plan.sets().begin(), plan.sets().end());
  absl::StatusOr<Work> work = Work::Compile(request, space, sets, snapshot, linker);
  if (IsTransient(work.status())) return work.status();  // The job would keep the failure for good.
  return std::shared_ptr<ActiveJob>(
      new ActiveJob(context, entry, std::move(plan), *store, std::move(work)));
}

ActiveJob::ActiveJob(const JobContext& context, const stored::JobEntry& entry, stored::JobPlan plan,
                     Store& store, absl::StatusOr<Work> work)
    : context_(context),
      plan_(std::move(plan)),
      checkpoints_(store, entry.run(), plan_),
      work_(std::move(work)),
      pacer_(context.job_store, entry.run()),
      entry_(entry),
      progress_(entry.job().request(), checkpoints_.size()),
      order_(checkpoints_.size()),
      held_(checkpoints_.size()),
      trouble_(work_.status()) {
  std::iota(order_.begin(), order_.end(), 0);
  if (context.job_store.shared()) std::ranges::shuffle(order_, std::mt19937_64(NewRevision()));
  ChangeShift();
}

void ActiveJob::Update(const stored::JobEntry& entry) {
  const MutexLock lock(mutex_);
  if (entry.sequence() <= entry_.sequence()) return;
  const bool same_shift = entry.epoch() == entry_.epoch() && IsRunning(entry) == IsRunning(entry_);
  entry_ = entry;
  progress_.ForgetRate();
  if (!same_shift) ChangeShift();
}

bool ActiveJob::IsNews(const stored::JobEntry& entry) const {
  const MutexLock lock(mutex_);
  return entry.sequence() > entry_.sequence();
}

void ActiveJob::ChangeShift() {
  if (shift_ != nullptr) std::exchange(shift_, nullptr)->cancellation.Cancel();
  for (const auto& lane : std::exchange(resting_, {})) held_[lane->number()] = false;
  if (!IsRunning(entry_) || !work_.ok() || halted_) return;
  shift_.reset(new Lane::Shift{*work_, plan_, checkpoints_, context_.engine, context_.owner,
                               context_.lease, entry_.epoch()});
}

void ActiveJob::Halt() {
  const MutexLock lock(mutex_);
  halted_ = true;
  if (shift_ != nullptr) shift_->cancellation.Cancel();
}

void ActiveJob::ReleaseLeases() {
  MutexLock lock(mutex_);
  const std::vector<std::unique_ptr<Lane>> lanes = std::exchange(resting_, {});
  lock.Unlock();
  for (const auto& lane : lanes) lane->Release();
}

v1::Job ActiveJob::Describe() const {
  const MutexLock lock(mutex_);
  v1::Job job = entry_.job();
  if (HasEnded(entry_)) return job;
  progress_.Describe(job);
  if (!job.has_error() && !trouble_.ok()) WriteError(trouble_, *job.mutable_error());
  return job;
}

bool ActiveJob::complete() const {
  const MutexLock lock(mutex_);
  return progress_.complete();
}

absl::Status ActiveJob::failure() const {
  const MutexLock lock(mutex_);
  if (!progress_.over_budget()) return fault_;
  return Error(kTooManyFailures, "more than {} records have failed", progress_.max_failures());
}

void ActiveJob::NoteTime() {
  const MutexLock lock(mutex_);
  if (IsRunning(entry_)) progress_.NoteTime();
}

bool ActiveJob::MayClaim(const stored::Checkpoint& checkpoint, UnixMillis now) const {
  // Where no other process can be at work, a lease is that of one which has died.
  const bool leased = context_.job_store.shared() && checkpoint.owner() != context_.owner &&
                      checkpoint.lease_end() > now;
  return !checkpoint.done() && checkpoint.epoch() <= entry_.epoch() && !leased;
}

std::optional<size_t> ActiveJob::ChooseLane() {
  const UnixMillis now = NowMillis();
  for (const size_t number : order_) {
    if (held_[number] || !MayClaim(progress_.lanes()[number], now)) continue;
    held_[number] = true;
    return number;
  }
  return std::nullopt;
}

ActiveJob::Clock::time_point ActiveJob::Step(const PageSize& size) {
  MutexLock lock(mutex_);
  if (shift_ == nullptr || halted_ || progress_.over_budget() || !fault_.ok()) {
    return Clock::time_point::max();
  }
  if (Clock::now() < not_before_) return not_before_;
  absl::StatusOr<std::unique_ptr<Lane>> lane = std::unique_ptr<Lane>();
  if (!resting_.empty()) {
    lane = std::move(resting_.back());
    resting_.pop_back();
  }
  const std::optional<size_t> number = *lane != nullptr ? (*lane)->number() : ChooseLane();
  if (!number) return Clock::time_point::max();
  std::shared_ptr<const Lane::Shift> shift = shift_;
  lock.Unlock();

  if (*lane == nullptr) lane = Open(std::move(shift), *number);
  if (!lane.ok() || *lane == nullptr) {
    PutBack(*number, nullptr, lane.status());
    return {};
  }
  const absl::StatusOr<Clock::time_point> next = Advance(**lane, size);
  PutBack(*number, *std::move(lane), next.status());
  return next.value_or(Clock::time_point());
}

absl::StatusOr<std::unique_ptr<Lane>> ActiveJob::Open(std::shared_ptr<const Lane::Shift> shift,
                                                      size_t number) {
  ASSIGN_OR_RETURN(std::vector<Checkpoint> read, checkpoints_.Read({&number, 1}));
  if (!read[0].record) return ProgressLost();
  const MutexLock lock(mutex_);
  progress_.Note(number, read[0].state);
  if (shift != shift_ || !MayClaim(read[0].state, NowMillis())) return nullptr;
  return std::make_unique<Lane>(std::move(shift), number, std::move(read[0]));
}

absl::StatusOr<ActiveJob::Clock::time_point> ActiveJob::Advance(Lane& lane, const PageSize& size) {
  MutexLock lock(mutex_);
  const uint32_t rate = entry_.job().rate_limit();
  const Allowance allowance = progress_.allowance();
  lock.Unlock();

  const int64_t in_time = std::chrono::nanoseconds(size.run_time).count() / nanos_per_record_;
  ASSIGN_OR_RETURN(const Pacer::Grant grant,
                   pacer_.Take(rate, std::clamp<size_t>(in_time, 1, size.records)));
  if (grant.records == 0) return grant.retry;
  ASSIGN_OR_RETURN(const Lane::Report report, lane.Advance(grant.records, allowance));
  pacer_.Settle(grant.records, report.records);
  if (report.records > 0) {
    nanos_per_record_ = 1 + report.run_time.count() / static_cast<int64_t>(report.records);
  }
  return Clock::time_point();
}

void ActiveJob::PutBack(size_t number, std::unique_ptr<Lane> lane, const absl::Status& status) {
  MutexLock lock(mutex_);
  if (lane != nullptr) progress_.Note(number, lane->state());
  const bool cut_short = Is(status, kCancelled);
  if (status.ok()) {
    trouble_ = absl::OkStatus();
  } else if (IsTransient(status)) {
    trouble_ = status;
    not_before_ = Clock::now() + kPauseAfterTrouble;
  } else if (!cut_short && !Is(status, kConflict)) {
    fault_.Update(status);
  }
  const bool goes_on = lane != nullptr && (status.ok() || cut_short) && !lane->state().done() &&
                       &lane->shift() == shift_.get();
  if (goes_on) resting_.push_back(std::move(lane));
  held_[number] = goes_on;
  const bool ending = progress_.complete() || progress_.over_budget() || !fault_.ok();
  lock.Unlock();
  if (ending) context_.on_ending();
}

std::vector<size_t> ActiveJob::UnsettledLanes() const {
  std::vector<size_t> numbers;
  for (size_t number = 0; number < checkpoints_.size(); ++number) {
    const stored::Checkpoint& lane = progress_.lanes()[number];
    const bool fenced = !IsRunning(entry_) && lane.epoch() >= entry_.epoch();
    if (!lane.done() && !fenced) numbers.push_back(number);
  }
  return numbers;
}

absl::Status ActiveJob::Refresh() {
  MutexLock lock(mutex_);
  const std::vector<size_t> numbers = UnsettledLanes();
  lock.Unlock();
  ASSIGN_OR_RETURN(const std::vector<Checkpoint> read, checkpoints_.Read(numbers));
  lock.Lock();
  for (size_t i = 0; i < read.size(); ++i) {
    if (!read[i].record) return fault_ = ProgressLost();
    progress_.Note(numbers[i], read[i].state);
  }
  return absl::OkStatus();
}

absl::Status ActiveJob::Fence() {
  MutexLock lock(mutex_);
  const uint32_t epoch = entry_.epoch();
  lock.Unlock();
  std::vector<size_t> numbers(checkpoints_.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  absl::Status status;
  do {
    ASSIGN_OR_RETURN(std::vector<Checkpoint> read, checkpoints_.Read(numbers));
    std::vector<Write> writes;
    for (auto& [record, lane] : read) {
      if (record && lane.done()) writes.push_back(Checkpoints::Check(record));
      if (!record || lane.done() || lane.epoch() >= epoch) continue;
      lane.set_epoch(epoch);
      lane.clear_lease_end();
      writes.push_back(Checkpoints::Replace(record, lane));
    }
    status = checkpoints_.store().Commit(writes);
    if (!status.ok()) continue;
    const MutexLock relock(mutex_);
    for (const size_t number : numbers) {
      if (read[number].record) progress_.Correct(number, read[number].state);
    }
  } while (Is(status, kConflict));
  return status;
}

}  // namespace perigee
