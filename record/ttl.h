// A TTL is a number of seconds from now, or one of the three constants below.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "record/record.h"

namespace perigee {

inline constexpr int64_t kTtlDefault = 0;  // The namespace's default-ttl.
inline constexpr int64_t kTtlNever = -1;
inline constexpr int64_t kTtlKeep = -2;  // The record's expiry; the default for a new record.

inline constexpr Reason kInvalidTtl{absl::StatusCode::kInvalidArgument, "INVALID_TTL"};

absl::Status CheckTtl(int64_t ttl);

// When a record that is written at `now` expires. `ttl` has passed CheckTtl, `default_ttl` is
// seconds or kTtlNever, and `before` may be absent.
UnixMillis ExpiryFor(int64_t ttl, int64_t default_ttl, const Record& before, UnixMillis now);

// Whole seconds left, rounded up and at least 1; kTtlNever if the record does not expire.
int64_t TtlOf(const Record& record, UnixMillis now);

}  // namespace perigee
