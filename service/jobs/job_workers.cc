#include "service/jobs/job_workers.h"

#include <pthread.h>

#include <algorithm>

namespace perigee {
namespace {

constexpr PageSize kPageWhenIdle{1024, std::chrono::milliseconds(10)};
constexpr PageSize kPageBesideCalls{128, std::chrono::microseconds(200)};
// How long the workers give way after a call.
constexpr std::chrono::milliseconds kGiveWayFor{20};

}  // namespace

JobWorkers::JobWorkers(Engine& engine, int cores) : engine_(engine), cores_(cores) {}

JobWorkers::~JobWorkers() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  changed_.NotifyAll();
  for (std::thread& thread : threads_) thread.join();
}

void JobWorkers::Assign(std::vector<std::shared_ptr<ActiveJob>> jobs) {
  const MutexLock lock(mutex_);
  if (jobs.empty() && jobs_.empty()) return;
  jobs_.swap(jobs);
  ++assignments_;
  changed_.NotifyAll();
  // More than the cores, since some wait for a store; fewer than may run one module at once.
  const int size = cores_ + std::max(1, cores_ / 2);
  for (auto index = static_cast<int>(threads_.size()); index < size; ++index) {
    threads_.emplace_back([this, index] { Work(index); });
  }
}

bool JobWorkers::CallsAreComing() {
  const Clock::time_point now = Clock::now();
  if (engine_.TakeForegroundSeen()) calls_until_ = now + kGiveWayFor;
  return now < calls_until_.load();
}

void JobWorkers::Work(int index) {
  // With this policy, waking up never takes a core from a thread that is serving a call.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
  pthread_setname_np(pthread_self(), "job");

  MutexLock lock(mutex_);
  while (!closing_) {
    const std::vector<std::shared_ptr<ActiveJob>> jobs = jobs_;
    const uint64_t assignment = assignments_;
    lock.Unlock();

    Clock::time_point next = Clock::time_point::max();
    const Clock::time_point start = Clock::now();
    const bool gives_way = !jobs.empty() && CallsAreComing();
    if (gives_way && index >= std::max(1, cores_ / 2)) {
      next = start + kGiveWayFor;
    } else {
      for (const auto& job : jobs) {
        next = std::min(next, job->Step(gives_way ? kPageBesideCalls : kPageWhenIdle));
      }
      const Clock::time_point end = Clock::now();
      if (gives_way)
        next = std::max(next, end + std::min<Clock::duration>(end - start, kGiveWayFor));
    }

    lock.Lock();
    while (!closing_ && assignments_ == assignment && next > start) {
      if (next == Clock::time_point::max()) {
        changed_.Wait(mutex_);
      } else if (!changed_.WaitUntil(mutex_, next)) {
        break;
      }
    }
  }
}

}  // namespace perigee
