// Encoded values into Lua, and back.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "record/limits.h"
#include "record/value.h"
#include "record/value_writer.h"
#include "runtime/lua/values/object.h"

namespace perigee::lua {

// For PushCopy and PushView.
Object* PushObject(lua_State* state, ValueView value, bool copy);

// Each returns the object that it pushed; null for a plain Lua value.
inline Object* PushCopy(lua_State* state, ValueView value) {
  if (BecomesObject(value)) return PushObject(state, value, true);
  PushPlain(state, value);
  return nullptr;
}
// Reads a value that BecomesObject in place. The Lua value at `owner` keeps that memory alive.
Object* PushView(lua_State* state, ValueView value, int owner);

// Bytes or GeoJSON, with a copy of `content`.
void PushBlob(lua_State* state, Kind kind, std::string_view content);

// Raises unless the value can go into a bin, a list or a map. A Lua table can: it is held by
// reference like any collection, and judged when it is encoded. json.null becomes nil in place.
void ClearNullOrRaise(lua_State* state, int index);
inline void CheckStorable(lua_State* state, int index) {
  const TValue* value = ValueAt(state, index);
  if (ttype(value) <= LUA_TTABLE && !ttislightuserdata(value)) return;
  const Object* object = ToObject(value);
  if (object == nullptr || object->kind > Kind::kGeoJson) ClearNullOrRaise(state, index);
}

// A copy of a list or map in which items give way to others of the same size and depth.
class PatchedCopy {
 public:
  // Appends the copy to `out`. Valid until that next changes.
  PatchedCopy(ValueWriter& out, ValueView original) : original_(original.encoded().data()) {
    const size_t start = out.size();
    out.Append(original);
    copy_ = const_cast<char*>(out.view_from(start).encoded().data());
  }

  // `item` is a part of the original.
  void Replace(ValueView item, ValueView with) const {
    with.encoded().copy(copy_ + (item.encoded().data() - original_), with.encoded().size());
  }

 private:
  const char* original_;
  char* copy_;
};

// Encodes one Lua value, within record/limits.h. Runs no Lua code.
class Encoder {
 public:
  // `watcher` is added to every object in the value, which lies `level` deep in that bin.
  Encoder(lua_State* state, ValueWriter& out, Watcher watcher = kNoWatcher, int level = 0)
      : state_(state), out_(out), start_(out.size()), watcher_(watcher), level_(level) {}

  // Pops the value.
  ValueView Encode() {
    WriteAndPop();
    const ValueView value = out_.view_from(start_);
    if (value.depth() > kMaxValueDepth) RefuseDepth();
    return value;
  }
  // Changes to a Lua table alert no watcher.
  bool met_table() const { return met_table_; }

  // For collections, to write their parts.
  lua_State* state() const { return state_; }
  ValueWriter& out() { return out_; }
  void WriteAndPop() {
    if (ttisinteger(TopValue(state_))) {
      out_.Int(ivalue(TopValue(state_)));
    } else {
      WriteOther(Top(state_));
    }
    Pop(state_);
    CheckSize(0);
  }

 private:
  void WriteOther(int index);  // Anything but an integer.
  void WriteObject(int index);
  void WriteTable(int index);
  void Enter(int index);
  void CheckSize(size_t more) const {
    if (out_.size() - start_ + more > kMaxRecordBytes) RefuseSize();
  }
  [[noreturn]] void RefuseSize() const;
  void RefuseCycle() const;
  [[noreturn]] void RefuseDepth() const;

  lua_State* state_;
  ValueWriter& out_;
  size_t start_;
  Watcher watcher_;
  int level_;
  bool met_table_ = false;
  int depth_ = 0;
  std::array<const void*, kMaxValueDepth> path_;  // The collections that are being written.
};

}  // namespace perigee::lua
