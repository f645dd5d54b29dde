// `bytes` and `geojson`. As in Aerospike, a wrong number of arguments or a number out of range is
// answered, not raised: getters give nothing, setters false.

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "base/text.h"
#include "runtime/lua/api/libraries.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/display.h"

namespace perigee::lua {
namespace {

constexpr size_t kMaxVarIntBytes = 5;

enum class Target : bool { kAtPosition, kAtEnd };

Blob& TheBytes(lua_State* state) { return Check<Blob>(state, 1, Kind::kBytes); }

int Answer(lua_State* state, bool answer) {
  lua_pushboolean(state, answer ? 1 : 0);
  return 1;
}

int AnswerCount(lua_State* state, size_t count) {
  lua_pushinteger(state, static_cast<lua_Integer>(count));
  return 1;
}

// An argument that is a length, or with `first` = 1 a position, which becomes an offset.
std::optional<size_t> Extent(lua_State* state, int index, lua_Integer first = 0) {
  const lua_Integer number = IntegerOrZero(state, index);
  if (number < first || number > INT32_MAX) return std::nullopt;
  return static_cast<size_t>(number - first);
}

// A setter's arguments: the bytes, a position unless it appends, and `values` more.
class Setter {
 public:
  Setter(lua_State* state, Target target, int values)
      : state_(state), value_(target == Target::kAtEnd ? 2 : 3) {
    if (lua_gettop(state) != value_ + values - 1) return;
    size_ = TheBytes(state).content.size();
    offset_ = target == Target::kAtEnd ? size_ : Extent(state, 2, 1);
  }

  bool valid() const { return offset_.has_value(); }
  int value() const { return value_; }  // The stack position of the first.
  void Write(std::string_view data) const {
    if (data.empty()) return;
    TheBytes(state_).Write(state_, 1, *offset_, data, std::max(size_, *offset_ + data.size()));
  }

