#include "runtime/lua/values/convert.h"

#include <algorithm>

#include "runtime/lua/values/list.h"
#include "runtime/lua/values/map.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

// Aerospike's subtype for bytes that are to be stored as a string.
constexpr uint8_t kStringSubtype = 3;

// Pushes the userdata for a T. With `copy`, it also holds `bytes`, which then name the copy.
template <typename T>
void* PushRoomFor(lua_State* state, Kind kind, std::string_view& bytes, bool copy) {
  void* memory = PushUserdata(state, kind, sizeof(T) + (copy ? bytes.size() : 0), T::kUserValues);
  if (copy) {
    char* tail = static_cast<char*>(memory) + sizeof(T);
    bytes = {tail, bytes.copy(tail, bytes.size())};
  }
  return memory;
}

template <typename T>
Object* PushCollection(lua_State* state, std::string_view encoded, bool copy) {
  void* memory = PushRoomFor<T>(state, T::kKind, encoded, copy);
  return new (memory) T(ValueView(encoded));
}

Object* PushBlobOf(lua_State* state, Kind kind, std::string_view content, uint8_t subtype,
                   bool copy) {
  void* memory = PushRoomFor<Blob>(state, kind, content, copy);
  return new (memory) Blob(kind, content, subtype);
}

// Whether the table's keys are exactly 1 to `size`.
bool IsSequence(lua_State* state, int index, lua_Integer size) {
  lua_Integer keys = 0;
  for (lua_pushnil(state); lua_next(state, index) != 0; lua_pop(state, 1), ++keys) {
    const lua_Integer key = lua_isinteger(state, -2) != 0 ? lua_tointeger(state, -2) : 0;
    if (key < 1 || key > size) {
      lua_pop(state, 2);
      return false;
    }
  }
  return keys == size;
}

}  // namespace

Object* PushObject(lua_State* state, ValueView value, bool copy) {
  if (value.is(Type::kList)) return PushCollection<List>(state, value.encoded(), copy);
  if (value.is(Type::kMap)) return PushCollection<Map>(state, value.encoded(), copy);
  if (value.is(Type::kGeoJson)) {
    return PushBlobOf(state, Kind::kGeoJson, value.as_string(), kPlainBytes, copy);
  }
  return PushBlobOf(state, Kind::kBytes, value.as_string(), value.bytes_subtype(), copy);
}

Object* PushView(lua_State* state, ValueView value, int owner) {
  Object* object = PushObject(state, value, false);
  Push(state, ValueAt(state, owner));
  lua_setiuservalue(state, -2, kOwnerValue);
  return object;
}

void PushBlob(lua_State* state, Kind kind, std::string_view content) {
  PushBlobOf(state, kind, content, kPlainBytes, true);
}

void ClearNullOrRaise(lua_State* state, int index) {
  if (IsNull(state, index)) {
    lua_pushnil(state);
    return lua_replace(state, index);
  }
  Raise(state, "a value of type %s cannot be stored or returned", TypeNameAt(state, index));
}

void Encoder::WriteOther(int index) {
  const TValue* value = ValueAt(state_, index);
  switch (ttype(value)) {
    case LUA_TNUMBER:
      return out_.Double(fltvalue(value));
    case LUA_TSTRING:
      CheckSize(TextOf(value).size());
      return out_.String(TextOf(value));
    case LUA_TBOOLEAN:
      return out_.Bool(ttistrue(value));
    case LUA_TNIL:
      return out_.Nil();
    case LUA_TTABLE:
      return WriteTable(index);
    default:
      return WriteObject(index);
  }
}

void Encoder::WriteObject(int index) {
  if (IsNull(state_, index)) return out_.Nil();
  CheckStorable(state_, index);
  Object& object = *ToObject(state_, index);
  object.AddWatcher(watcher_, level_ + depth_);
  if (object.kind == Kind::kList || object.kind == Kind::kMap) {
    Enter(index);
    if (object.kind == Kind::kList) {
      static_cast<List&>(object).Encode(*this, index);
    } else {
      static_cast<Map&>(object).Encode(*this, index);
    }
    --depth_;
    return;
  }
  const auto& blob = static_cast<Blob&>(object);
  CheckSize(blob.content.size());
  if (blob.kind == Kind::kGeoJson) {
    out_.GeoJson(blob.content);
  } else if (blob.subtype == kStringSubtype && blob.stored_subtype != kStringSubtype) {
    out_.String(blob.content);
  } else {
    out_.Bytes(blob.content, blob.stored_subtype);
  }
}

void Encoder::WriteTable(int index) {
  met_table_ = true;
  Enter(index);
  const auto size = static_cast<lua_Integer>(lua_rawlen(state_, index));
  const Shape shape = ShapeOf(state_, index);
  const bool is_map = shape == Shape::kMap || (shape == Shape::kObject && size == 0);
  if (!is_map && IsSequence(state_, index, size)) {
    out_.BeginList();
    for (lua_Integer i = 1; i <= size; ++i) {
      lua_rawgeti(state_, index, i);
      WriteAndPop();
    }
    out_.EndList();
  } else {
    out_.BeginMap();
    for (lua_pushnil(state_); lua_next(state_, index) != 0;) {
      const int key = Top(state_) - 1;
      CheckKeyAt(state_, key);
      MapKey::Of(ValueAt(state_, key)).Write(out_);
      WriteAndPop();
    }
    out_.EndMap();
  }
  --depth_;
}

void Encoder::Enter(int index) {
  lua_poll(state_);
  if (depth_ == kMaxValueDepth) RefuseDepth();
  luaL_checkstack(state_, LUA_MINSTACK, nullptr);
  path_[depth_++] = lua_topointer(state_, index);
}

void Encoder::RefuseSize() const {
  RefuseCycle();
  Raise(state_, "a value is larger than the limit of %d bytes", static_cast<int>(kMaxRecordBytes));
}

// A cycle always ends at one of the limits, so nothing looks for it before.
void Encoder::RefuseCycle() const {
  const auto* const end = path_.begin() + depth_;
  for (const auto* outer = path_.begin(); outer != end; ++outer) {
    if (std::find(outer + 1, end, *outer) != end) {
      Raise(state_, "a value contains itself: it has a cycle");
    }
  }
}

void Encoder::RefuseDepth() const {
  RefuseCycle();
  Raise(state_, "a value is nested deeper than the limit of %d levels", kMaxValueDepth);
}

}  // namespace perigee::lua
