#include "base/scheduler.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/resources.h"

namespace perigee {
namespace {

using SteadyClock = std::chrono::steady_clock;

// The threads and the timer that all groups share. It lasts as long as the process.
class Scheduler {
 public:
  static Scheduler& Get() {
    static auto* const scheduler = new Scheduler();
    return *scheduler;
  }

  // Runs `task` at once, on an idle thread of that kind or else a new one.
  void Start(TaskGroup::Growth kind, Task task) {
    MutexLock lock(threads_mutex_);
    std::vector<IdleThread*>& idle = idle_[static_cast<size_t>(kind)];
    if (idle.empty()) {
      lock.Unlock();
      return StartThread("worker", [this, kind, task = std::move(task)]() mutable {
        Work(kind, std::move(task));
      });
    }
    IdleThread& thread = *idle.back();
    idle.pop_back();
    thread.task = std::move(task);
    thread.woken.NotifyOne();
  }

  // Runs `task`, which must be brief, on the timer's thread.
  void After(std::chrono::milliseconds delay, Task task) {
    const MutexLock lock(timers_mutex_);
    const auto added = timers_.emplace(SteadyClock::now() + delay, std::move(task));
    if (added == timers_.begin()) first_timer_changed_.NotifyOne();
  }

 private:
  struct IdleThread {
    CondVar woken;
    Task task;
  };

  Scheduler() {
    UseLargeStacks();
    StartThread("timer", [this] { KeepTime(); });
  }

  static void StartThread(const char* name, Task body) {
    std::thread([name, body = std::move(body)]() mutable {
      // A thread inherits its policy, and the one that started it may be a job's.
      const sched_param no_priority{};
      pthread_setschedparam(pthread_self(), SCHED_OTHER, &no_priority);
      pthread_setname_np(pthread_self(), name);
      body();
    }).detach();
  }

  void Work(TaskGroup::Growth kind, Task task) {
    for (IdleThread self; task != nullptr; task = AwaitTask(kind, self))
      std::exchange(task, nullptr)();
  }

  // Gives an empty task if the thread is no longer needed.
  Task AwaitTask(TaskGroup::Growth kind, IdleThread& self) {
    constexpr std::chrono::seconds kLinger{10};
    const MutexLock lock(threads_mutex_);
    std::vector<IdleThread*>& idle = idle_[static_cast<size_t>(kind)];
    idle.push_back(&self);
    while (self.task == nullptr) {
      const bool in_time = self.woken.WaitUntil(threads_mutex_, SteadyClock::now() + kLinger);
      if (in_time || self.task != nullptr || idle.size() <= cores_) continue;
      std::erase(idle, &self);
      break;
    }
    return std::exchange(self.task, nullptr);
  }

  [[noreturn]] void KeepTime() {
    MutexLock lock(timers_mutex_);
    while (true) {
      if (timers_.empty()) {
        first_timer_changed_.Wait(timers_mutex_);
      } else if (const auto due = timers_.begin()->first; due > SteadyClock::now()) {
        first_timer_changed_.WaitUntil(timers_mutex_, due);
      } else {
        Task task = std::move(timers_.extract(timers_.begin()).mapped());
        lock.Unlock();
        std::exchange(task, nullptr)();
        lock.Lock();
      }
    }
  }

  const size_t cores_ = static_cast<size_t>(Resources::Find().cores);

  Mutex threads_mutex_;
  // By the kind of group. The kinds share no threads, because a timer signal goes on visiting one
  // that has run users' code for some milliseconds, and MariaDB's client takes an interrupted wait
  // for a lost connection. The last to have worked is used first, since its caches are warm.
  std::array<std::vector<IdleThread*>, 2> idle_ ABSL_GUARDED_BY(threads_mutex_);

  Mutex timers_mutex_;
  CondVar first_timer_changed_;
  std::multimap<SteadyClock::time_point, Task> timers_ ABSL_GUARDED_BY(timers_mutex_);
};

}  // namespace

// A group's state. The scheduler's threads and timers share it, so it may outlive the group.
class TaskGroup::Queue : public std::enable_shared_from_this<Queue> {
 public:
  Queue(size_t width, Growth growth) : width_(width), growth_(growth) {}

