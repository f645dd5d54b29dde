#include "runtime/lua/values/list.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "record/limits.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/journal.h"

namespace perigee::lua {

void List::Get(lua_State* state, int self, size_t position) {
  if (position >= size_) return lua_pushnil(state);
  const Place place = PlaceAt(position);
  if (place >= kHeld) return PushItem(state, self, ItemIn(place));
  if (PushPart(state, self, base_[place])) {
    Push(state, TopValue(state));
    Put(state, self, position);
  }
}

void List::Set(lua_State* state, int self, size_t position) {
  if (position >= size_) return Insert(state, self, position);
  if (Journal* journal = BeginChange(state)) {
    PushInteger(state, static_cast<lua_Integer>(position));
    Get(state, self, position);
    journal->Note(state, self, Journal::Step::kReplaced);
  }
  Put(state, self, position);
}

void List::Insert(lua_State* state, int self, size_t position) {
  const size_t first = std::min<size_t>(position, size_);
  Add(state, self, first, position - first + 1);
}

void List::Erase(lua_State* state, int self, size_t from, size_t to) {
  if (Journal* journal = BeginChange(state, to - from)) {
    for (size_t position = to; position-- > from;) {
      PushInteger(state, static_cast<lua_Integer>(position));
      Get(state, self, position);
      journal->Note(state, self, Journal::Step::kRemoved);
    }
  }
  if (places_ == nullptr) Reserve(state, self, 0, 0);
  for (size_t i = from; i < to; ++i) Release(state, self, ItemIn(places_[i]));
  const auto count = static_cast<uint32_t>(to - from);
  if (from < size_ - to) {
    std::memmove(places_ + count, places_, from * sizeof(Place));
    places_ += count;
    room_before_ += count;
  } else {
    std::memmove(places_ + from, places_ + to, (size_ - to) * sizeof(Place));
    room_after_ += count;
  }
  size_ -= count;
}

void List::Put(lua_State* state, int self, size_t position) {
  if (places_ == nullptr) Reserve(state, self, 0, 0);
  places_[position] = kHeld | Hold(state, self, ItemIn(places_[position]));
}

void List::Add(lua_State* state, int self, size_t position, size_t count) {
  // Each element takes a byte at least, so a longer list could never be stored or returned.
  if (size_ + count > kMaxRecordBytes) {
    Raise(state, "a list is longer than the limit of %d elements",
          static_cast<int>(kMaxRecordBytes));
  }
  if (Journal* journal = BeginChange(state, count)) {
    for (size_t added = position; added < position + count; ++added) {
      PushInteger(state, static_cast<lua_Integer>(added));
      lua_pushnil(state);
      journal->Note(state, self, Journal::Step::kAdded);
    }
  }
  if (position == size_ && count == 1 && room_after_ > 0) {
    --room_after_;
    places_[size_++] = kHeld | kNilItem;
    return Put(state, self, position);
  }
  if (position < size_ / 2) {
    Reserve(state, self, count, 0);
    std::memmove(places_ - count, places_, position * sizeof(Place));
    places_ -= count;
    room_before_ -= count;
  } else {
    Reserve(state, self, 0, count);
    std::memmove(places_ + position + count, places_ + position,
                 (size_ - position) * sizeof(Place));
    room_after_ -= count;
  }
  std::fill_n(places_ + position, count, kHeld | kNilItem);
  size_ += count;
  Put(state, self, position + count - 1);
}

void List::PushSlice(lua_State* state, int self, size_t from, size_t to) {
  List& slice = PushNew<List>(state);
  const int other = Top(state);
  if (from == to) return;
  slice.Reserve(state, other, 0, to - from);
  slice.base_ = base_;
  if (!base_.empty()) ShareOwner(state, self);
  for (size_t position = from; position < to; ++position) {
    Place place = PlaceAt(position);
    if (place >= kHeld || BecomesObject(base_[place])) {
      Get(state, self, position);
      place = kHeld | slice.Hold(state, other);
    }
    slice.places_[slice.size_++] = place;
    --slice.room_after_;
  }
}

void List::Reserve(lua_State* state, int self, size_t before, size_t after) {
  if (places_ != nullptr && room_before_ >= before && room_after_ >= after) return;
  const size_t spare = size_ / 2 + 6;
  room_before_ = static_cast<uint32_t>(before > 0 ? before + spare : 0);
  room_after_ = static_cast<uint32_t>(before + after > 0 ? after + spare : 0);
  const size_t bytes = (size_t{room_before_} + size_ + room_after_) * sizeof(Place);
  Place* places = static_cast<Place*>(lua_newuserdatauv(state, bytes, 0)) + room_before_;
  if (places_ == nullptr) {
    std::iota(places, places + size_, Place{0});
  } else {
    std::copy_n(places_, size_, places);
  }
  places_ = places;
  storage_ = Hold(state, self, storage_);
}

void List::Encode(Encoder& encoder, int self) const {
  ValueWriter& out = encoder.out();
  if (places_ == nullptr) return out.Append(base_.value());
  out.BeginList();
  for (size_t i = 0; i < size_;) {
    const Place first = places_[i++];
    if (first >= kHeld) {
      PushItem(encoder.state(), self, ItemIn(first));
      encoder.WriteAndPop();
      continue;
    }
    Place end = first + 1;
    for (; i < size_ && places_[i] == end; ++i) ++end;
    out.AppendRange(base_, first, end);
  }
  out.EndList();
}

}  // namespace perigee::lua
