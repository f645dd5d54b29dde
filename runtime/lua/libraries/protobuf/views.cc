#include "runtime/lua/libraries/protobuf/views.h"

#include <google/protobuf/descriptor.h>

#include "runtime/lua/libraries/protobuf/codec.h"

namespace perigee::lua {

void PushObjectView(lua_State* state, const View& view) {
  new (lua_newuserdatauv(state, sizeof(View), 1)) View(view);
  const bool repeated = view.field != nullptr && view.field->is_repeated();
  luaL_setmetatable(state, !repeated              ? kMessageName
                           : view.field->is_map() ? kMapName
                                                  : kRepeatedName);
  lua_insert(state, -2);
  lua_setiuservalue(state, -2, 1);
}

const View& Self(lua_State* state, const char* name) {
  return *static_cast<View*>(luaL_checkudata(state, 1, name));
}

int PushTableOf(lua_State* state, int index, For purpose) {
  const View& view = *static_cast<View*>(lua_touserdata(state, index));
  lua_getiuservalue(state, index, 1);
  const int result = Top(state);
  if (view.field == nullptr) return result;
  luaL_checkstack(state, LUA_MINSTACK, nullptr);
  const int owner = PushTableOf(state, result, purpose);
  if (!PushField(state, owner, *view.field)) {
    PushTableFor(state, *view.field);
    if (purpose == For::kWriting) {
      lua_pushvalue(state, -1);
      StoreField(state, owner, *view.field);
    }
  }
  lua_replace(state, result);
  lua_settop(state, result);
  return result;
}

void UnwrapObject(lua_State* state, int index, const pb::Descriptor* type) {
  if (!ttisfulluserdata(ValueAt(state, index))) return;
  if (type != nullptr) {
    const auto* view = static_cast<View*>(luaL_testudata(state, index, kMessageName));
    if (view == nullptr) return;
    // Each schema has its own descriptors, also of the files that several import.
    if (view->type.descriptor->full_name() != type->full_name()) {
      Raise(state, "a %s is not a %s", view->type.descriptor->full_name().c_str(),
            type->full_name().c_str());
    }
  } else if (luaL_testudata(state, index, kRepeatedName) == nullptr &&
             luaL_testudata(state, index, kMapName) == nullptr) {
    return;
  }
  PushTableOf(state, index, For::kReading);
  lua_replace(state, index);
}

void PushMessageCopy(lua_State* state, MessageType type, int from) {
  PushDecoded(state, type, EncodeMessage(state, type, from).bytes, Style::kObject);
}

void PushToStore(lua_State* state, int index, const View& view, const pb::FieldDescriptor& field) {
  if (field.message_type() != nullptr) {
    return PushMessageCopy(state, {view.type.schema, field.message_type()}, index);
  }
  PushScalar(state, CheckScalar(state, index, field), field, Style::kObject);
}

int ReturnMethod(lua_State* state, std::span<const luaL_Reg> methods) {
  const std::string_view name = CheckText(state, 2);
  for (const luaL_Reg& method : methods) {
    if (name != method.name) continue;
    lua_pushcfunction(state, method.func);
    return 1;
  }
  return 0;
}

void DefineHiddenType(lua_State* state, const char* name, const luaL_Reg* metamethods) {
  if (luaL_newmetatable(state, name) != 0) {
    lua_pushstring(state, name);
    lua_setfield(state, -2, "__metatable");
    luaL_setfuncs(state, metamethods, 0);
  }
  Pop(state);
}

}  // namespace perigee::lua
