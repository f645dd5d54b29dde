#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "service/engine/load.h"

namespace perigee {

// Bounds the requests that a server holds at once. Thread-safe.
class Admission {
 public:
  explicit Admission(const Load& limit) : limit_(limit) {}

  // If it returns true, Leave must follow.
  bool Enter(size_t bytes) {
    const uint64_t before = held_.fetch_add(Pack(bytes), std::memory_order_relaxed);
    if (Unpack(before).LeavesRoom(limit_, bytes)) return true;
    Leave(bytes);
    shed_.fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  void Leave(size_t bytes) { held_.fetch_sub(Pack(bytes), std::memory_order_relaxed); }

  const Load& limit() const { return limit_; }
  Load held() const { return Unpack(held_); }
  uint64_t shed() const { return shed_; }

 private:
  // Both counts are in one word, so that a call pays for one atomic operation each way.
  static constexpr int kByteBits = 42;
  static uint64_t Pack(size_t bytes) { return (uint64_t{1} << kByteBits) + bytes; }
  static Load Unpack(uint64_t word) {
    return {word >> kByteBits, word & ((uint64_t{1} << kByteBits) - 1)};
  }

  const Load limit_;
  std::atomic<uint64_t> held_ = 0;
  std::atomic<uint64_t> shed_ = 0;
};

// All of a server's bounds on what its clients hold. They are apart, so that one kind of use cannot
// lock out another.
struct Admissions {
  Admissions(const Load& max_load, size_t max_streams)
      : calls(max_load),
        streams({max_streams, kFewBytes}),
        public_streams({max_streams, kFewBytes}) {}

  static constexpr size_t kFewBytes = size_t{1} << 20;

  Admission calls;
  Admission control{{256, kFewBytes}};          // Calls with which an operator ends an overload.
  Admission streams;                            // Those that may be idle for ever.
  Admission public_streams;                     // The same, of those that need no credentials.
  Admission control_streams{{256, kFewBytes}};  // Reflection, once `streams` is full.
  std::atomic<uint64_t> refused_connections = 0;
};

}  // namespace perigee
