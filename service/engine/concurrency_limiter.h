#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <list>
#include <string>

#include "base/mutex.h"
#include "base/scheduler.h"
#include "service/engine/load.h"

namespace perigee {

// Limits how many threads may run the same users' code at once, so that a function that runs away
// cannot take them all. Those who wait hold no thread. A key names the code. Thread-safe.
class ConcurrencyLimiter {
 public:
  // `max_load` is the whole server's.
  ConcurrencyLimiter(int width, const Load& max_load, TaskGroup& tasks)
      : width_(width), room_{max_load.calls / 2, max_load.bytes / 2}, tasks_(tasks) {}

  // Whether a new request may start. Waiting calls may use at most half of the server's load in
  // total, and no queue grows beyond what is left of that. So code that runs away holds a quarter,
  // and code that has no queue is never refused.
  bool Admits(const std::string& key, size_t request_bytes) {
    return waiting_calls_.load(std::memory_order_relaxed) == 0 || HasRoom(key, request_bytes);
  }

  // True if the caller is in. Otherwise `later` is posted when it is. Either way it must Leave.
  bool Enter(const std::string& key, size_t request_bytes, Task later);
  void Leave(const std::string& key);

  // Between these, a request that waits elsewhere counts as in its module's queue.
  void Park(const std::string& key, size_t request_bytes);
  void Unpark(const std::string& key, size_t request_bytes);

  size_t waiting() const { return waiting_calls_; }
  uint64_t shed() const { return shed_; }

 private:
  struct Entry {
    int inside = 0;
    std::list<std::pair<Task, size_t>> waiting;  // With their requests' bytes.
    Load queued;                                 // Those, and the parked.
  };
  using EntryMap = absl::flat_hash_map<std::string, Entry>;

  bool HasRoom(const std::string& key, size_t request_bytes);
  void AddQueued(Entry& entry, size_t request_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RemoveQueued(Entry& entry, size_t request_bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void EraseIfUnused(EntryMap::iterator entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int width_;
  const Load room_;
  TaskGroup& tasks_;
  Mutex mutex_;
  EntryMap entries_ ABSL_GUARDED_BY(mutex_);  // Only those in use.
  std::atomic<size_t> waiting_calls_ = 0;
  size_t waiting_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<uint64_t> shed_ = 0;
};

}  // namespace perigee
