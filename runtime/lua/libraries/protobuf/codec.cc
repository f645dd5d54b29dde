#include "runtime/lua/libraries/protobuf/codec.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "runtime/lua/libraries/protobuf/libprotobuf.h"
#include "runtime/lua/libraries/protobuf/objects.h"
#include "runtime/lua/libraries/support.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/list.h"
#include "runtime/lua/values/map.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

using Field = pb::FieldDescriptor;

// A dynamic message whose memory counts against the call's limit.
class ChargedMessage {
 public:
  ChargedMessage(lua_State* state, MessageType type)
      : state_(state),
        charge_(state, 0),
        message_(type.schema->PrototypeOf(*type.descriptor).New(&arena_)) {}

  pb::Message& get() { return *message_; }

  // Charges what the arena has grown by, and `more` for strings, which are outside it.
  void Charge(size_t more) {
    lua_poll(state_);
    const size_t allocated = arena_.SpaceAllocated();
    charge_.Add(allocated - std::exchange(charged_, allocated) + more);
  }

  // For input that is about to be parsed. Unknown fields are outside the arena, and can take many
  // times their encoded size, so now and then it measures the whole message.
  void ChargeInput(size_t bytes) {
    constexpr size_t kMeasurementsPerLimit = 64;
    Charge(bytes);
    unmeasured_ += bytes;
    if (unmeasured_ < Host::Of(state_).watch->limits().memory_bytes / kMeasurementsPerLimit) return;
    unmeasured_ = 0;
    charge_.Add(std::max(message_->SpaceUsedLong(), charge_.bytes()) - charge_.bytes());
  }

 private:
  lua_State* state_;
  ScopedCharge charge_;
  size_t charged_ = 0;
  size_t unmeasured_ = 0;
  alignas(8) std::array<char, 2048> first_block_;
  pb::Arena arena_{first_block_.data(), first_block_.size()};
  pb::Message* message_;
};

// Two bytes of input can make a whole message, so the parser gets it in pieces, and none once the
// call is out of memory or time.
class MeteredInput final : public pb::io::ZeroCopyInputStream {
 public:
  MeteredInput(lua_State* state, std::string_view data, ChargedMessage& message)
      : state_(state),
        pieces_(data.data(), static_cast<int>(data.size()), kPieceBytes),
        message_(message) {}

  bool Next(const void** data, int* size) override {
    return pieces_.Next(data, size) && Attempt(state_, [&] { message_.ChargeInput(*size); });
  }
  void BackUp(int count) override { pieces_.BackUp(count); }
  bool Skip(int count) override { return pieces_.Skip(count); }
  int64_t ByteCount() const override { return pieces_.ByteCount(); }

 private:
  static constexpr int kPieceBytes = 512;

  lua_State* state_;
  pb::io::ArrayInputStream pieces_;
  ChargedMessage& message_;
};

class MeteredOutput final : public pb::io::CopyingOutputStream {
 public:
  MeteredOutput(lua_State* state, std::string& text, ChargedMessage& message)
      : state_(state), text_(text), message_(message) {}

  bool Write(const void* data, int size) override {
    return Attempt(state_, [&] {
      message_.Charge(size);
      text_.append(static_cast<const char*>(data), size);
    });
  }

 private:
  lua_State* state_;
  std::string& text_;
  ChargedMessage& message_;
};

// Sets the field, or adds to a repeated one.
void PutScalar(pb::Message& message, const Field& field, const Scalar& value) {
  using R = pb::Reflection;
  const auto put = [&]<typename T>(void (R::*set)(pb::Message*, const Field*, T) const,
                                   void (R::*add)(pb::Message*, const Field*, T) const, auto from) {
    (message.GetReflection()->*(field.is_repeated() ? add : set))(&message, &field,
                                                                  static_cast<T>(from));
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return put(&R::SetInt32, &R::AddInt32, value.integer);
    case Field::CPPTYPE_UINT32:
      return put(&R::SetUInt32, &R::AddUInt32, value.integer);
    case Field::CPPTYPE_INT64:
      return put(&R::SetInt64, &R::AddInt64, value.integer);
    case Field::CPPTYPE_UINT64:
      return put(&R::SetUInt64, &R::AddUInt64, value.integer);
    case Field::CPPTYPE_ENUM:
      return put(&R::SetEnumValue, &R::AddEnumValue, value.integer);
    case Field::CPPTYPE_BOOL:
      return put(&R::SetBool, &R::AddBool, value.integer);
    case Field::CPPTYPE_FLOAT:
      return put(&R::SetFloat, &R::AddFloat, value.number);
    case Field::CPPTYPE_DOUBLE:
      return put(&R::SetDouble, &R::AddDouble, value.number);
    default:
      return put(&R::SetString, &R::AddString, value.text);
  }
}

