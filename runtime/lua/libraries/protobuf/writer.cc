#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "record/limits.h"
#include "runtime/lua/libraries/protobuf/codec.h"
#include "runtime/lua/libraries/protobuf/views.h"
#include "runtime/lua/libraries/protobuf/wire.h"
#include "runtime/lua/libraries/support.h"
#include "runtime/lua/values/list.h"
#include "runtime/lua/values/map.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

using Field = pb::FieldDescriptor;

// What a varint or a fixed-size value of the field holds.
uint64_t WireBitsOf(const Scalar& value, const Field& field) {
  switch (field.type()) {
    case Field::TYPE_SINT32:
    case Field::TYPE_SINT64:
      return Wire::ZigZagEncode64(value.integer);
    case Field::TYPE_FLOAT:
      return std::bit_cast<uint32_t>(static_cast<float>(value.number));
    case Field::TYPE_DOUBLE:
      return std::bit_cast<uint64_t>(value.number);
    default:
      return static_cast<uint64_t>(value.integer);
  }
}

// Writes fields and map entries as Lua yields them, and then puts them in order. It replaces the
// objects on its part of the stack by their tables.
class MessageWriter {
 public:
  MessageWriter(lua_State* state, EncodedMessage& result)
      : state_(state), host_(Host::Of(state)), out_(result.bytes), missing_(result.missing) {}

  // Says whether the value at `index` can be a message.
  bool Write(int index, const pb::Descriptor& type, const Nesting* outer) {
    UnwrapObject(state_, index, &type);
    if (!HasPairs(index)) return false;
    const Nesting nesting(state_, index, outer, kMaxMessageDepth);
    const size_t first = pieces_.size();
    ForEachPair(index, [&](int key, int value) {
      Piece piece = {.order = UINT64_MAX, .start = out_.size(), .field = FieldAt(key, type)};
      if (piece.field == nullptr) {
        WriteUnknown(value);
      } else {
        piece.order = piece.field->number();
        CheckOneof(*piece.field, first);
        WriteField(value, *piece.field, nesting);
      }
      EndPiece(piece);
    });
    PutInOrder(first);
    if (missing_ == nullptr) FindMissing(type, first);
    pieces_.resize(first);
    return true;
  }

 private:
  // A field or a map entry in `out_`.
  struct Piece {
    uint64_t order = 0;  // And then by the text of a key.
    size_t start = 0;
    const Field* field = nullptr;
    size_t size = 0;
    size_t text_start = 0;
    size_t text_size = 0;
  };

  bool HasPairs(int index) {
    return ttistable(ValueAt(state_, index)) || To<Map>(state_, index) != nullptr;
  }

  // Gives `visit` the stack positions of each key and value, unless that is nil or null.
  template <typename Visit>
  void ForEachPair(int index, Visit visit) {
    const auto visit_at = [&](int key) {
      const int value = key + 1;
      if (!ttisnil(ValueAt(state_, value)) && !IsNull(state_, value)) visit(key, value);
    };
    if (Map* map = To<Map>(state_, index)) return map->ForEach(state_, index, visit_at);
    const int key = Top(state_) + 1;
    for (lua_pushnil(state_); lua_next(state_, index) != 0; Pop(state_, Top(state_) - key)) {
      visit_at(key);
    }
  }

  // Null for kUnknownKey.
  const Field* FieldAt(int key, const pb::Descriptor& type) {
    const TValue* name = ValueAt(state_, key);
    if (!ttisstring(name)) return &CheckField(state_, type, key);
    const Field*& recent = recent_fields_[tsvalue(name)->hash % recent_fields_.size()];
    if (recent != nullptr && recent->containing_type() == &type && recent->name() == TextOf(name)) {
      return recent;
    }
    if (TextOf(name) == kUnknownKey) return nullptr;
    const Field& field = CheckField(state_, type, key);
    if (!field.is_extension()) recent = &field;
    if (field.is_extension() && type.options().message_set_wire_format()) {
      Raise(state_, "%s is a MessageSet, whose extensions cannot be set", type.full_name().c_str());
    }
    return &field;
  }

  void CheckOneof(const Field& field, size_t first) const {
    const pb::OneofDescriptor* oneof = field.real_containing_oneof();
    if (oneof == nullptr) return;
    for (const Piece& rival : std::span(pieces_).subspan(first)) {
      if (rival.field == nullptr || rival.field->containing_oneof() != oneof) continue;
      Raise(state_, "oneof %s has both %s and %s", oneof->full_name().c_str(),
            rival.field->name().c_str(), field.name().c_str());
    }
  }

