#include "service/transport/grpc/polling_threads.h"

#include <chrono>
#include <utility>

namespace perigee {
namespace {

constexpr std::chrono::milliseconds kSupervisionPeriod{5};
constexpr int kMaxSpareThreads = 256;

}  // namespace

PollingThreads::PollingThreads(int size, std::function<Task()> next)
    : size_(size), next_(std::move(next)) {
  UseLargeStacks();
  const MutexLock lock(mutex_);
  for (int i = 0; i < size_; ++i) AddWorker();
  supervisor_ = std::thread([this] { Supervise(); });
}

PollingThreads::~PollingThreads() { supervisor_.join(); }

void PollingThreads::AddWorker() {
  Worker& worker = workers_.emplace_back();
  ++running_;
  worker.thread = std::thread([this, &worker] { Work(worker); });
}

void PollingThreads::Work(Worker& worker) {
  while (Task task = next_()) {
    ++worker.turn;
    if (supervisor_asleep_) {
      const MutexLock lock(mutex_);
      supervisor_asleep_ = false;
      wake_supervisor_.NotifyOne();
    }
    task();
    task = nullptr;
    worker.turn.store(worker.turn.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    if (running_ - stuck_ > size_ && Retire(worker, /*only_if_spare=*/true)) return;
  }
  Retire(worker, /*only_if_spare=*/false);
}

bool PollingThreads::Retire(Worker& worker, bool only_if_spare) {
  const MutexLock lock(mutex_);
  if (only_if_spare && running_ - stuck_ <= size_) return false;
  --running_;
  worker.ended = true;
  supervisor_asleep_ = false;
  wake_supervisor_.NotifyOne();
  return true;
}

void PollingThreads::Supervise() {
  const MutexLock lock(mutex_);
  while (!workers_.empty()) {
    // Set before the look, so that a task which the look misses is sure to see it.
    supervisor_asleep_ = true;
    int stuck = 0;
    bool idle = true;
    for (Worker& worker : workers_) {
      const uint64_t turn = worker.turn;
      const bool same = std::exchange(worker.turn_last_seen, turn) == turn;
      const bool busy = turn % 2 == 1;
      stuck += same && busy ? 1 : 0;
      idle = idle && same && !busy && !worker.ended;
      if (worker.ended) worker.thread.join();
    }
    workers_.remove_if([](const Worker& worker) { return worker.ended; });
    stuck_ = stuck;
    if (stuck > 0 && stuck == running_ && running_ < size_ + kMaxSpareThreads) AddWorker();

    if (idle) {
      while (supervisor_asleep_) wake_supervisor_.Wait(mutex_);
    } else {
      supervisor_asleep_ = false;
      const auto next_look = std::chrono::steady_clock::now() + kSupervisionPeriod;
      while (running_ > 0 && wake_supervisor_.WaitUntil(mutex_, next_look)) {
      }
    }
  }
}

}  // namespace perigee