// The field's value, or item `i` of a repeated one.
Scalar GetScalar(const pb::Message& message, const Field& field, int i) {
  using R = pb::Reflection;
  const R& fields = *message.GetReflection();
  const auto get = [&]<typename T>(T (R::*single)(const pb::Message&, const Field*) const,
                                   T (R::*item)(const pb::Message&, const Field*, int) const) {
    return field.is_repeated() ? (fields.*item)(message, &field, i)
                               : (fields.*single)(message, &field);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return {.integer = get(&R::GetInt32, &R::GetRepeatedInt32)};
    case Field::CPPTYPE_UINT32:
      return {.integer = get(&R::GetUInt32, &R::GetRepeatedUInt32)};
    case Field::CPPTYPE_INT64:
      return {.integer = get(&R::GetInt64, &R::GetRepeatedInt64)};
    case Field::CPPTYPE_UINT64:
      return {.integer = static_cast<int64_t>(get(&R::GetUInt64, &R::GetRepeatedUInt64))};
    case Field::CPPTYPE_ENUM:
      return {.integer = get(&R::GetEnumValue, &R::GetRepeatedEnumValue)};
    case Field::CPPTYPE_BOOL:
      return {.integer = get(&R::GetBool, &R::GetRepeatedBool) ? 1 : 0};
    case Field::CPPTYPE_FLOAT:
      return {.number = get(&R::GetFloat, &R::GetRepeatedFloat)};
    case Field::CPPTYPE_DOUBLE:
      return {.number = get(&R::GetDouble, &R::GetRepeatedDouble)};
    default:
      // A dynamic message holds every string as one, and so never uses the scratch string.
      return {.text = field.is_repeated()
                          ? fields.GetRepeatedStringReference(message, &field, i, nullptr)
                          : fields.GetStringReference(message, &field, nullptr)};
  }
}

// Lua values into a message. It replaces the objects on its part of the stack by their tables.
class MessageWriter {
 public:
  MessageWriter(lua_State* state, ChargedMessage& root) : state_(state), root_(root) {}

  // The first required field that was found missing.
  const Field* missing() const { return missing_; }

  // Says whether the value at `index` can be a message.
  bool Write(int index, pb::Message& message, const Nesting* outer) {
    const pb::Descriptor& type = *message.GetDescriptor();
    UnwrapObject(state_, index, &type);
    if (!HasPairs(index)) return false;
    const Nesting nesting(state_, index, outer, kMaxMessageDepth);
    root_.Charge(0);
    ForEachPair(index, [&](int key, int value) {
      if (ttisstring(ValueAt(state_, key)) && CheckText(state_, key) == kUnknownKey) {
        return WriteUnknown(value, message);
      }
      WriteField(value, message, CheckField(state_, type, key), nesting);
    });
    for (int i = 0; missing_ == nullptr && i < type.field_count(); ++i) {
      const Field* field = type.field(i);
      if (field->is_required() && !message.GetReflection()->HasField(message, field)) {
        missing_ = field;
      }
    }
    return true;
  }

 private:
  bool HasPairs(int index) {
    return ttistable(ValueAt(state_, index)) || To<Map>(state_, index) != nullptr;
  }

  // Gives `visit` the stack positions of each key and value, unless that is nil or null.
  template <typename Visit>
  void ForEachPair(int index, Visit visit) {
    const int top = Top(state_);
    const auto visit_at = [&](int key) {
      const int value = key + 1;
      if (!ttisnil(ValueAt(state_, value)) && !IsNull(state_, value)) visit(key, value);
    };
    if (Map* map = To<Map>(state_, index)) {
      map->ForEach(state_, index, visit_at);
    } else {
      for (lua_pushnil(state_); lua_next(state_, index) != 0; lua_settop(state_, top + 1)) {
        visit_at(top + 1);
      }
    }
    lua_settop(state_, top);
  }

  void WriteUnknown(int index, pb::Message& message) {
    const Blob* bytes = To<Blob>(state_, index, Kind::kBytes);
    pb::UnknownFieldSet& unknown = *message.GetReflection()->MutableUnknownFields(&message);
    if (bytes == nullptr || bytes->content.size() > kMaxRecordBytes ||
        !unknown.ParseFromArray(bytes->content.data(), static_cast<int>(bytes->content.size()))) {
      Raise(state_, "%s is not as decoding left it", kUnknownKey.data());
    }
    root_.Charge(unknown.SpaceUsedExcludingSelfLong());
  }

