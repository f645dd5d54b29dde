#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/mutex.h"
#include "service/jobs/job_store.h"

namespace perigee {

// Holds a job to its rate limit. Time is handed out in short slices, each worth some records; where
// replicas share the job they book the slices in the store, so the limit is for all together.
// Thread-safe.
class Pacer {
 public:
  using Clock = std::chrono::system_clock;
  struct Grant {
    size_t records = 0;
    Clock::time_point retry{};  // If there are none.
  };

  Pacer(const JobStore& job_store, std::string run) : job_store_(job_store), run_(std::move(run)) {}

  // Up to `wanted` records, at `rate` a second; 0 is no limit. It may wait for the store.
  absl::StatusOr<Grant> Take(uint32_t rate, size_t wanted);
  // Corrects for a page that was not of the size granted.
  void Settle(size_t granted, size_t used);

 private:
  const JobStore& job_store_;
  const std::string run_;

  Mutex mutex_;
  uint32_t rate_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t records_ ABSL_GUARDED_BY(mutex_) = 0;  // That may be scanned now.
  bool booked_ ABSL_GUARDED_BY(mutex_) =
      false;  // Whether the slice below has yet to be added to them.
  Clock::time_point slice_start_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point slice_end_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace perigee
