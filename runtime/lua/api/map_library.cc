#include "runtime/lua/api/libraries.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/display.h"
#include "runtime/lua/values/map.h"

namespace perigee::lua {
namespace {

size_t CountEntries(lua_State* state, int table) {
  size_t count = 0;
  for (lua_pushnil(state); lua_next(state, table) != 0; Pop(state), ++count) {
    CheckKeyAt(state, Top(state) - 1);
  }
  return count;
}

void PushMapOfTable(lua_State* state, int table) {
  Map& map = PushNew<Map>(state);
  const int self = Top(state);
  const Table* entries = hvalue(ValueAt(state, table));
  const size_t room = entries->alimit + (entries->lastfree != nullptr ? sizenode(entries) : 0);
  if (room > 0) map.Reserve(state, self, room);
  for (lua_pushnil(state); lua_next(state, table) != 0;) {
    CheckKeyAt(state, self + 1);
    CheckStorable(state, self + 2);
    map.Set(state, self, self + 1);
  }
}

// An argument that is only read. A Lua table is replaced by a map.
Map& MapToRead(lua_State* state, int index) {
  if (lua_istable(state, index)) {
    PushMapOfTable(state, index);
    lua_replace(state, index);
  }
  return Check<Map>(state, index);
}

int MapClone(lua_State* state) {
  MapToRead(state, 1).PushClone(state, 1);
  return 1;
}

int MapConstruct(lua_State* state) {
  lua_remove(state, 1);
  IntegerOrZero(state, 2);  // A capacity, as a lone number is.
  if (lua_istable(state, 1)) {
    PushMapOfTable(state, 1);
  } else if (lua_isnoneornil(state, 1) || lua_type(state, 1) == LUA_TNUMBER) {
    PushNew<Map>(state);
  } else {
    MapClone(state);
  }
  return 1;
}

int MapNew(lua_State* state) {
  if (lua_gettop(state) == 1 && IntegerOrZero(state, 1) >= 1) {
    PushNew<Map>(state);
  } else {
    lua_pushnil(state);
  }
  return 1;
}

int MapIndex(lua_State* state) {
  Map& map = Check<Map>(state, 1);
  if (!IsKeyAt(state, 2)) return 0;
  map.Get(state, 1, 2);
  return 1;
}

int MapAssign(lua_State* state) {
  CheckStorable(state, 3);
  CheckKeyAt(state, 2);
  Check<Map>(state, 1).Set(state, 1, 2);
  return 0;
}

int MapSize(lua_State* state) {
  const size_t size = lua_istable(state, 1) ? CountEntries(state, 1) : Check<Map>(state, 1).size();
  PushInteger(state, static_cast<lua_Integer>(size));
  return 1;
}

int MapRemove(lua_State* state) {
  lua_settop(state, 2);
  const bool is_key = IsKeyAt(state, 2);
  if (!lua_istable(state, 1)) {
    Map& map = Check<Map>(state, 1);
    if (is_key) map.Remove(state, 1, 2);
  } else if (is_key) {
    lua_pushnil(state);
    lua_settable(state, 1);
  }
  return 0;
}

int MapMerge(lua_State* state) {
  constexpr int kCombine = 3;
  constexpr int kMerged = 4;
  lua_settop(state, kCombine);
  Map& additions = MapToRead(state, 2);
  Map& merged = MapToRead(state, 1).PushClone(state, 1);
  additions.ForEach(state, 2, [&](int key) {
    if (lua_isfunction(state, kCombine)) {
      const int second = key + 1;
      lua_pushvalue(state, kCombine);
      merged.Get(state, kMerged, key);
      if (!lua_isnil(state, -1)) {
        lua_pushvalue(state, second);
        lua_call(state, 2, 1);
        CheckStorable(state, second + 1);
      }
      if (lua_isnil(state, -1)) lua_settop(state, second);
    }
    merged.Set(state, kMerged, key);
  });
  return 1;
}

int MapDiff(lua_State* state) {
  lua_settop(state, 2);
  MapToRead(state, 1);
  MapToRead(state, 2);
  Map& difference = PushNew<Map>(state);
  for (const int side : {1, 2}) {
    const int other = 3 - side;
    Check<Map>(state, side).ForEach(state, side, [&](int key) {
      if (Check<Map>(state, other).Get(state, other, key)) return;
      lua_pop(state, 1);
      difference.Set(state, 3, key);
    });
  }
  return 1;
}

template <Yield kYield>
int MapIterate(lua_State* state) {
  MapToRead(state, 1);
  return PushIteration(state, kYield);
}

template <lua_CFunction kDescribe>
int MapDescribe(lua_State* state) {
  MapToRead(state, 1);
  return kDescribe(state);
}

}  // namespace

void OpenMap(lua_State* state) {
  static constexpr luaL_Reg kMetamethods[] = {
      {"__index", MapIndex},   {"__newindex", MapAssign},
      {"__len", MapSize},      {"__pairs", MapIterate<Yield::kPairs>},
      {"__tostring", Display}, {}};
  static constexpr luaL_Reg kFunctions[] = {{"new", MapNew},
                                            {"create", MapNew},
                                            {"size", MapSize},
                                            {"remove", MapRemove},
                                            {"pairs", MapIterate<Yield::kPairs>},
                                            {"iterator", MapIterate<Yield::kPairs>},
                                            {"keys", MapIterate<Yield::kKeys>},
                                            {"values", MapIterate<Yield::kValues>},
                                            {"clone", MapClone},
                                            {"merge", MapMerge},
                                            {"diff", MapDiff},
                                            {"nbytes", MapDescribe<PackedSize>},
                                            {"tostring", MapDescribe<Display>},
                                            {}};
  DefineKind(state, Kind::kMap, kMetamethods, "Map");
  lua_pop(state, 1);
  DefineLibrary(state, "map", kFunctions, MapConstruct);
}

}  // namespace perigee::lua
