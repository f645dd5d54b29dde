#pragma once

#include <absl/synchronization/notification.h>
#include <absl/time/time.h>

#include <thread>
#include <utility>

namespace perigee {

// Runs `step` on a thread of its own until destroyed. `step` returns the pause before its next run.
class PeriodicTask {
 public:
  template <typename Step>
  explicit PeriodicTask(Step step)
      : thread_([this, step = std::move(step)] {
          while (!stop_.WaitForNotificationWithTimeout(step())) {
          }
        }) {}
  ~PeriodicTask() {
    stop_.Notify();
    thread_.join();
  }

 private:
  absl::Notification stop_;
  std::thread thread_;
};

}  // namespace perigee
