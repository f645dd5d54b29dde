// Keeps the fuzz targets in working order: each runs on its seeds, and on blends of them.

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

class FuzzTarget : public testing::TestWithParam<const Target*> {};

TEST_P(FuzzTarget, PropertiesHoldOnSeedsAndBlends) {
  const Target& target = *GetParam();
  Texts inputs = target.seeds();
  const Texts words = target.words();
  const size_t seeds = inputs.size();
  ASSERT_GE(seeds, 5);
  std::mt19937 random(1);
  for (int blend = 0; blend < 1000; ++blend) {
    std::string input = inputs[random() % seeds];
    const std::string& other =
        random() % 2 == 0 ? words[random() % words.size()] : inputs[random() % seeds];
    const size_t at = random() % (input.size() + 1);
    input.replace(at, random() % 4, other, 0, 24);
    inputs.push_back(std::move(input));
  }
  for (const std::string& input : inputs) {
    ASSERT_NO_THROW(target.run(input)) << absl::CHexEscape(input);
  }
}

INSTANTIATE_TEST_SUITE_P(All, FuzzTarget, testing::ValuesIn(kTargets),
                         [](const auto& test) { return std::string(test.param->name); });

}  // namespace
}  // namespace perigee::fuzz
