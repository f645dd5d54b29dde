#include "service/wire/typed_form.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "base/text.h"
#include "record/msgpack.h"

namespace perigee {
namespace {

using google::protobuf::io::CodedOutputStream;

// A map level takes three messages, and the reply's own messages lie above.
constexpr int kMaxTypedDepth = 24;

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLengthDelimited = 2 };

// Every field's number is below 16, so its tag is one byte.
uint8_t TagOf(int field, WireType type) { return field << 3 | static_cast<uint8_t>(type); }

uint64_t ZigZag(int64_t number) {
  return static_cast<uint64_t>(number) << 1 ^ static_cast<uint64_t>(number >> 63);
}

// Serialises from the back, since a message's length comes before it.
class TypedSerializer {
 public:
  // The content of a v1::List or a v1::Map.
  [[gnu::flatten, gnu::noinline]] void Items(ValueView container, int depth) {
    const ListView items(container);
    const bool is_map = container.is(Type::kMap);
    for (size_t left = items.size(); left > 0; left -= is_map ? 2 : 1) {
      if (!is_map) {
        ValueField(v1::List::kValuesFieldNumber, items[left - 1], depth + 1);
        continue;
      }
      const size_t end = size();
      ValueField(v1::Map::Entry::kValueFieldNumber, items[left - 1], depth + 1);
      ValueField(v1::Map::Entry::kKeyFieldNumber, items[left - 2], depth + 1);
      Enclose(v1::Map::kEntriesFieldNumber, end);
    }
  }

  // The content of an entry of v1::Record's `bins`.
  [[gnu::flatten]] void Bin(ValueView name, ValueView value) {
    constexpr int kMapKeyField = 1;
    constexpr int kMapValueField = 2;
    ValueField(kMapValueField, value, 0);
    BytesField(kMapKeyField, name.as_string());
  }

  // Makes what has been written a field of `message`, and starts anew.
  void MoveTo(google::protobuf::UnknownFieldSet& message, int field) {
    message.AddLengthDelimited(field)->assign(front_, size());
    front_ = end_;
  }

 private:
  void ValueField(int field, ValueView value, int depth) {
    const size_t end = size();
    Kind(value, depth);
    Enclose(field, end);
  }

  void Kind(ValueView value, int depth) {
    const size_t end = size();
    switch (value.type()) {
      case Type::kNil:
        return;
      case Type::kBool:
        return NumberField(v1::Value::kBoolFieldNumber, value.as_bool() ? 1 : 0);
      case Type::kInt:
        return NumberField(v1::Value::kIntFieldNumber, ZigZag(value.as_int()));
      case Type::kDouble:
        CodedOutputStream::WriteLittleEndian64ToArray(std::bit_cast<uint64_t>(value.as_double()),
                                                      Prepend(sizeof(double)));
        *Prepend(1) = TagOf(v1::Value::kDoubleFieldNumber, WireType::kFixed64);
        return;
      case Type::kString:
        return BytesField(IsUtf8(value.as_string()) ? v1::Value::kStringFieldNumber
                                                    : v1::Value::kRawStringFieldNumber,
                          value.as_string());
      case Type::kGeoJson:
        return BytesField(v1::Value::kGeojsonFieldNumber, value.as_string());
      case Type::kBytes:
        if (value.bytes_subtype() == kPlainBytes) {
          return BytesField(v1::Value::kBytesFieldNumber, value.as_string());
        }
        BytesField(v1::TypedBytes::kBytesFieldNumber, value.as_string());
        NumberField(v1::TypedBytes::kTypeFieldNumber, value.bytes_subtype());
        return Enclose(v1::Value::kTypedBytesFieldNumber, end);
      case Type::kList:
      case Type::kMap:
        if (depth == kMaxTypedDepth) return TooDeep(value);
        Items(value, depth);
        return Enclose(
            value.is(Type::kList) ? v1::Value::kListFieldNumber : v1::Value::kMapFieldNumber, end);
    }
  }