  void WriteField(int index, pb::Message& message, const Field& field, const Nesting& nesting) {
    if (field.is_repeated()) {
      UnwrapObject(state_, index, nullptr);
      return field.is_map() ? WriteMap(index, message, field, nesting)
                            : WriteList(index, message, field, nesting);
    }
    if (const pb::OneofDescriptor* oneof = field.real_containing_oneof()) {
      if (const Field* rival = message.GetReflection()->GetOneofFieldDescriptor(message, oneof)) {
        Raise(state_, "oneof %s has both %s and %s", oneof->full_name().c_str(),
              rival->name().c_str(), field.name().c_str());
      }
    }
    WriteValue(index, message, field, nesting);
  }

  void WriteMap(int index, pb::Message& message, const Field& field, const Nesting& nesting) {
    // An empty table that has been through a record is a list.
    if (const List* list = To<List>(state_, index); list != nullptr && list->size() == 0) return;
    if (!HasPairs(index)) RaiseWrongType(state_, index, field, "a table or a map");
    ForEachPair(index, [&](int key, int value) {
      pb::Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      WriteValue(key, entry, *field.message_type()->map_key(), nesting);
      WriteValue(value, entry, *field.message_type()->map_value(), nesting);
    });
  }

  void WriteList(int index, pb::Message& message, const Field& field, const Nesting& nesting) {
    List* list = To<List>(state_, index);
    size_t size = list != nullptr ? list->size() : 0;
    if (ttistable(ValueAt(state_, index))) {
      for (lua_pushnil(state_); lua_next(state_, index) != 0; Pop(state_)) ++size;
    } else if (list == nullptr) {
      RaiseWrongType(state_, index, field, "a table or a list");
    }
    for (size_t i = 0; i < size; ++i, Pop(state_)) {
      if (list != nullptr) {
        list->Get(state_, index, i);
      } else if (lua_rawgeti(state_, index, static_cast<lua_Integer>(i) + 1) == LUA_TNIL) {
        Raise(state_, "field %s takes a table with the keys 1, 2, 3 and so on",
              field.full_name().c_str());
      }
      WriteValue(Top(state_), message, field, nesting);
    }
  }

  void WriteValue(int index, pb::Message& message, const Field& field, const Nesting& nesting) {
    if (field.message_type() == nullptr) {
      const Scalar value = CheckScalar(state_, index, field);
      root_.Charge(value.text.size());
      return PutScalar(message, field, value);
    }
    const pb::Reflection& fields = *message.GetReflection();
    pb::Message& inner = field.is_repeated() ? *fields.AddMessage(&message, &field)
                                             : *fields.MutableMessage(&message, &field);
    if (!Write(index, inner, &nesting)) RaiseWrongType(state_, index, field, "a message");
  }

  lua_State* state_;
  ChargedMessage& root_;
  const Field* missing_ = nullptr;
};

// A message into Lua tables. The parser has limited its depth.
class MessageReader {
 public:
  MessageReader(lua_State* state, Style style) : state_(state), style_(style) {}

  void Merge(const pb::Message& message, int table) {
    luaL_checkstack(state_, LUA_MINSTACK, nullptr);
    const pb::Descriptor& type = *message.GetDescriptor();
    const pb::Reflection& fields = *message.GetReflection();
    for (int i = 0; i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      const bool wanted = (style_ == Style::kPlain && !field.has_presence()) ||
                          (field.is_repeated() ? fields.FieldSize(message, &field) > 0
                                               : fields.HasField(message, &field));
      if (wanted) MergeField(message, field, table);
    }
    if (type.extension_range_count() > 0) {
      std::vector<const Field*> set;
      fields.ListFields(message, &set);
      for (const Field* field : set) {
        if (field->is_extension()) MergeField(message, *field, table);
      }
    }
    const pb::UnknownFieldSet& unknown = fields.GetUnknownFields(message);
    if (!unknown.empty()) MergeUnknown(unknown, table);
  }

