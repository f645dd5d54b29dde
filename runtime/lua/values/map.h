#pragma once

#include <cstdint>
#include <optional>

#include "record/value.h"
#include "runtime/lua/values/added_entries.h"
#include "runtime/lua/values/map_key.h"
#include "runtime/lua/values/object.h"

namespace perigee::lua {

class Encoder;

// A map in Lua: an encoded map, what has become of its entries, and the entries added to it.
//
// A `key` is the stack position of a value that has passed IsKeyAt.
class Map : public Collection {
 public:
  static constexpr Kind kKind = Kind::kMap;
  static constexpr int kUserValues = AddedEntries::kUserValue;

  // A place in the key order. It stays right whatever happens to the map.
  struct Cursor {
    std::optional<MapKey> last;
    uint32_t base_keys_passed = 0;
  };

  Map() : Collection(kKind) {}
  explicit Map(ValueView encoded) : Collection(kKind), base_(encoded) {}

  size_t size() const { return base_.size() - removed_ + added_.size(); }

  // Pushes the value, or nil, and says whether the key is there. A value that is an object is the
  // same one each time.
  bool Get(lua_State* state, int self, int key);
  // Pops a storable value. Nil is a value like any other.
  void Set(lua_State* state, int self, int key);
  void Remove(lua_State* state, int self, int key);
  // For a new map that is about to get this many entries.
  void Reserve(lua_State* state, int self, size_t count) {
    added_.CopyFrom(state, self, added_, count);
  }
  // Pushes a new map with the same values.
  Map& PushClone(lua_State* state, int self);

  bool HasNext(const Cursor& cursor) { return static_cast<bool>(Peek(cursor)); }
  // Pushes a value that must stay alive as long as the cursor is used, then the next entry's value.
  // Its key is `cursor.last`. At the end, pushes nothing and returns false.
  bool Next(lua_State* state, int self, Cursor& cursor);
  // After Next: pushes the key.
  static void PushKey(lua_State* state, const Cursor& cursor);

  // Calls `visit(key)` for each entry in order, with the value at the position after the key's.
  template <typename Visit>
  void ForEach(lua_State* state, int self, Visit visit) {
    lua_pushnil(state);
    const int support = Top(state);
    for (Cursor cursor; Next(state, self, cursor); lua_settop(state, support)) {
      lua_poll(state);
      PushKey(state, cursor);
      lua_copy(state, support + 1, support);
      lua_replace(state, support + 1);
      visit(support + 1);
    }
    Pop(state);
  }

  void Encode(Encoder& encoder, int self);

 private:
  // What has become of an entry of `base_`: nothing, kHeld with an ItemId, or kRemoved with the
  // index of a later entry up to which all are removed. A key that comes back is an added one.
  using Fate = uint32_t;
  static constexpr Fate kUnchanged = 0;
  static constexpr Fate kHeld = Fate{1} << 30;
  static constexpr Fate kRemoved = Fate{1} << 31;

  // An added entry, or else the one at `index` in `base_`, or else none.
  struct Entry {
    AddedEntries::Id added = AddedEntries::kNone;
    uint32_t index = UINT32_MAX;

    bool is_added() const { return added != AddedEntries::kNone; }
    explicit operator bool() const { return is_added() || index != UINT32_MAX; }
  };

  Fate FateOf(size_t index) const { return fates_ != nullptr ? fates_[index] : kUnchanged; }
  static ItemId ItemIn(Fate fate) { return fate & (kHeld - 1); }
  Fate& FateToChange(lua_State* state, int self, uint32_t index);
  uint32_t FirstPresent(uint32_t index);

  Entry Find(const TValue* key);
  Entry FindInBase(const TValue* key);
  Entry Peek(const Cursor& cursor);
  void PushValue(lua_State* state, int self, Entry entry);
  // Pops a value into an entry of `base_`.
  void Put(lua_State* state, int self, uint32_t index);

  bool EncodeByPatching(Encoder& encoder, int self) const;
  void EncodeBase(Encoder& encoder, int self, size_t from, size_t to) const;

  MapView base_;
  Fate* fates_ = nullptr;
  uint32_t changed_from_ = UINT32_MAX;  // Outside these, all fates are kUnchanged.
  uint32_t changed_to_ = 0;
  uint32_t removed_ = 0;
  uint32_t last_found_ = UINT32_MAX;  // A write mostly follows a read of the same key.
  AddedEntries added_;
};

}  // namespace perigee::lua
