#include "runtime/lua/libraries/protobuf/fields.h"

#include <google/protobuf/descriptor.h>

#include <string>
#include <utility>

#include "base/text.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

using Field = pb::FieldDescriptor;

template <typename Integer>
int64_t CheckFieldInteger(lua_State* state, int index, const Field& field) {
  if (!ttisnumber(ValueAt(state, index))) RaiseWrongType(state, index, field, "an integer");
  int is_whole = 0;
  const lua_Integer number = lua_tointegerx(state, index, &is_whole);
  if (is_whole == 0 || !std::in_range<Integer>(number)) {
    Raise(state, "%s does not fit the %s field %s", luaL_tolstring(state, index, nullptr),
          field.type_name(), field.full_name().c_str());
  }
  return number;
}

int64_t CheckFieldEnum(lua_State* state, int index, const Field& field) {
  const pb::EnumDescriptor& type = *field.enum_type();
  const pb::EnumValueDescriptor* value = nullptr;
  if (ttisstring(ValueAt(state, index))) {
    value = type.FindValueByName(std::string(CheckText(state, index)));
  } else {
    const int64_t number = CheckFieldInteger<int32_t>(state, index, field);
    if (IsProto3(field)) return number;  // Its enums are open.
    value = type.FindValueByNumber(static_cast<int>(number));
  }
  if (value != nullptr) return value->number();
  Raise(state, "enum %s has no value %s", type.full_name().c_str(),
        Quote(luaL_tolstring(state, index, nullptr)).c_str());
}

std::string_view CheckFieldText(lua_State* state, int index, const Field& field) {
  const bool is_bytes = field.type() == Field::TYPE_BYTES;
  if (const Blob* bytes = To<Blob>(state, index, Kind::kBytes); bytes != nullptr && is_bytes) {
    return bytes->content;
  }
  if (!ttisstring(ValueAt(state, index))) RaiseWrongType(state, index, field, "a string");
  const std::string_view text = CheckText(state, index);
  if (!is_bytes && IsProto3(field) && !IsUtf8(text)) {
    Raise(state, "field %s takes only UTF-8", field.full_name().c_str());
  }
  return text;
}

}  // namespace

bool IsProto3(const Field& field) {
  return field.file()->syntax() == pb::FileDescriptor::SYNTAX_PROTO3;
}

const Field* FindField(const pb::Descriptor& type, std::string_view key) {
  if (!key.starts_with('[') || !key.ends_with(']')) return type.FindFieldByName(std::string(key));
  const Field* extension =
      type.file()->pool()->FindExtensionByName(std::string(key.substr(1, key.size() - 2)));
  return extension != nullptr && extension->containing_type() == &type ? extension : nullptr;
}

const Field& CheckField(lua_State* state, const pb::Descriptor& type, int key) {
  const TValue* name = ValueAt(state, key);
  if (const Field* field = ttisstring(name) ? FindField(type, TextOf(name)) : nullptr)
    return *field;
  Raise(state, "message %s has no field %s", type.full_name().c_str(),
        Quote(lua_isstring(state, key) != 0 ? CheckText(state, key) : TypeNameAt(state, key))
            .c_str());
}

void PushKey(lua_State* state, const Field& field) {
  // Lua remembers C strings by their addresses, which spares it hashing them.
  field.is_extension() ? lua_pushfstring(state, "[%s]", field.full_name().c_str())
                       : lua_pushstring(state, field.name().c_str());
}

bool PushField(lua_State* state, int table, const Field& field) {
  PushKey(state, field);
  return lua_rawget(state, table) != LUA_TNIL;
}

void StoreField(lua_State* state, int table, const Field& field) {
  const pb::OneofDescriptor* oneof = field.real_containing_oneof();
  if (oneof != nullptr && !ttisnil(TopValue(state))) {
    for (int i = 0; i < oneof->field_count(); ++i) {
      if (oneof->field(i) == &field) continue;
      lua_pushnil(state);
      StoreField(state, table, *oneof->field(i));
    }
  }
  PushKey(state, field);
  Push(state, ValueAt(state, Top(state) - 1));
  lua_rawset(state, table);
  Pop(state);
}

