#include "runtime/lua/values/object.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/journal.h"

namespace perigee::lua {
namespace {

const char* KindName(Kind kind) {
  static constexpr std::array kNames = {"List",   "Map",      "Bytes",     "GeoJSON",
                                        "Record", "Iterator", "Aerospike", "null"};
  return kNames.at(static_cast<size_t>(kind));
}

void PushNamedTable(lua_State* state, const char* name, int fields = 1) {
  lua_createtable(state, 0, fields);
  lua_pushstring(state, name);
  lua_setfield(state, -2, "__name");
}

void PushStandIn(lua_State* state, const char* name) {
  lua_newtable(state);
  lua_createtable(state, 0, 3);
  PushNamedTable(state, name);
  lua_setfield(state, -2, "__index");
  lua_pushcfunction(state, [](lua_State* caller) -> int {
    Raise(caller, "the metatables of the built-in types are read-only");
  });
  lua_setfield(state, -2, "__newindex");
  lua_pushboolean(state, 0);
  lua_setfield(state, -2, "__metatable");
  lua_setmetatable(state, -2);
}

}  // namespace

void RaiseWrongKind(lua_State* state, int index, Kind expected) {
  // Lua has one metatable for all light userdata, and would call this one a Record.
  if (lua_islightuserdata(state, index) && !IsRecord(ValueAt(state, index))) {
    Raise(state, "%s expected, got a native module's light userdata", KindName(expected));
  }
  luaL_typeerror(state, index, KindName(expected));
  __builtin_unreachable();
}

const char* TypeNameAt(lua_State* state, int index) {
  if (IsRecord(ValueAt(state, lua_absindex(state, index)))) return KindName(Kind::kRecord);
  const Object* object = ToObject(state, index);
  return object != nullptr ? KindName(object->kind) : luaL_typename(state, index);
}

void DefineKind(lua_State* state, Kind kind, const luaL_Reg* metamethods, const char* global) {
  constexpr int kMostFields = 8;
  PushNamedTable(state, KindName(kind), kMostFields);
  if (metamethods != nullptr) luaL_setfuncs(state, metamethods, 0);
  PushStandIn(state, KindName(kind));
  if (global != nullptr) {
    lua_pushvalue(state, -1);
    lua_setglobal(state, global);
  }
  lua_setfield(state, -2, "__metatable");
  lua_pushvalue(state, -1);
  Host::Of(state).Store(static_cast<Slot>(kind));
}

int PushLibrary(lua_State* state, const luaL_Reg* functions) {
  int count = 0;
  while (functions[count].name != nullptr) ++count;
  lua_createtable(state, 0, count);
  luaL_setfuncs(state, functions, 0);
  return 1;
}

void DefineLibrary(lua_State* state, const char* name, const luaL_Reg* functions,
                   lua_CFunction constructor) {
  PushLibrary(state, functions);
  if (constructor != nullptr) {
    lua_createtable(state, 0, 1);
    lua_pushcfunction(state, constructor);
    lua_setfield(state, -2, "__call");
    lua_setmetatable(state, -2);
  }
  lua_setglobal(state, name);
}

void Blob::Write(lua_State* state, int self, size_t offset, std::string_view data, size_t size) {
  if (Journal* journal = BeginChange(state)) {
    const size_t start = std::min(offset, content.size());
    PushInteger(state, std::ssize(content));
    PushInteger(state, static_cast<lua_Integer>(start));
    PushText(state, content.substr(start, size < content.size() ? SIZE_MAX : data.size()));
    journal->Note(state, self, Journal::Step::kReplaced);
    Pop(state);
  }
  if (buffer == nullptr || size > capacity) {
    // With room for the old content too, undoing a change never moves the bytes.
    capacity = std::max({size, content.size(), 2 * capacity, size_t{16}});
    buffer = static_cast<char*>(lua_newuserdatauv(state, capacity, 0));
    content.copy(buffer, size);
    // The old content, which `data` may be a part of, stays readable until Lua next allocates.
    lua_setiuservalue(state, self, kOwnerValue);
  }
  if (offset > content.size()) std::memset(buffer + content.size(), 0, offset - content.size());
  if (!data.empty()) std::memmove(buffer + offset, data.data(), data.size());
  content = {buffer, size};
}

void Collection::PushObjectPart(lua_State* state, int self, ValueView part) const {
  PushView(state, part, self)->AddWatcher(watcher, level + 1);
}

void Collection::ShareOwner(lua_State* state, int self) {
  const TValue* owner = UserValue(state, self, kOwnerValue);
  Push(state, ttisnil(owner) ? ValueAt(state, self) : owner);
  lua_setiuservalue(state, -2, kOwnerValue);
}

void Collection::ExpectItems(lua_State* state, int self, size_t most) {
  constexpr size_t kFirstItems = 8;
  if (!ttisnil(UserValue(state, self, kItemsValue))) return;
  lua_createtable(state, static_cast<int>(std::min(most, kFirstItems)), 0);
  lua_setiuservalue(state, self, kItemsValue);
}

Collection::ItemId Collection::Hold(lua_State* state, int self, ItemId replaced) {
  if (ttisnil(TopValue(state))) {
    Pop(state);
    Release(state, self, replaced);
    return kNilItem;
  }
  if (highest_item_ == 0) ExpectItems(state, self, SIZE_MAX);
  ItemId item = replaced;
  if (item == kNilItem && free_item_ != kNilItem) {
    item = free_item_;
    PushItem(state, self, item);
    free_item_ = static_cast<ItemId>(ivalue(TopValue(state)));
    Pop(state);
  } else if (item == kNilItem) {
    item = ++highest_item_;
  }
  PopInto(state, hvalue(UserValue(state, self, kItemsValue)), item);
  return item;
}

void Collection::Release(lua_State* state, int self, ItemId item) {
  if (item == kNilItem) return;
  PushInteger(state, std::exchange(free_item_, item));
  PopInto(state, hvalue(UserValue(state, self, kItemsValue)), item);
}

}  // namespace perigee::lua
