// Lua's own libraries, as far as the sandbox allows them, and the Lua 5.1 names that older modules
// use.

#include <cstring>
#include <string_view>

#include "record/record.h"
#include "runtime/lua/api/libraries.h"
#include "runtime/lua/values/list.h"

namespace perigee::lua {
namespace {

struct StandardLibrary {
  const char* name;
  lua_CFunction open;
  std::string_view allowed;  // Each name has a space on both sides.
};

constexpr StandardLibrary kStandardLibraries[] = {
    {LUA_GNAME, luaopen_base,
     " _G _VERSION assert collectgarbage error getmetatable ipairs load next pairs pcall rawequal"
     " rawget rawlen rawset select setmetatable tonumber tostring type xpcall "},
    {LUA_STRLIBNAME, luaopen_string,
     " byte char find format gmatch gsub len lower match pack packsize rep reverse sub unpack"
     " upper "},
    {LUA_TABLIBNAME, luaopen_table, " concat insert move pack remove sort unpack "},
    {LUA_MATHLIBNAME, luaopen_math,
     " abs acos asin atan ceil cos deg exp floor fmod huge log max maxinteger min mininteger modf"
     " pi rad random randomseed sin sqrt tan tointeger type ult "},
    {LUA_UTF8LIBNAME, luaopen_utf8, " char charpattern codepoint codes len offset "},
    {LUA_OSLIBNAME, luaopen_os, " clock date difftime time "},
};

bool IsListed(std::string_view names, std::string_view name) {
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    if (names[at - 1] == ' ' && names[at + name.size()] == ' ') return true;
  }
  return false;
}

void OpenAllowed(lua_State* state, const StandardLibrary& library) {
  luaL_requiref(state, library.name, library.open, 1);
  for (lua_pushnil(state); lua_next(state, -2) != 0;) {
    lua_pop(state, 1);
    if (IsListed(library.allowed, TextOf(TopValue(state)))) continue;
    lua_pushvalue(state, -1);
    lua_pushnil(state);
    lua_rawset(state, -4);
  }
  lua_pop(state, 1);
}

// Runs Lua's own function in the guard's frame, so that its errors name the right place.
int CallGuarded(lua_State* state) {
  const CClosure* guard = clCvalue(s2v(state->ci->func.p));
  return fvalue(&guard->upvalue[0])(state);
}

// Replaces a function of the table on top by `guard`, which may end in CallGuarded.
void Guard(lua_State* state, const char* name, lua_CFunction guard) {
  lua_getfield(state, -1, name);
  lua_pushcclosure(state, guard, 1);
  lua_setfield(state, -2, name);
}

// Bytecode is not verified, so it can do anything.
int LoadTextOnly(lua_State* state) {
  if (lua_gettop(state) < 3) lua_settop(state, 3);
  lua_pushliteral(state, "t");
  lua_replace(state, 3);
  return CallGuarded(state);
}

// A finalizer runs with hooks off, and maybe during someone else's call.
int SetMetatableWithoutGc(lua_State* state) {
  if (lua_istable(state, 2)) {
    lua_pushliteral(state, "__gc");
    luaL_argcheck(state, lua_rawget(state, 2) == LUA_TNIL, 2, "__gc is not allowed");
    lua_pop(state, 1);
  }
  return CallGuarded(state);
}

// The collector's settings would outlast the call.
int CollectWithoutTuning(lua_State* state) {
  const std::string_view option = luaL_optstring(state, 1, "collect");
  for (const std::string_view allowed : {"collect", "count", "step", "isrunning"}) {
    if (option == allowed) return CallGuarded(state);
  }
  lua_pushinteger(state, 0);
  return 1;
}

template <lua_CFunction kForList>
int ForTableOrList(lua_State* state) {
  return To<List>(state, 1) != nullptr ? kForList(state) : CallGuarded(state);
}

// Pushes the function that argument 1 names, as itself or as a stack level. Level 0 is this one.
void PushFunctionArgument(lua_State* state) {
  if (lua_isfunction(state, 1)) return lua_pushvalue(state, 1);
  const lua_Integer level = luaL_optinteger(state, 1, 1);
  lua_Debug call;
  const bool found = level >= 0 && level <= LUAI_MAXSTACK &&
                     lua_getstack(state, static_cast<int>(level), &call) != 0;
  luaL_argcheck(state, found, 1, "invalid level");
  lua_getinfo(state, "f", &call);
}

// The number of the _ENV upvalue of the function on top; 0 if it uses no global.
int EnvironmentUpvalue(lua_State* state) {
  for (int i = 1;; ++i) {
    const char* name = lua_getupvalue(state, -1, i);
    if (name == nullptr) return 0;
    lua_pop(state, 1);
    if (std::strcmp(name, "_ENV") == 0) return i;
  }
}

int GetEnvironment(lua_State* state) {
  PushFunctionArgument(state);
  if (const int upvalue = EnvironmentUpvalue(state)) {
    lua_getupvalue(state, -1, upvalue);
  } else {
    lua_pushglobaltable(state);
  }
  return 1;
}

int SetEnvironment(lua_State* state) {
  luaL_checktype(state, 2, LUA_TTABLE);
  PushFunctionArgument(state);
  luaL_argcheck(state, lua_iscfunction(state, -1) == 0, 1, "not a Lua function");
  if (const int upvalue = EnvironmentUpvalue(state)) {
    // Other functions share the old upvalue, so an empty chunk donates a new one.
    if (luaL_loadstring(state, "") != LUA_OK) lua_error(state);
    lua_pushvalue(state, 2);
    lua_setupvalue(state, -2, 1);
    lua_upvaluejoin(state, -2, upvalue, -1, 1);
    lua_pop(state, 1);
  }
  return 1;
}

int TableGetn(lua_State* state) {
  luaL_checkany(state, 1);
  lua_len(state, 1);
  return 1;
}

template <int kOperation>
int Arithmetic(lua_State* state) {
  lua_settop(state, 2);
  lua_arith(state, kOperation);
  return 1;
}

}  // namespace

