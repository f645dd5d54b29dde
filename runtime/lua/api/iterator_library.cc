#include "runtime/lua/api/libraries.h"
#include "runtime/lua/values/list.h"
#include "runtime/lua/values/map.h"

namespace perigee::lua {
namespace {

// Its owner is the collection, whose changes it sees.
struct Iterator : Object {
  static constexpr Kind kKind = Kind::kIterator;
  static constexpr int kUserValues = 2;

  Iterator(Object* over, Yield what) : Object(kKind), yield(what), collection(over) {}

  List* list() const {
    return collection->kind == Kind::kList ? static_cast<List*>(collection) : nullptr;
  }
  Map& map() const { return *static_cast<Map*>(collection); }

  Yield yield;
  Object* collection;
  size_t position = 0;  // In a list.
  Map::Cursor cursor;   // In a map.
};

int IteratorStep(lua_State* state) {
  auto& iterator = Check<Iterator>(state, 1);
  Pop(state, Top(state) - 1);
  Push(state, UserValue(state, 1, kOwnerValue));
  if (List* list = iterator.list()) {
    if (iterator.position >= list->size()) return 0;
    PushInteger(state, static_cast<lua_Integer>(iterator.position) + 1);
    list->Get(state, 2, iterator.position++);
    return iterator.yield == Yield::kPairs ? 2 : 1;
  }
  constexpr int kSupport = 3;
  constexpr int kValue = 4;
  if (!iterator.map().Next(state, 2, iterator.cursor)) return 0;
  if (iscollectable(ValueAt(state, kSupport))) {
    Push(state, ValueAt(state, kSupport));
    lua_setiuservalue(state, 1, kItemsValue);
  }
  if (iterator.yield != Yield::kValues) Map::PushKey(state, iterator.cursor);
  if (iterator.yield != Yield::kPairs) return 1;
  Push(state, ValueAt(state, kValue));
  return 2;
}

int IteratorNext(lua_State* state) {
  const int results = IteratorStep(state);
  if (results > 0) return results;
  lua_pushnil(state);
  return 1;
}

int IteratorHasNext(lua_State* state) {
  const auto& iterator = Check<Iterator>(state, 1);
  const List* list = iterator.list();
  lua_pushboolean(state, list != nullptr ? iterator.position < list->size()
                                         : iterator.map().HasNext(iterator.cursor));
  return 1;
}

int IteratorResume(lua_State* state) {
  lua_remove(state, 1);
  Check<Iterator>(state, 1);
  lua_pushcfunction(state, IteratorStep);
  lua_pushvalue(state, 1);
  return 2;
}

}  // namespace

int PushIteration(lua_State* state, Yield yield) {
  lua_pushcfunction(state, IteratorStep);
  PushNew<Iterator>(state, ToObject(state, 1), yield);
  lua_pushvalue(state, 1);
  lua_setiuservalue(state, -2, kOwnerValue);
  return 2;
}

void OpenIterator(lua_State* state) {
  static constexpr luaL_Reg kFunctions[] = {
      {"has_next", IteratorHasNext}, {"next", IteratorNext}, {}};
  DefineLibrary(state, "iterator", kFunctions, IteratorResume);
  DefineLibrary(state, "Iterator", kFunctions);
  DefineKind(state, Kind::kIterator, nullptr);
  lua_getglobal(state, "Iterator");
  lua_setfield(state, -2, "__index");
  lua_pop(state, 1);
}

}  // namespace perigee::lua
