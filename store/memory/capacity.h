#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>

#include "base/mutex.h"
#include "store/options.h"

namespace perigee {

// Counts the bytes that a `memory:` store holds, and keeps them within a limit. Thread-safe.
class Capacity {
 public:
  explicit Capacity(const StoreOptions& options);

  // Adds `bytes`, or fails with kStoreFull. A negative number frees room, and never fails. There is
  // a small reserve beyond the limit, for the writes that it takes to make room.
  absl::Status Take(int64_t bytes, bool may_use_reserve) {
    return bytes == 0 ? absl::OkStatus() : Change(bytes, may_use_reserve);
  }
  // Adds what has been taken, or freed, without asking.
  void Count(int64_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }

 private:
  absl::Status Change(int64_t bytes, bool may_use_reserve);
  void FollowProcess(int64_t used);

  const int64_t most_;
  const int64_t reserve_;  // Beyond the limit.
  const std::function<double()> share_in_use_;
  std::atomic<int64_t> limit_;  // `most_`, unless the process is short of memory.
  std::atomic<int64_t> used_ = 0;
  std::atomic<int64_t> asked_for_ = 0;  // Since the last FollowProcess.
  std::atomic<bool> full_ = false;

  Mutex following_;
  double highest_share_ ABSL_GUARDED_BY(following_) =
      0;  // Since the process became short of memory.
};

}  // namespace perigee
