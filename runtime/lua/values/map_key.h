#pragma once

#include <compare>
#include <cstdint>
#include <string_view>

#include "record/value.h"
#include "runtime/lua/values/object.h"

namespace perigee::lua {

// Whether the Lua value can be a map's key. A whole float becomes its integer, in place.
bool IsOtherKeyAt(lua_State* state, int index);
inline bool IsKeyAt(lua_State* state, int index) {
  const TValue* value = ValueAt(state, index);
  return ttisinteger(value) || ttisshrstring(value) || IsOtherKeyAt(state, index);
}

[[noreturn]] void RefuseKey(lua_State* state, int index);
inline void CheckKeyAt(lua_State* state, int index) {
  if (!IsKeyAt(state, index)) RefuseKey(state, index);
}

// An integer, or a view of a string or of plain bytes. Ordered as CompareKeys orders values.
class MapKey {
 public:
  explicit MapKey(int64_t integer) : number_(integer), type_(Type::kInt) {}
  static MapKey Of(ValueView key) {
    return key.is(Type::kInt) ? MapKey(key.as_int()) : MapKey(key.type(), key.as_string());
  }
  // `key` has passed IsKeyAt.
  static MapKey Of(const TValue* key) {
    if (ttisinteger(key)) return MapKey(ivalue(key));
    if (ttisstring(key)) return {Type::kString, TextOf(key)};
    return {Type::kBytes, reinterpret_cast<const Blob*>(getudatamem(uvalue(key)))->content};
  }

  Type type() const { return type_; }
  bool is_number() const { return type_ == Type::kInt; }
  int64_t number() const { return number_; }
  std::string_view text() const { return {data_, size_}; }

  void Push(lua_State* state) const;
  void Write(ValueWriter& out) const;
  // Searches the entries from `from` on.
  MapView::Position LocateIn(const MapView& map, size_t from = 0) const;

  friend std::strong_ordering operator<=>(const MapKey& a, const MapKey& b) {
    if (a.type_ != b.type_) return a.type_ <=> b.type_;
    if (a.is_number()) return a.number_ <=> b.number_;
    // Keys are short and mostly differ early, where memcmp costs more than the comparison.
    constexpr size_t kShortKey = 12;
    const size_t shared = a.size_ < b.size_ ? a.size_ : b.size_;
    if (shared > kShortKey) return a.text() <=> b.text();
    for (size_t i = 0; i < shared; ++i) {
      if (a.data_[i] == b.data_[i]) continue;
      return static_cast<uint8_t>(a.data_[i]) <=> static_cast<uint8_t>(b.data_[i]);
    }
    return a.size_ <=> b.size_;
  }

 private:
  MapKey(Type of_type, std::string_view content)
      : data_(content.data()), size_(static_cast<uint32_t>(content.size())), type_(of_type) {}

  union {
    int64_t number_;
    const char* data_;
  };
  uint32_t size_ = 0;
  Type type_;
};

}  // namespace perigee::lua
