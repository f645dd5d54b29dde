#include "record/value.h"

#include <algorithm>
#include <array>

#include "record/value_writer.h"

namespace perigee {
namespace {

// Keys are short and mostly differ early, where a call to memcmp costs more than the comparison.
int CompareText(std::string_view a, std::string_view b) {
  constexpr size_t kInlineBytes = 12;
  const size_t shared = std::min(a.size(), b.size());
  if (shared > kInlineBytes) return a.compare(b);
  for (size_t i = 0; i < shared; ++i) {
    if (a[i] != b[i]) return static_cast<uint8_t>(a[i]) - static_cast<uint8_t>(b[i]);
  }
  return static_cast<int>(a.size() > b.size()) - static_cast<int>(a.size() < b.size());
}

// `order(key)` says how a stored key compares with the one sought.
template <typename Order>
MapView::Position Search(const MapView& map, Order order) {
  size_t low = 0;
  size_t high = map.size();
  while (low < high) {
    const size_t middle = (low + high) / 2;
    const int comparison = order(map.key_at(middle));
    if (comparison == 0) return {middle, true};
    if (comparison < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return {low, false};
}

template <typename Write>
Value Scalar(Write write) {
  ValueWriter writer;
  write(writer);
  return Value(writer.view());
}

}  // namespace

std::string_view TypeName(Type type) {
  static constexpr std::array<std::string_view, 9> kNames = {
      "nil", "boolean", "integer", "double", "string", "bytes", "GeoJSON", "list", "map"};
  return kNames.at(static_cast<size_t>(type));
}

int CompareKeys(ValueView a, ValueView b) {
  if (a.type() != b.type()) return a.type() < b.type() ? -1 : 1;
  if (!a.is(Type::kInt)) return CompareText(a.as_string(), b.as_string());
  const int64_t left = a.as_int();
  const int64_t right = b.as_int();
  return static_cast<int>(left > right) - static_cast<int>(left < right);
}

MapView::Position MapView::Locate(ValueView key) const {
  return Search(*this, [key](ValueView stored) { return CompareKeys(stored, key); });
}

MapView::Position MapView::Locate(std::string_view string_key) const {
  return Search(*this, [string_key](ValueView stored) {
    if (!stored.is(Type::kString)) return stored.type() < Type::kString ? -1 : 1;
    return CompareText(stored.as_string(), string_key);
  });
}

Value Value::Int(int64_t number) {
  return Scalar([&](ValueWriter& writer) { writer.Int(number); });
}

Value Value::Double(double number) {
  return Scalar([&](ValueWriter& writer) { writer.Double(number); });
}

Value Value::String(std::string_view text) {
  Value value;
  value.encoded_[0] = static_cast<char>(Type::kString);
  value.encoded_ += text;
  return value;
}

Value Value::Bytes(std::string_view content) {
  return Scalar([&](ValueWriter& writer) { writer.Bytes(content); });
}

bool IsWellFormed(std::string_view encoded) {
  if (encoded.empty()) return false;
  const ValueView value(encoded);
  switch (value.type()) {
    case Type::kNil:
    case Type::kBool:
      return encoded.size() == 1;
    case Type::kInt:
      return encoded.size() <= 9;
    case Type::kDouble:
      return encoded.size() == 9;
    case Type::kString:
    case Type::kGeoJson:
      return true;
    case Type::kBytes:
      return encoded.size() >= 2;
    case Type::kList:
    case Type::kMap:
      break;
    default:
      return false;
  }

  const size_t width = static_cast<uint8_t>(encoded[0]) >> 4;
  if ((width != 1 && width != 2 && width != 4) || encoded.size() < 2 + width) return false;
  uint32_t count = 0;
  std::memcpy(&count, encoded.data() + encoded.size() - width, width);
  const size_t overhead = 2 + (size_t{count} + 1) * width;
  const bool is_map = value.is(Type::kMap);
  if (overhead > encoded.size() || (is_map && count % 2 != 0)) return false;

  const ListView items(value);
  size_t start = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t end = items.EndOf(i);
    if (end <= start || end > encoded.size() - overhead) return false;
    const ValueView item = items[i];
    // Depth falls on the way down, which bounds this recursion.
    if (item.type() >= Type::kList && (end - start < 2 || item.depth() >= value.depth())) {
      return false;
    }
    if (!IsWellFormed(item.encoded()) || (is_map && i % 2 == 0 && !IsKey(item))) return false;
    start = end;
  }
  return start == encoded.size() - overhead;
}

}  // namespace perigee
