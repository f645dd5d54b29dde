#include "record/json.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <memory>

#include "base/error.h"
#include "base/memory_budget.h"
#include "record/json_document.h"
#include "record/json_keys.h"
#include "record/limits.h"

namespace perigee {
namespace {

namespace dom = simdjson::dom;

// A record's bins are one level, and documents that hold records add a few more.
constexpr int kMaxJsonContainers = kMaxValueDepth + 8;

// Room for a place in an object, which an array of them need not clear.
union Member {
  Member() {}  // NOLINT(modernize-use-equals-default)
  dom::object::iterator at;
};

// Orders keys as far as their first seven bytes tell them apart. The low byte is zero.
uint64_t PrefixOf(std::string_view key) {
  const auto load = [key](size_t at) {
    uint32_t bytes = 0;
    std::memcpy(&bytes, key.data() + at, sizeof bytes);
    return uint64_t{bytes} << 8 * at;
  };
  const auto byte = [key](size_t at) { return uint64_t{static_cast<uint8_t>(key[at])} << 8 * at; };
  const size_t size = std::min<size_t>(key.size(), 7);
  if (size == 0) return 0;
  return __builtin_bswap64(size >= 4 ? load(0) | load(size - 4)
                                     : byte(0) | byte(size / 2) | byte(size - 1));
}

// Each step returns false once it has set `failure_`, which keeps statuses off the common path.
class JsonReader {
 public:
  explicit JsonReader(ValueWriter& out) : out_(out), outer_containers_(out.open_containers()) {}

  absl::Status Read(dom::element root) { return Element(root) ? absl::OkStatus() : failure_; }

 private:
  [[gnu::noinline]] bool Fail(std::string_view message, Reason reason = kInvalidValue) {
    failure_ = Error(reason, "{}", message);
    return false;
  }

  [[gnu::noinline]] bool FailTooDeep() {
    return Fail(fmt::format("the JSON is nested deeper than the limit of {}", kMaxValueDepth),
                kLimitExceeded);
  }

  bool HasRoomToNest() {
    return out_.open_containers() - outer_containers_ < kMaxJsonContainers || FailTooDeep();
  }

  bool Element(dom::element element) {
    switch (element.type()) {
      case dom::element_type::STRING:
        out_.String(element.get_string().value_unsafe());
        return true;
      case dom::element_type::INT64:
        out_.Int(element.get_int64().value_unsafe());
        return true;
      case dom::element_type::DOUBLE:
        out_.Double(element.get_double().value_unsafe());
        return true;
      case dom::element_type::BOOL:
        out_.Bool(element.get_bool().value_unsafe());
        return true;
      case dom::element_type::NULL_VALUE:
        out_.Nil();
        return true;
      case dom::element_type::ARRAY:
        return Array(element.get_array().value_unsafe());
      case dom::element_type::OBJECT:
        return Object(element.get_object().value_unsafe());
      default:
        return Fail("an integer in the JSON does not fit in 64 signed bits");
    }
  }

  // The loops over containers take in the code for scalars, and nothing that is rare.
  [[gnu::flatten, gnu::noinline]] bool Array(dom::array array) {
    if (!HasRoomToNest()) return false;
    out_.BeginList();
    for (const dom::element item : array) {
      if (!Element(item)) return false;
    }
    out_.EndList();
    return true;
  }

  [[gnu::flatten, gnu::noinline]] bool Object(dom::object object) {
    constexpr size_t kMostToInsert = 32;
    const size_t size = object.size();
    if (size == 0 || size > kMostToInsert) return AnyObject(object);

    // Putting a few members in order before they are written saves moving their bytes after.
    constexpr uint64_t kIndexBits = 0xff;
    std::array<uint64_t, kMostToInsert> order;  // Each a key's prefix and its member's index.
    std::array<Member, kMostToInsert> members;
    auto next = object.begin();
    for (size_t i = 0; i < size; ++i, ++next) {
      const std::string_view key = next.key();
      if (size <= 2 && key.starts_with('$')) return AnyObject(object);
      std::construct_at(&members[i].at, next);
      const uint64_t rank = PrefixOf(key) | i;
      size_t place = i;
      for (; place > 0 && (order[place - 1] | kIndexBits) >= rank; --place) {
        if (order[place - 1] < rank) {  // The same prefix.
          const int comparison = members[order[place - 1] & kIndexBits].at.key().compare(key);
          if (comparison == 0) return AnyObject(object);
          if (comparison < 0) break;
        }
        order[place] = order[place - 1];
      }
      order[place] = rank;
    }
    if (!HasRoomToNest()) return false;
    out_.BeginMap();
    for (size_t i = 0; i < size; ++i) {
      const dom::object::iterator& member = members[order[i] & kIndexBits].at;
      out_.String(member.key());
      if (!Element(member.value())) return false;
    }
    out_.EndSortedMap();
    return true;
  }

  [[gnu::noinline]] bool AnyObject(dom::object object) {
    if (object.size() == 1 && IsReservedKey(object.begin().key())) {
      return Reserved(object.begin().key(), object.begin().value());
    }
    if (dom::element hex, subtype; object.size() == 2 &&
                                   object["$b"].get(hex) == simdjson::SUCCESS &&
                                   object["type"].get(subtype) == simdjson::SUCCESS) {
      return TypedBytes(hex, subtype);
    }
    if (!HasRoomToNest()) return false;
    out_.BeginMap();
    for (const auto [key, value] : object) {
      out_.String(key);
      if (!Element(value)) return false;
    }
    out_.EndMap();
    return true;
  }

