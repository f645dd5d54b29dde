// A schema's names in Lua, and the library `protobuf`.
#include "runtime/lua/libraries/protobuf/schema_module.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/descriptor.h>

#include <memory>

#include "runtime/lua/libraries/libraries.h"
#include "runtime/lua/libraries/protobuf/codec.h"
#include "runtime/lua/libraries/protobuf/objects.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"
#include "runtime/lua/libraries/protobuf/views.h"
#include "runtime/lua/libraries/support.h"
#include "runtime/lua/values/convert.h"

namespace perigee::lua {
namespace {

constexpr const char* kSchemaName = "protobuf.Schema";
constexpr const char* kTypeName = "protobuf.Type";

using OwnedSchema = std::unique_ptr<Schema>;

MessageType CheckType(lua_State* state, int index) {
  return *static_cast<MessageType*>(luaL_checkudata(state, index, kTypeName));
}

// Pushes the message type, enum, enum value or extension of this name, if there is one.
bool PushSymbol(lua_State* state, const Schema& schema, const std::string& name) {
  const pb::DescriptorPool& pool = schema.pool();
  if (const pb::Descriptor* message = pool.FindMessageTypeByName(name)) {
    new (lua_newuserdatauv(state, sizeof(MessageType), 0)) MessageType{&schema, message};
    luaL_setmetatable(state, kTypeName);
  } else if (const pb::EnumValueDescriptor* value = pool.FindEnumValueByName(name)) {
    PushInteger(state, value->number());
  } else if (const pb::FieldDescriptor* extension = pool.FindExtensionByName(name)) {
    PushKey(state, *extension);
  } else if (const pb::EnumDescriptor* values = pool.FindEnumTypeByName(name)) {
    lua_createtable(state, 0, values->value_count());
    for (int i = 0; i < values->value_count(); ++i) {
      PushInteger(state, values->value(i)->number());
      lua_setfield(state, -2, values->value(i)->name().c_str());
    }
  } else {
    return false;
  }
  return true;
}

int TypeFromString(lua_State* state) {
  PushParsedObject(state, CheckType(state, lua_upvalueindex(1)), CheckContent(state, 1));
  return 1;
}

int TypeIndex(lua_State* state) {
  constexpr std::string_view kNumberSuffix = "_FIELD_NUMBER";
  const MessageType type = CheckType(state, 1);
  std::string name(CheckText(state, 2));
  if (PushSymbol(state, *type.schema, type.descriptor->full_name() + "." + name)) return 1;
  if (name == "FromString") {
    lua_pushvalue(state, 1);
    lua_pushcclosure(state, TypeFromString, 1);
    return 1;
  }
  if (!name.ends_with(kNumberSuffix)) return 0;
  name.resize(name.size() - kNumberSuffix.size());
  const auto* field = type.descriptor->FindFieldByLowercaseName(absl::AsciiStrToLower(name));
  if (field == nullptr) return 0;
  PushInteger(state, field->number());
  return 1;
}

int TypeConstruct(lua_State* state) {
  PushMessageObject(state, CheckType(state, 1), 2);
  return 1;
}

// Looks a name up when it is first used, so a large schema costs Lua nothing.
int SchemaIndex(lua_State* state) {
  const Schema& schema = **static_cast<OwnedSchema*>(lua_touserdata(state, lua_upvalueindex(1)));
  luaL_checktype(state, 1, LUA_TTABLE);
  const std::string name(CheckText(state, 2));
  const auto found_in = [&](const std::string& scope) {
    return PushSymbol(state, schema, scope + name);
  };
  if (!std::ranges::any_of(schema.scopes(), found_in) && !found_in("")) return 0;
  lua_pushvalue(state, 2);
  lua_pushvalue(state, -2);
  lua_rawset(state, 1);
  return 1;
}

int OpenSchema(lua_State* state) {
  lua_newtable(state);
  lua_createtable(state, 0, 1);
  lua_pushvalue(state, lua_upvalueindex(1));
  lua_pushcclosure(state, SchemaIndex, 1);
  lua_setfield(state, -2, "__index");
  lua_setmetatable(state, -2);
  return 1;
}

int ReleaseSchema(lua_State* state) {
  static_cast<OwnedSchema*>(lua_touserdata(state, 1))->reset();
  return 0;
}

int ProtobufEncode(lua_State* state) {
  lua_settop(state, 2);
  PushBlob(state, Kind::kBytes, EncodeMessage(state, CheckType(state, 1), 2).Complete(state));
  return 1;
}

int ProtobufDecode(lua_State* state) {
  const MessageType type = CheckType(state, 1);
  PushDecoded(state, type, CheckContent(state, 2), Style::kPlain);
  return 1;
}

}  // namespace

bool CompileSchema(lua_State* state, const Module& module, const ModuleFinder& finder) {
  static constexpr luaL_Reg kSchema[] = {{"__gc", ReleaseSchema}, {}};
  static constexpr luaL_Reg kType[] = {{"__index", TypeIndex}, {"__call", TypeConstruct}, {}};
  DefineHiddenType(state, kSchemaName, kSchema);
  DefineHiddenType(state, kTypeName, kType);
  DefineMessageObjects(state);
  DefineFieldObjects(state);

  ScopedCharge charge(state, 0);
  absl::StatusOr<OwnedSchema> schema = Schema::Build(module, finder, [&](size_t bytes) {
    lua_poll(state);
    charge.Add(bytes);
  });
  if (!schema.ok()) {
    PushText(state, MessageOf(schema.status()));
    return false;
  }
  auto* owner = new (lua_newuserdatauv(state, sizeof(OwnedSchema), 0)) OwnedSchema;
  luaL_setmetatable(state, kSchemaName);
  *owner = *std::move(schema);
  // Types and messages point into it, so it lasts as long as the state.
  lua_pushvalue(state, -1);
  luaL_ref(state, LUA_REGISTRYINDEX);
  charge.Keep();
  lua_pushcclosure(state, OpenSchema, 1);
  return true;
}

std::vector<std::string> SchemasBehind(std::string_view alias) {
  constexpr std::string_view kAliasSuffix = "_pb";
  std::vector<std::string> names;
  if (!alias.ends_with(kAliasSuffix)) return names;
  alias.remove_suffix(kAliasSuffix.size());
  for (const std::string_view suffix : kSchemaSuffixes) {
    names.push_back(std::string(alias).append(suffix));
  }
  return names;
}

int OpenProtobuf(lua_State* state) {
  static constexpr luaL_Reg kFunctions[] = {
      {"encode", ProtobufEncode}, {"decode", ProtobufDecode}, {}};
  return PushLibrary(state, kFunctions);
}

}  // namespace perigee::lua
