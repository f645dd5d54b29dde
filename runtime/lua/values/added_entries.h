#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstdint>
#include <optional>

#include "runtime/lua/values/map_key.h"

namespace perigee::lua {

// The entries that have been added to a map: a hash table that finds out its order only when asked.
// The keys and values are in the array of a Lua table, which is a user value of the map.
class AddedEntries {
 public:
  static constexpr int kUserValue = 3;

  // Names an entry until the next Add.
  using Id = uint32_t;
  static constexpr Id kNone = UINT32_MAX;

  struct Ranked {
    uint64_t rank;  // Orders most keys without a look at them.
    Id id;
  };
  using Sorted = absl::InlinedVector<Ranked, 8>;

  size_t size() const { return size_; }
  const TValue* key(Id id) const { return &table_->array[2 * size_t{id}]; }
  const TValue* value(Id id) const { return key(id) + 1; }

  // `sought` has passed IsKeyAt.
  Id Find(const TValue* sought) const;
  // The entry with the lowest key above `last`.
  Id After(const std::optional<MapKey>& last);
  // The entries from `first` on, in order.
  Sorted InOrder(Id first = 0) const;

  // Starts anew with the entries of `source`, which may be this, and room for `count` in all.
  void CopyFrom(lua_State* state, int self, const AddedEntries& source, size_t count);
  // These two pop the value. The key at `index` must be new.
  void Add(lua_State* state, int self, int index);
  void Assign(lua_State* state, Id id) { PopInto(state, table_, 2 * id + 2); }
  void Remove(Id id);

 private:
  // So few are searched one by one, and have no Index.
  static constexpr size_t kFew = 8;

  struct Links {
    uint32_t hash;
    Id next;                  // In its bucket.
    std::array<Id, 2> child;  // In the tree: lower, higher.
  };
  struct Index {
    Id* buckets;
    Links* links;
    Id root = kNone;  // Of a splay tree, in which a walk in order takes constant time a step.
    Id in_tree = 0;   // The entries from this one on have yet to enter it.
  };

  bool IsPresent(Id id) const { return !ttisnil(key(id)); }
  MapKey KeyOf(Id id) const { return MapKey::Of(key(id)); }
  Id& BucketOf(uint32_t hash) const { return index_->buckets[hash & (capacity_ - 1)]; }
  // Pops a value and its key into the next place.
  void Place(lua_State* state, uint32_t hash);
  void CompleteTree();
  // Makes the entry with this key, or one next to it, the root of the tree. Returns that entry.
  Id Splay(Id root, const MapKey& sought);

  Table* table_ = nullptr;
  Index* index_ = nullptr;
  uint32_t capacity_ = 0;
  uint32_t used_ = 0;  // The place of a removed entry stays empty.
  uint32_t size_ = 0;
};

}  // namespace perigee::lua