void PushTableFor(lua_State* state, const Field& field) {
  if (field.is_map()) return PushShaped(state, Shape::kMap);
  PushShaped(state, field.is_repeated() ? Shape::kArray : Shape::kObject);
}

Scalar CheckScalar(lua_State* state, int index, const Field& field) {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return {.integer = CheckFieldInteger<int32_t>(state, index, field)};
    case Field::CPPTYPE_UINT32:
      return {.integer = CheckFieldInteger<uint32_t>(state, index, field)};
    case Field::CPPTYPE_INT64:
    case Field::CPPTYPE_UINT64:
      return {.integer = CheckFieldInteger<int64_t>(state, index, field)};
    case Field::CPPTYPE_ENUM:
      return {.integer = CheckFieldEnum(state, index, field)};
    case Field::CPPTYPE_BOOL:
      if (!lua_isboolean(state, index)) RaiseWrongType(state, index, field, "a boolean");
      return {.integer = lua_toboolean(state, index)};
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_DOUBLE:
      if (!ttisnumber(ValueAt(state, index))) RaiseWrongType(state, index, field, "a number");
      return {.number = lua_tonumber(state, index)};
    default:
      return {.text = CheckFieldText(state, index, field)};
  }
}

Scalar DefaultOf(const Field& field) {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return {.integer = field.default_value_int32()};
    case Field::CPPTYPE_UINT32:
      return {.integer = field.default_value_uint32()};
    case Field::CPPTYPE_INT64:
      return {.integer = field.default_value_int64()};
    case Field::CPPTYPE_UINT64:
      return {.integer = static_cast<int64_t>(field.default_value_uint64())};
    case Field::CPPTYPE_ENUM:
      return {.integer = field.default_value_enum()->number()};
    case Field::CPPTYPE_BOOL:
      return {.integer = field.default_value_bool() ? 1 : 0};
    case Field::CPPTYPE_FLOAT:
      return {.number = field.default_value_float()};
    case Field::CPPTYPE_DOUBLE:
      return {.number = field.default_value_double()};
    default:
      return {.text = field.default_value_string()};
  }
}

void PushScalar(lua_State* state, const Scalar& value, const Field& field, Style style) {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_BOOL:
      return lua_pushboolean(state, static_cast<int>(value.integer));
    case Field::CPPTYPE_FLOAT:
    case Field::CPPTYPE_DOUBLE:
      return lua_pushnumber(state, value.number);
    case Field::CPPTYPE_STRING:
      if (style == Style::kPlain && field.type() == Field::TYPE_BYTES) {
        return PushBlob(state, Kind::kBytes, value.text);
      }
      return PushText(state, value.text);
    case Field::CPPTYPE_ENUM:
      if (style == Style::kPlain) {
        const auto* named = field.enum_type()->FindValueByNumber(static_cast<int>(value.integer));
        if (named != nullptr) return PushText(state, named->name());
      }
      [[fallthrough]];
    default:
      return PushInteger(state, value.integer);
  }
}

void RaiseInvalidData(lua_State* state, MessageType type) {
  Raise(state, "the data is not a valid %s", type.descriptor->full_name().c_str());
}

void CheckMessageSize(lua_State* state, size_t bytes) {
  if (bytes <= kMaxRecordBytes) return;
  Raise(state, "the message is larger than the limit of %d bytes",
        static_cast<int>(kMaxRecordBytes));
}

void RaiseWrongType(lua_State* state, int index, const Field& field, const char* expected) {
  Raise(state, "field %s takes %s, not a value of type %s", field.full_name().c_str(), expected,
        TypeNameAt(state, index));
}

}  // namespace perigee::lua
