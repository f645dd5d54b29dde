// A job's checkpoints, one for each lane. They are side entries in the store that the job writes
// to, so each commits atomically with the records that it accounts for, and its revision fences off
// whoever read an older one.
//
// They are all made before the job exists, and never made again. So a replica that wakes up after
// the job has ended finds nothing that it could go on from.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "service/jobs/entries.h"
#include "store/blocking.h"

namespace perigee {

struct Checkpoint {
  Record record;  // Absent once the job has been tidied away.
  stored::Checkpoint state;
};

// Lanes are numbered as in the plan. Thread-safe. All but Replace wait for the store.
class Checkpoints {
 public:
  Checkpoints(Store& store, const std::string& run, const stored::JobPlan& plan);

  size_t size() const { return keys_.size(); }
  const BlockingStore& store() const { return store_; }
  Store& nonblocking_store() const { return nonblocking_store_; }

  absl::Status Create() const;
  absl::StatusOr<std::vector<Checkpoint>> Read(std::span<const size_t> lanes) const;
  absl::Status Remove() const;

  // Gives `next` its sequence number, and returns the write that puts it in place of `before`.
  static Write Replace(const Record& before, stored::Checkpoint& next);
  // The write that only confirms a checkpoint.
  static Write Check(const Record& checkpoint);

 private:
  Store& nonblocking_store_;
  const BlockingStore store_;
  std::vector<Value> keys_;
};

}  // namespace perigee
