// Message objects in the style of protoc-gen-lua: checked views of tables that Lua code never sees.
#pragma once

#include "runtime/lua/libraries/protobuf/fields.h"

namespace perigee::lua {

// These come before the rest. They may come again.
void DefineMessageObjects(lua_State* state);
void DefineFieldObjects(lua_State* state);

// Pushes a new message with the fields of the table, map or message at `from`, unless that is nil.
void PushMessageObject(lua_State* state, MessageType type, int from);
void PushParsedObject(lua_State* state, MessageType type, std::string_view data);

}  // namespace perigee::lua
