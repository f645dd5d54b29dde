// The checker, on histories with planted faults.
#include "tests/soak/history.h"

#include <gmock/gmock.h>

namespace perigee::soak {
namespace {

Event Reads(int64_t start, int64_t end, int64_t value, std::vector<int64_t> copies = {}) {
  return {Event::Kind::kRead, "k", start, end, value, std::move(copies)};
}
Event Increments(int64_t start, int64_t end, std::optional<int64_t> value) {
  return {Event::Kind::kIncrement, "k", start, end, value};
}
Event Puts(int64_t start, int64_t end, int64_t value, int64_t generation) {
  return {Event::Kind::kPut, "k", start, end, value, {}, generation};
}
Event Deletes(int64_t start, int64_t end, bool existed) {
  return {.kind = Event::Kind::kDelete, .key = "k", .start = start, .end = end, .existed = existed};
}

// The first word of each finding.
std::string Faults(const History& history) {
  std::string words;
  for (const std::string& finding : Check(history)) words += finding.substr(0, finding.find(':'));
  return words;
}

TEST(Checker, AcceptsAnyOrderOfCallsThatOverlap) {
  EXPECT_EQ(Faults({Increments(1, 9, 2), Increments(2, 4, 1), Reads(3, 5, 0), Reads(6, 7, 2)}), "");
  EXPECT_EQ(
      Faults({Puts(1, 2, 7, 1), Puts(3, 8, 9, 2), Reads(4, 7, 7), Reads(5, 6, 9, {9, 9}),
              Deletes(9, 12, true), Reads(10, 11, 0), Deletes(13, 14, false), Puts(15, 16, 3, 1)}),
      "");
}

TEST(Checker, AcceptsEitherOutcomeOfAWriteWithoutAReply) {
  for (const int made : {0, 1}) {
    EXPECT_EQ(Faults({Increments(1, Event::kNever, {}), Reads(2, 3, made)}), "");
    EXPECT_EQ(Faults({Puts(1, Event::kNever, 1, 0), Reads(2, 3, made), Puts(4, 5, 2, 1 + made)}),
              "");
  }
}

TEST(Checker, FindsALostWrite) {
  EXPECT_EQ(Faults({Increments(1, 2, {}), Reads(3, 4, 0)}), "lost");
  EXPECT_EQ(Faults({Increments(1, 4, 1), Increments(2, 3, 1)}), "lost");
  EXPECT_EQ(Faults({Increments(1, 9, {}), Reads(2, 3, 1), Reads(4, 5, 0)}), "lost");
  EXPECT_EQ(Faults({Puts(1, 2, 7, 1), Puts(3, 4, 8, 2), Reads(5, 6, 7)}), "lost");
  EXPECT_EQ(Faults({Puts(1, 9, 7, 1), Reads(2, 3, 7), Reads(4, 5, 0)}), "lost");
  EXPECT_EQ(Faults({Puts(1, 2, 7, 1), Puts(3, 4, 8, 1)}), "lost");
  EXPECT_EQ(Faults({Puts(1, 2, 7, 1), Deletes(3, 4, true), Reads(5, 6, 7)}), "lost");
}

TEST(Checker, FindsADoubledWrite) {
  EXPECT_EQ(Faults({Increments(1, 2, 2)}), "doubled");
  EXPECT_EQ(Faults({Increments(1, Event::kNever, {}), Reads(2, 3, 2)}), "doubled");
  EXPECT_EQ(Faults({Puts(1, 2, 7, 2)}), "doubled");
  EXPECT_EQ(Faults({Puts(1, 2, 7, 1), Deletes(3, 4, false)}), "doubled");
}

TEST(Checker, FindsATornWrite) {
  EXPECT_EQ(Faults({Increments(1, 4, 1), Reads(2, 3, 1, {1, 0})}), "torn");
  EXPECT_EQ(Faults({Puts(1, 4, 7, 1), Reads(2, 3, 0, {7})}), "torn");
}

}  // namespace
}  // namespace perigee::soak
