#include "store/memory/capacity.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "store/store.h"

namespace perigee {

Capacity::Capacity(const StoreOptions& options)
    : most_(static_cast<int64_t>(std::min<size_t>(options.memory_store_bytes, INT64_MAX / 2))),
      reserve_(std::clamp<int64_t>(most_ / 16, 1 << 20, 64 << 20)),
      share_in_use_(options.memory_share_in_use),
      limit_(most_) {}

absl::Status Capacity::Change(int64_t bytes, bool may_use_reserve) {
  const int64_t used = used_.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  if (bytes < 0) {
    // With a margin, so that a store at the limit does not flood the log.
    if (full_ && used < limit_ / 8 * 7 && full_.exchange(false)) {
      spdlog::info("the memory: store has room again");
    }
    return absl::OkStatus();
  }
  constexpr int64_t kBytesBetweenLooks = 1 << 20;
  if (share_in_use_ && asked_for_.fetch_add(bytes) + bytes >= kBytesBetweenLooks) {
    FollowProcess(used - bytes);
  }

  const int64_t limit = limit_;
  if (used <= limit + (may_use_reserve ? reserve_ : 0)) return absl::OkStatus();
  used_.fetch_sub(bytes, std::memory_order_relaxed);
  absl::Status refusal =
      Error(kStoreFull, "the memory: store is full at {} MiB: delete records, or {}", limit >> 20,
            limit == most_ ? "raise --store-memory" : "give the process more memory");
  if (!full_.exchange(true)) spdlog::error("{}", MessageOf(refusal));
  return refusal;
}

// The allocator keeps the room of deleted records for others of their size, so the process can run
// out of memory while the count is low. It may also stay large after deletes. So the limit falls
// only when the process reaches a new height, and deleting records still makes room.
void Capacity::FollowProcess(int64_t used) {
  constexpr double kShortOfMemory = 0.8;
  const MutexLock lock(following_);
  asked_for_ = 0;
  const double share = share_in_use_();
  if (share < kShortOfMemory) {
    highest_share_ = 0;
    limit_ = most_;
  } else if (share > highest_share_) {
    highest_share_ = share;
    limit_ = std::min(limit_.load(), used);
  }
}

}  // namespace perigee