  void FindMissing(const pb::Descriptor& type, size_t first) {
    for (int i = type.field_count(); i-- > 0;) {
      const Field* field = type.field(i);
      if (field->is_required() &&
          !std::ranges::binary_search(std::span(pieces_).subspan(first),
                                      static_cast<uint64_t>(field->number()), {}, &Piece::order)) {
        missing_ = field;
      }
    }
  }

  void WriteUnknown(int index) {
    const Blob* bytes = To<Blob>(state_, index, Kind::kBytes);
    if (bytes != nullptr && bytes->content.size() <= kMaxRecordBytes) {
      pb::io::CodedInputStream input = WireInput(bytes->content);
      if (Wire::SkipMessage(&input) && input.ConsumedEntireMessage()) {
        return WriteBytes(bytes->content);
      }
    }
    Raise(state_, "%s is not as decoding left it", kUnknownKey.data());
  }

  void WriteField(int index, const Field& field, const Nesting& nesting) {
    if (field.is_repeated()) {
      UnwrapObject(state_, index, nullptr);
      return field.is_map() ? WriteMap(index, field, nesting) : WriteList(index, field, nesting);
    }
    if (field.message_type() != nullptr) return WriteValue(index, field, nesting);
    const Scalar value = CheckScalar(state_, index, field);
    if (field.has_presence() || !value.text.empty() || WireBitsOf(value, field) != 0) {
      WriteScalar(value, field);
    }
  }

  void WriteMap(int index, const Field& field, const Nesting& nesting) {
    // An empty table that has been through a record is a list.
    if (const List* list = To<List>(state_, index); list != nullptr && list->size() == 0) return;
    if (!HasPairs(index)) RaiseWrongType(state_, index, field, "a table or a map");
    const Field& keys = *field.message_type()->map_key();
    const uint64_t sign = keys.cpp_type() == Field::CPPTYPE_UINT64 ? 0 : uint64_t{1} << 63;
    const size_t first = pieces_.size();
    ForEachPair(index, [&](int key, int value) {
      const Scalar name = CheckScalar(state_, key, keys);
      Piece piece = {.order = static_cast<uint64_t>(name.integer) ^ sign,
                     .start = out_.size(),
                     .text_size = name.text.size()};
      size_t value_size = 0;
      WriteDelimited(field, [&] {
        WriteScalar(name, keys);
        const size_t key_end = out_.size();
        WriteValue(value, *field.message_type()->map_value(), nesting);
        value_size = out_.size() - key_end;
      });
      piece.text_start = out_.size() - value_size - piece.text_size;
      EndPiece(piece);
    });
    PutInOrder(first);
    pieces_.resize(first);
  }

  void WriteList(int index, const Field& field, const Nesting& nesting) {
    List* list = To<List>(state_, index);
    size_t size = list != nullptr ? list->size() : 0;
    if (ttistable(ValueAt(state_, index))) {
      for (lua_pushnil(state_); lua_next(state_, index) != 0; Pop(state_)) ++size;
    } else if (list == nullptr) {
      RaiseWrongType(state_, index, field, "a table or a list");
    }
    const auto for_each_item = [&](auto write) {
      for (size_t i = 0; i < size; ++i, Pop(state_)) {
        if (list != nullptr) {
          list->Get(state_, index, i);
        } else if (lua_rawgeti(state_, index, static_cast<lua_Integer>(i) + 1) == LUA_TNIL) {
          Raise(state_, "field %s takes a table with the keys 1, 2, 3 and so on",
                field.full_name().c_str());
        }
        write(Top(state_));
        CheckRoom(0);
      }
    };
    if (size == 0 || !field.is_packed()) {
      return for_each_item([&](int item) { WriteValue(item, field, nesting); });
    }
    WriteDelimited(field, [&] {
      for_each_item([&](int item) { WriteUntagged(CheckScalar(state_, item, field), field); });
    });
  }

