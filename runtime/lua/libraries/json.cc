// `json`, `cjson` and `cjson.safe`.
#include <algorithm>
#include <cmath>
#include <string>

#include "base/text.h"
#include "record/json_document.h"
#include "record/json_text.h"
#include "runtime/lua/libraries/libraries.h"
#include "runtime/lua/libraries/support.h"
#include "runtime/lua/record_draft.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

namespace dom = simdjson::dom;

constexpr int kMaxJsonDepth = 1000;  // As in lua-cjson.

void PushJson(lua_State* state, dom::element element, int depth);

void EnterJson(lua_State* state, int depth) {
  if (depth >= kMaxJsonDepth) {
    Raise(state, "the JSON is nested deeper than the limit of %d", kMaxJsonDepth);
  }
  luaL_checkstack(state, LUA_MINSTACK, nullptr);
}

void PushJsonArray(lua_State* state, dom::array array, int depth) {
  EnterJson(state, depth);
  PushShaped(state, Shape::kArray, static_cast<int>(array.size()));
  lua_Integer position = 0;
  for (const dom::element item : array) {
    PushJson(state, item, depth + 1);
    lua_rawseti(state, -2, ++position);
  }
}

void PushJsonObject(lua_State* state, dom::object object, int depth) {
  EnterJson(state, depth);
  if (object.size() == 0) return PushShaped(state, Shape::kObject);
  lua_createtable(state, 0, static_cast<int>(object.size()));
  for (const auto [key, value] : object) {
    PushText(state, key);
    PushJson(state, value, depth + 1);
    lua_rawset(state, -3);
  }
}

void PushJson(lua_State* state, dom::element element, int depth) {
  lua_poll(state);
  switch (element.type()) {
    case dom::element_type::STRING:
      return PushText(state, element.get_string().value_unsafe());
    case dom::element_type::INT64:
      return PushInteger(state, element.get_int64().value_unsafe());
    case dom::element_type::DOUBLE:
      return lua_pushnumber(state, element.get_double().value_unsafe());
    case dom::element_type::BOOL:
      return lua_pushboolean(state, element.get_bool().value_unsafe() ? 1 : 0);
    case dom::element_type::NULL_VALUE:
      return PushNull(state);
    case dom::element_type::ARRAY:
      return PushJsonArray(state, element.get_array().value_unsafe(), depth);
    case dom::element_type::OBJECT:
      return PushJsonObject(state, element.get_object().value_unsafe(), depth);
    default:
      Raise(state, "an integer in the JSON does not fit in 64 signed bits");
  }
}

int DecodeJson(lua_State* state) {
  constexpr size_t kParserBytesPerByte = 4;  // What it touches for a usual document.
  const std::string_view text = WithoutBom(CheckContent(state, 1));
  if (text.size() > kMaxRecordBytes) {
    Raise(state, "the JSON is larger than the limit of %d bytes",
          static_cast<int>(kMaxRecordBytes));
  }
  const ScopedCharge charge(state, kParserBytesPerByte * text.size());
  dom::parser spare;
  PushJson(state, Obey(state, ParseJsonDocument(text, kMaxJsonDepth, spare)), 0);
  return 1;
}

// Runs no Lua code.
class JsonEncoder {
 public:
  explicit JsonEncoder(lua_State* state) : state_(state), host_(Host::Of(state)) {}

  void PushTextOf(int index) {
    Write(index, nullptr);
    out_.Flush();
    PushText(state_, text_);
  }

 private:
  void Write(int index, const Nesting* outer) {
    const TValue* value = ValueAt(state_, index);
    if (ttisstring(value)) return WriteString(TextOf(value));
    if (ttisinteger(value)) return WriteInteger(ivalue(value));
    if (ttistable(value)) return WriteTable(index, outer);
    if (ttisfloat(value)) return WriteDouble(fltvalue(value));
    if (ttisboolean(value)) return out_ += ttistrue(value) ? "true" : "false";
    if (ttisnil(value) || IsNull(state_, index)) return out_ += "null";
    WriteHostValue(index);
  }

  void WriteInteger(int64_t number) { AppendDigits(number, out_); }

  void WriteDouble(double number) {
    if (!std::isfinite(number)) Raise(state_, "JSON has no NaN or infinity");
    AppendJsonDouble(number, out_);
  }

  void WriteString(std::string_view text) {
    constexpr size_t kLongText = 64 << 10;
    constexpr size_t kEscapeBytes = 5;
    if (text.size() > kLongText) {
      const auto controls = std::ranges::count_if(text, [](unsigned char c) { return c < ' '; });
      host_.NeedRoom(text_.size() + text.size() + kEscapeBytes * controls);
    }
    if (!AppendJsonString(text, out_)) {
      Raise(state_, "JSON strings are UTF-8, and %s is not", Quote(text).c_str());
    }
  }

  void WriteNumberKey(int index) {
    const TValue* key = ValueAt(state_, index);
    if (!ttisnumber(key)) {
      Raise(state_, "a key in JSON is a string or a number, not a %s", TypeNameAt(state_, index));
    }
    out_ += '"';
    ttisinteger(key) ? WriteInteger(ivalue(key)) : WriteDouble(fltvalue(key));
    out_ += '"';
  }

