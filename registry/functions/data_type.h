// The types of namespaced functions' parameters and results. They have Presto's names and
// coercions, and are judged against values, since records have no schema.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "record/value_writer.h"

namespace perigee {

class DataType {
 public:
  enum class Kind : uint8_t {
    kAny,
    kBoolean,
    // Each of these coerces to those after it.
    kTinyint,
    kSmallint,
    kInteger,
    kBigint,
    kDecimal,
    kReal,
    kDouble,
    // Their values are strings.
    kVarchar,
    kChar,
    kDate,
    kTimestamp,
    kTimestampWithZone,
    kTime,
    kTimeWithZone,

    kVarbinary,
    kGeoJson,
    kArray,
    kMap,
  };
  // How well a value suits a type, from worst to best. Null is coerced to every type.
  enum class Fit : uint8_t { kNone, kCoerced, kGeneric, kExact };

  DataType() = default;  // any

  // Such as "bigint", "varchar(20)" or "map(varchar, array(double))". Lengths and precisions are
  // dropped. Fails with kInvalidRequest.
  static absl::StatusOr<DataType> Parse(std::string_view text);
  // "(type, ...)".
  static absl::StatusOr<std::vector<DataType>> ParseList(std::string_view text);
  // The type that an error gives for a value. An integer's is `integer` if it has 32 bits.
  static std::string NameOf(ValueView value);

  Kind kind() const { return kind_; }
  std::string ToString() const;

  Fit FitOf(ValueView value) const;
  // Whether `other` is this type, or coerces to it.
  bool Accepts(const DataType& other) const;

  // Whether Convert may change a value that fits: integers become doubles where those are wanted.
  bool Converts(ValueView value) const {
    return holds_doubles_ && (value.is(Type::kInt) || value.depth() > 0);
  }
  void Convert(ValueView value, ValueWriter& out) const;

 private:
  bool Read(std::string_view& text, int depth);
  Fit FitOfInteger(int64_t number) const;
  Fit FitOfItems(const ListView& items) const;

  Kind kind_ = Kind::kAny;
  bool holds_doubles_ = false;
  std::vector<DataType> items_;  // An array's element; a map's key and value.
};

}  // namespace perigee
