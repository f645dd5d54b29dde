#pragma once

#include <cstddef>

#include "base/memory_budget.h"

namespace perigee {

// Some requests and their size, or a limit on them.
struct Load {
  // Whether one more may come. It may overshoot the bytes, so that a large request is not shut out
  // for good; and small ones need none, so that they are not shut out by a large one.
  bool LeavesRoom(const Load& limit, size_t request_bytes) const {
    constexpr size_t kSmallRequestBytes = 4096;
    return calls < limit.calls && (bytes < limit.bytes || request_bytes <= kSmallRequestBytes);
  }

  size_t calls = 0;
  size_t bytes = 0;
};

}  // namespace perigee
