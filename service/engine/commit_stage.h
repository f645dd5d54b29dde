#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <span>

#include "base/scheduler.h"
#include "service/engine/batch.h"

namespace perigee {

// The way from the engine to the stores, for every read and commit of calls and of jobs' pages.
// Thread-safe.
//
// Operations are as a Store's, except that `done` may take its time. It runs on the caller's thread
// if the store answers at once, and otherwise as one of the engine's tasks.
class CommitStage {
 public:
  explicit CommitStage(TaskGroup& tasks) : tasks_(tasks) {}

  void Read(Store& store, const SetName& set, std::span<const ValueView> keys,
            std::span<Record> records, Store::Done done);
  // Stops once the records reach kMaxBatchReadBytes. `done` gets how many keys, from the first,
  // were read.
  // The records are counted in `memory`, which must be empty, and it fails if they do not fit.
  void ReadWithinLimit(const Target& target, std::span<const ValueView> keys,
                       std::span<Record> records, RoundMemory& memory,
                       Store::DoneWith<size_t> done);

  void Commit(Store& store, std::span<Write> writes, Task done);

  // A duration of 0 ends a reservation. A failure is not reported: at worst a commit conflicts.
  void Reserve(const Target& target, ValueView key, std::chrono::milliseconds duration, Task done);

 private:
  struct SlicedRead;

  // Calls `operation` with a callback for the store, which goes on with `done` on a suitable
  // thread.
  template <typename Operation, typename Done>
  void Ask(Operation operation, Done done);
  void ReadNextSlice(std::unique_ptr<SlicedRead> read);

  TaskGroup& tasks_;
  // The hashes of sets whose last large batch found only small records.
  std::array<std::atomic<size_t>, 256> small_sets_{};
};

}  // namespace perigee
