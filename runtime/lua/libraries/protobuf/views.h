// What message objects and their repeated and map fields share: each is a view of a table.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/lua/libraries/protobuf/fields.h"

namespace perigee::lua {

inline constexpr const char* kMessageName = "protobuf.Message";
inline constexpr const char* kRepeatedName = "protobuf.Repeated";
inline constexpr const char* kMapName = "protobuf.Map";

// With a `field`, its user value is the view of the message that has this field, and its table is
// made by the first write: reading `a.b.c` sets nothing. Without, its user value is its table.
struct View {
  MessageType type;  // For a repeated field, that of the message that has it.
  const pb::FieldDescriptor* field;
  int depth;
};

// Pops the user value.
void PushObjectView(lua_State* state, const View& view);
// Argument 1.
const View& Self(lua_State* state, const char* name = kMessageName);

enum class For : bool { kReading, kWriting };
// Pushes the view's table, and returns its position. One that is not there yet reads as empty.
int PushTableOf(lua_State* state, int index, For purpose);

// If the value at `index` is a message object, or with no `type` a repeated field of one, replaces
// it by its table. Raises for a message of another type.
void UnwrapObject(lua_State* state, int index, const pb::Descriptor* type);

// Pushes a table for an object, with the fields of any message at `from`.
void PushMessageCopy(lua_State* state, MessageType type, int from);
// Pushes what a table holds for one value of the field. A message is copied.
void PushToStore(lua_State* state, int index, const View& view, const pb::FieldDescriptor& field);

// Returns the method that argument 2 names, or nil.
int ReturnMethod(lua_State* state, std::span<const luaL_Reg> methods);

// Makes a metatable for luaL_checkudata that modules cannot reach, unless it exists.
void DefineHiddenType(lua_State* state, const char* name, const luaL_Reg* metamethods);

}  // namespace perigee::lua
