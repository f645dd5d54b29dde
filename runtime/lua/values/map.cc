#include "runtime/lua/values/map.h"

#include <algorithm>
#include <utility>

#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/journal.h"

namespace perigee::lua {

Map::Fate& Map::FateToChange(lua_State* state, int self, uint32_t index) {
  if (fates_ == nullptr) {
    ExpectItems(state, self, base_.size() + 1);
    auto* fates = static_cast<Fate*>(lua_newuserdatauv(state, base_.size() * sizeof(Fate), 0));
    std::fill_n(fates, base_.size(), kUnchanged);
    Hold(state, self);
    fates_ = fates;
  }
  changed_from_ = std::min(changed_from_, index);
  changed_to_ = std::max(changed_to_, index + 1);
  return fates_[index];
}

uint32_t Map::FirstPresent(uint32_t index) {
  uint32_t present = index;
  while (present < changed_to_ && fates_[present] >= kRemoved) present = fates_[present] - kRemoved;
  while (index != present) index = std::exchange(fates_[index], kRemoved | present) - kRemoved;
  return present;
}

inline Map::Entry Map::Find(const TValue* key) {
  const Entry entry = {.added = added_.Find(key)};
  return entry.is_added() || removed_ == base_.size() ? entry : FindInBase(key);
}

Map::Entry Map::FindInBase(const TValue* key) {
  const MapKey sought = MapKey::Of(key);
  if (last_found_ == UINT32_MAX || std::is_neq(MapKey::Of(base_.key_at(last_found_)) <=> sought)) {
    const MapView::Position position = sought.LocateIn(base_);
    if (!position.found) return {};
    last_found_ = static_cast<uint32_t>(position.index);
  }
  if (FateOf(last_found_) >= kRemoved) return {};
  return {.index = last_found_};
}

inline void Map::PushValue(lua_State* state, int self, Entry entry) {
  if (entry.is_added()) return Push(state, added_.value(entry.added));
  if (const Fate fate = FateOf(entry.index); fate != kUnchanged) {
    return PushItem(state, self, ItemIn(fate));
  }
  if (PushPart(state, self, base_.value_at(entry.index))) {
    Push(state, TopValue(state));
    Put(state, self, entry.index);
  }
}

void Map::Put(lua_State* state, int self, uint32_t index) {
  Fate& fate = FateToChange(state, self, index);
  fate = kHeld | Hold(state, self, ItemIn(fate));
}

bool Map::Get(lua_State* state, int self, int key) {
  const Entry entry = Find(ValueAt(state, key));
  entry ? PushValue(state, self, entry) : lua_pushnil(state);
  return static_cast<bool>(entry);
}

void Map::Set(lua_State* state, int self, int key) {
  if (Journal* journal = BeginChange(state)) {
    MapKey::Of(ValueAt(state, key)).Push(state);
    const bool present = Get(state, self, key);
    journal->Note(state, self, present ? Journal::Step::kReplaced : Journal::Step::kAdded);
  }
  const Entry entry = Find(ValueAt(state, key));
  if (!entry) return added_.Add(state, self, key);
  entry.is_added() ? added_.Assign(state, entry.added) : Put(state, self, entry.index);
}

void Map::Remove(lua_State* state, int self, int key) {
  Journal* journal = BeginChange(state);
  const Entry entry = Find(ValueAt(state, key));
  if (!entry) return;
  if (journal != nullptr) {
    MapKey::Of(ValueAt(state, key)).Push(state);
    PushValue(state, self, entry);
    journal->Note(state, self, Journal::Step::kRemoved);
  }
  if (entry.is_added()) return added_.Remove(entry.added);
  Fate& fate = FateToChange(state, self, entry.index);
  Release(state, self, ItemIn(std::exchange(fate, kRemoved | (entry.index + 1))));
  ++removed_;
}

Map& Map::PushClone(lua_State* state, int self) {
  Map& clone = PushNew<Map>(state, base_.empty() ? MapView().value() : base_.value());
  const int other = Top(state);
  if (!base_.empty()) ShareOwner(state, self);
  for (uint32_t index = 0; index < base_.size(); ++index) {
    const Fate fate = FateOf(index);
    if (fate >= kRemoved) {
      clone.FateToChange(state, other, index) = fate;
    } else if (fate != kUnchanged || BecomesObject(base_.value_at(index))) {
      PushValue(state, self, {.index = index});
      clone.Put(state, other, index);
    }
  }
  clone.removed_ = removed_;
  if (added_.size() > 0) clone.added_.CopyFrom(state, other, added_, added_.size());
  return clone;
}

Map::Entry Map::Peek(const Cursor& cursor) {
  const uint32_t index = FirstPresent(cursor.base_keys_passed);
  const Entry entry = {added_.size() > 0 ? added_.After(cursor.last) : AddedEntries::kNone, index};
  if (index == base_.size()) return entry.is_added() ? entry : Entry();
  if (entry.is_added() && MapKey::Of(added_.key(entry.added)) < MapKey::Of(base_.key_at(index))) {
    return entry;
  }
  return {.index = index};
}

bool Map::Next(lua_State* state, int self, Cursor& cursor) {
  const Entry entry = Peek(cursor);
  if (!entry) return false;
  if (entry.is_added()) {
    cursor = {MapKey::Of(added_.key(entry.added)), entry.index};
    Push(state, added_.key(entry.added));
  } else {
    cursor = {MapKey::Of(base_.key_at(entry.index)), entry.index + 1};
    last_found_ = entry.index;
    setnilvalue(PushPlace(state));
  }
  PushValue(state, self, entry);
  return true;
}

void Map::PushKey(lua_State* state, const Cursor& cursor) {
  const TValue* support = ValueAt(state, Top(state) - 1);
  if (ttisstring(support)) return Push(state, support);
  if (cursor.last) cursor.last->Push(state);
}

void Map::Encode(Encoder& encoder, int self) {
  if (added_.size() == 0 && removed_ == 0 && EncodeByPatching(encoder, self)) return;
  ValueWriter& out = encoder.out();
  out.BeginMap();
  size_t passed = 0;
  for (const AddedEntries::Ranked& entry : added_.InOrder()) {
    const MapKey key = MapKey::Of(added_.key(entry.id));
    if (passed < base_.size()) {
      const size_t from = std::exchange(passed, key.LocateIn(base_, passed).index);
      EncodeBase(encoder, self, from, passed);
    }
    key.Write(out);
    Push(encoder.state(), added_.value(entry.id));
    encoder.WriteAndPop();
  }
  EncodeBase(encoder, self, passed, base_.size());
  out.EndSortedMap();
}

void Map::EncodeBase(Encoder& encoder, int self, size_t from, size_t to) const {
  ValueWriter& out = encoder.out();
  const size_t end = std::min<size_t>(to, changed_to_);
  for (size_t index = std::max<size_t>(from, changed_from_); index < end; ++index) {
    if (fates_[index] == kUnchanged) continue;
    out.AppendRange(base_, std::exchange(from, index + 1), index);
    if (fates_[index] >= kRemoved) continue;
    out.Append(base_.key_at(index));
    PushItem(encoder.state(), self, ItemIn(fates_[index]));
    encoder.WriteAndPop();
  }
  out.AppendRange(base_, from, to);
}

// A number mostly replaces one of its own size, which leaves the map's layout as it is.
bool Map::EncodeByPatching(Encoder& encoder, int self) const {
  lua_State* state = encoder.state();
  thread_local ValueWriter number;
  const auto for_each_patch = [&](auto patch) {
    for (size_t index = changed_from_; index < changed_to_; ++index) {
      if (fates_[index] == kUnchanged) continue;
      PushItem(state, self, ItemIn(fates_[index]));
      const TValue value = *TopValue(state);
      Pop(state);
      const ValueView before = base_.value_at(index);
      if (!ttisnumber(&value) || before.depth() > 0) return false;
      number.Clear();
      ttisinteger(&value) ? number.Int(ivalue(&value)) : number.Double(fltvalue(&value));
      if (number.size() != before.encoded().size()) return false;
      patch(before);
    }
    return true;
  };
  if (!for_each_patch([](ValueView) {})) return false;
  const PatchedCopy copy(encoder.out(), base_.value());
  return for_each_patch([&](ValueView before) { copy.Replace(before, number.view()); });
}

}  // namespace perigee::lua
