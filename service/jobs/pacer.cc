#include "service/jobs/pacer.h"

#include <algorithm>

namespace perigee {

absl::StatusOr<Pacer::Grant> Pacer::Take(uint32_t rate, size_t wanted) {
  constexpr int64_t kSlicesPerSecond = 20;
  const MutexLock lock(mutex_);
  if (std::exchange(rate_, rate) != rate) {
    records_ = 0;
    booked_ = false;
    slice_end_ = {};
  }
  if (rate == 0) return Grant{wanted};

  const int64_t slice_records = std::max<int64_t>(1, rate / kSlicesPerSecond);
  const std::chrono::microseconds length(slice_records * 1'000'000 / rate);
  while (records_ <= 0) {
    if (!booked_) {
      slice_start_ = std::max(slice_end_, Clock::now());
      if (job_store_.shared()) {
        ASSIGN_OR_RETURN(slice_start_, job_store_.BookTime(run_, length));
      }
      slice_end_ = slice_start_ + length;
      booked_ = true;
    }
    if (Clock::now() < slice_start_) return Grant{.retry = slice_start_};
    records_ += slice_records;
    booked_ = false;
  }
  const int64_t granted = std::min(records_, static_cast<int64_t>(wanted));
  records_ -= granted;
  return Grant{static_cast<size_t>(granted)};
}

void Pacer::Settle(size_t granted, size_t used) {
  const MutexLock lock(mutex_);
  // A page that began under an earlier limit must not bring that limit's credit along.
  records_ = std::min<int64_t>(
      records_ + static_cast<int64_t>(granted) - static_cast<int64_t>(used), rate_);
}

}  // namespace perigee
