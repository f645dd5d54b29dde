#include <algorithm>
#include <array>
#include <bit>

#include "base/text.h"
#include "runtime/lua/libraries/protobuf/codec.h"
#include "runtime/lua/libraries/protobuf/wire.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

using Field = pb::FieldDescriptor;

constexpr int kMaxTagBytes = 5;

// The value of a varint or a fixed-size field.
Scalar ScalarOfWireBits(uint64_t bits, const Field& field) {
  const auto low = static_cast<uint32_t>(bits);
  if (field.type() == Field::TYPE_SINT32) return {.integer = Wire::ZigZagDecode32(low)};
  if (field.type() == Field::TYPE_SINT64) return {.integer = Wire::ZigZagDecode64(bits)};
  switch (field.cpp_type()) {
    case Field::CPPTYPE_FLOAT:
      return {.number = std::bit_cast<float>(low)};
    case Field::CPPTYPE_DOUBLE:
      return {.number = std::bit_cast<double>(bits)};
    case Field::CPPTYPE_BOOL:
      return {.integer = bits != 0 ? 1 : 0};
    case Field::CPPTYPE_INT32:
    case Field::CPPTYPE_ENUM:
      return {.integer = static_cast<int32_t>(low)};
    case Field::CPPTYPE_UINT32:
      return {.integer = low};
    default:
      return {.integer = static_cast<int64_t>(bits)};
  }
}

// Protobuf keeps a number that a proto2 enum lacks among the unknown fields.
bool IsUnknownEnum(const Scalar& value, const Field& field) {
  return field.type() == Field::TYPE_ENUM && !IsProto3(field) &&
         field.enum_type()->FindValueByNumber(static_cast<int>(value.integer)) == nullptr;
}

class MessageReader {
 public:
  MessageReader(lua_State* state, MessageType root, std::string_view data, Style style)
      : state_(state), root_(root), data_(data), input_(WireInput(data)), style_(style) {
    CheckMessageSize(state, data.size());
    input_.PushLimit(static_cast<int>(data.size()));
  }

  // Pushes the table of a message in which nothing is set.
  void PushEmpty(const pb::Descriptor& type) {
    constexpr int kUsualFields = 8;
    PushShaped(state_, Shape::kObject, 0, std::min(type.field_count(), kUsualFields));
    for (int i = 0; style_ == Style::kPlain && i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      if (field.has_presence()) continue;
      PushKey(state_, field);
      field.is_repeated() ? PushTableFor(state_, field) : PushDefault(field);
      lua_rawset(state_, -3);
    }
  }

  // Reads fields up to the end of the input's limit, or for a group up to `end_tag`.
  void Merge(const pb::Descriptor& type, int table, uint32_t end_tag = 0) {
    luaL_checkstack(state_, LUA_MINSTACK, nullptr);
    while (true) {
      const int start = input_.CurrentPosition();
      const uint32_t tag = NextTag(end_tag);
      if (tag == 0) break;
      const int number = Wire::GetTagFieldNumber(tag);
      const Field* field = type.FindFieldByNumber(number);
      if (field == nullptr && type.IsExtensionNumber(number)) {
        field = type.file()->pool()->FindExtensionByNumber(&type, number);
      }
      const Wire::WireType wire = Wire::GetTagWireType(tag);
      bool known = field != nullptr;
      if (known && wire == WireTypeOf(*field)) {
        known = field->is_map() ? MergeEntry(*field, table) : MergeValue(*field, table);
      } else if (known && wire == Wire::WIRETYPE_LENGTH_DELIMITED && field->is_packable()) {
        MergePacked(*field, table);
      } else {
        Require(Wire::SkipField(&input_, tag));
        known = false;
      }
      if (!known) AddUnknown(table, ReadSince(start));
    }
  }

 private:
  void Require(bool valid) const {
    if (!valid) RaiseInvalidData(state_, root_);
  }

  // 0 at the end.
  uint32_t NextTag(uint32_t end_tag) {
    lua_poll(state_);
    if (end_tag == 0 && input_.BytesUntilLimit() == 0) return 0;
    const int start = input_.CurrentPosition();
    const uint32_t tag = input_.ReadTag();
    Require(tag != 0 && input_.CurrentPosition() - start <= kMaxTagBytes);
    return tag == end_tag ? 0 : tag;
  }

  std::string_view ReadSince(int start) const {
    return data_.substr(start, input_.CurrentPosition() - start);
  }

  int ReadLength() {
    int length = 0;
    Require(input_.ReadVarintSizeAsInt(&length) && length <= input_.BytesUntilLimit());
    return length;
  }

  template <typename Content>
  void ReadDelimited(Content read_content) {
    const pb::io::CodedInputStream::Limit outer = input_.PushLimit(ReadLength());
    read_content();
    input_.PopLimit(outer);
  }

  Scalar ReadScalar(const Field& field) {
    uint64_t bits = 0;
    switch (WireTypeOf(field)) {
      case Wire::WIRETYPE_VARINT:
        Require(input_.ReadVarint64(&bits));
        return ScalarOfWireBits(bits, field);
      case Wire::WIRETYPE_FIXED32:
        Require(input_.ReadRaw(&bits, 4));
        return ScalarOfWireBits(bits, field);
      case Wire::WIRETYPE_FIXED64:
        Require(input_.ReadRaw(&bits, 8));
        return ScalarOfWireBits(bits, field);
      default:
        const int length = ReadLength();
        const std::string_view text = data_.substr(input_.CurrentPosition(), length);
        input_.Skip(length);
        Require(field.type() == Field::TYPE_BYTES || !IsProto3(field) || IsUtf8(text));
        return {.text = text};
    }
  }

