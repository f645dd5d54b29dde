// The repeated and map fields of message objects.

#include <google/protobuf/descriptor.h>

#include "runtime/lua/libraries/protobuf/objects.h"
#include "runtime/lua/libraries/protobuf/views.h"

namespace perigee::lua {
namespace {

using Field = pb::FieldDescriptor;

// Returns the item on top, which is of the field or nil. A message's table becomes an object.
int ReturnItem(lua_State* state, const View& view, const Field& field) {
  if (lua_istable(state, -1)) PushObjectView(state, {{view.type.schema, field.message_type()}});
  return 1;
}

lua_Integer LengthOfRepeated(lua_State* state) {
  const auto length = lua_rawlen(state, PushTableOf(state, 1, For::kReading));
  Pop(state);
  return static_cast<lua_Integer>(length);
}

// Stores the value on top, and leaves it there.
void StoreItem(lua_State* state, lua_Integer position) {
  const int table = PushTableOf(state, 1, For::kWriting);
  lua_pushvalue(state, table - 1);
  lua_rawseti(state, table, position);
  Pop(state);
}

int RepeatedAppend(lua_State* state) {
  const View& view = Self(state, kRepeatedName);
  lua_settop(state, 2);
  if (lua_isnil(state, 2) && view.field->message_type() != nullptr) {
    lua_newtable(state);
  } else {
    PushToStore(state, 2, view, *view.field);
  }
  StoreItem(state, LengthOfRepeated(state) + 1);
  return ReturnItem(state, view, *view.field);
}

int RepeatedRemove(lua_State* state) {
  Self(state, kRepeatedName);
  const lua_Integer length = LengthOfRepeated(state);
  const lua_Integer position = luaL_optinteger(state, 2, length);
  if (position < 1 || position > length) return 0;
  const int table = PushTableOf(state, 1, For::kWriting);
  for (lua_Integer i = position; i <= length; ++i) {
    lua_rawgeti(state, table, i + 1);
    lua_rawseti(state, table, i);
  }
  return 0;
}

int RepeatedIndex(lua_State* state) {
  static constexpr luaL_Reg kMethods[] = {
      {"add", RepeatedAppend}, {"append", RepeatedAppend}, {"remove", RepeatedRemove}};
  const View& view = Self(state, kRepeatedName);
  if (lua_type(state, 2) == LUA_TSTRING) return ReturnMethod(state, kMethods);
  const lua_Integer position = luaL_checkinteger(state, 2);
  lua_rawgeti(state, PushTableOf(state, 1, For::kReading), position);
  return ReturnItem(state, view, *view.field);
}

// It never leaves a hole.
int RepeatedAssign(lua_State* state) {
  const View& view = Self(state, kRepeatedName);
  const lua_Integer position = luaL_checkinteger(state, 2);
  const lua_Integer length = LengthOfRepeated(state);
  if (lua_isnil(state, 3) && position >= length) return RepeatedRemove(state);
  if (position < 1 || position > length + 1) {
    Raise(state, "field %s has no position %I", view.field->full_name().c_str(), position);
  }
  PushToStore(state, 3, view, *view.field);
  StoreItem(state, position);
  return 0;
}

int RepeatedLength(lua_State* state) {
  Self(state, kRepeatedName);
  PushInteger(state, LengthOfRepeated(state));
  return 1;
}

int RepeatedStep(lua_State* state) {
  const View& view = Self(state, kRepeatedName);
  const lua_Integer last = luaL_optinteger(state, 2, 0);
  if (last < 0 || last >= LengthOfRepeated(state)) return 0;
  const int table = PushTableOf(state, 1, For::kReading);
  PushInteger(state, last + 1);
  lua_rawgeti(state, table, last + 1);
  return 1 + ReturnItem(state, view, *view.field);
}

const Field& ValuesOf(const View& map) { return *map.field->message_type()->map_value(); }

int MapFieldIndex(lua_State* state) {
  const View& view = Self(state, kMapName);
  const int table = PushTableOf(state, 1, For::kReading);
  lua_pushvalue(state, 2);
  lua_rawget(state, table);
  return ReturnItem(state, view, ValuesOf(view));
}

int MapFieldAssign(lua_State* state) {
  const View& view = Self(state, kMapName);
  PushToStore(state, 2, view, *view.field->message_type()->map_key());
  lua_isnil(state, 3) ? lua_pushnil(state) : PushToStore(state, 3, view, ValuesOf(view));
  PushTableOf(state, 1, For::kWriting);
  lua_insert(state, -3);
  lua_rawset(state, -3);
  return 0;
}

int MapFieldLength(lua_State* state) {
  Self(state, kMapName);
  const int table = PushTableOf(state, 1, For::kReading);
  lua_Integer count = 0;
  for (lua_pushnil(state); lua_next(state, table) != 0; Pop(state)) ++count;
  PushInteger(state, count);
  return 1;
}

int MapFieldStep(lua_State* state) {
  const View& view = Self(state, kMapName);
  lua_settop(state, 2);
  const int table = PushTableOf(state, 1, For::kReading);
  lua_pushvalue(state, 2);
  return lua_next(state, table) == 0 ? 0 : 1 + ReturnItem(state, view, ValuesOf(view));
}

template <lua_CFunction kStep>
int FieldPairs(lua_State* state) {
  lua_pushcfunction(state, kStep);
  lua_pushvalue(state, 1);
  return 2;
}

}  // namespace

void DefineFieldObjects(lua_State* state) {
  static constexpr luaL_Reg kRepeated[] = {{"__index", RepeatedIndex},
                                           {"__newindex", RepeatedAssign},
                                           {"__len", RepeatedLength},
                                           {"__pairs", FieldPairs<RepeatedStep>},
                                           {}};
  static constexpr luaL_Reg kMap[] = {{"__index", MapFieldIndex},
                                      {"__newindex", MapFieldAssign},
                                      {"__len", MapFieldLength},
                                      {"__pairs", FieldPairs<MapFieldStep>},
                                      {}};
  DefineHiddenType(state, kRepeatedName, kRepeated);
  DefineHiddenType(state, kMapName, kMap);
}

}  // namespace perigee::lua