  [[gnu::noinline]] void TooDeep(ValueView value) {
    std::string packed;
    AppendMsgpack(value, packed);
    BytesField(v1::Value::kMsgpackFieldNumber, packed);
  }

  void BytesField(int field, std::string_view bytes) {
    const size_t end = size();
    std::memcpy(Prepend(bytes.size()), bytes.data(), bytes.size());
    Enclose(field, end);
  }

  // Makes a field of all that has been written since size() was `end`.
  void Enclose(int field, size_t end) {
    NumberField(field, size() - end, WireType::kLengthDelimited);
  }

  void NumberField(int field, uint64_t number, WireType type = WireType::kVarint) {
    uint8_t* start = Prepend(1 + (number < 0x80 ? 1 : CodedOutputStream::VarintSize64(number)));
    start[0] = TagOf(field, type);
    CodedOutputStream::WriteVarint64ToArray(number, start + 1);
  }

  size_t size() const { return static_cast<size_t>(end_ - front_); }

  uint8_t* Prepend(size_t bytes) {
    if (static_cast<size_t>(front_ - start_) < bytes) Grow(bytes);
    front_ -= bytes;
    return reinterpret_cast<uint8_t*>(front_);
  }

  [[gnu::noinline]] void Grow(size_t bytes) {
    const size_t capacity = 2 * static_cast<size_t>(end_ - start_) + bytes;
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    front_ = std::copy_backward(front_, end_, larger.get() + capacity);
    large_ = std::move(larger);
    start_ = large_.get();
    end_ = start_ + capacity;
  }

  std::array<char, 1024> small_;
  std::unique_ptr<char[]> large_;
  char* start_ = small_.data();
  char* end_ = start_ + small_.size();
  char* front_ = end_;
};

google::protobuf::UnknownFieldSet& UnknownFieldsOf(google::protobuf::Message& message) {
  return *message.GetReflection()->MutableUnknownFields(&message);
}

[[gnu::noinline]] void WriteCollection(ValueView value, int field, v1::Value& out) {
  TypedSerializer serializer;
  serializer.Items(value, 0);
  serializer.MoveTo(UnknownFieldsOf(out), field);
}

}  // namespace

void WriteTyped(ValueView value, v1::Value& out) {
  switch (value.type()) {
    case Type::kNil:
      return;
    case Type::kBool:
      return out.set_bool_(value.as_bool());
    case Type::kInt:
      return out.set_int_(value.as_int());
    case Type::kDouble:
      return out.set_double_(value.as_double());
    case Type::kString: {
      const std::string_view text = value.as_string();
      (IsUtf8(text) ? out.mutable_string() : out.mutable_raw_string())->assign(text);
      return;
    }
    case Type::kBytes:
      if (value.bytes_subtype() == kPlainBytes) {
        out.mutable_bytes()->assign(value.as_string());
      } else {
        out.mutable_typed_bytes()->set_type(value.bytes_subtype());
        out.mutable_typed_bytes()->mutable_bytes()->assign(value.as_string());
      }
      return;
    case Type::kGeoJson:
      out.mutable_geojson()->assign(value.as_string());
      return;
    case Type::kList:
      return WriteCollection(value, v1::Value::kListFieldNumber, out);
    case Type::kMap:
      return WriteCollection(value, v1::Value::kMapFieldNumber, out);
  }
}

void WriteTypedBins(const MapView& bins, v1::Record& out) {
  google::protobuf::UnknownFieldSet& fields = UnknownFieldsOf(out);
  TypedSerializer serializer;
  for (const auto [name, value] : bins) {
    // For a long string, one more copy costs more than a message.
    if (constexpr size_t kLongBytes = 4096;
        value.depth() == 0 && value.encoded().size() > kLongBytes) {
      WriteTyped(value, (*out.mutable_bins())[std::string(name.as_string())]);
      continue;
    }
    serializer.Bin(name, value);
    serializer.MoveTo(fields, v1::Record::kBinsFieldNumber);
  }
}

}  // namespace perigee