  // Into the table on top.
  void ReadMessage(const Field& field) {
    Require(input_.IncrementRecursionDepth());
    if (field.type() == Field::TYPE_GROUP) {
      Merge(*field.message_type(), Top(state_),
            Wire::MakeTag(field.number(), Wire::WIRETYPE_END_GROUP));
    } else {
      ReadDelimited([&] { Merge(*field.message_type(), Top(state_)); });
    }
    input_.DecrementRecursionDepth();
  }

  void PushDefault(const Field& field) {
    if (field.message_type() != nullptr) return PushEmpty(*field.message_type());
    PushScalar(state_, DefaultOf(field), field, style_);
  }

  // Pushes the table of a repeated field, which it makes if need be.
  void PushItems(const Field& field, int table) {
    if (PushField(state_, table, field)) return;
    Pop(state_);
    PushTableFor(state_, field);
    Push(state_, TopValue(state_));
    StoreField(state_, table, field);
  }

  // Pops a value into the array below it.
  void AppendItem() {
    lua_rawseti(state_, -2, static_cast<lua_Integer>(lua_rawlen(state_, -2)) + 1);
  }

  // These two say whether the schema knows what they read.
  bool MergeValue(const Field& field, int table) {
    const bool is_message = field.message_type() != nullptr;
    const Scalar value = is_message ? Scalar() : ReadScalar(field);
    if (IsUnknownEnum(value, field)) return false;
    if (field.is_repeated()) PushItems(field, table);
    if (!is_message) {
      PushScalar(state_, value, field, style_);
    } else if (field.is_repeated()) {
      PushEmpty(*field.message_type());
    } else if (!PushField(state_, table, field)) {
      Pop(state_);
      PushEmpty(*field.message_type());
    }
    if (is_message) ReadMessage(field);
    if (field.is_repeated()) {
      AppendItem();
      Pop(state_);
    } else {
      StoreField(state_, table, field);
    }
    return true;
  }

  bool MergeEntry(const Field& field, int table) {
    const std::array parts = {field.message_type()->map_key(), field.message_type()->map_value()};
    PushItems(field, table);
    const int entries = Top(state_);
    for (const Field* part : parts) PushDefault(*part);
    bool known = true;
    Require(input_.IncrementRecursionDepth());
    ReadDelimited([&] {
      while (const uint32_t tag = NextTag(0)) {
        const int number = Wire::GetTagFieldNumber(tag);
        const Field* part = number == 1 || number == 2 ? parts[number - 1] : nullptr;
        if (part == nullptr || Wire::GetTagWireType(tag) != WireTypeOf(*part)) {
          Require(Wire::SkipField(&input_, tag));
        } else if (part->message_type() != nullptr) {
          ReadMessage(*part);
        } else {
          const Scalar value = ReadScalar(*part);
          known &= !IsUnknownEnum(value, *part);
          PushScalar(state_, value, *part, style_);
          lua_replace(state_, entries + number);
        }
      }
    });
    input_.DecrementRecursionDepth();
    if (known) lua_rawset(state_, entries);
    lua_settop(state_, entries - 1);
    return known;
  }

  void MergePacked(const Field& field, int table) {
    PushItems(field, table);
    ReadDelimited([&] {
      auto count = static_cast<lua_Integer>(lua_rawlen(state_, -1));
      while (input_.BytesUntilLimit() > 0) {
        lua_poll(state_);
        const int start = input_.CurrentPosition();
        if (const Scalar value = ReadScalar(field); !IsUnknownEnum(value, field)) {
          PushScalar(state_, value, field, style_);
          lua_rawseti(state_, -2, ++count);
          continue;
        }
        std::array<uint8_t, kMaxTagBytes> tag;
        const uint8_t* end =
            Wire::WriteTagToArray(field.number(), Wire::WIRETYPE_VARINT, tag.data());
        AddUnknown(table,
                   {reinterpret_cast<const char*>(tag.data()), reinterpret_cast<const char*>(end)});
        AddUnknown(table, ReadSince(start));
      }
    });
    Pop(state_);
  }

  void AddUnknown(int table, std::string_view encoded) {
    PushText(state_, kUnknownKey);
    Push(state_, TopValue(state_));
    if (lua_rawget(state_, table) == LUA_TNIL) {
      Pop(state_);
      PushBlob(state_, Kind::kBytes, encoded);
      return lua_rawset(state_, table);
    }
    Blob& unknown = Check<Blob>(state_, Top(state_), Kind::kBytes);
    const size_t size = unknown.content.size();
    unknown.Write(state_, Top(state_), size, encoded, size + encoded.size());
    Pop(state_, 2);
  }

  lua_State* state_;
  MessageType root_;
  std::string_view data_;
  pb::io::CodedInputStream input_;
  Style style_;
};

}  // namespace

void PushDecoded(lua_State* state, MessageType type, std::string_view data, Style style) {
  MessageReader reader(state, type, data, style);
  reader.PushEmpty(*type.descriptor);
  reader.Merge(*type.descriptor, Top(state));
}

void MergeDecoded(lua_State* state, MessageType type, std::string_view data, int table) {
  MessageReader(state, type, data, Style::kObject).Merge(*type.descriptor, table);
}

}  // namespace perigee::lua
