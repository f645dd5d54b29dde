// A job ends in steps, and any replica takes them up where another has left off:
//
//   1. Unless every lane is done, the entry says how it is ending, and the checkpoints are fenced.
//   2. The entry gets the final counts and its end time.
//   3. The checkpoints are removed, and the job is retired.
#include "service/jobs/jobs.h"

#include <spdlog/spdlog.h>

#include <cmath>
#include <map>
#include <set>

#include "base/mutex.h"
#include "service/jobs/job_workers.h"
#include "service/jobs/launch.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

constexpr Reason kJobEnded{absl::StatusCode::kFailedPrecondition, "JOB_ENDED"};

constexpr std::chrono::milliseconds kJobPollPeriod{250};
constexpr std::chrono::seconds kLongestRest{10};
constexpr UnixMillis kJobKeptMillis = int64_t{7} * 24 * 60 * 60 * 1000;

bool IsEnding(const stored::JobEntry& entry) { return entry.ending() != v1::JOB_STATE_UNSPECIFIED; }

absl::Status JobEnded(const std::string& id) { return Error(kJobEnded, "job {} has ended", id); }

// Turns a job's last description into its record.
void Finalize(v1::JobState ending, bool complete, const absl::Status& failure, v1::Job& job) {
  if (ending == v1::JOB_STATE_FAILED || !failure.ok()) {
    job.set_state(v1::JOB_STATE_FAILED);
    if (ending != v1::JOB_STATE_FAILED) WriteError(failure, *job.mutable_error());
  } else {
    job.clear_error();
    job.set_state(!complete                   ? v1::JOB_STATE_CANCELLED
                  : job.counts().failed() > 0 ? v1::JOB_STATE_FINISHED_WITH_FAILURES
                                              : v1::JOB_STATE_SUCCEEDED);
  }
  const UnixMillis now = NowMillis();
  const UnixMillis began =
      job.create_time().seconds() * 1000 + job.create_time().nanos() / 1'000'000;
  const double seconds = static_cast<double>(std::max<int64_t>(1, now - began)) / 1000;
  job.set_rate(std::round(static_cast<double>(job.counts().scanned()) / seconds * 10) / 10);
  job.clear_time_left();
  WriteTime(now, *job.mutable_end_time());
  WriteTime(now + kJobKeptMillis, *job.mutable_expire_time());
}

class StoredJobs final : public Jobs {
 public:
  StoredJobs(Store& store, const Namespaces& namespaces, const Registry& registry, Engine& engine,
             const JobOptions& options)
      : job_store_(store),
        registry_(registry),
        context_{job_store_,    namespaces,        store, engine, options.lease,
                 NewRevision(), [this] { Wake(); }},
        workers_(std::make_unique<JobWorkers>(engine, options.cores)),
        supervisor_([this] { Supervise(); }) {}

  ~StoredJobs() override { StopWorking(); }

  void StopWorking() override {
    MutexLock lock(mutex_);
    std::unique_ptr<JobWorkers> workers = std::move(workers_);
    if (workers == nullptr) return;
    const auto jobs = tracked_;
    wake_.NotifyAll();
    lock.Unlock();
    for (const auto& [id, job] : jobs) job->Halt();
    workers.reset();
    for (const auto& [id, job] : jobs) job->ReleaseLeases();
    supervisor_.join();
  }

  absl::StatusOr<v1::Job> Start(const v1::StartJobRequest& request,
                                const Cancellation& cancellation) override {
    ASSIGN_OR_RETURN(const stored::JobEntry entry,
                     LaunchJob(context_, registry_, request, cancellation));
    Wake();
    return Describe(entry);
  }

  absl::StatusOr<v1::Job> Get(const std::string& id) override {
    ASSIGN_OR_RETURN(const stored::JobEntry entry, job_store_.Read(id));
    return Describe(entry, /*durable=*/false);
  }

  std::optional<v1::Job> Peek(const std::string& id) const override {
    if (std::optional<v1::Job> failed = UnrecordedFailure(id)) return failed;
    const std::shared_ptr<ActiveJob> job = Tracked(id);
    return job != nullptr ? std::optional(job->Describe()) : std::nullopt;
  }

  absl::StatusOr<std::vector<v1::Job>> List() override {
    ASSIGN_OR_RETURN(std::vector<v1::Job> jobs, job_store_.ReadAll());
    for (v1::Job& job : jobs) {
      if (job.has_end_time()) continue;
      ASSIGN_OR_RETURN(job, Get(job.id()));
      job.clear_failures();
      job.clear_samples();
    }
    return jobs;
  }

