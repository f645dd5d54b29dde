// The host's userdata. They live wholly in Lua's heap and have no destructors, so the collector
// frees them, cycles included, and the memory limit counts them.
#pragma once

#include <cstdint>
#include <new>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/lua/host.h"

namespace perigee::lua {

// A record is no Object: see RecordDraft.
enum class Kind : uint8_t { kList, kMap, kBytes, kGeoJson, kRecord, kIterator, kAerospike, kNull };

// A record is a light userdata with this bit, which no address from a native module has.
inline constexpr uintptr_t kRecordBit = uintptr_t{1} << 63;
inline bool IsRecord(const TValue* value) {
  return ttislightuserdata(value) && (reinterpret_cast<uintptr_t>(pvalue(value)) & kRecordBit) != 0;
}

// Whether the value is an Object in Lua.
inline bool BecomesObject(ValueView value) { return value.type() >= Type::kBytes; }

// Pushes any other.
inline void PushPlain(lua_State* state, ValueView value) {
  if (value.is(Type::kInt)) return PushInteger(state, value.as_int());
  if (value.is(Type::kString)) return PushText(state, value.as_string());
  if (value.is(Type::kDouble)) return lua_pushnumber(state, value.as_double());
  if (value.is(Type::kBool)) return lua_pushboolean(state, value.as_bool() ? 1 : 0);
  lua_pushnil(state);
}

// An object's user values.
inline constexpr int kOwnerValue = 1;  // Keeps alive the memory that the object points into.
inline constexpr int kItemsValue = 2;

// Says which bin an object may be a part of, so that an update can skip the unchanged ones.
using Watcher = uint32_t;
inline constexpr Watcher kNoWatcher = 0;
inline constexpr Watcher kSeveralWatchers = UINT32_MAX;

class Journal;

class ChangeListener {
 public:
  // Returns the journal that must get the change, with room for `entries`, if one is being kept.
  virtual Journal* BeforeChange(Watcher watcher, size_t entries) = 0;

 protected:
  ~ChangeListener() = default;
};

struct Object {
  // Tells these from the userdata of Lua's own libraries and of native modules.
  static constexpr uint64_t kMagic = 0x9e71'6ee5'c0de'b10c;
  // The number of entries for a change that no journal can hold.
  static constexpr size_t kIrreversible = SIZE_MAX;

  explicit Object(Kind of_kind) : kind(of_kind) {}

  // Every change begins with this. It may undo and redo earlier ones, to any object.
  Journal* BeginChange(lua_State* state, size_t entries = 1) const {
    if (watcher == kNoWatcher) return nullptr;
    return Host::Of(state).listener->BeforeChange(watcher, entries);
  }
  void AddWatcher(Watcher added, int at_level) {
    if (added == kNoWatcher) return;
    watcher = watcher == kNoWatcher || watcher == added ? added : kSeveralWatchers;
    if (at_level > level && at_level <= UINT8_MAX) level = static_cast<uint8_t>(at_level);
  }

  uint64_t magic = kMagic;
  Watcher watcher = kNoWatcher;
  Kind kind;
  uint8_t level = 0;  // The most lists and maps that it has been inside of, in a bin.
};

// Bytes, or GeoJSON.
struct Blob : Object {
  static constexpr int kUserValues = 1;

  Blob(Kind of_kind, std::string_view text, uint8_t type)
      : Object(of_kind), subtype(type), stored_subtype(type), content(text) {}

  // Makes the size `size`, and puts `data` at `offset`. Other new bytes are zero. If the size
  // changes, `data` must end at the new end.
  void Write(lua_State* state, int self, size_t offset, std::string_view data, size_t size);

