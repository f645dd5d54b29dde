// A message in Lua is a table from field names to values. A repeated field is an array, and a map
// field a table. These are the rules for its keys and its single values.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/lua/host.h"
#include "runtime/lua/libraries/protobuf/schema.h"

namespace perigee::lua {

// Holds the encoded fields that the schema does not know.
inline constexpr std::string_view kUnknownKey = "$unknown";

// As in libprotobuf's parser.
inline constexpr int kMaxMessageDepth = 100;

enum class Style : uint8_t {
  kPlain,   // protobuf.decode: enums by name, bytes as bytes, and no nil that has no meaning.
  kObject,  // Behind a message object: enums by number, bytes as strings, only what is set.
};

// A field's key is its name, and an extension's is "[its.full.name]". Null if there is none.
const pb::FieldDescriptor* FindField(const pb::Descriptor& type, std::string_view key);
const pb::FieldDescriptor& CheckField(lua_State* state, const pb::Descriptor& type, int key);
void PushKey(lua_State* state, const pb::FieldDescriptor& field);
// Pushes the field's value in the message's table, and says whether there is one.
bool PushField(lua_State* state, int table, const pb::FieldDescriptor& field);
// Pops a value into the field. Unless that is nil, it clears the rest of the field's oneof.
void StoreField(lua_State* state, int table, const pb::FieldDescriptor& field);

// Pushes a new table for a field that is repeated or holds a message.
void PushTableFor(lua_State* state, const pb::FieldDescriptor& field);

// Proto3's strings must be UTF-8, and its enums take numbers that have no name.
bool IsProto3(const pb::FieldDescriptor& field);

// One value of a field that holds no messages. The field's type says which member counts.
struct Scalar {
  int64_t integer = 0;  // A uint64 has the same bits.
  double number = 0;
  std::string_view text;
};

Scalar CheckScalar(lua_State* state, int index, const pb::FieldDescriptor& field);
Scalar DefaultOf(const pb::FieldDescriptor& field);
void PushScalar(lua_State* state, const Scalar& value, const pb::FieldDescriptor& field,
                Style style);

[[noreturn]] void RaiseInvalidData(lua_State* state, MessageType type);
void CheckMessageSize(lua_State* state, size_t bytes);
[[noreturn]] void RaiseWrongType(lua_State* state, int index, const pb::FieldDescriptor& field,
                                 const char* expected);

}  // namespace perigee::lua
