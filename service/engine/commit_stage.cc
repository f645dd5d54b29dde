#include "service/engine/commit_stage.h"

#include <thread>

#include "service/engine/read_plan.h"

namespace perigee {
namespace {

// How many operations of a store this thread has called that have yet to return. The thread's id
// alone would not do: a store's own tasks run on the same threads as the engine's.
thread_local int open_store_calls = 0;

}  // namespace

struct CommitStage::SlicedRead {
  const Target& target;
  size_t set_hash;
  ReadPlan plan;
  RoundMemory& memory;
  Store::DoneWith<size_t> done;
};

template <typename Operation, typename Done>
void CommitStage::Ask(Operation operation, Done done) {
  ++open_store_calls;
  operation([this, caller = std::this_thread::get_id(),
             done = std::move(done)](const auto&... result) mutable {
    if (open_store_calls > 0 && std::this_thread::get_id() == caller) return done(result...);
    tasks_.Post([done = std::move(done), result...]() mutable { done(result...); });
  });
  --open_store_calls;
}

void CommitStage::Read(Store& store, const SetName& set, std::span<const ValueView> keys,
                       std::span<Record> records, Store::Done done) {
  Ask([&](auto callback) { store.Read(set, keys, records, std::move(callback)); }, std::move(done));
}

void CommitStage::ReadWithinLimit(const Target& target, std::span<const ValueView> keys,
                                  std::span<Record> records, RoundMemory& memory,
                                  Store::DoneWith<size_t> done) {
  if (keys.size() <= ReadPlan::kSafeKeys) {
    return Ask(
        [&](auto callback) {
          target.space.store->Read(target.name, keys, records, std::move(callback));
        },
        [records, &memory, done = std::move(done)](absl::Status status) mutable {
          const size_t count = CutAtLimit(records);
          if (status.ok()) status = memory.Add(HeldBytes(records));
          status.ok() ? done(count) : done(status);
        });
  }
  const std::hash<std::string> hash;
  const size_t set_hash = 31 * hash(target.name.ns) + hash(target.name.set);
  const bool expects_small = small_sets_[set_hash % small_sets_.size()] == set_hash;
  ReadNextSlice(std::unique_ptr<SlicedRead>(
      new SlicedRead{target, set_hash, {keys, records, expects_small}, memory, std::move(done)}));
}

void CommitStage::ReadNextSlice(std::unique_ptr<SlicedRead> read) {
  ReadPlan& plan = read->plan;
  const bool goes_on = plan.Next();
  // The room for a slice is taken before it is read, as far as its size can be told.
  read->memory.bytes = plan.expected_bytes();
  const absl::Status room = read->memory.lease.GrowTo(read->memory.bytes);
  if (!room.ok()) return read->done(room);
  if (!goes_on) {
    read->memory.lease.ShrinkTo(read->memory.bytes);
    small_sets_[read->set_hash % small_sets_.size()].store(
        plan.found_only_small() ? read->set_hash : 0, std::memory_order_relaxed);
    return read->done(plan.within_limit());
  }
  const Target& target = read->target;
  Read(*target.space.store, target.name, plan.keys(), plan.records(),
       [this, read = std::move(read)](const absl::Status& status) mutable {
         status.ok() ? ReadNextSlice(std::move(read)) : read->done(status);
       });
}

void CommitStage::Commit(Store& store, std::span<Write> writes, Task done) {
  Ask([&](auto callback) { store.Commit(writes, std::move(callback)); }, std::move(done));
}

void CommitStage::Reserve(const Target& target, ValueView key, std::chrono::milliseconds duration,
                          Task done) {
  Ask(
      [&](auto callback) {
        target.space.store->Reserve(target.name, key, duration, std::move(callback));
      },
      [done = std::move(done)](const absl::Status& /*status*/) mutable { done(); });
}

}  // namespace perigee
