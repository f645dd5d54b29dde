// The memory that all the work of the process shares.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/error.h"

namespace perigee {

// The server has no room for the work just now. Nothing was written, and it may be tried again.
inline constexpr Reason kOverloaded{absl::StatusCode::kResourceExhausted, "OVERLOADED"};
// The work needs more memory than it may have, so trying again is of no use.
inline constexpr Reason kMemoryLimit{absl::StatusCode::kResourceExhausted, "MEMORY_LIMIT"};

// Counts what parsed requests, records, replies, expressions and Lua hold. It has no limit until
// one is set. Thread-safe.
class MemoryBudget {
 public:
  static void set_total(size_t bytes) { total_ = bytes; }
  static size_t total() { return total_.load(std::memory_order_relaxed); }
  static size_t taken() { return taken_.load(std::memory_order_relaxed); }

  // For a holder that will then have `held` bytes. The last eighth is kept for small holders, so
  // that large work cannot starve ordinary calls.
  static bool Take(size_t bytes, size_t held);
  static void TakeRegardless(size_t bytes) { taken_.fetch_add(bytes, std::memory_order_relaxed); }
  static void GiveBack(size_t bytes) { taken_.fetch_sub(bytes, std::memory_order_relaxed); }

 private:
  static inline std::atomic<size_t> total_ = SIZE_MAX / 2;
  static inline std::atomic<size_t> taken_ = 0;
};

// One holder's part of the budget, which is given back when it is destroyed. For one thread at a
// time. It starts with a few bytes that are not counted, so that a small call never touches the
// total.
class MemoryLease {
 public:
  static constexpr size_t kFreeBytes = size_t{16} << 10;

  MemoryLease() = default;
  MemoryLease(const MemoryLease&) = delete;
  MemoryLease& operator=(const MemoryLease&) = delete;
  ~MemoryLease() { ShrinkTo(0); }

  // How much it covers, which may be a little more than was asked for.
  size_t bytes() const { return bytes_; }

  // Makes it cover at least `bytes`. Fails with kOverloaded, or with kMemoryLimit if so much would
  // not fit in an idle server either, and then stays as it was.
  absl::Status GrowTo(size_t bytes) { return bytes <= bytes_ ? absl::OkStatus() : Grow(bytes); }
  // For memory that is in use already.
  void GrowRegardlessTo(size_t bytes);
  void ShrinkTo(size_t bytes) {
    if (bytes < kFreeBytes) bytes = kFreeBytes;
    if (bytes >= bytes_) return;
    MemoryBudget::GiveBack(bytes_ - bytes);
    bytes_ = bytes;
  }

 private:
  absl::Status Grow(size_t bytes);

  size_t bytes_ = kFreeBytes;
};

}  // namespace perigee