void OpenStandard(lua_State* state) {
  for (const StandardLibrary& library : kStandardLibraries) OpenAllowed(state, library);

  static constexpr luaL_Reg kGlobals[] = {
      {"getfenv", GetEnvironment}, {"setfenv", SetEnvironment}, {}};
  lua_pushglobaltable(state);
  luaL_setfuncs(state, kGlobals, 0);
  Guard(state, "load", LoadTextOnly);
  Guard(state, "setmetatable", SetMetatableWithoutGc);
  Guard(state, "collectgarbage", CollectWithoutTuning);
  lua_getglobal(state, "load");
  lua_setglobal(state, "loadstring");

  lua_getglobal(state, LUA_TABLIBNAME);
  Guard(state, "insert", ForTableOrList<InsertIntoList>);
  Guard(state, "remove", ForTableOrList<RemoveFromList>);
  lua_pushcfunction(state, TableGetn);
  lua_setfield(state, -2, "getn");
  lua_getfield(state, -1, "unpack");
  lua_setglobal(state, "unpack");

  static constexpr luaL_Reg kMath[] = {{"pow", Arithmetic<LUA_OPPOW>},
                                       {"sum", Arithmetic<LUA_OPADD>},
                                       {"product", Arithmetic<LUA_OPMUL>},
                                       {}};
  lua_getglobal(state, LUA_MATHLIBNAME);
  luaL_setfuncs(state, kMath, 0);
  // Lua's own seed is the second and an address, which two interpreters can share.
  lua_getfield(state, -1, "randomseed");
  lua_pushinteger(state, static_cast<lua_Integer>(NewRevision()));
  lua_call(state, 1, 0);
  lua_pop(state, 3);
}

}  // namespace perigee::lua
