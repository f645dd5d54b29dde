#include "store/memory/capacity.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "store/store.h"

namespace perigee {

Capacity::Capacity(size_t max_bytes)
    : limit_(static_cast<int64_t>(std::min<size_t>(max_bytes, INT64_MAX / 2))),
      reserve_(std::max<int64_t>(limit_ / 16, 1 << 20)) {}

absl::Status Capacity::Change(int64_t bytes, bool is_own_state) {
  const int64_t used = used_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  if (bytes < 0) {
    // With a margin, so that a store at the limit does not flood the log.
    if (used < limit_ / 8 * 7 && full_ && full_.exchange(false)) {
      spdlog::info("the memory: store has room again");
    }
    return absl::OkStatus();
  }
  if (used <= limit_ + (is_own_state ? reserve_ : 0)) return absl::OkStatus();
  used_.fetch_sub(bytes, std::memory_order_relaxed);
  absl::Status refusal = Error(kStoreFull,
                               "the memory: store is full: its records may take {} MiB. Delete "
                               "some, or start it with a larger --store-memory",
                               limit_ >> 20);
  if (!full_.exchange(true)) spdlog::error("{}", MessageOf(refusal));
  return refusal;
}

}  // namespace perigee
