#pragma once

#include <atomic>
#include <memory>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "service/jobs/active_job.h"

namespace perigee {

// The threads that work on jobs, a page of each in turn. Thread-safe.
//
// They use every core while there are no calls. While there are, they give way: fewer of them work,
// on small pages, and rest in between. A low priority in the kernel would do harm instead: a thread
// that is kept waiting may hold a store's lock, and its record's time limit runs on.
class JobWorkers {
 public:
  JobWorkers(Engine& engine, int cores);
  // Waits for the pages in progress.
  ~JobWorkers();

  // Also makes the threads look for work again.
  void Assign(std::vector<std::shared_ptr<ActiveJob>> jobs);

 private:
  using Clock = ActiveJob::Clock;

  void Work(int index);
  bool CallsAreComing();

  Engine& engine_;
  const int cores_;
  std::atomic<Clock::time_point> calls_until_{};

  Mutex mutex_;
  CondVar changed_;
  std::vector<std::shared_ptr<ActiveJob>> jobs_ ABSL_GUARDED_BY(mutex_);
  uint64_t assignments_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);  // From the first job on.
};

}  // namespace perigee
