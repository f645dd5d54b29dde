#include "runtime/lua/values/journal.h"

#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/list.h"
#include "runtime/lua/values/map.h"

namespace perigee::lua {

void Journal::Note(lua_State* state, int self, Step step) {
  const int top = Top(state);
  const TValue* before = ValueAt(state, top);
  const TValue* after = step == Step::kRemoved ? &G(state)->nilvalue : ValueAt(state, top - 2);
  // Modules written for Aerospike assign each collection that they change to its place again.
  if (step != Step::kReplaced || !ttisfulluserdata(before) || !ttisfulluserdata(after) ||
      uvalue(before) != uvalue(after)) {
    TValue number;
    setivalue(&number, static_cast<lua_Integer>(step));
    const TValue* parts[] = {ValueAt(state, self), &number, ValueAt(state, top - 1), before, after};
    for (const TValue* part : parts) entries_.Add(part);
  }
  Pop(state, 2);
}

void Journal::Undo(lua_State* state, size_t from, size_t to) const {
  const int self = Top(state) + 1;
  const int place = self + 1;
  const int before = self + 2;
  for (size_t entry = to; entry-- > from; lua_settop(state, self - 1)) {
    lua_poll(state);
    for (const Part part : {kObject, kPlace, kBefore}) Push(state, PartOf(entry, part));
    const auto number = [&](Part part) { return static_cast<size_t>(ivalue(PartOf(entry, part))); };
    const Step step = StepOf(entry);
    if (Map* map = To<Map>(state, self)) {
      step == Step::kAdded ? map->Remove(state, self, place) : map->Set(state, self, place);
    } else if (List* list = To<List>(state, self)) {
      const size_t at = number(kPlace);
      if (step == Step::kAdded) list->Erase(state, self, at, at + 1);
      if (step == Step::kReplaced) list->Set(state, self, at);
      if (step == Step::kRemoved) list->Insert(state, self, at);
    } else {
      Check<Blob>(state, self, Kind::kBytes)
          .Write(state, self, number(kPlace), CheckText(state, before), number(kAfter));
    }
  }
}

std::optional<size_t> Journal::Admit(lua_State* state, size_t most) const {
  size_t total = 0;
  for (size_t entry = 0; entry < size(); ++entry) {
    if (StepOf(entry) == Step::kRemoved) continue;
    const std::optional<size_t> growth = GrowthBy(state, entry);
    if (!growth) return std::nullopt;
    total += *growth;
    if (total > most) return std::nullopt;
  }
  return total;
}

std::optional<size_t> Journal::GrowthBy(lua_State* state, size_t entry) const {
  constexpr size_t kItemBytes = 13;  // A tag, a number and an offset.
  const Object& object = *ToObject(PartOf(entry, kObject));
  const TValue* after = PartOf(entry, kAfter);
  if (object.kind == Kind::kBytes) {
    const size_t now = static_cast<const Blob&>(object).content.size();
    return now - std::min(now, static_cast<size_t>(ivalue(after)));
  }
  size_t growth = kItemBytes;
  if (object.kind == Kind::kMap) {
    const MapKey key = MapKey::Of(PartOf(entry, kPlace));
    growth += kItemBytes + (key.is_number() ? 0 : key.text().size());
  }
  if (ttisstring(after)) return growth + TextOf(after).size();
  if (!iscollectable(after)) return growth;

  bool fits = false;
  Attempt(state, [&] {
    const int level = object.level + 1;
    Push(state, PartOf(entry, kAfter));
    Encoder encoder(state, Host::Of(state).Scratch(), object.watcher, level);
    const ValueView value = encoder.Encode();
    growth += value.encoded().size();
    fits = !encoder.met_table() && level + value.depth() <= kMaxValueDepth;
  });
  lua_poll(state);
  return fits ? std::optional(growth) : std::nullopt;
}

}  // namespace perigee::lua
