#include "runtime/lua/libraries/support.h"

namespace perigee::lua {

std::string_view CheckContent(lua_State* state, int index) {
  const Blob* bytes = To<Blob>(state, index, Kind::kBytes);
  return bytes != nullptr ? bytes->content : CheckText(state, index);
}

std::string_view OptionalText(lua_State* state, int index) {
  return ttisnil(ValueAt(state, index)) ? std::string_view() : CheckText(state, index);
}

void OfferAsGlobal(lua_State* state, const char* name) {
  const int value = Top(state);
  lua_pushglobaltable(state);
  lua_pushstring(state, name);
  lua_pushvalue(state, -1);
  if (lua_rawget(state, value + 1) == LUA_TNIL) {
    lua_copy(state, value, -1);
    lua_rawset(state, value + 1);
  }
  lua_settop(state, value);
}

Nesting::Nesting(lua_State* state, int index, const Nesting* outer, int max_depth)
    : collection_(gcvalue(ValueAt(state, index))),
      outer_(outer),
      depth_(outer == nullptr ? 1 : outer->depth_ + 1) {
  lua_poll(state);
  for (; outer != nullptr; outer = outer->outer_) {
    if (outer->collection_ == collection_) Raise(state, "a value contains itself: it has a cycle");
  }
  if (depth_ > max_depth) {
    Raise(state, "a value is nested deeper than the limit of %d levels", max_depth);
  }
  luaL_checkstack(state, LUA_MINSTACK, nullptr);
}

}  // namespace perigee::lua
