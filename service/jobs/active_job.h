#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "service/jobs/job_store.h"
#include "service/jobs/lane.h"
#include "service/jobs/pacer.h"

namespace perigee {

inline constexpr Reason kTooManyFailures{absl::StatusCode::kAborted, "TOO_MANY_FAILURES"};
inline constexpr Reason kProgressLost{absl::StatusCode::kDataLoss, "JOB_PROGRESS_LOST"};

// What all the jobs on one replica share.
struct JobContext {
  const JobStore& job_store;
  const Namespaces& namespaces;
  Store& main_store;
  Engine& engine;
  std::chrono::milliseconds lease;
  uint64_t owner;                   // Names this process in leases.
  std::function<void()> on_ending;  // A job has no more to do, and should be concluded.

  // Where a job's checkpoints are. A dry run must leave no trace in the store that it reads.
  absl::StatusOr<Store*> CheckpointStore(const v1::StartJobRequest& request) const;
};

// How much to do in one go.
struct PageSize {
  size_t records;
  std::chrono::microseconds run_time;
};

// One replica's part in a job that has not ended. It holds nothing that the stores do not: the
// checkpoints alone decide who may write. Thread-safe.
class ActiveJob {
 public:
  using Clock = Pacer::Clock;

  static absl::StatusOr<std::shared_ptr<ActiveJob>> Load(const JobContext& context,
                                                         const stored::JobEntry& entry);

  // These never wait for a store.

  // Ignores an entry that is older than the one it has.
  void Update(const stored::JobEntry& entry);
  bool IsNews(const stored::JobEntry& entry) const;
  // Cuts short the pages in progress, and starts no more.
  void Halt();
  v1::Job Describe() const;
  // Whether every record has been processed.
  bool complete() const;
  // Why the job must stop early, if it must.
  absl::Status failure() const;
  void NoteTime();

  // These do.

  // Does a page of work if there is any. Returns when to call again, short of news: a time that has
  // passed if it did work.
  Clock::time_point Step(const PageSize& size);
  // Reads the checkpoints that may have changed. Fails with kProgressLost if one is gone.
  absl::Status Refresh();
  // Brings every checkpoint to the job's epoch, so that no page from before it can commit. A lane
  // that counts as done afterwards is so durably.
  absl::Status Fence();
  // After Halt, once no Step is in progress.
  void ReleaseLeases();

 private:
  ActiveJob(const JobContext& context, const stored::JobEntry& entry, stored::JobPlan plan,
            Store& store, absl::StatusOr<Work> work);

  void ChangeShift() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool MayClaim(const stored::Checkpoint& checkpoint, UnixMillis now) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::optional<size_t> ChooseLane() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<size_t> UnsettledLanes() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Null if the lane turns out to be another's, or done.
  absl::StatusOr<std::unique_ptr<Lane>> Open(std::shared_ptr<const Lane::Shift> shift,
                                             size_t number);
  absl::StatusOr<Clock::time_point> Advance(Lane& lane, const PageSize& size);
  void PutBack(size_t number, std::unique_ptr<Lane> lane, const absl::Status& status);

  const JobContext& context_;
  const stored::JobPlan plan_;
  const Checkpoints checkpoints_;
  const absl::StatusOr<Work> work_;  // If this replica cannot run it, another may.
  Pacer pacer_;
  std::atomic<int64_t> nanos_per_record_ = 100'000;

  mutable Mutex mutex_;
  stored::JobEntry entry_ ABSL_GUARDED_BY(mutex_);
  Progress progress_ ABSL_GUARDED_BY(mutex_);
  bool halted_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<Lane::Shift> shift_ ABSL_GUARDED_BY(mutex_);  // Null unless the job is running.
  std::vector<size_t> order_ ABSL_GUARDED_BY(mutex_);  // Shuffled, so that replicas seldom meet.
  std::vector<bool> held_ ABSL_GUARDED_BY(mutex_);     // By lane: whether this replica has it open.
  std::vector<std::unique_ptr<Lane>> resting_ ABSL_GUARDED_BY(mutex_);  // Open, and between pages.
  absl::Status trouble_ ABSL_GUARDED_BY(mutex_);  // The last page's, if it may pass.
  Clock::time_point not_before_ ABSL_GUARDED_BY(mutex_);
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);  // One that will not pass.
};

}  // namespace perigee
