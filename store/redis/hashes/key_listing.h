// The keys under a prefix, in order.
//
// SCAN repeats keys, and its cursor means nothing after the server restarts. So a scan's position
// is a key instead, and a process that is asked to go on from there runs SCAN to its end and sorts
// what it found. That needs nothing stored on the server.
#pragma once

#include <absl/status/status.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "store/redis/client/client.h"

namespace perigee::redis {

// The first keys from some position on: as many as fit a budget. Keys are without the prefix.
class KeyListing {
 public:
  KeyListing(std::string prefix, size_t budget_bytes);

  // Works for a short while on listing the keys from `position` on, and returns whether that is
  // done. Blocks.
  absl::StatusOr<bool> Prepare(Client& client, const std::string& position);

  // After Prepare is done.
  std::span<const std::string> From(const std::string& position) const;
  // The position after all that From gives, unless the set ends there.
  const std::optional<std::string>& limit() const { return limit_; }

  Mutex mutex;  // For all of the above.

 private:
  friend class KeyListings;

  void Restart(const std::string& position, uint64_t epoch);
  void Add(std::string_view key);
  void SortAndTrim(size_t most_bytes);

  const std::string prefix_;
  const size_t budget_bytes_;

  std::optional<std::string> start_;
  std::optional<std::string> limit_;
  std::vector<std::string> keys_;
  size_t bytes_ = 0;
  std::string scan_cursor_;
  uint64_t epoch_ = 0;
  std::atomic<bool> complete_ = false;
};

// The listings of scans in progress. Losing one costs only time. Thread-safe.
//
// A listing serves a single scan, because one that began before a scan did could miss its keys.
class KeyListings {
 public:
  explicit KeyListings(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  std::shared_ptr<KeyListing> For(const std::string& scan, const std::string& prefix);
  void Drop(const std::string& scan, const std::string& prefix);
  void DropIdle();

 private:
  struct Entry {
    std::shared_ptr<KeyListing> listing;
    Clock::time_point used;
  };

  const size_t budget_bytes_;
  Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace perigee::redis
