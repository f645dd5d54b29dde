#include "record/msgpack.h"

#include <msgpack.hpp>

#include <array>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "record/limits.h"

namespace perigee {
namespace {

constexpr int8_t kTypedBytesExtension = 1;
constexpr int8_t kGeoJsonExtension = 23;

// NOLINTBEGIN(readability-identifier-naming): the library chooses these names.
class MsgpackReader : public msgpack::null_visitor {
 public:
  explicit MsgpackReader(ValueWriter& out) : out_(out), outer_containers_(out.open_containers()) {}

  const absl::Status& failure() const { return failure_; }

  bool visit_nil() { return out_.Nil(), true; }
  bool visit_boolean(bool value) { return out_.Bool(value), true; }
  bool visit_negative_integer(int64_t number) { return out_.Int(number), true; }
  bool visit_positive_integer(uint64_t number) {
    if (number > INT64_MAX) return Fail("an integer does not fit in 64 signed bits");
    return out_.Int(static_cast<int64_t>(number)), true;
  }
  bool visit_float32(float number) { return out_.Double(number), true; }
  bool visit_float64(double number) { return out_.Double(number), true; }
  bool visit_str(const char* text, uint32_t size) { return out_.String({text, size}), true; }
  bool visit_bin(const char* content, uint32_t size) { return out_.Bytes({content, size}), true; }
  bool visit_ext(const char* extension, uint32_t size) {
    if (size == 0) return Fail("an extension has no type");
    const std::string_view body(extension + 1, size - 1);
    if (extension[0] == kGeoJsonExtension && IsUtf8(body)) return out_.GeoJson(body), true;
    if (extension[0] == kTypedBytesExtension && !body.empty() && body[0] != 0) {
      return out_.Bytes(body.substr(1), static_cast<uint8_t>(body[0])), true;
    }
    return Fail("an extension is neither typed bytes (1) nor GeoJSON text (23)");
  }

  bool start_array(uint32_t /*size*/) { return out_.BeginList(), IsShallowEnough(); }
  bool end_array() { return out_.EndList(), true; }
  bool start_map(uint32_t /*size*/) { return out_.BeginMap(), IsShallowEnough(); }
  bool end_map() { return out_.EndMap(), true; }
  bool start_map_key() {
    key_start_ = out_.size();
    in_key_ = true;
    return true;
  }
  bool end_map_key() {
    in_key_ = false;
    return IsKey(out_.view_from(key_start_)) || FailOnKey();
  }

 private:
  bool Fail(std::string_view message) {
    failure_ = Error(kInvalidValue, "invalid MessagePack: {}", message);
    return false;
  }
  bool FailOnKey() { return Fail("a map's key is an integer, a string or bytes"); }

  bool IsShallowEnough() {
    if (in_key_) return FailOnKey();
    // A record's bins are one level more.
    if (out_.open_containers() - outer_containers_ <= kMaxValueDepth + 1) return true;
    failure_ =
        Error(kLimitExceeded, "the value is nested deeper than the limit of {}", kMaxValueDepth);
    return false;
  }

  ValueWriter& out_;
  int outer_containers_;
  size_t key_start_ = 0;
  bool in_key_ = false;
  absl::Status failure_;
};
// NOLINTEND(readability-identifier-naming)

// Writes into room that the caller has made.
struct MsgpackSink {
  void write(const char* bytes, size_t size) {
    // Most pieces are a few bytes, which cost less to copy than memcpy does to call.
    if (size > 16) {
      std::memcpy(next, bytes, size);
    } else if (size >= 8) {
      CopyEnds<8>(bytes, size);
    } else if (size >= 4) {
      CopyEnds<4>(bytes, size);
    } else if (size > 0) {
      CopyEnds<1>(bytes, size);
      next[size / 2] = bytes[size / 2];
    }
    next += size;
  }
  template <size_t kBytes>
  void CopyEnds(const char* bytes, size_t size) const {
    std::memcpy(next, bytes, kBytes);
    std::memcpy(next + size - kBytes, bytes + size - kBytes, kBytes);
  }
  char* next;
};

// Takes and returns the place to write, which can then stay in a register.
char* PackContainer(ValueView container, char* next);

void Pack(ValueView value, MsgpackSink& sink) {
  msgpack::packer<MsgpackSink> packer(sink);
  std::string_view body = value.encoded();
  body.remove_prefix(1);
  switch (value.type()) {
    case Type::kNil:
      packer.pack_nil();
      return;
    case Type::kBool:
      value.as_bool() ? packer.pack_true() : packer.pack_false();
      return;
    case Type::kInt:
      packer.pack_int64(value.as_int());
      return;
    case Type::kDouble: {
      // pack_double writes whole numbers as integers, which would turn 2.0 into 2.
      const uint64_t big_endian = __builtin_bswap64(std::bit_cast<uint64_t>(value.as_double()));
      sink.write("\xcb", 1);
      sink.write(reinterpret_cast<const char*>(&big_endian), sizeof big_endian);
      return;
    }
    case Type::kList:
    case Type::kMap:
      sink.next = PackContainer(value, sink.next);
      return;
    case Type::kString:
      packer.pack_str(static_cast<uint32_t>(body.size()));
      break;
    case Type::kGeoJson:
      packer.pack_ext(body.size(), kGeoJsonExtension);
      break;
    case Type::kBytes:
      if (value.bytes_subtype() == kPlainBytes) {
        body.remove_prefix(1);
        packer.pack_bin(static_cast<uint32_t>(body.size()));
      } else {
        packer.pack_ext(body.size(), kTypedBytesExtension);
      }
      break;
  }
  sink.write(body.data(), body.size());
}

[[gnu::flatten, gnu::noinline]] char* PackContainer(ValueView container, char* next) {
  MsgpackSink sink{next};
  const ListView items(container);
  const auto count = static_cast<uint32_t>(items.size());
  msgpack::packer<MsgpackSink> packer(sink);
  container.is(Type::kList) ? packer.pack_array(count) : packer.pack_map(count / 2);
  for (const ValueView item : items) {
    // Half of a record's items are its bins' names, and a branch costs less than the switch.
    if (item.is(Type::kString)) {
      packer.pack_str(static_cast<uint32_t>(item.as_string().size()));
      sink.write(item.as_string().data(), item.as_string().size());
    } else {
      Pack(item, sink);
    }
  }
  return sink.next;
}

}  // namespace

[[gnu::flatten]] absl::Status ReadMsgpack(std::string_view packed, ValueWriter& out) {
  MsgpackReader reader(out);
  size_t used = 0;
  const bool parsed = msgpack::parse(packed.data(), packed.size(), used, reader);
  if (!reader.failure().ok()) return reader.failure();
  if (!parsed || used != packed.size()) {
    return Error(kInvalidValue, "invalid MessagePack: it is not exactly one whole value");
  }
  return absl::OkStatus();
}

void AppendMsgpack(ValueView value, std::string& out) {
  // An item grows by half at most (empty GeoJSON: 2 bytes with its offset here, 3 there), and 6
  // bounds the header of a value that stands alone.
  const size_t most = value.encoded().size() * 3 / 2 + 6;
  const auto pack_at = [value](char* start) {
    MsgpackSink sink{start};
    Pack(value, sink);
    return static_cast<size_t>(sink.next - start);
  };
  // A small value goes by way of the stack, so that `out` takes no more room than it needs.
  if (std::array<char, 1024> small; most <= small.size()) {
    out.append(small.data(), pack_at(small.data()));
    return;
  }
  const size_t start = out.size();
  out.resize(start + most);
  out.resize(start + pack_at(out.data() + start));
}

}  // namespace perigee
