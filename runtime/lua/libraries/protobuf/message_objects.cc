// The fields and methods of message objects.

#include <google/protobuf/descriptor.h>

#include <string>

#include "runtime/lua/libraries/protobuf/codec.h"
#include "runtime/lua/libraries/protobuf/objects.h"
#include "runtime/lua/libraries/protobuf/views.h"
#include "runtime/lua/libraries/support.h"
#include "runtime/lua/values/shape.h"

namespace perigee::lua {
namespace {

using Field = pb::FieldDescriptor;

void ClearTable(lua_State* state, int table) {
  for (lua_pushnil(state); lua_next(state, table) != 0;) {
    Pop(state);
    lua_pushvalue(state, -1);
    lua_pushnil(state);
    lua_rawset(state, table);
  }
}

EncodedMessage EncodeSelf(lua_State* state) { return EncodeMessage(state, Self(state).type, 1); }

int MessageSerialize(lua_State* state) {
  PushText(state, EncodeSelf(state).Complete(state));
  return 1;
}

int MessageSerializePartial(lua_State* state) {
  PushText(state, EncodeSelf(state).bytes);
  return 1;
}

int MessageToString(lua_State* state) {
  PushAsText(state, Self(state).type, EncodeSelf(state).bytes);
  return 1;
}

int MessageByteSize(lua_State* state) {
  PushInteger(state, std::ssize(EncodeSelf(state).bytes));
  return 1;
}

int MessageIsInitialized(lua_State* state) {
  lua_pushboolean(state, EncodeSelf(state).missing == nullptr ? 1 : 0);
  return 1;
}

enum class Old : bool { kCleared, kKept };

template <Old kOld>
int MessageParse(lua_State* state) {
  const View& view = Self(state);
  const std::string_view data = CheckContent(state, 2);
  const int table = PushTableOf(state, 1, For::kWriting);
  if (kOld == Old::kCleared) ClearTable(state, table);
  MergeDecoded(state, view.type, data, table);
  PushInteger(state, std::ssize(data));
  return 1;
}

template <Old kOld>
int MessageCopy(lua_State* state) {
  lua_settop(state, 2);
  PushText(state, EncodeMessage(state, Self(state).type, 2).bytes);
  lua_replace(state, 2);
  MessageParse<kOld>(state);
  return 0;
}

int MessageClear(lua_State* state) {
  Self(state);
  ClearTable(state, PushTableOf(state, 1, For::kReading));
  return 0;
}

int MessageSetInParent(lua_State* state) {
  Self(state);
  PushTableOf(state, 1, For::kWriting);
  return 0;
}

// The field that argument 2 names; for a oneof, its field that is set, if any.
const Field* NamedField(lua_State* state, int table) {
  const pb::Descriptor& type = *Self(state).type.descriptor;
  const pb::OneofDescriptor* oneof = type.FindOneofByName(std::string(CheckText(state, 2)));
  if (oneof == nullptr) return &CheckField(state, type, 2);
  for (int i = 0; i < oneof->field_count(); ++i, Pop(state)) {
    if (PushField(state, table, *oneof->field(i))) return oneof->field(i);
  }
  return nullptr;
}

// Checks the arguments of a method that takes a name, and returns the position of the table.
int PushTableAfterName(lua_State* state) {
  Self(state);
  lua_settop(state, 2);
  return PushTableOf(state, 1, For::kReading);
}

int MessageHasField(lua_State* state) {
  const int table = PushTableAfterName(state);
  const Field* field = NamedField(state, table);
  luaL_argcheck(state, field == nullptr || !field->is_repeated(), 2, "the field is repeated");
  lua_pushboolean(state, field != nullptr && PushField(state, table, *field) ? 1 : 0);
  return 1;
}

int MessageWhichOneof(lua_State* state) {
  const int table = PushTableAfterName(state);
  const Field* field = NamedField(state, table);
  const bool is_set = field != nullptr && PushField(state, table, *field);
  is_set ? PushKey(state, *field) : lua_pushnil(state);
  return 1;
}

int MessageClearField(lua_State* state) {
  const int table = PushTableAfterName(state);
  if (const Field* field = NamedField(state, table)) {
    lua_pushnil(state);
    StoreField(state, table, *field);
  }
  return 0;
}

int MessageMember(lua_State* state, const View& view) {
  static constexpr luaL_Reg kMethods[] = {
      {"SerializeToString", MessageSerialize},
      {"SerializePartialToString", MessageSerializePartial},
      {"ParseFromString", MessageParse<Old::kCleared>},
      {"MergeFromString", MessageParse<Old::kKept>},
      {"CopyFrom", MessageCopy<Old::kCleared>},
      {"MergeFrom", MessageCopy<Old::kKept>},
      {"HasField", MessageHasField},
      {"HasExtension", MessageHasField},
      {"ClearField", MessageClearField},
      {"ClearExtension", MessageClearField},
      {"WhichOneof", MessageWhichOneof},
      {"Clear", MessageClear},
      {"SetInParent", MessageSetInParent},
      {"IsInitialized", MessageIsInitialized},
      {"ByteSize", MessageByteSize},
  };
  if (ReturnMethod(state, kMethods) == 1) return 1;
  const std::string_view name = CheckText(state, 2);
  if (name == "Extensions") {  // An extension's handle is its key, which the message takes too.
    lua_pushvalue(state, 1);
    return 1;
  }
  const auto* constant = view.type.descriptor->FindEnumValueByName(std::string(name));
  if (constant == nullptr) return 0;
  PushInteger(state, constant->number());
  return 1;
}

int MessageIndex(lua_State* state) {
  const View& view = Self(state);
  const Field* field = FindField(*view.type.descriptor, CheckText(state, 2));
  if (field == nullptr) return MessageMember(state, view);
  if (field->is_repeated() || field->message_type() != nullptr) {
    if (view.depth == kMaxMessageDepth) {
      Raise(state, "a message is nested deeper than the limit of %d levels", kMaxMessageDepth);
    }
    const pb::Descriptor* type =
        field->is_repeated() ? view.type.descriptor : field->message_type();
    lua_pushvalue(state, 1);
    PushObjectView(state, {{view.type.schema, type}, field, view.depth + 1});
  } else if (!PushField(state, PushTableOf(state, 1, For::kReading), *field)) {
    PushScalar(state, DefaultOf(*field), *field, Style::kObject);
  }
  return 1;
}

int MessageAssign(lua_State* state) {
  const View& view = Self(state);
  const Field& field = CheckField(state, *view.type.descriptor, 2);
  if (lua_isnil(state, 3) || IsNull(state, 3)) return MessageClearField(state);
  if (field.is_repeated()) {  // Copied as the only field of a message.
    lua_newtable(state);
    lua_pushvalue(state, 3);
    StoreField(state, 4, field);
    PushMessageCopy(state, view.type, 4);
    PushField(state, 5, field);
  } else {
    PushToStore(state, 3, view, field);
  }
  const int table = PushTableOf(state, 1, For::kWriting);
  lua_pushvalue(state, table - 1);
  StoreField(state, table, field);
  return 0;
}

}  // namespace

void DefineMessageObjects(lua_State* state) {
  static constexpr luaL_Reg kMessage[] = {{"__index", MessageIndex},
                                          {"__newindex", MessageAssign},
                                          {"__tostring", MessageToString},
                                          {}};
  DefineHiddenType(state, kMessageName, kMessage);
}

void PushMessageObject(lua_State* state, MessageType type, int from) {
  lua_isnoneornil(state, from) ? lua_newtable(state) : PushMessageCopy(state, type, from);
  PushObjectView(state, {type});
}

void PushParsedObject(lua_State* state, MessageType type, std::string_view data) {
  PushDecoded(state, type, data, Style::kObject);
  PushObjectView(state, {type});
}

}  // namespace perigee::lua