  absl::StatusOr<v1::Job> Pause(const std::string& id) override {
    ASSIGN_OR_RETURN(const stored::JobEntry paused, Control(id, [](stored::JobEntry& entry) {
                       if (entry.job().state() == v1::JOB_STATE_PAUSED) return;
                       entry.mutable_job()->set_state(v1::JOB_STATE_PAUSED);
                       entry.set_epoch(entry.epoch() + 1);
                     }));
    ASSIGN_OR_RETURN(const std::shared_ptr<ActiveJob> job, Track(paused));
    RETURN_IF_ERROR(job->Fence());
    return Describe(paused);
  }

  absl::StatusOr<v1::Job> Resume(const std::string& id) override {
    ASSIGN_OR_RETURN(const stored::JobEntry resumed, Control(id, [](stored::JobEntry& entry) {
                       entry.mutable_job()->set_state(v1::JOB_STATE_RUNNING);
                     }));
    return Describe(resumed);
  }

  absl::StatusOr<v1::Job> SetRateLimit(const std::string& id, uint32_t rate_limit) override {
    ASSIGN_OR_RETURN(const stored::JobEntry limited, Control(id, [&](stored::JobEntry& entry) {
                       entry.mutable_job()->set_rate_limit(rate_limit);
                     }));
    return Describe(limited);
  }

  absl::StatusOr<v1::Job> Cancel(const std::string& id) override {
    ASSIGN_OR_RETURN(stored::JobEntry entry, BeginEnding(id, absl::OkStatus()));
    if (HasEnded(entry) && entry.job().state() != v1::JOB_STATE_CANCELLED) return JobEnded(id);
    if (!HasEnded(entry)) {
      ASSIGN_OR_RETURN(entry, Conclude(entry));
    }
    Wake();
    return entry.job();
  }

 private:
  using Duration = std::chrono::steady_clock::duration;

  std::shared_ptr<ActiveJob> Tracked(const std::string& id) const {
    const MutexLock lock(mutex_);
    const auto found = tracked_.find(id);
    return found == tracked_.end() ? nullptr : found->second;
  }

  std::optional<v1::Job> UnrecordedFailure(const std::string& id) const {
    const MutexLock lock(mutex_);
    const auto found = unrecorded_failures_.find(id);
    return found == unrecorded_failures_.end() ? std::nullopt : std::optional(found->second);
  }

  // A damaged store may take no more writes, not even the one that ends the job.
  void FailUnrecorded(const std::string& id, const absl::Status& damage) {
    if (UnrecordedFailure(id)) return;
    absl::StatusOr<v1::Job> job = Get(id);
    if (!job.ok() || job->has_end_time()) return;
    Finalize(v1::JOB_STATE_UNSPECIFIED, /*complete=*/false, damage, *job);
    if (const std::shared_ptr<ActiveJob> active = Tracked(id)) active->Halt();
    const MutexLock lock(mutex_);
    unrecorded_failures_[id] = *std::move(job);
  }

  // The tracked job, if it knows of `entry` already.
  std::shared_ptr<ActiveJob> TrackedUpTo(const stored::JobEntry& entry) const {
    std::shared_ptr<ActiveJob> job = Tracked(entry.job().id());
    return job != nullptr && !job->IsNews(entry) ? job : nullptr;
  }

  // `entry` must be durable: a job is worked on from here on, and never goes back to an earlier
  // one.
  absl::StatusOr<std::shared_ptr<ActiveJob>> Track(const stored::JobEntry& entry) {
    const std::string& id = entry.job().id();
    std::shared_ptr<ActiveJob> job = Tracked(id);
    if (job == nullptr) {
      ASSIGN_OR_RETURN(job, ActiveJob::Load(context_, entry));
      // So that no watcher sees the counts start over.
      if (const absl::Status status = job->Refresh(); !Is(status, kProgressLost)) {
        RETURN_IF_ERROR(status);
      }
      const MutexLock lock(mutex_);
      job = tracked_.try_emplace(id, job).first->second;
      woken_ = true;
      wake_.NotifyAll();
    }
    job->Update(entry);
    return job;
  }

  // A job to describe, by an entry that has only been read. Unlike tracking it, this needs no
  // commit.
  absl::StatusOr<std::shared_ptr<ActiveJob>> Glance(const stored::JobEntry& entry) {
    if (!job_store_.shared()) return Track(entry);
    if (std::shared_ptr<ActiveJob> job = TrackedUpTo(entry)) return job;
    return ActiveJob::Load(context_, entry);
  }

