#include "base/memory_budget.h"

namespace perigee {
namespace {

// A lease grows in steps, so that few of its users touch the total.
size_t InWholeSteps(size_t bytes) {
  constexpr size_t kStep = size_t{64} << 10;
  return (bytes + kStep - 1) / kStep * kStep;
}

}  // namespace

bool MemoryBudget::Take(size_t bytes, size_t held) {
  constexpr size_t kSmallHolderBytes = size_t{2} << 20;
  const size_t most = held <= kSmallHolderBytes ? total() : total() / 8 * 7;
  size_t before = taken();
  do {
    if (before + bytes > most) return false;
  } while (!taken_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
  return true;
}

absl::Status MemoryLease::Grow(size_t bytes) {
  bytes = InWholeSteps(bytes);
  // Less than Take allows, since even an idle server holds some.
  if (const size_t most = MemoryBudget::total() / 4 * 3; bytes > most) {
    return Error(kMemoryLimit,
                 "the work needs more than {} MiB, which is all that this server's memory allows",
                 most >> 20);
  }
  if (!MemoryBudget::Take(bytes - bytes_, bytes)) {
    return Error(kOverloaded, "the server's memory is in use");
  }
  bytes_ = bytes;
  return absl::OkStatus();
}

void MemoryLease::GrowRegardlessTo(size_t bytes) {
  if (bytes <= bytes_) return;
  bytes = InWholeSteps(bytes);
  MemoryBudget::TakeRegardless(bytes - bytes_);
  bytes_ = bytes;
}

}  // namespace perigee