 private:
  void MergeUnknown(const pb::UnknownFieldSet& unknown, int table) {
    std::string encoded;
    unknown.SerializeToString(&encoded);
    PushText(state_, kUnknownKey);
    lua_pushvalue(state_, -1);
    if (lua_rawget(state_, table) != LUA_TNIL) encoded.insert(0, CheckContent(state_, Top(state_)));
    Pop(state_);
    PushBlob(state_, Kind::kBytes, encoded);
    lua_rawset(state_, table);
  }

  void MergeField(const pb::Message& message, const Field& field, int table) {
    const pb::Reflection& fields = *message.GetReflection();
    if (!field.is_repeated() && field.message_type() == nullptr) {
      PushValue(message, field, 0);
      return StoreField(state_, table, field);
    }
    const int size = field.is_repeated() ? fields.FieldSize(message, &field) : 0;
    if (!PushField(state_, table, field)) {
      Pop(state_);
      PushTableFor(state_, field, size);
    }
    const int inner = Top(state_);
    if (!field.is_repeated()) Merge(fields.GetMessage(message, &field), inner);
    const auto before = static_cast<lua_Integer>(lua_rawlen(state_, inner));
    for (int i = 0; i < size; ++i) {
      if (field.is_map()) {
        const pb::Message& entry = fields.GetRepeatedMessage(message, &field, i);
        PushValue(entry, *field.message_type()->map_key(), 0);
        PushValue(entry, *field.message_type()->map_value(), 0);
        lua_rawset(state_, inner);
      } else {
        PushValue(message, field, i);
        lua_rawseti(state_, inner, before + i + 1);
      }
    }
    StoreField(state_, table, field);
  }

  void PushValue(const pb::Message& message, const Field& field, int i) {
    lua_poll(state_);
    if (field.message_type() == nullptr) {
      return PushScalar(state_, GetScalar(message, field, i), field, style_);
    }
    const pb::Reflection& fields = *message.GetReflection();
    PushShaped(state_, Shape::kObject);
    Merge(field.is_repeated() ? fields.GetRepeatedMessage(message, &field, i)
                              : fields.GetMessage(message, &field),
          Top(state_));
  }

  lua_State* state_;
  Style style_;
};

void CheckMessageSize(lua_State* state, size_t bytes) {
  if (bytes <= kMaxRecordBytes) return;
  Raise(state, "the message is larger than the limit of %d bytes",
        static_cast<int>(kMaxRecordBytes));
}

void Serialize(lua_State* state, ChargedMessage& message, std::string& out) {
  const size_t size = message.get().ByteSizeLong();
  CheckMessageSize(state, size);
  message.Charge(size);
  out.resize(size);
  pb::io::ArrayOutputStream array(out.data(), static_cast<int>(size));
  pb::io::CodedOutputStream coded(&array);
  coded.SetSerializationDeterministic(true);  // Or maps would be in Lua's order, which varies.
  message.get().SerializeWithCachedSizes(&coded);
}

void PrintAsText(lua_State* state, ChargedMessage& message, std::string& out) {
  MeteredOutput metered(state, out, message);
  pb::io::CopyingOutputStreamAdaptor stream(&metered);
  pb::TextFormat::Print(message.get(), &stream);
}

}  // namespace

void PushEncoded(lua_State* state, MessageType type, int index, Encoding encoding) {
  ChargedMessage message(state, type);
  MessageWriter writer(state, message);
  lua_pushvalue(state, index);
  if (!writer.Write(Top(state), message.get(), nullptr)) {
    Raise(state, "a %s is made from a table, a map or a message, not a value of type %s",
          type.descriptor->full_name().c_str(), TypeNameAt(state, index));
  }
  Pop(state);
  const char* missing = writer.missing() != nullptr ? writer.missing()->full_name().c_str() : "";
  if (encoding == Encoding::kMissingField) return PushText(state, missing);
  if (encoding == Encoding::kWire && writer.missing() != nullptr) {
    Raise(state, "the required field %s is missing", missing);
  }
  std::string out;
  encoding == Encoding::kText ? PrintAsText(state, message, out) : Serialize(state, message, out);
  lua_poll(state);
  PushText(state, out);
}

void MergeDecoded(lua_State* state, MessageType type, std::string_view data, int table,
                  Style style) {
  CheckMessageSize(state, data.size());
  ChargedMessage message(state, type);
  MeteredInput input(state, data, message);
  const bool parsed = message.get().ParsePartialFromZeroCopyStream(&input);
  message.Charge(0);
  if (!parsed) Raise(state, "the data is not a valid %s", type.descriptor->full_name().c_str());
  MessageReader(state, style).Merge(message.get(), table);
}

}  // namespace perigee::lua
