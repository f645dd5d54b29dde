// Threads that run users' code, and so cannot be trusted to come back soon.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "base/task_queue.h"

namespace perigee {

// The cores that this process may use.
int AvailableCores();

// `size` threads that each wait for a task and run it themselves, with no hand-off. When all of
// them have been on their tasks for some milliseconds a spare one is started, and it goes once it
// is not needed.
class ElasticThreads {
 public:
  // `next` waits for a task. It returns an empty one, from then on, to end the threads.
  ElasticThreads(int size, std::function<Task()> next);
  // Waits until they have ended.
  ~ElasticThreads();

 private:
  struct Worker {
    std::atomic<uint64_t> turn = 0;  // Odd during a task.
    uint64_t turn_last_seen = 0;
    bool ended = false;
    std::thread thread;
  };

  void AddWorker();
  void Work(Worker& worker);
  bool Retire(Worker& worker, bool only_if_spare);
  void Supervise();

  const int size_;
  const std::function<Task()> next_;

  std::mutex mutex_;
  std::condition_variable wake_supervisor_;
  std::list<Worker> workers_;
  std::atomic<int> running_ = 0;
  std::atomic<int> stuck_ = 0;
  std::atomic<bool> supervisor_asleep_ = false;
  std::thread supervisor_;
};

// Runs tasks on ElasticThreads, in the order given. Thread-safe.
class TaskPool {
 public:
  explicit TaskPool(int size) : threads_(size, [this] { return queue_.Take(); }) {}
  // Runs the tasks that are left.
  ~TaskPool() { queue_.Close(); }

  void Post(Task task) { queue_.Post(std::move(task)); }

 private:
  TaskQueue queue_;
  ElasticThreads threads_;
};

}  // namespace perigee
