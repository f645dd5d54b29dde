// What stops users' code: its limits, its caller's deadline, and cancellation.
#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "base/error.h"
#include "base/memory_budget.h"

namespace perigee {

inline constexpr Reason kTimeLimit{absl::StatusCode::kDeadlineExceeded, "TIME_LIMIT"};
inline constexpr Reason kDeadlinePassed{absl::StatusCode::kDeadlineExceeded, "DEADLINE_EXCEEDED"};
inline constexpr Reason kCancelled{absl::StatusCode::kCancelled, "CANCELLED"};

// What one run of a function, on one record, may use.
struct Limits {
  std::chrono::milliseconds time{1000};
  size_t memory_bytes = size_t{64} << 20;
};

// Tells work that its caller no longer wants it. Cancel and status are thread-safe.
class Cancellation {
 public:
  using Clock = std::chrono::system_clock;

  Cancellation() = default;
  explicit Cancellation(Clock::time_point deadline) : deadline_(deadline) {}

  // Only before the work starts.
  void set_deadline(Clock::time_point deadline) { deadline_ = deadline; }
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }

  // Ok, kDeadlinePassed or kCancelled.
  absl::Status status() const;
  // Whether status() is an error. Safe in a signal handler.
  bool requested() const { return cancelled_.load(std::memory_order_relaxed) || Overdue(); }

 private:
  bool Overdue() const {
    return deadline_ != Clock::time_point::max() && Clock::now() >= deadline_;
  }

  Clock::time_point deadline_ = Clock::time_point::max();
  std::atomic<bool> cancelled_ = false;
};

// Watches the users' code that this thread runs while the Watch is in scope.
//
// The code itself reads no clock. A timer signal visits the thread every few milliseconds, and
// raises a flag once a record has used its time or the caller has given up. Watches nest: the
// innermost one counts.
class Watch {
 public:
  // Runs in the signal handler, on the watched thread, at each visit for as long as stopped().
  struct Interrupt {
    void (*function)(void* argument) = nullptr;
    void* argument = nullptr;
  };

  Watch(const Limits& limits, const Cancellation& cancellation);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Starts the time limit anew. A stop for the caller's sake stays.
  void NextRecord() {
    // In this order, so that a visit in between cannot hold the last record's time against this
    // one.
    record_seen_ = 0;
    out_of_time_ = 0;
  }

  // Loops poll this.
  bool stopped() const { return (out_of_time_ | abandoned_) != 0; }
  // Ok, or why it stopped: kTimeLimit, kDeadlinePassed or kCancelled.
  absl::Status status() const;

  const Limits& limits() const { return limits_; }

  // For code that cannot poll. `interrupt` may be null, and must outlive its use. Returns the one
  // that it replaces.
  const Interrupt* SetInterrupt(const Interrupt* interrupt) {
    const Interrupt* previous = interrupt_.load(std::memory_order_relaxed);
    interrupt_.store(interrupt, std::memory_order_release);
    return previous;
  }

 private:
  friend class WatchTimer;

  void Visit();

  const Limits limits_;
  const Cancellation& cancellation_;
  Watch* outer_;
  std::atomic<const Interrupt*> interrupt_ = nullptr;
  volatile std::sig_atomic_t out_of_time_ = 0;
  volatile std::sig_atomic_t abandoned_ = 0;
  volatile std::sig_atomic_t record_seen_ = 0;
  std::chrono::steady_clock::time_point record_first_seen_;
};

}  // namespace perigee
