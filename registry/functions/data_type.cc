#include "registry/functions/data_type.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.h"

namespace perigee {
namespace {

using TypeKind = DataType::Kind;

constexpr int kMaxTypeDepth = 8;

// A kind's first name is the one that is shown.
constexpr std::array<std::pair<std::string_view, TypeKind>, 29> kDataTypeNames = {{
    {"any", TypeKind::kAny},
    {"json", TypeKind::kAny},
    {"boolean", TypeKind::kBoolean},
    {"tinyint", TypeKind::kTinyint},
    {"smallint", TypeKind::kSmallint},
    {"integer", TypeKind::kInteger},
    {"int", TypeKind::kInteger},
    {"bigint", TypeKind::kBigint},
    {"decimal", TypeKind::kDecimal},
    {"numeric", TypeKind::kDecimal},
    {"number", TypeKind::kDecimal},
    {"real", TypeKind::kReal},
    {"double", TypeKind::kDouble},
    {"double precision", TypeKind::kDouble},
    {"varchar", TypeKind::kVarchar},
    {"string", TypeKind::kVarchar},
    {"char", TypeKind::kChar},
    {"date", TypeKind::kDate},
    {"timestamp", TypeKind::kTimestamp},
    {"timestamp with time zone", TypeKind::kTimestampWithZone},
    {"time", TypeKind::kTime},
    {"time with time zone", TypeKind::kTimeWithZone},
    {"varbinary", TypeKind::kVarbinary},
    {"bytes", TypeKind::kVarbinary},
    {"geojson", TypeKind::kGeoJson},
    {"array", TypeKind::kArray},
    {"list", TypeKind::kArray},
    {"map", TypeKind::kMap},
    {"object", TypeKind::kMap},
}};

bool Between(TypeKind kind, TypeKind first, TypeKind last) { return first <= kind && kind <= last; }

bool TakeSymbol(std::string_view& text, char symbol) {
  if (text.starts_with(' ')) text.remove_prefix(1);
  if (!text.starts_with(symbol)) return false;
  text.remove_prefix(1);
  return true;
}

// In lower case, with single spaces.
std::string PlainTypeText(std::string_view text) {
  std::string plain = absl::AsciiStrToLower(std::string(text));
  std::ranges::replace_if(plain, absl::ascii_isspace, ' ');
  absl::RemoveExtraAsciiWhitespace(&plain);
  return plain;
}

}  // namespace

absl::StatusOr<DataType> DataType::Parse(std::string_view text) {
  const std::string plain = PlainTypeText(text);
  std::string_view rest = plain;
  if (DataType type; type.Read(rest, 0) && rest.empty()) return type;
  return Error(kInvalidRequest,
               "{} is not a type, such as boolean, integer, bigint, double, varchar, varbinary, "
               "array(TYPE), map(TYPE, TYPE) or any",
               Quote(text));
}

absl::StatusOr<std::vector<DataType>> DataType::ParseList(std::string_view text) {
  const std::string plain = PlainTypeText(text);
  std::string_view rest = plain;
  std::vector<DataType> types;
  bool valid = TakeSymbol(rest, '(');
  while (valid && !TakeSymbol(rest, ')')) {
    valid = (types.empty() || TakeSymbol(rest, ',')) && types.emplace_back().Read(rest, 0);
  }
  if (valid && rest.empty()) return types;
  return Error(kInvalidRequest, "{} is not a list of types, such as (bigint, varchar)",
               Quote(text));
}

bool DataType::Read(std::string_view& text, int depth) {
  std::string_view name = text.substr(0, text.find_first_of("(),"));
  text.remove_prefix(name.size());
  if (name.starts_with(' ')) name.remove_prefix(1);
  if (name.ends_with(' ')) name.remove_suffix(1);
  const auto* const named =
      std::ranges::find(kDataTypeNames, name, &std::pair<std::string_view, Kind>::first);
  if (named == kDataTypeNames.end() || depth > kMaxTypeDepth) return false;
  kind_ = named->second;
  holds_doubles_ = kind_ == Kind::kReal || kind_ == Kind::kDouble;
  items_.resize(kind_ == Kind::kArray ? 1 : kind_ == Kind::kMap ? 2 : 0);
  if (!TakeSymbol(text, '(')) return true;

  if (kind_ == Kind::kVarchar || kind_ == Kind::kChar || kind_ == Kind::kDecimal) {
    text.remove_prefix(std::min(text.find_first_not_of("0123456789, "), text.size()));
  } else if (items_.empty() || !items_[0].Read(text, depth + 1) ||
             (items_.size() == 2 && !(TakeSymbol(text, ',') && items_[1].Read(text, depth + 1)))) {
    return false;
  }
  holds_doubles_ = !items_.empty() && items_.back().holds_doubles_;
  return TakeSymbol(text, ')');
}

std::string DataType::ToString() const {
  std::string text(
      std::ranges::find(kDataTypeNames, kind_, &std::pair<std::string_view, Kind>::second)->first);
  for (const DataType& item : items_) {
    text.append(&item == items_.data() ? "(" : ", ").append(item.ToString());
  }
  return items_.empty() ? text : text + ")";
}

std::string DataType::NameOf(ValueView value) {
  // In the order of Type.
  static constexpr std::array<std::string_view, 9> kNames = {
      "null", "boolean", "integer", "double", "varchar", "varbinary", "geojson", "array", "map"};
  const auto outer_name = [](ValueView one) -> std::string_view {
    const bool big = one.is(Type::kInt) && !std::in_range<int32_t>(one.as_int());
    return big ? "bigint" : kNames[static_cast<size_t>(one.type())];
  };
  std::string text(outer_name(value));
  if (value.depth() == 0 || ListView(value).empty()) return text;
  const ListView items(value);
  const size_t parts = value.is(Type::kMap) ? 2 : 1;
  for (size_t part = 0; part < parts; ++part) {
    std::set<std::string_view> names;
    for (size_t i = part; i < items.size(); i += parts) names.insert(outer_name(items[i]));
    text += part == 0 ? "(" : ", ";
    for (const std::string_view name : names) {
      text.append(name == *names.begin() ? "" : "|").append(name);
    }
  }
  return text + ")";
}

DataType::Fit DataType::FitOf(ValueView value) const {
  if (kind_ == Kind::kAny) return Fit::kGeneric;
  const auto fit = [this](Kind exact, Kind first, Kind last) {
    return kind_ == exact ? Fit::kExact : Between(kind_, first, last) ? Fit::kCoerced : Fit::kNone;
  };
  const auto only = [this](Kind exact) { return kind_ == exact ? Fit::kExact : Fit::kNone; };
  switch (value.type()) {
    case Type::kNil:
      return Fit::kCoerced;
    case Type::kBool:
      return only(Kind::kBoolean);
    case Type::kInt:
      return FitOfInteger(value.as_int());
    case Type::kDouble:
      return fit(Kind::kDouble, Kind::kDecimal, Kind::kReal);
    case Type::kString:
      return fit(Kind::kVarchar, Kind::kChar, Kind::kTimeWithZone);
    case Type::kBytes:
      return only(Kind::kVarbinary);
    case Type::kGeoJson:
      return only(Kind::kGeoJson);
    case Type::kList:
      return kind_ == Kind::kArray ? FitOfItems(ListView(value)) : Fit::kNone;
    case Type::kMap:
      return kind_ == Kind::kMap ? FitOfItems(ListView(value)) : Fit::kNone;
  }
  return Fit::kNone;
}

DataType::Fit DataType::FitOfInteger(int64_t number) const {
  const Kind exact = std::in_range<int32_t>(number) ? Kind::kInteger : Kind::kBigint;
  if (kind_ == exact) return Fit::kExact;
  // There are no casts, so a narrow type takes whatever it can hold.
  const Kind narrowest = std::in_range<int8_t>(number)    ? Kind::kTinyint
                         : std::in_range<int16_t>(number) ? Kind::kSmallint
                                                          : exact;
  return Between(kind_, narrowest, Kind::kDouble) ? Fit::kCoerced : Fit::kNone;
}

DataType::Fit DataType::FitOfItems(const ListView& items) const {
  if (items_.front().kind_ == Kind::kAny && items_.back().kind_ == Kind::kAny) return Fit::kGeneric;
  Fit worst = items.empty() ? Fit::kCoerced : Fit::kExact;
  for (size_t i = 0; i < items.size() && worst != Fit::kNone; ++i) {
    worst = std::min(worst, items_[i & (items_.size() - 1)].FitOf(items[i]));
  }
  return worst;
}

bool DataType::Accepts(const DataType& other) const {
  if (kind_ == Kind::kAny) return true;
  if (kind_ == other.kind_) {
    return std::ranges::equal(items_, other.items_, &DataType::Accepts);
  }
  const auto widens = [&](Kind first, Kind last) {
    return Between(other.kind_, first, last) && Between(kind_, other.kind_, last);
  };
  return widens(Kind::kTinyint, Kind::kDouble) || widens(Kind::kDate, Kind::kTimestampWithZone) ||
         widens(Kind::kTime, Kind::kTimeWithZone) ||
         (kind_ == Kind::kChar && other.kind_ == Kind::kVarchar);
}

void DataType::Convert(ValueView value, ValueWriter& out) const {
  if (!Converts(value)) {
    out.Append(value);
  } else if (value.is(Type::kInt)) {
    out.Double(static_cast<double>(value.as_int()));
  } else if (value.is(Type::kList)) {
    out.BeginList();
    for (const ValueView item : value.as_list()) items_[0].Convert(item, out);
    out.EndList();
  } else {
    out.BeginMap();
    for (const auto [key, item] : value.as_map()) {
      out.Append(key);
      items_[1].Convert(item, out);
    }
    out.EndSortedMap();
  }
}

}  // namespace perigee
