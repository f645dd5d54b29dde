#include <algorithm>

#include "runtime/lua/api/libraries.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/display.h"
#include "runtime/lua/values/list.h"

namespace perigee::lua {
namespace {

// Pushes a list of the table's values, each at its key.
List& PushListOfTable(lua_State* state, int table) {
  List& list = PushNew<List>(state);
  const int self = lua_gettop(state);
  for (lua_pushnil(state); lua_next(state, table) != 0;) {
    if (lua_isinteger(state, -2) == 0 || lua_tointeger(state, -2) < 1) {
      Raise(state, "a table that is used as a list may only have the keys 1, 2, 3 and so on");
    }
    CheckStorable(state, self + 2);
    list.Set(state, self, static_cast<size_t>(lua_tointeger(state, -2) - 1));
  }
  return list;
}

// An argument that is only read. A Lua table is replaced by a list.
List& ListToRead(lua_State* state, int index) {
  if (lua_istable(state, index)) {
    PushListOfTable(state, index);
    lua_replace(state, index);
  }
  return Check<List>(state, index);
}

// Appends the elements of the list at `source`, which may be the list at `target`.
void AppendElements(lua_State* state, int target, int source) {
  List& elements = ListToRead(state, source);
  List& list = Check<List>(state, target);
  for (size_t i = 0, size = elements.size(); i < size; ++i) {
    lua_poll(state);
    elements.Get(state, source, i);
    list.Append(state, target);
  }
}

// Pushes a new list of elements [from, to) of the first argument.
int PushSlice(lua_State* state, size_t from, size_t to) {
  List& list = ListToRead(state, 1);
  list.PushSlice(state, 1, std::min(from, list.size()), std::min(to, list.size()));
  return 1;
}

// Argument 2, counted from 0. Anything below 1 becomes a position past the end of every list.
size_t PositionArgument(lua_State* state) {
  return static_cast<size_t>(IntegerOrZero(state, 2)) - 1;
}

size_t PositionToWrite(lua_State* state) {
  const lua_Integer index = IntegerOrZero(state, 2);
  if (index < 1) Raise(state, "list index %I is out of range: the first is 1", index);
  return static_cast<size_t>(index - 1);
}

// Leaves the value at `index` on top. Further values could be meant as elements or be the other
// results of a call, so they are refused.
void TakeOneValue(lua_State* state, int index) {
  for (int extra = Top(state); extra > index; --extra, Pop(state)) {
    luaL_argcheck(state, lua_isnil(state, extra), extra, "only one value can be added at a time");
  }
  CheckStorable(state, index);
}

int ListConstruct(lua_State* state) {
  lua_remove(state, 1);
  const int count = lua_gettop(state);
  if (count == 1 || (count == 2 && lua_type(state, 2) == LUA_TNUMBER)) {  // 2 is a capacity.
    if (lua_istable(state, 1)) {
      PushListOfTable(state, 1);
      return 1;
    }
    if (To<List>(state, 1) != nullptr) return PushSlice(state, 0, SIZE_MAX);
  }
  List& list = PushNew<List>(state);
  if (count == 1) {
    if (lua_isnil(state, 1)) return 1;
    Raise(state, "list() takes a table or a list (got %s): write list{value} or list.new(capacity)",
          TypeNameAt(state, 1));
  }
  for (int i = 1; i <= count; ++i) {
    CheckStorable(state, i);
    lua_pushvalue(state, i);
    list.Append(state, count + 1);
  }
  return 1;
}

int ListNew(lua_State* state) {
  if (luaL_optinteger(state, 1, -1) < 0 || IntegerOrZero(state, 2) < 0) {
    lua_pushnil(state);
  } else {
    PushNew<List>(state);
  }
  return 1;
}

int ListIndex(lua_State* state) {
  Check<List>(state, 1).Get(state, 1, PositionArgument(state));
  return 1;
}

int ListAssign(lua_State* state) {
  CheckStorable(state, 3);
  Check<List>(state, 1).Set(state, 1, PositionToWrite(state));
  return 0;
}

int ListSize(lua_State* state) {
  const size_t size = lua_istable(state, 1) ? lua_rawlen(state, 1) : Check<List>(state, 1).size();
  lua_pushinteger(state, static_cast<lua_Integer>(size));
  return 1;
}

int ListAppend(lua_State* state) {
  List* list = ttistable(ValueAt(state, 1)) ? nullptr : &Check<List>(state, 1);
  if (Top(state) < 2) return 0;
  TakeOneValue(state, 2);
  if (list != nullptr) {
    list->Append(state, 1);
  } else {
    luaL_argcheck(state, !lua_isnil(state, 2), 2, "a Lua table cannot hold nil");
    lua_seti(state, 1, luaL_len(state, 1) + 1);
  }
  return 0;
}

int ListPrepend(lua_State* state) {
  List& list = Check<List>(state, 1);
  if (Top(state) < 2) return 0;
  TakeOneValue(state, 2);
  list.Insert(state, 1, 0);
  return 0;
}

int ListInsert(lua_State* state) {
  List& list = Check<List>(state, 1);
  const size_t position = PositionToWrite(state);
  luaL_checkany(state, 3);
  TakeOneValue(state, 3);
  list.Insert(state, 1, position);
  return 0;
}

int ListRemove(lua_State* state) {
  List& list = Check<List>(state, 1);
  const size_t position = PositionArgument(state);
  if (position < list.size()) list.Erase(state, 1, position, position + 1);
  return 0;
}

int ListTrim(lua_State* state) {
  List& list = Check<List>(state, 1);
  const size_t position = PositionArgument(state);
  if (position < list.size()) list.Erase(state, 1, position, list.size());
  return 0;
}

int ListConcat(lua_State* state) {
  AppendElements(state, 1, 2);
  return 0;
}

template <bool kTake>
int ListCut(lua_State* state) {
  ListToRead(state, 1);
  const lua_Integer count = IntegerOrZero(state, 2);
  if (count < 0) {
    lua_pushnil(state);
    return 1;
  }
  const auto cut = static_cast<size_t>(count);
  return kTake ? PushSlice(state, 0, cut) : PushSlice(state, cut, SIZE_MAX);
}

int ListClone(lua_State* state) { return PushSlice(state, 0, SIZE_MAX); }

int ListMerge(lua_State* state) {
  lua_settop(state, 2);
  ListClone(state);
  AppendElements(state, 3, 2);
  return 1;
}

template <Yield kYield>
int ListIterate(lua_State* state) {
  ListToRead(state, 1);
  return PushIteration(state, kYield);
}

template <lua_CFunction kDescribe>
int ListDescribe(lua_State* state) {
  ListToRead(state, 1);
  return kDescribe(state);
}

}  // namespace

int InsertIntoList(lua_State* state) {
  List& list = Check<List>(state, 1);
  const int value = Top(state);
  if (value != 2 && value != 3) Raise(state, "wrong number of arguments to 'insert'");
  const size_t position =
      value == 2 ? list.size() : static_cast<size_t>(luaL_checkinteger(state, 2)) - 1;
  luaL_argcheck(state, position <= list.size(), 2, "position out of bounds");
  CheckStorable(state, value);
  list.Insert(state, 1, position);
  return 0;
}

int RemoveFromList(lua_State* state) {
  List& list = Check<List>(state, 1);
  const size_t size = list.size();
  const auto index = static_cast<size_t>(luaL_optinteger(state, 2, static_cast<lua_Integer>(size)));
  luaL_argcheck(state, index == size || index - 1 <= size, 2, "position out of bounds");
  list.Get(state, 1, index - 1);
  if (index - 1 < size) list.Erase(state, 1, index - 1, index);
  return 1;
}

void OpenList(lua_State* state) {
  static constexpr luaL_Reg kMetamethods[] = {
      {"__index", ListIndex},  {"__newindex", ListAssign},
      {"__len", ListSize},     {"__pairs", ListIterate<Yield::kPairs>},
      {"__tostring", Display}, {}};
  static constexpr luaL_Reg kFunctions[] = {{"new", ListNew},
                                            {"create", ListNew},
                                            {"size", ListSize},
                                            {"append", ListAppend},
                                            {"prepend", ListPrepend},
                                            {"insert", ListInsert},
                                            {"remove", ListRemove},
                                            {"trim", ListTrim},
                                            {"concat", ListConcat},
                                            {"take", ListCut<true>},
                                            {"drop", ListCut<false>},
                                            {"clone", ListClone},
                                            {"merge", ListMerge},
                                            {"iterator", ListIterate<Yield::kValues>},
                                            {"nbytes", ListDescribe<PackedSize>},
                                            {"tostring", ListDescribe<Display>},
                                            {}};
  DefineKind(state, Kind::kList, kMetamethods, "List");
  lua_pop(state, 1);
  DefineLibrary(state, "list", kFunctions, ListConstruct);
}

}  // namespace perigee::lua
