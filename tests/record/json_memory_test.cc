#include <absl/cleanup/cleanup.h>

#include "base/memory_budget.h"
#include "record/json.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

// A source reads a text that ParseJson refuses as a string, which would change the record.
TEST(JsonWithoutMemory, IsRefusedInARequestButStillParsedForASource) {
  const absl::Cleanup restore = [total = MemoryBudget::total()] { MemoryBudget::set_total(total); };
  MemoryBudget::set_total(0);
  const std::string text = "[\"" + std::string(size_t{1} << 20, 'x') + "\"]";
  ValueWriter out;
  EXPECT_FAILS(ReadJson(text, out), kMemoryLimit, "memory");
  EXPECT_OK(ParseJson(text));
}

}  // namespace
}  // namespace perigee
