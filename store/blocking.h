// A store's operations as plain calls, for threads that may wait: never one that polls for
// requests.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/store.h"

namespace perigee {

class BlockingStore {
 public:
  explicit BlockingStore(Store& store) : store_(store) {}

  absl::StatusOr<std::vector<Record>> Read(const SetName& set,
                                           std::span<const ValueView> keys) const;
  absl::StatusOr<Record> Read(const SetName& set, ValueView key) const;

  // Sets each write's status and returns the first failure, preferring a cause to kGroupFailed.
  absl::Status Commit(std::span<Write> writes) const;
  // As Commit, with all the writes in one atomic group.
  absl::Status CommitTogether(std::span<Write> writes) const;
  // Succeeds once `record` is known to be durable. Fails with kConflict if it is no longer current.
  absl::Status Confirm(const SetName& set, const Record& record) const;

  absl::StatusOr<std::vector<Split>> ListSplits(const SetName& set) const;
  absl::StatusOr<ScanPage> Scan(const SetName& set, const Split& split, const std::string& cursor,
                                size_t limit) const;
  // Every record of a split that is known to be small.
  absl::StatusOr<std::vector<Record>> ScanAll(const SetName& set, const Split& split) const;
  absl::StatusOr<std::vector<std::string>> ListSets(const std::string& ns) const;

 private:
  Store& store_;
};

}  // namespace perigee
