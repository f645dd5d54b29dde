// Values and statuses in tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>
#include <random>
#include <string>
#include <string_view>

#include "base/error.h"
#include "record/value.h"

namespace perigee {

// The value that JSON text spells. Throws if the text is wrong.
Value Json(std::string_view text);

// Any value at all, with the awkward ones made likely, nested up to `depth`.
Value RandomValue(std::mt19937_64& random, int depth = 4);

void PrintTo(ValueView value, std::ostream* out);
void PrintTo(const Value& value, std::ostream* out);

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// "ok", or "REASON: message".
std::string Describe(const absl::Status& status);

// Whether the status has this reason and `text` in its message.
testing::AssertionResult Fails(const absl::Status& status, Reason reason, std::string_view text);

}  // namespace perigee

// Each takes a Status or a StatusOr.
#define EXPECT_OK(result) EXPECT_EQ(perigee::Describe(perigee::StatusOf(result)), "ok")
#define ASSERT_OK(result) ASSERT_EQ(perigee::Describe(perigee::StatusOf(result)), "ok")
#define EXPECT_FAILS(result, reason, text) \
  EXPECT_TRUE(perigee::Fails(perigee::StatusOf(result), reason, text))
