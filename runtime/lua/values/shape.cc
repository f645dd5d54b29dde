#include "runtime/lua/values/shape.h"

#include <algorithm>
#include <array>

namespace perigee::lua {
namespace {

constexpr const char* kShapeField = "__jsontype";
// In the order of Shape. Their addresses are the metatables' keys in the registry.
constexpr std::array<std::string_view, 3> kShapeNames = {"array", "object", "map"};

}  // namespace

void PushNull(lua_State* state) {
  Host& host = Host::Of(state);
  host.Push(Slot::kNull);
  if (!ttisnil(TopValue(state))) return;
  Pop(state);
  new (lua_newuserdatauv(state, sizeof(Object), 0)) Object(Kind::kNull);
  lua_createtable(state, 0, 3);
  lua_pushliteral(state, "null");
  lua_setfield(state, -2, "__name");
  lua_pushcfunction(state, [](lua_State* caller) {
    lua_pushliteral(caller, "null");
    return 1;
  });
  lua_setfield(state, -2, "__tostring");
  lua_pushboolean(state, 0);
  lua_setfield(state, -2, "__metatable");
  lua_setmetatable(state, -2);
  lua_pushvalue(state, -1);
  host.Store(Slot::kNull);
}

void PushShape(lua_State* state, Shape shape) {
  const std::string_view& name = kShapeNames.at(static_cast<size_t>(shape));
  if (lua_rawgetp(state, LUA_REGISTRYINDEX, &name) != LUA_TNIL) return;
  Pop(state);
  lua_createtable(state, 0, 1);
  PushText(state, name);
  lua_setfield(state, -2, kShapeField);
  lua_pushvalue(state, -1);
  lua_rawsetp(state, LUA_REGISTRYINDEX, &name);
}

void PushShaped(lua_State* state, Shape shape, int items, int fields) {
  lua_createtable(state, items, fields);
  Table* table = hvalue(TopValue(state));
  PushShape(state, shape);
  // lua_setmetatable would heed a __gc that a module has put into it. The collector needs no
  // barrier here, since the registry keeps the metatable for good.
  table->metatable = hvalue(TopValue(state));
  Pop(state);
}

Shape ShapeOf(lua_State* state, int table) {
  if (hvalue(ValueAt(state, table))->metatable == nullptr) return Shape::kUnmarked;
  const int type = luaL_getmetafield(state, table, kShapeField);
  if (type == LUA_TNIL) return Shape::kUnmarked;
  const std::string_view name = type == LUA_TSTRING ? TextOf(TopValue(state)) : "";
  const auto shape = static_cast<Shape>(std::ranges::find(kShapeNames, name) - kShapeNames.begin());
  Pop(state);
  return shape;
}

}  // namespace perigee::lua