  void WriteValue(int index, const Field& field, const Nesting& nesting) {
    const pb::Descriptor* type = field.message_type();
    if (type == nullptr) return WriteScalar(CheckScalar(state_, index, field), field);
    const auto write = [&] {
      if (!Write(index, *type, &nesting)) RaiseWrongType(state_, index, field, "a message");
    };
    if (field.type() != Field::TYPE_GROUP) return WriteDelimited(field, write);
    WriteVarint(Wire::MakeTag(field.number(), Wire::WIRETYPE_START_GROUP));
    write();
    WriteVarint(Wire::MakeTag(field.number(), Wire::WIRETYPE_END_GROUP));
  }

  void WriteScalar(const Scalar& value, const Field& field) {
    WriteVarint(Wire::MakeTag(field.number(), WireTypeOf(field)));
    WriteUntagged(value, field);
  }

  void WriteUntagged(const Scalar& value, const Field& field) {
    const uint64_t bits = WireBitsOf(value, field);
    const Wire::WireType type = WireTypeOf(field);
    if (type == Wire::WIRETYPE_VARINT) return WriteVarint(bits);
    if (type == Wire::WIRETYPE_LENGTH_DELIMITED) {
      WriteVarint(value.text.size());
      return WriteBytes(value.text);
    }
    out_.append(reinterpret_cast<const char*>(&bits), type == Wire::WIRETYPE_FIXED32 ? 4 : 8);
  }

  template <typename Content>
  void WriteDelimited(const Field& field, Content write_content) {
    WriteVarint(Wire::MakeTag(field.number(), Wire::WIRETYPE_LENGTH_DELIMITED));
    const size_t length_at = out_.size();
    out_ += '\0';  // Most lengths take one byte.
    write_content();
    const auto length = static_cast<uint32_t>(out_.size() - length_at - 1);
    const size_t more = pb::io::CodedOutputStream::VarintSize32(length) - 1;
    if (more > 0) out_.insert(length_at, more, '\0');
    pb::io::CodedOutputStream::WriteVarint32ToArray(length,
                                                    reinterpret_cast<uint8_t*>(&out_[length_at]));
  }

  void WriteVarint(uint64_t number) {
    for (; number >= 0x80; number >>= 7) out_ += static_cast<char>(number | 0x80);
    out_ += static_cast<char>(number);
  }

  void WriteBytes(std::string_view bytes) {
    CheckRoom(bytes.size());
    out_ += bytes;
  }

  void CheckRoom(size_t more) {
    lua_poll(state_);
    if (out_.size() + more > kMaxRecordBytes) CheckMessageSize(state_, out_.size() + more);
    host_.NeedRoom(out_.size() + more + pieces_.size() * sizeof(Piece));
  }

  void EndPiece(Piece piece) {
    piece.size = out_.size() - piece.start;
    pieces_.push_back(piece);
    CheckRoom(0);
  }

  // Sorts the pieces from `first` on, which are the end of `out_`.
  void PutInOrder(size_t first) {
    const auto pieces = std::span(pieces_).subspan(first);
    const auto is_lower = [text = std::string_view(out_)](const Piece& a, const Piece& b) {
      if (a.order != b.order) return a.order < b.order;
      return text.substr(a.text_start, a.text_size) < text.substr(b.text_start, b.text_size);
    };
    if (std::ranges::is_sorted(pieces, is_lower)) return;
    const size_t start = pieces.front().start;
    std::ranges::sort(pieces, is_lower);
    unsorted_.assign(out_, start);
    char* to = &out_[start];
    for (const Piece& piece : pieces) to += unsorted_.copy(to, piece.size, piece.start - start);
  }

  lua_State* state_;
  Host& host_;
  std::string& out_;
  const Field*& missing_;
  std::vector<Piece> pieces_;  // Of all the open messages and maps.
  std::string unsorted_;
  std::array<const Field*, 32> recent_fields_ = {};  // By the hashes of their names.
};

}  // namespace

std::string_view EncodedMessage::Complete(lua_State* state) const {
  if (missing == nullptr) return bytes;
  Raise(state, "the required field %s is missing", missing->full_name().c_str());
}

EncodedMessage EncodeMessage(lua_State* state, MessageType type, int index) {
  EncodedMessage message;
  lua_pushvalue(state, index);
  if (!MessageWriter(state, message).Write(Top(state), *type.descriptor, nullptr)) {
    Raise(state, "a %s is made from a table, a map or a message, not a value of type %s",
          type.descriptor->full_name().c_str(), TypeNameAt(state, index));
  }
  Pop(state);
  return message;
}

}  // namespace perigee::lua
