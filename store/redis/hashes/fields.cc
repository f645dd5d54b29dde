#include "store/redis/hashes/fields.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "record/json.h"

namespace perigee::redis {
namespace {

template <typename Number>
std::optional<Number> WholeTextAs(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

// The fewest digits that give the number back, always with a point and never with an exponent.
std::string DecimalText(double number) {
  char digits[400];
  std::string text(digits,
                   std::to_chars(digits, std::end(digits), number, std::chars_format::fixed).ptr);
  return text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string WithoutSpaces(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

}  // namespace

absl::StatusOr<FieldTypes> FieldTypes::Parse(std::string_view declarations) {
  FieldTypes types;
  const std::vector<std::string> entries =
      absl::StrSplit(std::string(declarations), ',', absl::SkipWhitespace());
  for (const std::string& entry : entries) {
    const size_t colon = entry.rfind(':');
    const std::string kind_name = absl::AsciiStrToLower(WithoutSpaces(entry.substr(colon + 1)));
    const auto* known = std::ranges::find(kKindNames, kind_name);
    if (colon == std::string::npos || known == std::end(kKindNames)) {
      return Error(kInvalidConfig,
                   "{} is not FIELD:TYPE, with auto, string, integer, double, bytes or json",
                   Quote(WithoutSpaces(entry)));
    }
    const std::string field = WithoutSpaces(entry.substr(0, colon));
    const auto kind = static_cast<Kind>(known - kKindNames);
    if (!types.declared_.emplace(field, kind).second) {
      return Error(kInvalidConfig, "the field {} is declared twice", Quote(field));
    }
    if (field == "*") types.others_ = kind;
  }
  return types;
}

FieldTypes::Kind FieldTypes::KindOf(std::string_view field) const {
  const auto found = declared_.find(field);
  return found == declared_.end() ? others_ : found->second;
}

void FieldTypes::Decode(std::string_view field, std::string_view text, ValueWriter& out) const {
  // Undeclared text is a number only if writing the number gives that text: "007" is not one.
  const Kind kind = KindOf(field);
  if (kind == Kind::kAuto || kind == Kind::kInteger) {
    const std::optional<int64_t> number = WholeTextAs<int64_t>(text);
    if (number && (kind == Kind::kInteger || std::to_string(*number) == text)) {
      return out.Int(*number);
    }
  }
  if (kind == Kind::kAuto || kind == Kind::kDouble) {
    const std::optional<double> number = WholeTextAs<double>(text);
    if (number && (kind == Kind::kDouble || DecimalText(*number) == text)) {
      return out.Double(*number);
    }
  }
  if (kind == Kind::kJson) {
    const absl::StatusOr<Value> value = ParseJson(text);
    if (value.ok() && !value->view().is_nil()) return out.Append(*value);
  }
  kind == Kind::kBytes ? out.Bytes(text) : out.String(text);
}

absl::StatusOr<std::string> FieldTypes::Encode(std::string_view field, ValueView value) const {
  const Kind kind = KindOf(field);
  if (kind == Kind::kJson) return ToJson(value);

  constexpr int64_t kExactInDouble = int64_t{1} << 53;
  const bool numeric = kind == Kind::kAuto || kind == Kind::kInteger || kind == Kind::kDouble;
  std::optional<std::string> text;
  if (value.is(Type::kInt) && numeric) {
    const int64_t number = value.as_int();
    if (kind != Kind::kDouble || (number >= -kExactInDouble && number <= kExactInDouble)) {
      return std::to_string(number);
    }
  } else if (value.is(Type::kDouble)) {
    text = DecimalText(value.as_double());
  } else if (value.is(Type::kBytes) ||
             (value.is(Type::kString) && (kind == Kind::kAuto || kind == Kind::kString))) {
    text = value.as_string();
  }
  if (text) {
    ValueWriter read_back;
    Decode(field, *text, read_back);
    if (read_back.view() == value) return *std::move(text);
  }
  return WithFact(
      Error(kInvalidValue,
            "the field {} has type {}, so this {} would not be read back the same: "
            "declare another type for it in field-types",
            Quote(field), kKindNames[static_cast<size_t>(kind)], TypeName(value.type())),
      "bin", field);
}

}  // namespace perigee::redis
