// Messages as tables (see fields.h) to and from the wire format. Runs no Lua code.
#pragma once

#include <string>
#include <string_view>

#include "runtime/lua/libraries/protobuf/fields.h"

namespace perigee::lua {

struct EncodedMessage {
  // The bytes. Raises if a required field is missing.
  std::string_view Complete(lua_State* state) const;

  std::string bytes;                             // Fields in order of number, and maps of key.
  const pb::FieldDescriptor* missing = nullptr;  // A required field.
};

// The message at `index` is a table, a map or a message object.
EncodedMessage EncodeMessage(lua_State* state, MessageType type, int index);

// Pushes a table.
void PushDecoded(lua_State* state, MessageType type, std::string_view data, Style style);
// Merges into a table of Style::kObject. Data that is not valid may have been merged in part.
void MergeDecoded(lua_State* state, MessageType type, std::string_view data, int table);

// Pushes a string: the encoded message as protoc --decode prints it.
void PushAsText(lua_State* state, MessageType type, std::string_view data);

}  // namespace perigee::lua
