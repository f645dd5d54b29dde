// A mutex and its companions, marked for Clang's thread-safety analysis, which `./dev lint` runs.
// Abseil's own mutex has such marks too, but Debian builds it with slow deadlock detection.
#pragma once

#include <absl/base/thread_annotations.h>

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace perigee {

class ABSL_LOCKABLE Mutex {
 public:
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void Unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  friend class CondVar;

  std::mutex mutex_;
};

// Holds a mutex until the end of the scope. It can let go of it for a while.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.Lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() {
    if (held_) mutex_.Unlock();
  }

  void Unlock() ABSL_UNLOCK_FUNCTION() {
    held_ = false;
    mutex_.Unlock();
  }
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    mutex_.Lock();
    held_ = true;
  }

 private:
  Mutex& mutex_;
  bool held_ = true;
};

// A condition variable. A wait may end without a notification, so it belongs in a loop.
class CondVar {
 public:
  // NOLINTBEGIN(bugprone-spuriously-wake-up-functions,bugprone-unused-return-value)
  void Wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    changed_.wait(lock);
    lock.release();
  }
  // Returns false once the deadline has passed.
  template <typename TimePoint>
  bool WaitUntil(Mutex& mutex, TimePoint deadline) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status outcome = changed_.wait_until(lock, deadline);
    lock.release();
    return outcome == std::cv_status::no_timeout;
  }
  // NOLINTEND(bugprone-spuriously-wake-up-functions,bugprone-unused-return-value)

  void NotifyOne() { changed_.notify_one(); }
  void NotifyAll() { changed_.notify_all(); }

 private:
  std::condition_variable changed_;
};

// Something that happens once, and that threads can wait for. A thread that has waited may destroy
// it. Abseil has the same, but in a library that ThreadSanitizer cannot see into.
class Notification {
 public:
  void Notify() {
    const MutexLock lock(mutex_);
    notified_ = true;
    changed_.NotifyAll();
  }
  void WaitForNotification() {
    const MutexLock lock(mutex_);
    while (!notified_) changed_.Wait(mutex_);
  }
  bool HasBeenNotified() {
    const MutexLock lock(mutex_);
    return notified_;
  }

 private:
  Mutex mutex_;
  CondVar changed_;
  bool notified_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace perigee
