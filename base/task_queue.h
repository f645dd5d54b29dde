#pragma once

#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <mutex>

namespace perigee {

using Task = absl::AnyInvocable<void()>;

// Tasks for threads to take, in order. Thread-safe.
class TaskQueue {
 public:
  void Post(Task task) {
    // Notifies under the lock, because the task's end may let the owner destroy the queue.
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    changed_.notify_one();
  }

  // Waits for one. Gives an empty task once the queue is closed and none is left.
  Task Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !tasks_.empty(); });
    if (tasks_.empty()) return nullptr;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  bool closed_ = false;
};

}  // namespace perigee
