#include "store/sql/cells.h"

#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "record/json.h"
#include "record/json_keys.h"
#include "store/sql/decimal.h"

namespace perigee::sql {
namespace {

template <typename Number>
std::optional<Number> NumberIn(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

// What JSON text holds that a value might not.
struct JsonSurvey {
  explicit JsonSurvey(std::string_view json) {
    for (size_t at = 0; at < json.size();) {
      size_t end = at + 1;
      if (json[at] == '"') {
        while (end < json.size() && json[end] != '"') end += json[end] == '\\' ? 2 : 1;
        const std::string_view text = json.substr(at + 1, end - at - 1);
        has_reserved_key |= IsReservedKey(text) || text.starts_with("\\u0024");
        ++end;
      } else if (json[at] == '-' || (json[at] >= '0' && json[at] <= '9')) {
        end = std::min(json.find_first_not_of("0123456789+-.eE", at), json.size());
        numbers.push_back(CanonicalDecimal(json.substr(at, end - at)).value_or(""));
      }
      at = end;
    }
    std::ranges::sort(numbers);
  }

  bool has_reserved_key = false;
  std::vector<std::string> numbers;
};

// A document that no value spells exactly stays text. So do a lone string and null, which could
// not be told from such text and from NULL.
Value ValueOfJson(std::string_view json) {
  const absl::StatusOr<Value> value = ParseJson(json);
  if (value.ok() && !value->view().is_nil() && !value->view().is(Type::kString)) {
    const JsonSurvey survey(json);
    if (!survey.has_reserved_key &&
        (survey.numbers.empty() || survey.numbers == JsonSurvey(ToJson(*value)).numbers)) {
      return *value;
    }
  }
  return Value::String(json);
}

// With `separator` between the date and the time, and no zeros at the end of the fraction.
std::string TidyTime(std::string_view text, char separator) {
  std::string tidy(text);
  if (tidy.size() > 13 && (tidy[10] == ' ' || tidy[10] == 'T') && tidy[13] == ':') {
    tidy[10] = separator;
  }
  const size_t point = tidy.find_last_not_of("0123456789");
  if (point != std::string::npos && tidy[point] == '.') {
    const size_t last = tidy.find_last_not_of('0');
    tidy.resize(last == point ? point : last + 1);
  }
  return tidy;
}

// The moment in UTC, which is also what no offset means. Absent for the likes of "infinity".
std::optional<std::string> InUtc(std::string_view text, char separator) {
  const std::string tidy = TidyTime(text, ' ');
  if (tidy.size() < 19 || tidy[4] != '-') return std::nullopt;
  for (const char* format : {"%Y-%m-%d %H:%M:%E*S%E*z", "%Y-%m-%d %H:%M:%E*S"}) {
    absl::Time time;
    if (!absl::ParseTime(format, tidy, &time, nullptr)) continue;
    return TidyTime(absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S", time, absl::UTCTimeZone()),
                    separator);
  }
  return std::nullopt;
}

absl::Status Takes(std::string_view what, ValueView value) {
  return Error(kInvalidValue, "it takes {}, not {}", what, Printable(ToJson(value), 100));
}

absl::StatusOr<Value> IntegerParameter(ValueView value) {
  if (value.is(Type::kInt)) return Value(value);
  if (value.is(Type::kDouble) && std::abs(value.as_double()) < 0x1p63 &&
      std::trunc(value.as_double()) == value.as_double()) {
    return Value::Int(static_cast<int64_t>(value.as_double()));
  }
  // The top half of an unsigned column.
  if (value.is(Type::kString) && NumberIn<uint64_t>(value.as_string()) > uint64_t{INT64_MAX}) {
    return Value(value);
  }
  return Takes("an integer", value);
}

absl::StatusOr<Value> RealParameter(ValueView value) {
  if (value.is(Type::kDouble)) return Value(value);
  if (value.is(Type::kInt)) {
    const auto real = static_cast<double>(value.as_int());
    if (real < 0x1p63 && static_cast<int64_t>(real) == value.as_int()) return Value::Double(real);
  }
  return Takes("a number that a double holds", value);
}

absl::StatusOr<Value> DecimalParameter(ValueView value) {
  std::string text;
  if (value.is(Type::kInt)) text = fmt::to_string(value.as_int());
  if (value.is(Type::kString)) text = value.as_string();
  if (value.is(Type::kDouble)) {
    text = std::isnan(value.as_double()) ? "NaN" : fmt::to_string(value.as_double());
  }
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") return Value::String(text);
  if (const auto decimal = CanonicalDecimal(text)) return Value::String(*decimal);
  return Takes("a decimal number", value);
}

absl::StatusOr<Value> JsonParameter(ValueView value) {
  if (value.is(Type::kString)) return Value(value);
  const std::string json = ToJson(value);
  if (JsonSurvey(json).has_reserved_key) return Takes("what plain JSON can spell", value);
  return Value::String(json);
}

}  // namespace

void WriteCell(CellType type, std::string_view cell, ValueWriter& out) {
  switch (type) {
    case CellType::kBoolean:
      return out.Bool(cell == "t");
    case CellType::kInteger:
      if (const auto number = NumberIn<int64_t>(cell)) return out.Int(*number);
      break;
    case CellType::kFloat:
      // As the float's shortest spelling, so that 0.1 comes back as 0.1.
      if (const auto number = NumberIn<float>(cell)) {
        return out.Double(*NumberIn<double>(fmt::to_string(*number)));
      }
      break;
    case CellType::kDouble:
    case CellType::kDecimal:
      if (const auto number = NumberIn<double>(cell)) return out.Double(*number);
      break;
    case CellType::kBytes:
      return out.Bytes(cell);
    case CellType::kJson:
      return out.Append(ValueOfJson(cell));
    case CellType::kTime:
    case CellType::kTimestamp:
      return out.String(TidyTime(cell, 'T'));
    case CellType::kInstant:
      if (const auto utc = InUtc(cell, 'T')) return out.String(*utc + "Z");
      break;
    default:
      break;
  }
  out.String(cell);
}

Value ValueOfCell(CellType type, Rows::Cell cell) {
  if (!cell) return {};
  ValueWriter writer;
  WriteCell(type, *cell, writer);
  return Value(writer.view());
}

absl::StatusOr<Value> ParameterFor(CellType type, ValueView value, std::string_view utc_suffix) {
  if (value.is_nil()) return Value();
  if (value.is(Type::kString) && !IsUtf8(value.as_string())) return Takes("only UTF-8", value);
  switch (type) {
    case CellType::kBoolean:
      if (value.is(Type::kBool)) return Value(value);
      return Takes("a boolean", value);
    case CellType::kInteger:
      return IntegerParameter(value);
    case CellType::kFloat:
    case CellType::kDouble:
      return RealParameter(value);
    case CellType::kDecimal:
    case CellType::kLongDecimal:
      return DecimalParameter(value);
    case CellType::kBytes:
      if (value.is(Type::kBytes) && value.bytes_subtype() == kPlainBytes) return Value(value);
      return Takes("plain bytes", value);
    case CellType::kJson:
      return JsonParameter(value);
    default:
      break;
  }
  if (!value.is(Type::kString)) return Takes("a string", value);
  if (type == CellType::kText || type == CellType::kOther) return Value(value);
  if (type == CellType::kInstant) {
    if (auto utc = InUtc(value.as_string(), ' ')) return Value::String(utc->append(utc_suffix));
  }
  return Value::String(TidyTime(value.as_string(), ' '));
}

bool IsSameCell(CellType type, ValueView written, ValueView stored) {
  if (written == stored) return true;
  if (type == CellType::kJson && written.is(Type::kString)) {
    // The database may lay the text out afresh.
    const Value meant = ValueOfJson(written.as_string());
    if (!meant.view().is(Type::kString) || !stored.is(Type::kString)) return meant.view() == stored;
    return JsonSurvey(written.as_string()).numbers == JsonSurvey(stored.as_string()).numbers;
  }
  const absl::StatusOr<Value> parameter = ParameterFor(type, written, "");
  return parameter.ok() && parameter == ParameterFor(type, stored, "");
}

}  // namespace perigee::sql
