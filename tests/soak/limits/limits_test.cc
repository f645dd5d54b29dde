// Every limit of docs/limits.md, at its value and just above.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <fstream>
#include <map>
#include <set>

#include "tests/soak/limits/trial.h"
#include "tests/soak/settings.h"

namespace perigee::soak {

void PrintTo(const Trial& trial, std::ostream* out) { *out << trial.row << ": " << trial.stated; }

namespace {

std::vector<Trial> AllTrials() {
  std::vector<Trial> all;
  for (const auto section : {DataTrials, RequestTrials, CodeTrials, ExpressionTrials,
                             FunctionTrials, JobTrials, CommandTrials}) {
    std::ranges::move(section(), std::back_inserter(all));
  }
  return all;
}

// The limit, by what it limits.
std::map<std::string, std::string> StatedLimits() {
  std::map<std::string, std::string> rows;
  std::ifstream page("docs/limits.md");
  for (std::string line; std::getline(page, line);) {
    const std::vector<std::string> cells = absl::StrSplit(line, absl::ByString(" | "));
    if (!line.starts_with("| ") || cells[0] == "| What") continue;
    EXPECT_TRUE(rows.emplace(cells[0].substr(2), cells.at(1)).second) << "twice: " << line;
  }
  return rows;
}

TEST(Limits, EachRowOfThePageIsTriedAtTheValueThatItStates) {
  std::map<std::string, std::string> rows = StatedLimits();
  std::set<std::string> tried;
  for (const Trial& trial : AllTrials()) {
    EXPECT_THAT(rows[trial.row], testing::HasSubstr(trial.stated)) << trial.row;
    tried.insert(trial.row);
  }
  for (const auto& [row, limit] : rows) {
    EXPECT_TRUE(tried.contains(row)) << "nothing in tests/soak/limits tries: " << row;
  }
}

class Limit : public testing::TestWithParam<Trial> {
 protected:
  // The server must live through it, within its memory.
  static std::string Attempt(size_t size) {
    Rig rig;
    std::string outcome = GetParam().attempt(rig, size);
    if (!rig.started()) return outcome;
    EXPECT_EQ(CallJson(rig.client(), "grpc.health.v1.Health.Check", "{}"), "{'status':'SERVING'}")
        << rig.server().process().err();
    const size_t peak = PeakResidentBytes(rig.server().process().pid());
    EXPECT_LT(peak, Rig::kMemory);
    if (IsLongForm()) fmt::print("{:>10}: {:>4} MiB, {:.150}\n", size, peak / kMiB, outcome);
    return outcome;
  }
};

TEST_P(Limit, Holds) {
  const Trial& trial = GetParam();
  const Trial::Slow slow = IsLongForm() ? Trial::Slow::kNeither : trial.slow;
  if (slow == Trial::Slow::kBoth) GTEST_SKIP() << "only ./dev soak tries it";
  if (slow == Trial::Slow::kNeither) {
    EXPECT_EQ(Attempt(trial.within), "ok");
  }
  EXPECT_THAT(Attempt(trial.beyond), testing::ContainsRegex(trial.refusal));
}

INSTANTIATE_TEST_SUITE_P(Limits, Limit, testing::ValuesIn(AllTrials()), [](const auto& trial) {
  std::string name = fmt::format("{}_{:.40}", trial.index, trial.param.row);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name;
});

}  // namespace
}  // namespace perigee::soak
