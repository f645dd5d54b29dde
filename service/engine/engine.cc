#include "service/engine/engine.h"

#include "service/engine/call_round.h"
#include "service/engine/page_round.h"

namespace perigee {

Engine::Engine(const EngineOptions& options)
    : idempotency_(options.idempotency_ttl),
      context_(options.limits, options.threads, options.module_concurrency, options.max_load) {}

void Engine::Execute(Batch& batch) {
  if (batch.background) return CallRound::Start(context_, contention_, batch);
  if (!context_.limiter.Admits(batch.concurrency_key, batch.request_bytes)) {
    return batch.Refuse(
        Error(kOverloaded, "too many calls are waiting for {}", batch.concurrency_key));
  }
  // Read first, so that calls do not pass the cache line between their cores.
  if (!foreground_seen_.load(std::memory_order_relaxed)) {
    foreground_seen_.store(true, std::memory_order_relaxed);
  }
  // Once some batches wait for a thread, all do. The rest would otherwise pile up out of sight.
  if (batch.concurrency_key.empty() &&
      (batch.hand_off || handed_off_.load(std::memory_order_relaxed) > 0)) {
    ++handed_off_;
    return context_.tasks.Post([this, &batch] {
      --handed_off_;
      CallRound::Start(context_, contention_, batch);
    });
  }
  CallRound::Start(context_, contention_, batch);
}

void Engine::ExecutePage(JobPage& page) { PageRound::Start(context_, page); }

}  // namespace perigee