  bool Reserved(std::string_view key, dom::element body) {
    if (key == "$f") return Double(body);
    if (key == "$m") return Pairs(body);
    if (key == "$geo") {
      if (!body.is_string()) return Fail("$geo takes GeoJSON text as a string");
      out_.GeoJson(body.get_string().value_unsafe());
      return true;
    }
    std::string content;
    if (!Hex(body, content)) return false;
    key == "$b" ? out_.Bytes(content) : out_.String(content);
    return true;
  }

  bool Double(dom::element body) {
    const std::string_view word = body.is_string() ? body.get_string().value_unsafe() : "";
    if (body.is_number()) {
      out_.Double(body.get_double().value_unsafe());
    } else if (word == "nan") {
      out_.Double(std::numeric_limits<double>::quiet_NaN());
    } else if (word == "inf" || word == "-inf") {
      out_.Double(word == "inf" ? HUGE_VAL : -HUGE_VAL);
    } else {
      return Fail(R"($f takes a number, "nan", "inf" or "-inf")");
    }
    return true;
  }

  bool Hex(dom::element body, std::string& content) {
    std::string_view digits;
    if (body.get(digits) != simdjson::SUCCESS || digits.size() % 2 != 0 ||
        !std::ranges::all_of(digits, absl::ascii_isxdigit)) {
      return Fail("$b and $s take a string of hexadecimal digit pairs");
    }
    content = absl::HexStringToBytes({digits.data(), digits.size()});
    return true;
  }

  bool TypedBytes(dom::element hex, dom::element subtype) {
    int64_t number = 0;
    if (subtype.get(number) != simdjson::SUCCESS || number < 1 || number > UINT8_MAX) {
      return Fail("the type beside $b is an integer from 1 to 255");
    }
    std::string content;
    if (!Hex(hex, content)) return false;
    out_.Bytes(content, static_cast<uint8_t>(number));
    return true;
  }

  bool Pairs(dom::element body) {
    constexpr std::string_view kUsage = "$m takes a list of [key, value] pairs";
    dom::array pairs;
    if (body.get(pairs) != simdjson::SUCCESS) return Fail(kUsage);
    if (!HasRoomToNest()) return false;
    out_.BeginMap();
    for (const dom::element item : pairs) {
      dom::array pair;
      if (item.get(pair) != simdjson::SUCCESS || pair.size() != 2) return Fail(kUsage);
      const size_t key_start = out_.size();
      if (!Element(pair.at(0).value_unsafe())) return false;
      if (!IsKey(out_.view_from(key_start))) {
        return Fail("a map's key is an integer, a string or bytes");
      }
      if (!Element(pair.at(1).value_unsafe())) return false;
    }
    out_.EndMap();
    return true;
  }

  ValueWriter& out_;
  int outer_containers_;
  absl::Status failure_;
};

// A parser's buffers are many times the largest text that it has seen, so only small ones stay.
constexpr size_t kMaxKeptParserBytes = size_t{256} << 10;

// The most that the parser and the writer hold together: three copies of the text, and for each
// item its entries in the parser's index and tape and its encoding.
size_t BytesToRead(std::string_view text) {
  constexpr size_t kBytesPerItem = 40;
  const auto starts_item = [](char byte) { return byte == ',' || byte == ':' || byte == '['; };
  return 3 * text.size() + kBytesPerItem * std::ranges::count_if(text, starts_item);
}

absl::Status ReadUncounted(std::string_view text, ValueWriter& out) {
  dom::parser spare;
  ASSIGN_OR_RETURN(const dom::element root, ParseJsonDocument(text, kMaxValueDepth, spare));
  return JsonReader(out).Read(root);
}

}  // namespace

absl::StatusOr<dom::element> ParseJsonDocument(std::string_view text, int max_depth,
                                               dom::parser& spare) {
  thread_local dom::parser kept;
  thread_local std::string padded;
  const bool small = text.size() <= kMaxKeptParserBytes;
  if (small) {
    padded.resize(std::max(padded.size(), text.size() + simdjson::SIMDJSON_PADDING));
    text.copy(padded.data(), text.size());
  }
  dom::element root;
  const simdjson::error_code error =
      small ? kept.parse(padded.data(), text.size(), /*realloc_if_needed=*/false).get(root)
            : spare.parse(text.data(), text.size()).get(root);
  if (error == simdjson::DEPTH_ERROR) {
    return Error(kLimitExceeded, "the JSON is nested deeper than the limit of {}", max_depth);
  }
  if (error == simdjson::NUMBER_ERROR) {
    return Error(kInvalidValue, "invalid JSON: a number is malformed or does not fit in 64 bits");
  }
  if (error != simdjson::SUCCESS) {
    return Error(kInvalidValue, "invalid JSON: {}", simdjson::error_message(error));
  }
  return root;
}

absl::Status ReadJson(std::string_view text, ValueWriter& out) {
  MemoryLease lease;
  if (text.size() > kMaxKeptParserBytes) RETURN_IF_ERROR(lease.GrowTo(BytesToRead(text)));
  return ReadUncounted(text, out);
}

// It draws on no budget, because sources take its failure to mean that a text is not JSON.
absl::StatusOr<Value> ParseJson(std::string_view text) {
  ValueWriter writer;
  RETURN_IF_ERROR(ReadUncounted(text, writer));
  return Value(writer.view());
}

}  // namespace perigee
