#pragma once

#include <array>
#include <atomic>

#include "service/exec/batch.h"
#include "service/exec/gates.h"
#include "service/exec/key_queues.h"
#include "service/exec/threads.h"

namespace perigee {

// Reads records, runs a batch's function on them, and commits the writes of those that have not
// changed meanwhile. The others run again, in their keys' queues, until they commit. So calls on a
// key behave as if they ran one after another, and none fails for contention. Thread-safe.
class Executor {
 public:
  // `pool` carries on where a store or a gate has made a batch wait.
  Executor(const Limits& limits, int module_concurrency, const Load& max_load, TaskPool& pool)
      : limits_(limits), pool_(pool), gates_(module_concurrency, max_load, pool) {}

  // Ends with batch.Finish(). It runs on this thread until it would have to wait, unless it is
  // handed off.
  void Execute(Batch& batch);

  const Limits& limits() const { return limits_; }
  const Gates& gates() const { return gates_; }

  // Whether a batch that is not `background` has come since this was last asked.
  bool TakeForegroundSeen() { return foreground_seen_.exchange(false, std::memory_order_relaxed); }

 private:
  friend class Round;

  void Start(Batch& batch);
  // For a batch that has items in keys' queues, before its first round is over.
  void Park(Batch& batch);

  const Limits limits_;
  TaskPool& pool_;
  Gates gates_;
  KeyQueues queues_;
  std::atomic<bool> foreground_seen_ = false;
  std::atomic<size_t> handed_off_ = 0;  // Batches without a gate that wait for the pool.
  // The hashes of sets whose last large batch found only small records.
  std::array<std::atomic<size_t>, 256> small_sets_{};
};

}  // namespace perigee
