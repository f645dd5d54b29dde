#include "record/msgpack.h"

#include <msgpack/pack.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "record/error.h"
#include "record/limits.h"
#include "record/text.h"

namespace perigee {
namespace {

constexpr uint8_t kTypedBytesExtension = 1;
constexpr uint8_t kGeoJsonExtension = 23;

// The library's parser allocates a stack for each value, and takes twice as long.
//
// Each step returns false once it has set `failure_`, or if the input has run out.
class MsgpackReader {
 public:
  MsgpackReader(std::string_view packed, ValueWriter& out) : rest_(packed), out_(out) {}

  absl::Status Read() {
    if (Item(0) && rest_.empty()) return absl::OkStatus();
    if (failure_.ok()) Fail("it is not exactly one whole value");
    return failure_;
  }

 private:
  bool Item(int depth) {
    uint8_t tag = 0;
    if (!Take(tag)) return false;
    if (tag < 0x80 || tag >= 0xe0) return out_.Int(static_cast<int8_t>(tag)), true;
    if (tag >= 0xa0 && tag < 0xc0) return Sized(Type::kString, tag & 0x1f, depth);
    if (tag < 0xa0) return Sized(tag < 0x90 ? Type::kMap : Type::kList, tag & 0x0f, depth);
    switch (tag) {
        // clang-format off
      case 0xc0: return out_.Nil(), true;
      case 0xc2: case 0xc3: return out_.Bool(tag == 0xc3), true;
      case 0xc4: return WithSize<uint8_t>(Type::kBytes, depth);
      case 0xc5: return WithSize<uint16_t>(Type::kBytes, depth);
      case 0xc6: return WithSize<uint32_t>(Type::kBytes, depth);
      case 0xc7: return Extension<uint8_t>();
      case 0xc8: return Extension<uint16_t>();
      case 0xc9: return Extension<uint32_t>();
      case 0xca: return Number<float, uint32_t>();
      case 0xcb: return Number<double, uint64_t>();
      case 0xcc: return Number<uint8_t>();
      case 0xcd: return Number<uint16_t>();
      case 0xce: return Number<uint32_t>();
      case 0xcf: return Number<uint64_t>();
      case 0xd0: return Number<int8_t, uint8_t>();
      case 0xd1: return Number<int16_t, uint16_t>();
      case 0xd2: return Number<int32_t, uint32_t>();
      case 0xd3: return Number<int64_t, uint64_t>();
      case 0xd4: case 0xd5: case 0xd6: case 0xd7: case 0xd8: return Extension(1U << (tag - 0xd4));
      case 0xd9: return WithSize<uint8_t>(Type::kString, depth);
      case 0xda: return WithSize<uint16_t>(Type::kString, depth);
      case 0xdb: return WithSize<uint32_t>(Type::kString, depth);
      case 0xdc: return WithSize<uint16_t>(Type::kList, depth);
      case 0xdd: return WithSize<uint32_t>(Type::kList, depth);
      case 0xde: return WithSize<uint16_t>(Type::kMap, depth);
      case 0xdf: return WithSize<uint32_t>(Type::kMap, depth);
      default: return false;
        // clang-format on
    }
  }

  template <typename Kind, typename Bits = Kind>
  bool Number() {
    Bits bits = 0;
    if (!Take(bits)) return false;
    const auto number = std::bit_cast<Kind>(bits);
    if constexpr (std::is_floating_point_v<Kind>) {
      out_.Double(number);
    } else {
      if (!std::in_range<int64_t>(number)) return Fail("an integer does not fit in 64 signed bits");
      out_.Int(static_cast<int64_t>(number));
    }
    return true;
  }

  template <typename Size>
  bool WithSize(Type type, int depth) {
    Size size = 0;
    return Take(size) && Sized(type, size, depth);
  }

  bool Sized(Type type, size_t size, int depth) {
    if (type >= Type::kList) return Container(type, size, depth + 1);
    std::string_view content;
    if (!TakeBytes(size, content)) return false;
    type == Type::kString ? out_.String(content) : out_.Bytes(content);
    return true;
  }

  // Takes in the code for scalars, and nothing that is rare.
  [[gnu::flatten, gnu::noinline]] bool Container(Type type, size_t size, int depth) {
    // A record's bins are one level more.
    if (depth > kMaxValueDepth + 1) return FailTooDeep();
    const bool is_map = type == Type::kMap;
    is_map ? out_.BeginMap() : out_.BeginList();
    for (size_t i = 0; i < (is_map ? 2 * size : size); ++i) {
      const size_t start = out_.size();
      if (!Item(depth)) return false;
      if (is_map && i % 2 == 0 && !IsKey(out_.view_from(start))) {
        return Fail("a map's key is an integer, a string or bytes");
      }
    }
    is_map ? out_.EndMap() : out_.EndList();
    return true;
  }

  template <typename Size>
  bool Extension() {
    Size size = 0;
    return Take(size) && Extension(size);
  }

  [[gnu::noinline]] bool Extension(size_t size) {
    uint8_t type = 0;
    std::string_view body;
    if (!Take(type) || !TakeBytes(size, body)) return false;
    if (type == kGeoJsonExtension && IsUtf8(body)) return out_.GeoJson(body), true;
    if (type == kTypedBytesExtension && !body.empty() && body[0] != 0) {
      return out_.Bytes(body.substr(1), static_cast<uint8_t>(body[0])), true;
    }
    return Fail("an extension is neither typed bytes (1) nor GeoJSON text (23)");
  }

  bool TakeBytes(size_t size, std::string_view& bytes) {
    if (rest_.size() < size) return false;
    bytes = {rest_.data(), size};
    rest_.remove_prefix(size);
    return true;
  }

  // Big-endian.
  template <typename Unsigned>
  bool Take(Unsigned& number) {
    std::string_view bytes;
    if (!TakeBytes(sizeof number, bytes)) return false;
    std::memcpy(&number, bytes.data(), sizeof number);
    number = static_cast<Unsigned>(__builtin_bswap64(number) >> (64 - 8 * sizeof number));
    return true;
  }

  [[gnu::noinline]] bool Fail(std::string_view message) {
    failure_ = Error(kInvalidValue, "invalid MessagePack: {}", message);
    return false;
  }

  [[gnu::noinline]] bool FailTooDeep() {
    failure_ =
        Error(kLimitExceeded, "the value is nested deeper than the limit of {}", kMaxValueDepth);
    return false;
  }

  std::string_view rest_;
  ValueWriter& out_;
  absl::Status failure_;
};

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

absl::Status ReadMsgpack(std::string_view packed, ValueWriter& out) {
  return MsgpackReader(packed, out).Read();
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
