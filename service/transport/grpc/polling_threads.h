#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <thread>

#include "base/mutex.h"
#include "base/scheduler.h"

namespace perigee {

// The threads that wait inside gRPC for an event, and then handle it themselves, which saves a
// hand-off to the scheduler. Handlers run users' code. So when all `size` threads have been busy
// for some milliseconds a spare one is started, and it ends once it is not needed.
class PollingThreads {
 public:
  // `next` waits for a task. It returns an empty one, from then on, to end the threads.
  PollingThreads(int size, std::function<Task()> next);
  // Waits until they have ended.
  ~PollingThreads();

 private:
  struct Worker {
    std::atomic<uint64_t> turn = 0;  // Odd during a task.
    uint64_t turn_last_seen = 0;
    bool ended = false;
    std::thread thread;
  };

  void AddWorker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Work(Worker& worker);
  bool Retire(Worker& worker, bool only_if_spare);
  void Supervise();

  const int size_;
  const std::function<Task()> next_;

  Mutex mutex_;
  CondVar wake_supervisor_;
  std::list<Worker> workers_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int> running_ = 0;
  std::atomic<int> stuck_ = 0;
  std::atomic<bool> supervisor_asleep_ = false;
  std::thread supervisor_;
};

}  // namespace perigee