  absl::StatusOr<v1::Job> Describe(const stored::JobEntry& entry, bool durable = true) {
    if (HasEnded(entry)) return entry.job();
    if (std::optional<v1::Job> failed = UnrecordedFailure(entry.job().id())) return *failed;
    const absl::StatusOr<std::shared_ptr<ActiveJob>> job = durable ? Track(entry) : Glance(entry);
    const absl::Status status = job.ok() ? (*job)->Refresh() : job.status();
    v1::Job shown = job.ok() ? (*job)->Describe() : entry.job();
    if (status.ok()) return shown;
    // Perhaps it has just been tidied away.
    const absl::StatusOr<stored::JobEntry> again = job_store_.Read(shown.id());
    if (again.ok() && HasEnded(*again)) return again->job();
    WriteError(status, *shown.mutable_error());
    return shown;
  }

  absl::StatusOr<stored::JobEntry> Control(const std::string& id,
                                           absl::FunctionRef<void(stored::JobEntry&)> edit) {
    ASSIGN_OR_RETURN(stored::JobEntry changed, job_store_.Change(id, [&](stored::JobEntry& entry) {
      if (!IsEnding(entry)) edit(entry);
      return !IsEnding(entry);
    }));
    if (HasEnded(changed) || IsEnding(changed)) return JobEnded(id);
    Wake();
    return changed;
  }

  // Without a failure, it is cancelled.
  absl::StatusOr<stored::JobEntry> BeginEnding(const std::string& id, const absl::Status& failure) {
    return job_store_.Change(id, [&](stored::JobEntry& entry) {
      if (IsEnding(entry)) return false;
      entry.set_ending(failure.ok() ? v1::JOB_STATE_CANCELLED : v1::JOB_STATE_FAILED);
      entry.set_epoch(entry.epoch() + 1);
      if (!failure.ok()) WriteError(failure, *entry.mutable_job()->mutable_error());
      return true;
    });
  }

  absl::StatusOr<stored::JobEntry> Conclude(const stored::JobEntry& ending) {
    const absl::StatusOr<std::shared_ptr<ActiveJob>> tracked = Track(ending);
    // A job whose namespace is gone can still be cancelled, though its counts are gone with it.
    if (!Is(tracked.status(), kNamespaceNotFound) && !Is(tracked.status(), kJobNotFound)) {
      RETURN_IF_ERROR(tracked.status());
    }
    ActiveJob* const job = tracked.ok() ? tracked->get() : nullptr;
    if (job != nullptr) RETURN_IF_ERROR(job->Fence());
    // A failover has taken back the pages that seemed to complete it.
    if (job != nullptr && !IsEnding(ending) && !job->complete()) return ending;

    bool ended_here = false;
    const auto end = [&](stored::JobEntry& entry) {
      if (job == nullptr) {
        Finalize(entry.ending(), /*complete=*/false, absl::OkStatus(), *entry.mutable_job());
      } else {
        job->Update(entry);
        *entry.mutable_job() = job->Describe();
        Finalize(entry.ending(), job->complete(), job->failure(), *entry.mutable_job());
      }
      return ended_here = true;
    };
    ASSIGN_OR_RETURN(stored::JobEntry ended, job_store_.Change(ending.job().id(), end));
    if (job != nullptr) job->Update(ended);
    if (const v1::Job& shown = ended.job(); ended_here) {
      spdlog::info("job {} ended as {}: {} scanned, {} written, {} failed", shown.id(),
                   v1::JobState_Name(shown.state()), shown.counts().scanned(),
                   shown.counts().written(), shown.counts().failed());
    }
    return ended;
  }

  absl::Status TidyAway(const stored::JobEntry& entry) {
    const absl::StatusOr<stored::JobPlan> plan = job_store_.ReadPlan(entry);
    if (!plan.ok()) return Is(plan.status(), kJobNotFound) ? absl::OkStatus() : plan.status();
    if (const auto store = context_.CheckpointStore(entry.job().request()); store.ok()) {
      RETURN_IF_ERROR(Checkpoints(**store, entry.run(), *plan).Remove());
    }
    return job_store_.Retire(entry, *plan);
  }

  void Forget(const std::string& id) {
    if (const std::shared_ptr<ActiveJob> job = Tracked(id)) job->Halt();
    const MutexLock lock(mutex_);
    tracked_.erase(id);
    unrecorded_failures_.erase(id);
  }

