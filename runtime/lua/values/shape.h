// What JSON and Protobuf can say and a plain Lua table cannot: null, and whether a table is a list
// or a map when its keys do not tell.
#pragma once

#include <cstdint>

#include "runtime/lua/values/object.h"

namespace perigee::lua {

// json.null: one value for the whole state. It is stored as nil.
void PushNull(lua_State* state);
inline bool IsNull(lua_State* state, int index) {
  return To<Object>(state, index, Kind::kNull) != nullptr;
}

// Told by the `__jsontype` of a table's metatable, as in other JSON libraries for Lua.
enum class Shape : uint8_t {
  kArray,   // While it is empty, a list.
  kObject,  // While it is empty, a map.
  kMap,     // A map, even with the keys 1 to n.
  kUnmarked,
};

// Pushes the state's one metatable for the shape. It has no metamethods.
void PushShape(lua_State* state, Shape shape);
// Pushes a new table with that metatable, and with room for `items` from 1 and for other `fields`.
void PushShaped(lua_State* state, Shape shape, int items = 0, int fields = 0);
Shape ShapeOf(lua_State* state, int table);

}  // namespace perigee::lua
