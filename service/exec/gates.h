#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <list>
#include <mutex>
#include <string>

#include "service/exec/load.h"
#include "service/exec/threads.h"

namespace perigee {

// Caps how many threads each module may hold at once, so that a runaway one cannot take them all.
// Those who wait hold no thread. Thread-safe.
class Gates {
 public:
  // `max_load` is the whole server's.
  Gates(int width, const Load& max_load, TaskPool& pool)
      : width_(width), room_{max_load.calls / 2, max_load.bytes / 2}, pool_(pool) {}

  // Whether a new request for the module may start. The queues share half of the server's load, and
  // none grows beyond what is left of that. So a runaway module holds a quarter, any number of them
  // less than half, and a module with no queue is never refused.
  bool Admits(const std::string& name, size_t request_bytes) {
    return waiting_calls_.load(std::memory_order_relaxed) == 0 || HasRoom(name, request_bytes);
  }

  // True if the caller is in. Otherwise `later` is posted when it is. Either way it must Leave.
  bool Enter(const std::string& name, size_t request_bytes, Task later);
  void Leave(const std::string& name);

  // Between these, a request that waits elsewhere counts as in its module's queue.
  void Park(const std::string& name, size_t request_bytes);
  void Unpark(const std::string& name, size_t request_bytes);

  size_t waiting() const { return waiting_calls_; }
  uint64_t shed() const { return shed_; }

 private:
  struct Gate {
    int inside = 0;
    std::list<std::pair<Task, size_t>> waiting;  // With their requests' bytes.
    Load queued;                                 // Those, and the parked.
  };
  using GateMap = absl::flat_hash_map<std::string, Gate>;

  bool HasRoom(const std::string& name, size_t request_bytes);
  void AddQueued(Gate& gate, size_t request_bytes);
  void RemoveQueued(Gate& gate, size_t request_bytes);
  void EraseIfUnused(GateMap::iterator gate);

  const int width_;
  const Load room_;
  TaskPool& pool_;
  std::mutex mutex_;
  GateMap gates_;  // Only those in use.
  std::atomic<size_t> waiting_calls_ = 0;
  size_t waiting_bytes_ = 0;
  std::atomic<uint64_t> shed_ = 0;
};

}  // namespace perigee