  // Catches up with a job, and takes whatever steps towards its end are due.
  absl::Status Attend(const std::string& id) {
    absl::StatusOr<stored::JobEntry> entry = job_store_.Read(id);
    if (entry.ok() && TrackedUpTo(*entry) == nullptr) entry = job_store_.ReadDurable(id);
    if (Is(entry.status(), kJobNotFound)) Forget(id);
    RETURN_IF_ERROR(entry.status());
    if (!HasEnded(*entry) && !IsEnding(*entry)) {
      ASSIGN_OR_RETURN(const std::shared_ptr<ActiveJob> job, Track(*entry));
      absl::Status refreshed = job->Refresh();
      job->NoteTime();
      if (const absl::Status failure = job->failure(); !failure.ok()) {
        ASSIGN_OR_RETURN(*entry, BeginEnding(id, failure));
      } else if (!job->complete()) {
        return refreshed;
      }
    }
    if (!HasEnded(*entry)) {
      ASSIGN_OR_RETURN(*entry, Conclude(*entry));
      if (!HasEnded(*entry)) return absl::OkStatus();
    }
    Forget(id);
    return TidyAway(*entry);
  }

  // Returns whether there was nothing to attend to.
  bool AttendAll() {
    const absl::StatusOr<std::vector<std::string>> live = job_store_.LiveIds();
    std::set<std::string> ids;
    if (live.ok()) ids.insert(live->begin(), live->end());
    MutexLock lock(mutex_);
    for (const auto& [id, job] : tracked_) ids.insert(id);
    lock.Unlock();

    std::set<std::string> troubled;
    for (const std::string& id : ids) {
      const auto start = std::chrono::steady_clock::now();
      const absl::Status status = Attend(id);
      if (status.ok()) continue;
      if (Is(status, kCommitUnknown)) unconfirmed_for_ += std::chrono::steady_clock::now() - start;
      if (Is(status, kDataCorrupt) && !job_store_.shared()) FailUnrecorded(id, status);
      troubled.insert(id);
      if (!troubled_.contains(id)) spdlog::warn("job {} is held up: {}", id, MessageOf(status));
    }
    troubled_ = std::move(troubled);

    lock.Lock();
    std::vector<std::shared_ptr<ActiveJob>> jobs;
    jobs.reserve(tracked_.size());
    for (const auto& [id, job] : tracked_) jobs.push_back(job);
    if (workers_ != nullptr) workers_->Assign(std::move(jobs));
    return live.ok() && ids.empty();
  }

  void Supervise() {
    MutexLock lock(mutex_);
    while (workers_ != nullptr) {
      woken_ = false;
      lock.Unlock();
      const bool idle = AttendAll();
      lock.Lock();
      // Waiting for replicas that do not answer holds up reads too, so it gets a small share of the
      // time.
      using std::chrono::steady_clock;
      const auto rested = steady_clock::now() +
                          std::min<Duration>(4 * std::exchange(unconfirmed_for_, {}), kLongestRest);
      while (workers_ != nullptr && wake_.WaitUntil(mutex_, rested)) {
      }
      const auto next_poll = steady_clock::now() + kJobPollPeriod;
      while (!woken_ && workers_ != nullptr) {
        if (idle && !job_store_.shared()) {
          wake_.Wait(mutex_);
        } else if (!wake_.WaitUntil(mutex_, next_poll)) {
          break;
        }
      }
    }
  }

  void Wake() {
    const MutexLock lock(mutex_);
    woken_ = true;
    wake_.NotifyAll();
  }

  const JobStore job_store_;
  const Registry& registry_;
  const JobContext context_;
  std::set<std::string> troubled_;  // The supervisor's own, so that it logs each trouble once.
  Duration unconfirmed_for_{};      // Its own too: the time spent on commits that ended unknown.

  mutable Mutex mutex_;
  CondVar wake_;
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, std::shared_ptr<ActiveJob>> tracked_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, v1::Job> unrecorded_failures_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<JobWorkers> workers_
      ABSL_GUARDED_BY(mutex_);  // Null once it has stopped working.
  std::thread supervisor_;
};

}  // namespace

std::unique_ptr<Jobs> Jobs::Open(Store& store, const Namespaces& namespaces,
                                 const Registry& registry, Engine& engine,
                                 const JobOptions& options) {
  return std::make_unique<StoredJobs>(store, namespaces, registry, engine, options);
}

}  // namespace perigee
