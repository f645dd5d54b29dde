#pragma once

#include <thread>
#include <vector>

#include "base/task_queue.h"

namespace perigee {

// Threads for work that blocks. Tasks start in order, and all finish before the pool is destroyed.
class WorkerPool {
 public:
  explicit WorkerPool(size_t threads) : threads_(threads) {
    for (std::jthread& thread : threads_) {
      thread = std::jthread([this] {
        while (Task task = queue_.Take()) task();
      });
    }
  }
  ~WorkerPool() { queue_.Close(); }

  void Post(Task task) { queue_.Post(std::move(task)); }

 private:
  TaskQueue queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace perigee
