#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/lua/stack.h"

namespace perigee::lua {

// Changes to lists, maps and bytes, in order, with what it takes to undo them.
class Journal {
 public:
  enum class Step : uint8_t { kAdded, kReplaced, kRemoved };

  void Create(lua_State* state) { entries_.Create(state); }
  size_t size() const { return entries_.size() / kParts; }
  // Whether `count` more entries fit.
  bool Reserve(size_t count) { return entries_.Reserve(static_cast<int>(count * kParts)); }
  void Truncate(size_t count) { entries_.Truncate(count * kParts); }
  void Clear() { entries_.Release(); }

  // Notes a change that is about to be made to the object at `self`. Pops a place and, above it,
  // what was there. Unless the step removes, what will be there is below them, and stays.
  //
  // A place is a map's key, a list's position or an offset in bytes. For bytes, what was there is
  // the text that gets lost, and the size that they had stands for what will be.
  void Note(lua_State* state, int self, Step step);

  // Undoes entries [from, to), the last first. These are changes too, so if they are noted, undoing
  // them in turn brings everything back.
  void Undo(lua_State* state, size_t from, size_t to) const;

  // Has the objects that the changes put into others watched as those are, and returns about how
  // many bytes the changes add to an encoding. Nothing if that is over `most`, or if they put in a
  // Lua table, which cannot be watched, or something that cannot be encoded.
  std::optional<size_t> Admit(lua_State* state, size_t most) const;

 private:
  enum Part : uint8_t { kObject, kStep, kPlace, kBefore, kAfter, kParts };

  const TValue* PartOf(size_t entry, Part part) const { return entries_[entry * kParts + part]; }
  Step StepOf(size_t entry) const { return static_cast<Step>(ivalue(PartOf(entry, kStep))); }
  std::optional<size_t> GrowthBy(lua_State* state, size_t entry) const;

  Shelf entries_;
};

}  // namespace perigee::lua
