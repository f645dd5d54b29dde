#include "service/engine/read_plan.h"

#include "record/limits.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

// Reads integer keys from a store that has a record of the largest size wherever `is_large` says.
class ReadPlanTest : public testing::Test {
 protected:
  static Record RecordOf(size_t bytes) {
    const Value bins = Json(R"({"a":")" + std::string(bytes, 'x') + "\"}");
    return NextRecord(Record(), Value::Int(0), bins.view().as_map(), 0, 0);
  }

  // Returns how many keys were within the limit.
  size_t Read(size_t count, bool expects_small, const std::function<bool(int64_t)>& is_large) {
    std::vector<Value> keys(count);
    for (size_t i = 0; i < count; ++i) keys[i] = Value::Int(static_cast<int64_t>(i));
    const std::vector<ValueView> views(keys.begin(), keys.end());
    std::vector<Record> records(count);
    const auto stored = [&](int64_t key) { return is_large(key) ? large_ : small_[key % 3]; };
    const auto large_in = [&](std::span<const Record> some) {
      return std::ranges::count_if(some, [&](const Record& one) { return one.SameAs(large_); });
    };

    ReadPlan plan(views, records, expects_small);
    for (slices_ = 0, most_large_ = 0; plan.Next(); ++slices_) {
      const ptrdiff_t before = large_in(records);
      for (size_t i = 0; i < plan.keys().size(); ++i) {
        EXPECT_FALSE(plan.records()[i]);
        plan.records()[i] = stored(plan.keys()[i].as_int());
      }
      most_large_ = std::max(most_large_, before + large_in(plan.records()));
    }
    for (size_t i = 0; i < count; ++i) {
      const Record due = i < plan.within_limit() ? stored(static_cast<int64_t>(i)) : Record();
      if (!records[i].SameAs(due)) ADD_FAILURE() << "key " << i << " of " << count;
    }
    return plan.within_limit();
  }

  const Record large_ = RecordOf(kMaxRecordBytes);
  const std::vector<Record> small_ = {RecordOf(1), RecordOf(2), Record()};
  int slices_ = 0;
  ptrdiff_t most_large_ = 0;  // That were held at once.
};

TEST_F(ReadPlanTest, OrdinaryRecordsTakeAtMostThreeSlices) {
  for (const auto& [count, slices] :
       {std::pair{1, 1}, {128, 1}, {129, 2}, {1000, 2}, {2048, 2}, {10'000, 3}}) {
    EXPECT_EQ(Read(count, /*expects_small=*/true, [](int64_t) { return false; }), count);
    EXPECT_EQ(slices_, slices) << count;
  }
}

TEST_F(ReadPlanTest, LargeRecordsEndItWhereverTheyAre) {
  EXPECT_EQ(Read(10'000, false, [](int64_t) { return true; }), 32);
  EXPECT_LE(most_large_, 48);
  EXPECT_EQ(Read(10'000, false, [](int64_t key) { return key >= 9000; }), 9032);
  EXPECT_LE(most_large_, 48);
  EXPECT_EQ(Read(10'000, false, [](int64_t key) { return key % 2 == 1; }), 64);
  EXPECT_LE(most_large_, 300);  // Of 5,000, if the first sample happens to miss them.
  EXPECT_EQ(Read(100, true, [](int64_t) { return true; }), 32);
  EXPECT_EQ(Read(10'000, true, [](int64_t key) { return key % 1000 == 0; }), 10'000);
}

}  // namespace
}  // namespace perigee
