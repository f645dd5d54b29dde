#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/memory_budget.h"

namespace perigee::lua {

// The part of the MemoryBudget that the Lua states of the process may hold together. Thread-safe.
class LuaBudget {
 public:
  static void set_total(size_t bytes) { total_ = bytes; }
  static size_t total() { return total_.load(std::memory_order_relaxed); }
  static size_t taken() { return taken_; }

  // For a state that will then hold `held` bytes. The last quarter is kept for small states, so
  // that a greedy module cannot starve the others.
  static bool Take(size_t bytes, size_t held) {
    constexpr size_t kSmallStateBytes = size_t{2} << 20;
    const size_t most = held <= kSmallStateBytes ? total() : total() / 4 * 3;
    size_t taken = taken_.load(std::memory_order_relaxed);
    do {
      if (taken + bytes > most) return false;
    } while (!taken_.compare_exchange_weak(taken, taken + bytes, std::memory_order_relaxed));
    if (MemoryBudget::Take(bytes, held)) return true;
    taken_.fetch_sub(bytes, std::memory_order_relaxed);
    return false;
  }
  static void TakeRegardless(size_t bytes) {
    taken_.fetch_add(bytes, std::memory_order_relaxed);
    MemoryBudget::TakeRegardless(bytes);
  }
  static void GiveBack(size_t bytes) {
    taken_.fetch_sub(bytes, std::memory_order_relaxed);
    MemoryBudget::GiveBack(bytes);
  }

  // What idle states may hold.
  static size_t idle_share() { return std::min(total() / 4, MemoryBudget::total() / 8); }
  // The budget in which a state of the limit's size fits beside the idle ones, even if one of those
  // is as large.
  static constexpr size_t kTimesTheLimit = 3;

 private:
  static inline std::atomic<size_t> total_ = SIZE_MAX / 2;
  static inline std::atomic<size_t> taken_ = 0;
};

// One state's part of the budget. It grows in steps, so that few allocations touch the total.
class MemoryGrant {
 public:
  static constexpr size_t kStep = size_t{64} << 10;

  // Enough for an empty state, which has no way to report a failure.
  MemoryGrant() { LuaBudget::TakeRegardless(bytes_); }
  MemoryGrant(const MemoryGrant&) = delete;
  MemoryGrant& operator=(const MemoryGrant&) = delete;
  ~MemoryGrant() { LuaBudget::GiveBack(bytes_); }

  size_t bytes() const { return bytes_; }

  bool GrowTo(size_t needed) {
    const size_t bytes = RoundedUp(needed, kStep);
    if (!LuaBudget::Take(bytes - bytes_, bytes)) return false;
    bytes_ = bytes;
    return true;
  }
  void ShrinkTo(size_t used) {
    constexpr size_t kIdleStep = size_t{4} << 10;  // Thousands of states may be idle.
    const size_t bytes = RoundedUp(used, kIdleStep) + kIdleStep;
    if (bytes >= bytes_) return;
    LuaBudget::GiveBack(bytes_ - bytes);
    bytes_ = bytes;
  }

 private:
  static size_t RoundedUp(size_t bytes, size_t step) { return (bytes + step - 1) / step * step; }

  size_t bytes_ = kStep;
};

}  // namespace perigee::lua