  void BeginItem(bool first) {
    if (!first) out_ += ',';
    lua_poll(state_);
    host_.NeedRoom(text_.size());
  }

  // The length of the array that the table is; -1 for an object. Like lua-cjson, it fills holes
  // unless they are most of a long array.
  lua_Integer ArrayLength(int table) {
    constexpr lua_Integer kShortArray = 10;
    lua_Integer count = 0;
    lua_Integer last = 0;
    for (lua_pushnil(state_); lua_next(state_, table) != 0; ++count) {
      Pop(state_);
      const TValue* key = TopValue(state_);
      if (!ttisinteger(key) || ivalue(key) < 1) {
        Pop(state_);
        return -1;
      }
      last = std::max(last, ivalue(key));
    }
    const Shape shape = ShapeOf(state_, table);
    if (count == 0) return shape == Shape::kArray ? 0 : -1;
    return shape != Shape::kMap && last <= std::max(kShortArray, 2 * count) ? last : -1;
  }

  void WriteTable(int table, const Nesting* outer) {
    const Nesting nesting(state_, table, outer, kMaxJsonDepth);
    const int next = Top(state_) + 1;
    if (const lua_Integer length = ArrayLength(table); length >= 0) {
      out_ += '[';
      for (lua_Integer i = 1; i <= length; ++i, Pop(state_)) {
        BeginItem(i == 1);
        lua_rawgeti(state_, table, i);
        Write(next, &nesting);
      }
      return out_ += ']';
    }
    out_ += '{';
    bool first = true;
    for (lua_pushnil(state_); lua_next(state_, table) != 0; Pop(state_)) {
      BeginItem(std::exchange(first, false));
      const TValue* key = ValueAt(state_, next);
      ttisstring(key) ? WriteString(TextOf(key)) : WriteNumberKey(next);
      out_ += ':';
      Write(next + 1, &nesting);
    }
    out_ += '}';
  }

  void WriteHostValue(int index) {
    const Object* object = ToObject(state_, index);
    if (IsRecord(ValueAt(state_, index))) {
      RecordDraft::At(state_, index).PushBins();
    } else if (object != nullptr && object->kind <= Kind::kGeoJson) {
      lua_pushvalue(state_, index);
    } else {
      Raise(state_, "JSON has no value of type %s", TypeNameAt(state_, index));
    }
    WriteStored(Encoder(state_, host_.Scratch()).Encode());
  }

  void WriteStored(ValueView value) {
    switch (value.type()) {
      case Type::kNil:
        return out_ += "null";
      case Type::kBool:
        return out_ += value.as_bool() ? "true" : "false";
      case Type::kInt:
        return WriteInteger(value.as_int());
      case Type::kDouble:
        return WriteDouble(value.as_double());
      case Type::kString:
      case Type::kGeoJson:
        return WriteString(value.as_string());
      case Type::kBytes:
        Raise(state_, "JSON has no bytes: encode them with base64 first");
      case Type::kList:
      case Type::kMap:
        return WriteStoredItems(ListView(value), value.is(Type::kMap));
    }
  }

  void WriteStoredItems(const ListView& items, bool is_map) {
    out_ += is_map ? '{' : '[';
    for (size_t i = 0; i < items.size(); ++i) {
      BeginItem(i == 0);
      if (is_map) {
        const ValueView key = items[i++];
        if (key.is(Type::kInt)) out_ += '"';
        WriteStored(key);
        out_ += key.is(Type::kInt) ? "\":" : ":";
      }
      WriteStored(items[i]);
    }
    out_ += is_map ? '}' : ']';
  }

  lua_State* state_;
  Host& host_;
  std::string text_;
  JsonText out_{text_};
};

int EncodeJson(lua_State* state) {
  luaL_checkany(state, 1);
  JsonEncoder(state).PushTextOf(1);
  return 1;
}

// Returns nil and the message in place of raising.
template <lua_CFunction kFunction>
int WithoutRaising(lua_State* state) {
  lua_pushcfunction(state, kFunction);
  lua_insert(state, 1);
  if (lua_pcall(state, Top(state) - 1, 1, 0) == LUA_OK) return 1;
  lua_poll(state);
  lua_pushnil(state);
  lua_insert(state, -2);
  return 2;
}

int PushJsonLibrary(lua_State* state, const luaL_Reg* functions) {
  PushLibrary(state, functions);
  PushNull(state);
  lua_setfield(state, -2, "null");
  PushShape(state, Shape::kArray);
  lua_setfield(state, -2, "array_mt");
  PushShape(state, Shape::kObject);
  lua_setfield(state, -2, "object_mt");
  return 1;
}

}  // namespace

int OpenJson(lua_State* state) {
  static constexpr luaL_Reg kFunctions[] = {
      {"encode", EncodeJson}, {"decode", DecodeJson}, {"new", OpenJson}, {}};
  return PushJsonLibrary(state, kFunctions);
}

int OpenSafeJson(lua_State* state) {
  static constexpr luaL_Reg kFunctions[] = {{"encode", WithoutRaising<EncodeJson>},
                                            {"decode", WithoutRaising<DecodeJson>},
                                            {"new", OpenSafeJson},
                                            {}};
  return PushJsonLibrary(state, kFunctions);
}

}  // namespace perigee::lua
