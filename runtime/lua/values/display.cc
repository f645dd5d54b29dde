#include "runtime/lua/values/display.h"

#include <array>
#include <charconv>

#include "runtime/lua/values/convert.h"

namespace perigee::lua {
namespace {

void AddText(luaL_Buffer& out, std::string_view text) {
  luaL_addlstring(&out, text.data(), text.size());
}

template <typename Number, typename... Format>
void AddNumber(luaL_Buffer& out, Number number, Format... format) {
  std::array<char, 32> text;
  AddText(out, {text.data(), std::to_chars(text.begin(), text.end(), number, format...).ptr});
}

void AddHex(luaL_Buffer& out, std::string_view bytes) {
  if (bytes.empty()) return AddText(out, "Bytes()");
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  for (const char byte : bytes) {
    const std::array<char, 3> text = {kDigits[byte >> 4 & 15], kDigits[byte & 15], ' '};
    AddText(out, {text.data(), text.size()});
  }
  luaL_buffsub(&out, 1);
}

void AddValue(luaL_Buffer& out, ValueView value) {
  lua_poll(out.L);
  switch (value.type()) {
    case Type::kNil:
      return AddText(out, "NIL");
    case Type::kBool:
      return AddText(out, value.as_bool() ? "true" : "false");
    case Type::kInt:
      return AddNumber(out, value.as_int());
    case Type::kDouble:
      return AddNumber(out, value.as_double(), std::chars_format::general, 16);
    case Type::kBytes:
      return AddHex(out, value.as_string());
    case Type::kString:
    case Type::kGeoJson:
      AddText(out, "\"");
      AddText(out, value.as_string());
      return AddText(out, "\"");
    case Type::kList:
    case Type::kMap:
      const bool is_map = value.is(Type::kMap);
      const ListView items(value);
      AddText(out, is_map ? "{" : "[");
      for (size_t i = 0; i < items.size(); ++i) {
        if (i > 0) AddText(out, is_map && i % 2 == 1 ? ":" : ", ");
        AddValue(out, items[i]);
      }
      return AddText(out, is_map ? "}" : "]");
  }
}

size_t PackedIntegerBytes(int64_t number) {
  if (number >= -32 && number <= INT8_MAX) return 1;
  if (number >= INT8_MIN && number <= UINT8_MAX) return 2;
  if (number >= INT16_MIN && number <= UINT16_MAX) return 3;
  return number >= INT32_MIN && number <= UINT32_MAX ? 5 : 9;
}

size_t PackedBytes(ValueView value) {
  if (value.is(Type::kInt)) return PackedIntegerBytes(value.as_int());
  if (value.is(Type::kDouble)) return 9;
  if (value.type() < Type::kString) return 1;
  if (value.type() < Type::kList) {
    const size_t size = value.as_string().size() + 1;  // Aerospike adds a type byte.
    return size + (size < 32 ? 1 : size <= UINT8_MAX ? 2 : size <= UINT16_MAX ? 3 : 5);
  }
  const ListView items(value);
  const size_t count = value.is(Type::kMap) ? items.size() / 2 : items.size();
  size_t size = count < 16 ? 1 : count <= UINT16_MAX ? 3 : 5;
  for (const ValueView item : items) size += PackedBytes(item);
  return size;
}

ValueView EncodeArgument(lua_State* state) {
  Host& host = Host::Of(state);
  lua_pushvalue(state, 1);
  const ValueView value = Encoder(state, host.Scratch()).Encode();
  host.NeedRoom(value.encoded().size());
  return value;
}

}  // namespace

int Display(lua_State* state) {
  const Blob* bytes = To<Blob>(state, 1, Kind::kBytes);
  const ValueView value = bytes == nullptr ? EncodeArgument(state) : ValueView();
  luaL_Buffer out;
  luaL_buffinit(state, &out);
  if (bytes != nullptr) {
    AddHex(out, bytes->content);  // Whatever type they would be stored as.
  } else {
    AddValue(out, value);
  }
  luaL_pushresult(&out);
  return 1;
}

int PackedSize(lua_State* state) {
  lua_pushinteger(state, static_cast<lua_Integer>(PackedBytes(EncodeArgument(state))));
  return 1;
}

}  // namespace perigee::lua
