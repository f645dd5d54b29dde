#include "cli/shell/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "cli/print.h"
#include "record/json.h"

namespace perigee::shell {
namespace {

// One huge value must not make every other line as long.
constexpr size_t kMaxPaddedColumns = 1000;

std::string CellOf(ValueView value) {
  switch (value.type()) {
    case Type::kNil:
      return "";
    case Type::kBytes: {
      const std::string_view bytes = value.as_string();
      const std::span numbers(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      return fmt::format("{:02X}", fmt::join(numbers, " "));
    }
    case Type::kGeoJson:
      return fmt::format("GeoJSON('{}')", value.as_string());
    case Type::kString:
      if (!IsUtf8(value.as_string())) return fmt::format("\"{}\"", value.as_string());
      return ToJson(value);
    default:
      return ToJson(value);
  }
}

}  // namespace

std::string FormatBoxed(const Table& table) {
  if (table.rows.empty()) return "";
  std::vector<std::vector<std::string>> lines = {table.columns};
  for (const std::vector<Value>& row : table.rows) {
    std::ranges::transform(row, lines.emplace_back(row.size()).begin(), CellOf);
  }
  std::vector<size_t> widths(table.columns.size());
  for (std::vector<std::string>& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = ForTerminal(cells[i]);
      widths[i] = std::max(widths[i], std::min(ColumnsOf(cells[i]), kMaxPaddedColumns));
    }
  }

  std::string rule;
  for (const size_t width : widths) rule += "+" + std::string(width + 2, '-');
  rule += "+\n";
  std::string out = rule;
  for (const std::vector<std::string>& cells : lines) {
    for (size_t i = 0; i < cells.size(); ++i) {
      out.append("| ").append(cells[i]);
      out.append(1 + widths[i] - std::min(widths[i], ColumnsOf(cells[i])), ' ');
    }
    out += "|\n";
    if (&cells == &lines.front()) out += rule;
  }
  return out + rule;
}

std::string FormatJsonLines(const Table& table) {
  std::string out;
  for (const std::vector<Value>& row : table.rows) {
    out += '{';
    for (size_t i = 0; i < row.size(); ++i) {
      if (i > 0) out += ',';
      AppendJson(Value::String(table.columns[i]), out);
      out += ':';
      AppendJson(row[i], out);
    }
    out += "}\n";
  }
  return out;
}

}  // namespace perigee::shell
