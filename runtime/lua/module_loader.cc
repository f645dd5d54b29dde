#include "runtime/lua/module_loader.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "base/text.h"
#include "record/limits.h"
#include "runtime/lua/globals.h"
#include "runtime/lua/libraries/libraries.h"
#include "runtime/lua/libraries/protobuf/schema_module.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"
#include "runtime/lua/libraries/support.h"

namespace perigee::lua {
namespace {

// Without a byte-order mark or the text of a #! line. Lines keep their numbers.
std::string_view LuaPartOf(std::string_view source) {
  source = WithoutBom(source);
  if (!source.starts_with('#')) return source;
  return source.substr(std::min(source.find_first_of("\r\n"), source.size()));
}

bool IsLuaFunction(lua_State* state, int index) {
  return lua_isfunction(state, index) && lua_iscfunction(state, index) == 0;
}

bool IsCallable(lua_State* state, int index) {
  if (lua_isfunction(state, index)) return true;
  if (luaL_getmetafield(state, index, "__call") == LUA_TNIL) return false;
  lua_pop(state, 1);
  return true;
}

// Copies what the modules defined in `table` to `exports`. No built-in is written in Lua, so only
// other callables under built-in names are in doubt; in a returned table, which may be a library,
// they all are.
void Export(lua_State* state, int table, bool is_globals, int exports) {
  const int name = lua_gettop(state) + 1;
  const int value = name + 1;
  for (lua_pushnil(state); lua_next(state, table) != 0; lua_settop(state, name)) {
    if (lua_type(state, name) != LUA_TSTRING) continue;
    const std::string_view text = CheckText(state, name);
    if (text.size() > kMaxNameBytes || !IsUtf8(text)) continue;
    if (IsLuaFunction(state, value) ||
        (is_globals && IsCallable(state, value) && !IsBuiltInName(state, name))) {
      lua_pushvalue(state, name);
      lua_pushvalue(state, value);
      lua_rawset(state, exports);
    }
  }
}

}  // namespace

void ModuleLoader::Install(lua_State* state) {
  lua_pushlightuserdata(state, this);
  lua_pushcclosure(state, Require, 1);
  lua_setglobal(state, "require");
}

bool ModuleLoader::Compile(lua_State* state, const Module& module) {
  const std::string_view source = LuaPartOf(module.source);
  return luaL_loadbufferx(state, source.data(), source.size(), ChunkName(module.name).c_str(),
                          "t") == LUA_OK;
}

bool ModuleLoader::CompileLuaOrSchema(lua_State* state, const Module& module) const {
  return SchemaSuffixOf(module.name).empty() ? Compile(state, module)
                                             : CompileSchema(state, module, finder_);
}

void ModuleLoader::Run(lua_State* state, const std::string& name) {
  loading_.push_back(name);
  const absl::Cleanup done = [this] { loading_.pop_back(); };
  PushText(state, name);
  lua_call(state, 1, 1);
  if (lua_isnil(state, -1)) {
    lua_pop(state, 1);
    lua_pushboolean(state, 1);
  }
  lua_getfield(state, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  // A main module that is named like a library does not take its place.
  if (lua_getfield(state, -1, name.c_str()) == LUA_TNIL) {
    lua_pushvalue(state, -3);
    lua_setfield(state, -3, name.c_str());
  }
  lua_pop(state, 2);
  KeepNewGlobals(state);
}

void ModuleLoader::RunMain(lua_State* state) {
  Run(state, main_.name);
  const int returned = lua_gettop(state);
  const int globals = returned + 1;
  const int exports = returned + 2;
  lua_pushglobaltable(state);
  lua_newtable(state);
  if (lua_istable(state, returned)) Export(state, returned, false, exports);
  Export(state, globals, true, exports);
  Host::Of(state).Store(Slot::kExports);
  lua_pop(state, 2);
}

int ModuleLoader::Require(lua_State* state) {
  auto& loader = *static_cast<ModuleLoader*>(lua_touserdata(state, lua_upvalueindex(1)));
  const std::string_view name = CheckText(state, 1);
  lua_settop(state, 1);
  lua_getfield(state, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_pushvalue(state, 1);
  if (lua_rawget(state, -2) != LUA_TNIL) return 1;

  loader.PushOpener(state, name);
  if (!loader.loading_.empty()) {
    loader.Run(state, std::string(name));
    return 1;
  }

  // In mid-call, the module's globals must not mix with the call's: only the module's will stay.
  const int opener = lua_gettop(state);
  SetNewGlobalsAside(state);
  lua_pushcfunction(state, [](lua_State* inner) {
    static_cast<ModuleLoader*>(lua_touserdata(inner, 1))->Run(inner, lua_tostring(inner, 2));
    return 1;
  });
  lua_pushlightuserdata(state, &loader);
  lua_pushvalue(state, 1);
  lua_pushvalue(state, opener);
  const int outcome = lua_pcall(state, 3, 1, 0);
  lua_poll(state);
  RestoreNewGlobals(state, opener + 1);
  return outcome == LUA_OK ? 1 : lua_error(state);
}

void ModuleLoader::PushOpener(lua_State* state, std::string_view name) {
  if (std::find(loading_.begin(), loading_.end(), name) != loading_.end()) {
    Raise(state, "module %s requires itself, directly or through others", Quote(name).c_str());
  }
  const std::shared_ptr<const Module> module = finder_ ? finder_(name) : nullptr;
  if (module != nullptr) {
    required_.emplace(module->name, module);
    if (!CompileLuaOrSchema(state, *module)) lua_error(state);
    return;
  }
  const std::vector<std::string> schemas = SchemasBehind(name);
  for (const std::string& schema : schemas) {
    if (finder_ && finder_(schema) != nullptr) return PushAliasOpener(state, schema);
  }
  if (PushLibraryOpener(state, name)) return;
  const std::string nor = schemas.empty() ? "" : ", nor " + Quote(schemas.front());
  Raise(state, "module %s not found%s", Quote(name).c_str(), nor.c_str());
}

void ModuleLoader::PushAliasOpener(lua_State* state, const std::string& schema) {
  const lua_CFunction open = [](lua_State* inner) {
    lua_pushvalue(inner, lua_upvalueindex(1));
    lua_pushvalue(inner, lua_upvalueindex(2));
    lua_call(inner, 1, 1);
    OfferAsGlobal(inner, lua_tostring(inner, 1));
    return 1;
  };
  lua_pushlightuserdata(state, this);
  lua_pushcclosure(state, Require, 1);
  PushText(state, schema);
  lua_pushcclosure(state, open, 2);
}

const Module& ModuleLoader::ModuleOrMain(std::string_view name) const {
  const auto found = required_.find(name);
  return found != required_.end() ? *found->second : main_;
}

}  // namespace perigee::lua
