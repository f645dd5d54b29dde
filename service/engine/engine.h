#pragma once

#include <atomic>
#include <chrono>

#include "service/engine/contention.h"
#include "service/engine/idempotency.h"
#include "service/engine/round.h"

namespace perigee {

struct EngineOptions {
  Limits limits;
  size_t threads = 1;          // For work that goes on after a wait.
  int module_concurrency = 4;  // How many batches may run the same code at once.
  Load max_load;               // The whole server's.
  std::chrono::milliseconds idempotency_ttl = std::chrono::hours(1);
};

// Reads records, runs a batch's function on them, and commits the writes of those that have not
// changed meanwhile. The others run again, in their keys' queues, until they commit. So calls on a
// key behave as if they ran one after another, and none fails for contention. Thread-safe.
//
// Destroy it only when every batch has finished.
class Engine {
 public:
  explicit Engine(const EngineOptions& options);
  // Waits for rounds that are still tidying up after their batches' end.
  ~Engine() { context_.tasks.Close(); }

  // These end with the batch's Finish or Refuse. The work runs on this thread until it would have
  // to wait, unless the batch is handed off.
  void Execute(Batch& batch);
  void ExecutePage(JobPage& page);

  const Limits& limits() const { return context_.limits; }
  const ConcurrencyLimiter& limiter() const { return context_.limiter; }

  // Whether a batch that is not `background` has come since this was last asked.
  bool TakeForegroundSeen() { return foreground_seen_.exchange(false, std::memory_order_relaxed); }

 private:
  friend class IdempotentRun;

  Idempotency idempotency_;
  RoundContext context_;
  Contention contention_{context_};
  std::atomic<bool> foreground_seen_ = false;
  std::atomic<size_t> handed_off_ = 0;  // Batches that run no users' code and wait for a thread.
};

}  // namespace perigee
