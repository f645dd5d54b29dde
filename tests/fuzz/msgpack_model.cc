#include "tests/fuzz/msgpack_model.h"

#define MSGPACK_NO_BOOST
#include <msgpack.hpp>
#undef MSGPACK_NO_BOOST

#include <span>

#include "base/text.h"
#include "record/limits.h"
#include "record/value_writer.h"

namespace perigee::fuzz {
namespace {

bool WriteExtension(int type, std::string_view body, ValueWriter& out) {
  if (type == 23 && IsUtf8(body)) return out.GeoJson(body), true;
  if (type != 1 || body.empty() || body[0] == 0) return false;
  return out.Bytes(body.substr(1), static_cast<uint8_t>(body[0])), true;
}

bool WriteUnpacked(const msgpack::object& object, ValueWriter& out) {
  const auto& as = object.via;
  switch (object.type) {
    case msgpack::type::NIL:
      return out.Nil(), true;
    case msgpack::type::BOOLEAN:
      return out.Bool(as.boolean), true;
    case msgpack::type::POSITIVE_INTEGER:
      return out.Int(static_cast<int64_t>(as.u64)), as.u64 <= INT64_MAX;
    case msgpack::type::NEGATIVE_INTEGER:
      return out.Int(as.i64), true;
    case msgpack::type::FLOAT32:
    case msgpack::type::FLOAT64:
      return out.Double(as.f64), true;
    case msgpack::type::STR:
      return out.String({as.str.ptr, as.str.size}), true;
    case msgpack::type::BIN:
      return out.Bytes({as.bin.ptr, as.bin.size}), true;
    case msgpack::type::EXT:
      return WriteExtension(as.ext.type(), {as.ext.data(), as.ext.size}, out);
    case msgpack::type::ARRAY:
      out.BeginList();
      for (const msgpack::object& item : std::span(as.array.ptr, as.array.size)) {
        if (!WriteUnpacked(item, out)) return false;
      }
      return out.EndList(), true;
    case msgpack::type::MAP:
      out.BeginMap();
      for (const msgpack::object_kv& entry : std::span(as.map.ptr, as.map.size)) {
        const size_t start = out.size();
        if (!WriteUnpacked(entry.key, out) || !IsKey(out.view_from(start))) return false;
        if (!WriteUnpacked(entry.val, out)) return false;
      }
      return out.EndMap(), true;
  }
  return false;
}

}  // namespace

std::optional<Value> ModelMsgpack(std::string_view packed) {
  // The library makes room for whatever size is claimed.
  const size_t most = packed.size();
  const msgpack::unpack_limit limit(most, most, most, most, most, kMaxValueDepth + 1);
  try {
    size_t used = 0;
    const msgpack::object_handle unpacked =
        msgpack::unpack(packed.data(), packed.size(), used, nullptr, nullptr, limit);
    ValueWriter out;
    if (used != packed.size() || !WriteUnpacked(unpacked.get(), out)) return std::nullopt;
    return Value(out.view());
  } catch (const msgpack::unpack_error&) {
    return std::nullopt;
  }
}

}  // namespace perigee::fuzz
