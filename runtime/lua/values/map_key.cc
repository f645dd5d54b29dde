#include "runtime/lua/values/map_key.h"

#include "record/limits.h"
#include "runtime/lua/values/convert.h"

namespace perigee::lua {

bool IsOtherKeyAt(lua_State* state, int index) {
  const TValue* value = ValueAt(state, index);
  if (ttisnumber(value)) {
    int whole = 0;
    const lua_Integer number = lua_tointegerx(state, index, &whole);
    if (whole == 0) return false;
    PushInteger(state, number);
    lua_replace(state, index);
    return true;
  }
  if (!ttisstring(value)) {
    const Blob* bytes = To<Blob>(state, index, Kind::kBytes);
    if (bytes == nullptr || bytes->subtype != kPlainBytes) return false;
    if (bytes->content.size() <= kMaxRecordBytes) return true;
  } else if (TextOf(value).size() <= kMaxRecordBytes) {
    return true;
  }
  Raise(state, "a map key is larger than the limit of %d bytes", static_cast<int>(kMaxRecordBytes));
}

void RefuseKey(lua_State* state, int index) {
  Raise(state, "a map key must be an integer, a string or plain bytes (got %s)",
        lua_type(state, index) == LUA_TNUMBER ? "float" : TypeNameAt(state, index));
}

void MapKey::Push(lua_State* state) const {
  if (is_number()) return PushInteger(state, number_);
  if (type_ == Type::kString) return PushText(state, text());
  PushBlob(state, Kind::kBytes, text());
}

void MapKey::Write(ValueWriter& out) const {
  if (is_number()) return out.Int(number_);
  if (type_ == Type::kString) return out.String(text());
  out.Bytes(text());
}

MapView::Position MapKey::LocateIn(const MapView& map, size_t from) const {
  for (size_t to = map.size(); from < to;) {
    const size_t middle = (from + to) / 2;
    const std::strong_ordering order = Of(map.key_at(middle)) <=> *this;
    if (order == 0) return {middle, true};
    if (order < 0) {
      from = middle + 1;
    } else {
      to = middle;
    }
  }
  return {from, false};
}

}  // namespace perigee::lua
