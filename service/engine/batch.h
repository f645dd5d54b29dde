// What the engine runs: a pure function over a batch of records.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "record/record.h"
#include "runtime/watch.h"
#include "service/engine/namespaces.h"

namespace perigee {

inline constexpr size_t kMaxBatchRecords = 10'000;
inline constexpr size_t kMaxBatchWriteBytes = size_t{256} << 20;

// An item's side write found its record changed. Nothing of the item was written.
inline constexpr Reason kSideConflict{absl::StatusCode::kAborted, "SIDE_CONFLICT"};

// Whether a failure may pass by itself, so that it says nothing about the record that met it.
bool IsTransient(const absl::Status& status);

class Pass;

// A request's work. Subclasses say what to do with each record and where results go.
class Batch {
 public:
  enum class Mode : uint8_t {
    kCommit,    // Reads the keys and commits what is written.
    kReadOnly,  // Reads the keys. Writes are seen later in the batch, and then dropped.
    kGiven,     // Runs on `records`, each on its own. Writes are dropped.
  };

  Batch(Target batch_target, Mode batch_mode, const Cancellation& batch_cancellation)
      : target(std::move(batch_target)), mode(batch_mode), cancellation(batch_cancellation) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  virtual ~Batch() = default;

  // Deals with each item of `pass`. An item is run again if its record has changed before the
  // commit, so its new result must replace the old. Passes over different items may overlap.
  virtual void Run(Pass& pass) = 0;
  // The item has failed and has written nothing, whatever an earlier Run made of it.
  virtual void Fail(size_t index, const absl::Status& status) = 0;
  // In place of Finish: the batch has failed as a whole, as when the server is overloaded.
  virtual void Refuse(const absl::Status& status) = 0;
  // Every item is settled, and the engine is done with the batch.
  virtual void Finish() = 0;

  struct Item {
    ValueView key;   // Has passed CheckKey, though in kGiven it may be nil.
    uint32_t index;  // What Fail and Pass::index call it.
  };

  const Target target;
  const Mode mode;
  const Cancellation& cancellation;
  std::vector<Item> items;
  std::vector<Record> records;  // For kGiven, one for each item.
  std::string concurrency_key;  // Names the users' code that Run runs, if any.
  bool background = false;      // Nobody is waiting for it, so jobs need not give way to it.
  bool hand_off = false;        // The thread that brings it has other requests to take in.
  size_t request_bytes = 0;

 private:
  friend class Contention;
  friend class Round;

  std::atomic<size_t> unsettled_ = 0;
  bool parked_ = false;  // Whether it counts as waiting in the ConcurrencyLimiter.
};

// A page of a job: a batch whose writes commit as one atomic group, together with a checkpoint. An
// item whose record has changed, or whose write the store refuses, leaves the page, and the rest go
// on. Its keys are distinct. If the scan has read their records they are in `records`; otherwise
// that is empty, and the engine reads them.
//
// Finish means that the last checkpoint has committed. After Refuse it may or may not have.
class JobPage : public Batch {
 public:
  // With Mode::kGiven only the checkpoint is committed. Otherwise `store` must be the target's.
  JobPage(Target page_target, Mode page_mode, const Cancellation& page_cancellation, Store& store)
      : Batch(std::move(page_target), page_mode, page_cancellation), checkpoint_store(store) {}

  // The write that accounts for `writes`, and for the items that have left. It is asked for before
  // each attempt to commit.
  virtual Write Checkpoint(std::span<const Write> writes) = 0;
  // The item has written nothing, through no fault of its own, and must be dealt with later.
  virtual void Defer(size_t index) = 0;

  Store& checkpoint_store;
};

// An item of a batch, and which of a round's records it works on.
struct Step {
  Batch* batch;
  uint32_t index;
  uint32_t slot;
};

// A write that commits together with a step's own.
struct SideWrite {
  Step step;
  Write write;
};

// The memory that a round's records take.
struct RoundMemory {
  // Fails as a MemoryLease does, and then counts nothing.
  absl::Status Add(size_t more) {
    RETURN_IF_ERROR(lease.GrowTo(bytes + more));
    bytes += more;
    return absl::OkStatus();
  }

  MemoryLease lease;
  size_t bytes = 0;
};

// A visit to some of a batch's items, in order, on one thread:
//
//   while (pass.Next()) { ... pass.record() ... pass.Write(bins, ttl) ... }
class Pass {
 public:
  // `read` is each slot's record as it was read; `changes` gets what is made of it.
  struct Change {
    Record record;
    bool made = false;
  };
  Pass(std::span<const Step> steps, std::span<const ValueView> keys, std::span<const Record> read,
       std::span<Change> changes, std::vector<SideWrite>& side_writes, RoundMemory& memory,
       const Limits& limits);
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;

  // Moves to the next item and starts its time. Once the caller has given up, fails the rest.
  bool Next();
  // Fails the items that Next has not reached.
  void FailRest(const absl::Status& status);

  size_t index() const { return step_->index; }
  ValueView key() const { return keys_[step_->slot]; }
  // Absent if there is none. It reflects Write and Delete, also those of earlier items.
  const Record& record() const {
    const Change& change = changes_[step_->slot];
    return change.made ? change.record : read_[step_->slot];
  }
  // As it was read.
  const Record& original() const { return read_[step_->slot]; }
  const Target& target() const { return batch_.target; }
  UnixMillis now() const { return now_; }
  Watch& watch() { return watch_; }

  // `bins` are all the record's bins, and have passed CheckBins; with none, it deletes. On failure
  // nothing is written.
  absl::Status Write(const MapView& bins, int64_t ttl);
  absl::Status WriteExpiring(const MapView& bins, UnixMillis expires);
  // When a record that replaces `before` expires. `ttl` has passed CheckTtl.
  UnixMillis Expiry(int64_t ttl, const Record& before) const;
  void Delete() { changes_[step_->slot] = {Record(), true}; }

  // Commits `write` atomically with what the item writes, if anything. It must be of the key's
  // split, to a record that no other item writes. If it fails the item does, and with kSideConflict
  // if its condition does not hold. An item that is run again makes its side writes again.
  void WriteBeside(perigee::Write write) { side_writes_.push_back({*step_, std::move(write)}); }

 private:
  Batch& batch_;
  std::span<const Step> ahead_;
  const Step* step_ = nullptr;
  std::span<const ValueView> keys_;
  std::span<const Record> read_;
  std::span<Change> changes_;
  std::vector<SideWrite>& side_writes_;
  RoundMemory& memory_;
  Watch watch_;
  UnixMillis now_ = NowMillis();
  size_t written_bytes_ = 0;
};

}  // namespace perigee