 private:
  lua_State* state_;
  int value_;
  size_t size_ = 0;
  std::optional<size_t> offset_;
};

// What a getter with this many arguments may read: the content from its position on.
std::optional<std::string_view> Readable(lua_State* state, int arguments) {
  if (lua_gettop(state) != arguments) return std::nullopt;
  const std::string_view content = TheBytes(state).content;
  const std::optional<size_t> offset = Extent(state, 2, 1);
  if (!offset || *offset > content.size()) return std::nullopt;
  return content.substr(*offset);
}

template <typename Number, std::endian kOrder>
int GetNumber(lua_State* state) {
  const std::optional<std::string_view> rest = Readable(state, 2);
  std::array<char, sizeof(Number)> raw;
  if (!rest || rest->copy(raw.data(), raw.size()) < raw.size()) return 0;
  if (kOrder != std::endian::native) std::reverse(raw.begin(), raw.end());
  lua_pushinteger(state, std::bit_cast<Number>(raw));
  return 1;
}

template <typename Number, std::endian kOrder, Target kTarget>
int SetNumber(lua_State* state) {
  const Setter setter(state, kTarget, 1);
  if (!setter.valid()) return Answer(state, false);
  const lua_Integer number = IntegerOrZero(state, setter.value());
  if (!std::in_range<Number>(number)) return Answer(state, false);
  auto raw = std::bit_cast<std::array<char, sizeof(Number)>>(static_cast<Number>(number));
  if (kOrder != std::endian::native) std::reverse(raw.begin(), raw.end());
  setter.Write({raw.data(), raw.size()});
  return Answer(state, true);
}

int GetVarInt(lua_State* state) {
  const std::string_view rest = Readable(state, 2).value_or("").substr(0, kMaxVarIntBytes);
  uint32_t number = 0;
  for (size_t i = 0; i < rest.size(); ++i) {
    number |= static_cast<uint32_t>(rest[i] & 0x7f) << (7 * i);
    if ((rest[i] & 0x80) == 0) return AnswerCount(state, number) + AnswerCount(state, i + 1);
  }
  return 0;
}

template <Target kTarget>
int SetVarInt(lua_State* state) {
  const Setter setter(state, kTarget, 1);
  if (!setter.valid()) return AnswerCount(state, 0);
  const lua_Integer number = IntegerOrZero(state, setter.value());
  if (!std::in_range<int32_t>(number)) return AnswerCount(state, 0);
  std::array<char, kMaxVarIntBytes> raw;
  size_t size = 0;
  auto rest = static_cast<uint32_t>(number);
  for (; rest >= 0x80; rest >>= 7) raw[size++] = static_cast<char>(rest | 0x80);
  raw[size++] = static_cast<char>(rest);
  setter.Write({raw.data(), size});
  return AnswerCount(state, size);
}

template <Type kType>
int GetRange(lua_State* state) {
  const std::optional<std::string_view> rest = Readable(state, 3);
  const std::optional<size_t> size = rest ? Extent(state, 3) : std::nullopt;
  if (!size || *size > rest->size()) return 0;
  if (kType == Type::kString) {
    PushText(state, rest->substr(0, *size));
  } else {
    PushBlob(state, Kind::kBytes, rest->substr(0, *size));
  }
  return 1;
}

template <Target kTarget>
int SetString(lua_State* state) {
  const Setter setter(state, kTarget, 1);
  if (!setter.valid() || lua_isnil(state, setter.value())) return Answer(state, false);
  const std::string_view text = CheckText(state, setter.value());
  setter.Write(text);
  return Answer(state, kTarget == Target::kAtPosition || !text.empty());
}

template <Target kTarget>
int SetBytes(lua_State* state) {
  const Setter setter(state, kTarget, 2);
  if (!setter.valid()) return Answer(state, false);
  const std::string_view source = Check<Blob>(state, setter.value(), Kind::kBytes).content;
  const std::optional<size_t> size = Extent(state, setter.value() + 1);
  if (!size || (kTarget == Target::kAtPosition && *size > source.size())) {
    return Answer(state, false);
  }
  setter.Write(source.substr(0, *size));
  return Answer(state, true);
}

int BytesLength(lua_State* state) { return AnswerCount(state, TheBytes(state).content.size()); }

int BytesSize(lua_State* state) {
  return lua_gettop(state) == 1 ? BytesLength(state) : AnswerCount(state, 0);
}

int BytesSetSize(lua_State* state) {
  if (lua_gettop(state) != 2) return Answer(state, false);
  const std::optional<size_t> size = Extent(state, 2);
  if (size) TheBytes(state).Write(state, 1, *size, "", *size);
  return Answer(state, size.has_value());
}

int BytesGetType(lua_State* state) {
  return lua_gettop(state) == 1 ? AnswerCount(state, TheBytes(state).subtype) : 0;
}

int BytesSetType(lua_State* state) {
  if (lua_gettop(state) != 2) return Answer(state, false);
  Blob& blob = TheBytes(state);
  const lua_Integer type = IntegerOrZero(state, 2);
  if (type < 1 || type > UINT8_MAX) return Answer(state, false);
  // Aerospike keeps the subtypes of its client languages, Java's to Erlang's, and HyperLogLog's.
  const bool kept = (type >= 7 && type <= 12) || type == 18;
  blob.BeginChange(state, Object::kIrreversible);
  blob.subtype = static_cast<uint8_t>(type);
  blob.stored_subtype = kept ? blob.subtype : kPlainBytes;
  return Answer(state, true);
}

int BytesAssign(lua_State* state) {
  SetNumber<uint8_t, std::endian::big, Target::kAtPosition>(state);
  if (lua_toboolean(state, -1) != 0) return 0;
  const lua_Integer position = IntegerOrZero(state, 2);
  if (position > INT32_MAX) {
    Raise(state, "cannot set byte %I: the last position is %d", position, INT32_MAX);
  }
  Raise(state, "cannot set byte %I to %I: positions start at 1, and values are 0 to 255", position,
        IntegerOrZero(state, 3));
}

int BytesToString(lua_State* state) {
  TheBytes(state);
  return Display(state);
}

int BytesConstruct(lua_State* state) {
  if (lua_gettop(state) > 2) {
    lua_pushnil(state);
  } else if (lua_type(state, 2) == LUA_TSTRING && lua_isnumber(state, 2) == 0) {
    PushBlob(state, Kind::kBytes, CheckText(state, 2));
  } else {
    IntegerOrZero(state, 2);  // A capacity.
    PushBlob(state, Kind::kBytes, "");
  }
  return 1;
}

// Adds get_NAME, set_NAME and append_NAME to the table on top.
void AddAccessors(lua_State* state, const char* name, lua_CFunction get, lua_CFunction set,
                  lua_CFunction append) {
  for (const auto& [verb, function] : {std::pair("get", get), {"set", set}, {"append", append}}) {
    lua_pushfstring(state, "%s_%s", verb, name);
    lua_pushcfunction(state, function);
    lua_rawset(state, -3);
  }
}

template <typename Number, std::endian kOrder = std::endian::big>
void AddNumberAccessors(lua_State* state, const char* name) {
  AddAccessors(state, name, GetNumber<Number, kOrder>,
               SetNumber<Number, kOrder, Target::kAtPosition>,
               SetNumber<Number, kOrder, Target::kAtEnd>);
}

template <typename Number>
void AddIntegerAccessors(lua_State* state, const std::string& name) {
  AddNumberAccessors<Number>(state, name.c_str());
  AddNumberAccessors<Number>(state, (name + "_be").c_str());
  AddNumberAccessors<Number, std::endian::little>(state, (name + "_le").c_str());
}

int GeoJsonConstruct(lua_State* state) {
  if (lua_gettop(state) != 2 || lua_isnil(state, 2)) {
    lua_pushnil(state);
    return 1;
  }
  const std::string_view text = CheckText(state, 2);
  if (!IsUtf8(text)) Raise(state, "GeoJSON must be UTF-8");
  PushBlob(state, Kind::kGeoJson, text);
  return 1;
}

int GeoJsonToString(lua_State* state) {
  Check<Blob>(state, 1, Kind::kGeoJson);
  return Display(state);
}

}  // namespace

void OpenBytes(lua_State* state) {
  static constexpr luaL_Reg kMetamethods[] = {{"__index", GetNumber<uint8_t, std::endian::big>},
                                              {"__newindex", BytesAssign},
                                              {"__len", BytesLength},
                                              {"__tostring", Display},
                                              {}};
  static constexpr luaL_Reg kFunctions[] = {{"size", BytesSize},         {"set_size", BytesSetSize},
                                            {"get_type", BytesGetType},  {"set_type", BytesSetType},
                                            {"tostring", BytesToString}, {}};
  DefineKind(state, Kind::kBytes, kMetamethods, "Bytes");
  DefineLibrary(state, "bytes", kFunctions, BytesConstruct);
  lua_getglobal(state, "bytes");
  AddNumberAccessors<uint8_t>(state, "byte");
  AddIntegerAccessors<int16_t>(state, "int16");
  AddIntegerAccessors<int32_t>(state, "int32");
  AddIntegerAccessors<int64_t>(state, "int64");
  using enum Target;
  AddAccessors(state, "var_int", GetVarInt, SetVarInt<kAtPosition>, SetVarInt<kAtEnd>);
  AddAccessors(state, "string", GetRange<Type::kString>, SetString<kAtPosition>, SetString<kAtEnd>);
  AddAccessors(state, "bytes", GetRange<Type::kBytes>, SetBytes<kAtPosition>, SetBytes<kAtEnd>);
  lua_pop(state, 2);
}

void OpenGeoJson(lua_State* state) {
  static constexpr luaL_Reg kMetamethods[] = {{"__tostring", Display}, {}};
  static constexpr luaL_Reg kFunctions[] = {{"tostring", GeoJsonToString}, {}};
  DefineKind(state, Kind::kGeoJson, kMetamethods);
  lua_pop(state, 1);
  DefineLibrary(state, "geojson", kFunctions, GeoJsonConstruct);
}

}  // namespace perigee::lua
