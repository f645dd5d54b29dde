// Runs the rows, and prints them as the tables of docs/performance.md.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "bench/measure.h"
#include "bench/wide/row.h"
#include "bench/workloads.h"

namespace perigee::bench {
namespace {

struct Section {
  std::string_view title;
  std::vector<Row> (*rows)();
};

constexpr Section kSections[] = {
    {"Lua", LuaRows},        {"Typed, JSON and MessagePack", FormRows},
    {"Calls", CallRows},     {"Stores", StoreRows},
    {"Much code", CodeRows}, {"Commands", CommandRows},
};

std::string WithCommas(int64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", WithCommas(number / 1000), number % 1000);
}

// To three digits, or to one decimal place below 10.
std::string Figure(double number) {
  if (number < 9.95) return fmt::format("{:.1f}", number);
  const double unit = std::pow(10, std::max(0.0, std::floor(std::log10(number)) - 2));
  return WithCommas(std::llround(std::round(number / unit) * unit));
}

std::string CellsOf(const Costs& costs) {
  return fmt::format("{} | {} | {}", Figure(costs.perigee), Figure(costs.floor),
                     Figure(costs.perigee / costs.floor));
}

}  // namespace

void Wide(const std::vector<std::string_view>& prefixes) {
  const auto chosen = [&](const Row& row) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return row.name.starts_with(prefix); });
  };
  bool any = false;
  for (const Section& section : kSections) {
    const std::vector<Row> rows = section.rows();
    if (std::ranges::none_of(rows, chosen)) continue;
    any = true;
    fmt::print(
        "\n### {}\n\n| Row | Work | Floor | N | µs | Floor, µs | Times | µs at 10 N | Floor, µs "
        "| Times |\n|---|---|---|--:|--:|--:|--:|--:|--:|--:|\n",
        section.title);
    for (const Row& row : rows) {
      if (!chosen(row)) continue;
      const Costs small = row.measure(row.size);
      const Costs large = row.measure(10 * row.size);
      fmt::print("| `{}` | {} | {} | {} | {} | {} |\n", row.name, row.work, row.floor,
                 WithCommas(row.size), CellsOf(small), CellsOf(large));
      std::fflush(stdout);
    }
  }
  if (!any) throw std::runtime_error("no row's name starts so: docs/performance.md lists them");
}

}  // namespace perigee::bench
