// Replicas set expiry times by their own clocks, so those must agree with the store's and thereby
// with each other. Otherwise records, and the entries that make a retry safe, expire early.
#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "record/record.h"

namespace perigee {

inline constexpr UnixMillis kMaxClockDifferenceMillis = 2000;

// `theirs` is the time that `server` has just given, in answer to a question that was sent at
// `asked` by this machine's clock. Fails with kInvalidConfig if they differ by more than the limit.
absl::Status CheckClocksAgree(std::string_view server, UnixMillis theirs, UnixMillis asked);

}  // namespace perigee