  void Post(Task task) {
    MutexLock lock(mutex_);
    waiting_.push_back(std::move(task));
    if (!ClaimThread()) return;
    lock.Unlock();
    StartWork();  // The group cannot end meanwhile, since it counts the thread already.
  }

  void PostAfter(std::chrono::milliseconds delay, Task task) {
    const MutexLock lock(mutex_);
    if (closed_) return;
    delayed_.emplace(++last_delayed_, std::move(task));
    Scheduler::Get().After(delay,
                           [self = shared_from_this(), id = last_delayed_] { self->PostDue(id); });
  }

  void Close() {
    std::map<uint64_t, Task> dropped;  // Destroyed after the lock is released.
    const MutexLock lock(mutex_);
    closed_ = true;
    dropped.swap(delayed_);
    while (threads_ > 0) no_threads_.Wait(mutex_);
  }

 private:
  static constexpr std::chrono::milliseconds kTick{5};
  static constexpr size_t kMaxSpareThreads = 256;

  void PostDue(uint64_t id) {
    MutexLock lock(mutex_);
    auto due = delayed_.extract(id);
    if (due.empty()) return;
    waiting_.push_back(std::move(due.mapped()));
    if (!ClaimThread()) return;
    lock.Unlock();
    StartWork();
  }

  // For a task that waits. If it returns true, the caller must call StartWork.
  bool ClaimThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool has_room = threads_ < std::clamp(slow_ + 1, width_, width_ + kMaxSpareThreads);
    if (has_room) ++threads_;
    if (growth_ == Growth::kElastic && threads_ >= width_ && !std::exchange(ticking_, true)) {
      Scheduler::Get().After(kTick, [self = shared_from_this()] { self->Tick(); });
    }
    return has_room;
  }

  void StartWork() {
    Scheduler& scheduler = Scheduler::Get();
    try {
      scheduler.Start(growth_, [self = shared_from_this()] { self->Work(); });
    } catch (const std::system_error&) {  // The system has no room for another thread just now.
      scheduler.After(kTick, [self = shared_from_this()] { self->StartWork(); });
    }
  }

  void Work() {
    MutexLock lock(mutex_);
    while (!waiting_.empty() && threads_ <= slow_ + width_) {
      Task task = std::move(waiting_.front());
      waiting_.pop_front();
      const uint64_t began = ticks_;
      ++running_;
      ++begun_since_tick_;
      lock.Unlock();
      std::exchange(task, nullptr)();
      lock.Lock();
      --running_;
      if (began == ticks_) --begun_since_tick_;
      if (began + 1 < ticks_) --slow_;
    }
    if (--threads_ == 0) no_threads_.NotifyAll();
  }

  // Runs regularly while tasks wait. A task that has run from one tick to the next is slow.
  void Tick() {
    MutexLock lock(mutex_);
    ++ticks_;
    slow_ = running_ - std::exchange(begun_since_tick_, 0);
    ticking_ = false;
    if (waiting_.empty() || !ClaimThread()) return;
    lock.Unlock();
    StartWork();
  }

  const size_t width_;
  const Growth growth_;

  Mutex mutex_;
  CondVar no_threads_;
  std::deque<Task> waiting_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, Task> delayed_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_delayed_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  size_t threads_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;  // Tasks, of which the next two are a part.
  size_t begun_since_tick_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t slow_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t ticks_ ABSL_GUARDED_BY(mutex_) = 0;
  bool ticking_ ABSL_GUARDED_BY(mutex_) = false;
};

void UseLargeStacks() {
  constexpr size_t kStackBytes = size_t{8} << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

TaskGroup::TaskGroup(size_t width, Growth growth)
    : queue_(std::make_shared<Queue>(width, growth)) {}

void TaskGroup::Close() { queue_->Close(); }

void TaskGroup::Post(Task task) { queue_->Post(std::move(task)); }

void TaskGroup::PostAfter(std::chrono::milliseconds delay, Task task) {
  queue_->PostAfter(delay, std::move(task));
}

}  // namespace perigee
