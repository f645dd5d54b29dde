#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>

namespace perigee {

// Counts the bytes that a `memory:` store holds, and keeps them within a limit. Thread-safe.
class Capacity {
 public:
  explicit Capacity(size_t max_bytes);

  // Adds `bytes`, or fails with kStoreFull. A negative number frees room, and never fails.
  // `is_own_state` lets Perigee's own records use a small reserve that users' records cannot, so
  // that a job can still be started, for one that deletes, or be cancelled.
  absl::Status Take(int64_t bytes, bool is_own_state) {
    return bytes == 0 ? absl::OkStatus() : Change(bytes, is_own_state);
  }
  // Adds what has been taken, or freed, without asking.
  void Count(int64_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }

 private:
  absl::Status Change(int64_t bytes, bool is_own_state);

  const int64_t limit_;
  const int64_t reserve_;  // Beyond the limit.
  std::atomic<int64_t> used_ = 0;
  std::atomic<bool> full_ = false;
};

}  // namespace perigee
