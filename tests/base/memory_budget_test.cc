#include "base/memory_budget.h"

#include <absl/cleanup/cleanup.h>

#include "tests/support/values.h"

namespace perigee {
namespace {

TEST(MemoryLease, LargeOnesShareTheBudgetAndLeaveRoomForSmallOnes) {
  constexpr size_t kMiB = size_t{1} << 20;
  const absl::Cleanup restore = [total = MemoryBudget::total()] { MemoryBudget::set_total(total); };
  MemoryBudget::set_total(80 * kMiB);
  {
    MemoryLease first;
    MemoryLease second;
    MemoryLease small;
    EXPECT_FAILS(first.GrowTo(61 * kMiB), kMemoryLimit, "60 MiB");
    EXPECT_OK(first.GrowTo(60 * kMiB));
    EXPECT_FAILS(second.GrowTo(11 * kMiB), kOverloaded, "memory");
    EXPECT_OK(second.GrowTo(10 * kMiB));
    EXPECT_OK(small.GrowTo(2 * kMiB));
    EXPECT_FAILS(small.GrowTo(3 * kMiB), kOverloaded, "memory");
    first.ShrinkTo(kMiB);
    EXPECT_OK(second.GrowTo(60 * kMiB));
    first.GrowRegardlessTo(100 * kMiB);
    EXPECT_FAILS(MemoryLease().GrowTo(kMiB), kOverloaded, "memory");
  }
  EXPECT_EQ(MemoryBudget::taken(), 0);
}

}  // namespace
}  // namespace perigee
