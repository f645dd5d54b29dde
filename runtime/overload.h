#pragma once

#include "base/error.h"

namespace perigee {

// The server has no room for the work just now. Nothing was written, and it may be tried again.
inline constexpr Reason kOverloaded{absl::StatusCode::kResourceExhausted, "OVERLOADED"};

}  // namespace perigee
