#include "record/record.h"

#include "base/text.h"
#include "record/key.h"
#include "record/limits.h"
#include "record/ttl.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

Record SampleRecord(UnixMillis expires) {
  return {Value::String("k"), {7, 1000, expires, 42}, Json(R"({"a":1})").view().as_map()};
}

TEST(RecordTest, SurvivesItsStoredForm) {
  const auto record = Record::FromStored(Value::String("k"), SampleRecord(5000).stored());
  ASSERT_OK(record);
  EXPECT_EQ(record->key(), Value::String("k").view());
  EXPECT_EQ(record->bins().value(), Json(R"({"a":1})").view());
  EXPECT_EQ(record->generation(), 7);
  EXPECT_EQ(record->updated(), 1000);
  EXPECT_EQ(record->expires(), 5000);
  EXPECT_EQ(record->revision(), 42);
}

TEST(RecordTest, RefusesNewerAndDamagedForms) {
  std::string stored(SampleRecord(0).stored());
  EXPECT_FAILS(Record::FromStored({}, stored.substr(0, 10)), kDataCorrupt, "header");
  EXPECT_FAILS(Record::FromStored({}, stored + "\x7f"), kDataCorrupt, "bins");
  stored[0] = 2;
  EXPECT_FAILS(Record::FromStored({}, stored), kFormatTooNew, "format 2");
}

TEST(RecordTest, EachWriteAddsAGenerationAndHasItsOwnRevision) {
  const Record first = NextRecord({}, Value::Int(1), {}, 0, 10);
  const Record second = NextRecord(first, Value::Int(1), {}, 0, 10);
  EXPECT_EQ(first.generation(), 1);
  EXPECT_EQ(second.generation(), 2);
  EXPECT_NE(first.revision(), second.revision());
}

TEST(TtlTest, FollowsTheRules) {
  const Record before = SampleRecord(5000);
  EXPECT_EQ(ExpiryFor(10, 60, before, 1000), 11'000);
  EXPECT_EQ(ExpiryFor(kTtlDefault, 60, before, 1000), 61'000);
  EXPECT_EQ(ExpiryFor(kTtlDefault, kTtlNever, before, 1000), 0);
  EXPECT_EQ(ExpiryFor(kTtlNever, 60, before, 1000), 0);
  EXPECT_EQ(ExpiryFor(kTtlKeep, 60, before, 1000), 5000);
  EXPECT_EQ(ExpiryFor(kTtlKeep, 60, {}, 1000), 61'000);
  EXPECT_EQ(TtlOf(before, 3500), 2);
  EXPECT_EQ(TtlOf(SampleRecord(0), 3500), kTtlNever);
  EXPECT_FAILS(CheckTtl(-3), kInvalidTtl, "-3");
  EXPECT_FAILS(CheckTtl(kMaxTtlSeconds + 1), kInvalidTtl, "315360001");
}

TEST(KeyTest, SideKeysChooseTheirPartition) {
  EXPECT_EQ(PartitionOf(SideKey(17, "checkpoint")), 17);
  EXPECT_FAILS(CheckKey(SideKey(17, "checkpoint")), kInvalidValue, "list");
}

TEST(KeyTest, RefusesBadKeysAndNames) {
  EXPECT_OK(CheckKey(Value::Int(-1)));
  EXPECT_OK(CheckKey(Value::String("")));
  EXPECT_FAILS(CheckKey({}), kInvalidRequest, "missing");
  EXPECT_FAILS(CheckKey(Value::String(std::string(kMaxKeyBytes + 1, 'k'))), kLimitExceeded, "1024");
  EXPECT_FAILS(CheckName("namespace", kSystemNamespace), kInvalidRequest, "letters");
  EXPECT_FAILS(CheckName("set", "a\nb"), kInvalidRequest, "'a\\nb'");
}

TEST(TextTest, PrintableIsUtf8AndBounded) {
  EXPECT_EQ(Printable("żółć", 3), "ż...");
  EXPECT_EQ(Printable("a\xff", 10), "a\\xff");
}

}  // namespace
}  // namespace perigee