  uint8_t subtype;
  uint8_t stored_subtype;
  std::string_view content;
  char* buffer = nullptr;  // Where `content` is, once it has been written to.
  size_t capacity = 0;
};

// Null for any other value.
inline Object* ToObject(const TValue* value) {
  if (!ttisfulluserdata(value) || uvalue(value)->len < sizeof(Object)) return nullptr;
  auto* object = reinterpret_cast<Object*>(getudatamem(uvalue(value)));
  return object->magic == Object::kMagic ? object : nullptr;
}
inline Object* ToObject(lua_State* state, int index) { return ToObject(ValueAt(state, index)); }

template <typename T>
T* To(lua_State* state, int index, Kind kind = T::kKind) {
  Object* object = ToObject(state, index);
  return object != nullptr && object->kind == kind ? static_cast<T*>(object) : nullptr;
}

[[noreturn]] void RaiseWrongKind(lua_State* state, int index, Kind expected);

template <typename T>
T& Check(lua_State* state, int index, Kind kind = T::kKind) {
  T* object = To<T>(state, index, kind);
  if (object == nullptr) RaiseWrongKind(state, index, kind);
  return *object;
}

// Pushes the userdata for an object of this kind, which the caller constructs at once.
inline void* PushUserdata(lua_State* state, Kind kind, size_t bytes, int user_values) {
  void* memory = lua_newuserdatauv(state, bytes, user_values);
  Host::Of(state).Push(static_cast<Slot>(kind));
  lua_setmetatable(state, -2);
  return memory;
}

template <typename T, typename... Args>
T& PushNew(lua_State* state, Args&&... args) {
  static_assert(std::is_trivially_destructible_v<T>);
  void* memory = PushUserdata(state, T::kKind, sizeof(T), T::kUserValues);
  return *new (memory) T(std::forward<Args>(args)...);
}

// The value's type as messages name it: "List", "function".
const char* TypeNameAt(lua_State* state, int index);

// Makes the kind's metatable. getmetatable shows modules a read-only stand-in for it, which also
// becomes the global `global`, unless that is null. Leaves the real one on the stack.
void DefineKind(lua_State* state, Kind kind, const luaL_Reg* metamethods,
                const char* global = nullptr);

// Pushes a table of the functions, and returns 1.
int PushLibrary(lua_State* state, const luaL_Reg* functions);

// Sets the global `name` to a table of `functions`. Calling the table calls `constructor`, if there
// is one, with the table as its first argument.
void DefineLibrary(lua_State* state, const char* name, const luaL_Reg* functions,
                   lua_CFunction constructor = nullptr);

// A list or a map. It reads an encoded value in place; the Lua values that have been put into it
// are held by number in its items table.
class Collection : public Object {
 public:
  static constexpr int kUserValues = 2;

 protected:
  using ItemId = uint32_t;
  static constexpr ItemId kNilItem = 0;

  using Object::Object;

  // Pushes a part of the encoded value. If that is an object, which the caller must then hold,
  // returns true.
  bool PushPart(lua_State* state, int self, ValueView part) const {
    const bool is_object = BecomesObject(part);
    is_object ? PushObjectPart(state, self, part) : PushPlain(state, part);
    return is_object;
  }
  // For the new collection on top, which reads the same encoded value as the one at `self`.
  static void ShareOwner(lua_State* state, int self);

  // Before the first Hold: spares a small collection room that it cannot use.
  static void ExpectItems(lua_State* state, int self, size_t most);
  // Pops a value and holds it, in place of `replaced`.
  ItemId Hold(lua_State* state, int self, ItemId replaced = kNilItem);
  void Release(lua_State* state, int self, ItemId item);
  static void PushItem(lua_State* state, int self, ItemId item) {
    if (item == kNilItem) return lua_pushnil(state);
    const Table* items = hvalue(UserValue(state, self, kItemsValue));
    if (item <= items->alimit) return Push(state, &items->array[item - 1]);
    Push(state, UserValue(state, self, kItemsValue));
    lua_rawgeti(state, -1, item);
    lua_replace(state, -2);
  }

 private:
  void PushObjectPart(lua_State* state, int self, ValueView part) const;

  ItemId highest_item_ = 0;
  ItemId free_item_ = kNilItem;  // Each free place holds the number of the next.
};

}  // namespace perigee::lua
