#include "store/clock.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace perigee {

absl::Status CheckClocksAgree(std::string_view server, UnixMillis theirs, UnixMillis asked) {
  // The server read its clock at some time between the question and now.
  const UnixMillis lead = theirs - std::clamp(theirs, asked, std::max(asked, NowMillis()));
  if (std::abs(lead) <= kMaxClockDifferenceMillis) return absl::OkStatus();
  return Error(kInvalidConfig,
               "the clock of {} is {} s {} this machine's, so records and idempotency keys would "
               "expire at the wrong time: bring the clocks within {} s of each other",
               server, (std::abs(lead) + 500) / 1000, lead > 0 ? "ahead of" : "behind",
               kMaxClockDifferenceMillis / 1000);
}

}  // namespace perigee
