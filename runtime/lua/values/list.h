#pragma once

#include <cstdint>

#include "record/value.h"
#include "runtime/lua/values/object.h"

namespace perigee::lua {

class Encoder;

// A list in Lua: an encoded list, and once that changes, an array of places that each name one of
// its elements or a held item. Both ends have room to grow. Positions count from 0.
class List : public Collection {
 public:
  static constexpr Kind kKind = Kind::kList;

  List() : List(ValueView({"\x17\x01\0", 3})) {}
  explicit List(ValueView encoded)
      : Collection(kKind), base_(encoded), size_(static_cast<uint32_t>(base_.size())) {}

  size_t size() const { return size_; }

  // Pushes nil past the end. An element that is an object is the same one each time.
  void Get(lua_State* state, int self, size_t position);
  // These pop a storable value, and pad with nil when `position` is past the end.
  void Set(lua_State* state, int self, size_t position);
  void Insert(lua_State* state, int self, size_t position);
  void Append(lua_State* state, int self) { Add(state, self, size_, 1); }
  // [from, to), within the list.
  void Erase(lua_State* state, int self, size_t from, size_t to);

  // Pushes a new list of elements [from, to), within the list.
  void PushSlice(lua_State* state, int self, size_t from, size_t to);

  void Encode(Encoder& encoder, int self) const;

 private:
  using Place = uint32_t;  // An index into `base_`, or kHeld with an ItemId.
  static constexpr Place kHeld = Place{1} << 31;

  static ItemId ItemIn(Place place) { return place >= kHeld ? place - kHeld : kNilItem; }

  Place PlaceAt(size_t position) const {
    return places_ == nullptr ? static_cast<Place>(position) : places_[position];
  }

  void Put(lua_State* state, int self, size_t position);
  // Opens `count` places, and pops a value into the last of them.
  void Add(lua_State* state, int self, size_t position, size_t count);
  // Makes `places_` exist, with this much room on either side.
  void Reserve(lua_State* state, int self, size_t before, size_t after);

  ListView base_;
  Place* places_ = nullptr;
  uint32_t size_;
  uint32_t room_before_ = 0;
  uint32_t room_after_ = 0;
  ItemId storage_ = kNilItem;  // The userdata that `places_` points into.
};

}  // namespace perigee::lua
