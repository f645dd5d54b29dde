#include <algorithm>

#include "base/text.h"
#include "runtime/lua/api/libraries.h"
#include "runtime/lua/call_log.h"

namespace perigee::lua {

void CallLog::Add(LogLevel level, std::string_view text) {
  if (full_) return;
  full_ = lines_.size() == kMaxLines || bytes_ >= kMaxBytes;
  if (full_) {
    lines_.push_back({LogLevel::kWarn, "the call's log is full: later lines are dropped"});
    return;
  }
  lines_.push_back({level, Printable(text, kMaxLineBytes)});
  bytes_ += lines_.back().text.size();
}

namespace {

// The upvalues of the loggers.
constexpr int kLogUpvalue = lua_upvalueindex(1);
constexpr int kFormatUpvalue = lua_upvalueindex(2);

CallLog& TheLog(lua_State* state) {
  return *static_cast<CallLog*>(lua_touserdata(state, kLogUpvalue));
}

// Logs the first `count` arguments as print shows them.
int LogArguments(lua_State* state, LogLevel level, int count) {
  std::string line;
  for (int i = 1; i <= count && line.size() <= CallLog::kMaxLineBytes; ++i) {
    if (i > 1) line += '\t';
    size_t size = 0;
    const char* text = luaL_tolstring(state, i, &size);
    line.append(text, std::min(size, CallLog::kMaxLineBytes + 1));
    lua_pop(state, 1);
  }
  TheLog(state).Add(level, line);
  return 0;
}

int LogPrint(lua_State* state) {
  return TheLog(state).full() ? 0 : LogArguments(state, LogLevel::kInfo, lua_gettop(state));
}

// A log line is no reason to fail a call: arguments that do not fit the format are shown as they
// are.
template <LogLevel kLevel>
int LogFormatted(lua_State* state) {
  if (TheLog(state).full()) return 0;
  const int count = lua_gettop(state);
  luaL_checkstack(state, count + LUA_MINSTACK, nullptr);
  lua_pushvalue(state, kFormatUpvalue);
  for (int i = 1; i <= count; ++i) lua_pushvalue(state, i);
  if (lua_pcall(state, count, 1, 0) != LUA_OK) return LogArguments(state, kLevel, count);
  TheLog(state).Add(kLevel, CheckText(state, count + 1));
  return 0;
}

int LogDebug(lua_State* state) {
  lua_remove(state, 1);
  return LogFormatted<LogLevel::kDebug>(state);
}

int DebugTraceback(lua_State* state) {
  const bool has_message = !lua_isnoneornil(state, 1);
  if (has_message && lua_isstring(state, 1) == 0) {
    lua_settop(state, 1);
    return 1;
  }
  const lua_Integer level = std::clamp<lua_Integer>(luaL_optinteger(state, 2, 1), 0, LUAI_MAXSTACK);
  std::string text = has_message ? "\nstack traceback:\n\t" : "stack traceback:\n\t";
  for (const char c : TraceOf(state, static_cast<int>(level)).traceback) {
    text += c;
    if (c == '\n') text += '\t';
  }
  lua_settop(state, has_message ? 1 : 0);
  PushText(state, text);
  lua_concat(state, lua_gettop(state));
  return 1;
}

// Adds the functions to the table on top.
void AddLoggers(lua_State* state, const luaL_Reg* functions, CallLog& log) {
  lua_pushlightuserdata(state, &log);
  lua_getglobal(state, "string");
  lua_getfield(state, -1, "format");
  lua_remove(state, -2);
  luaL_setfuncs(state, functions, 2);
}

}  // namespace

void OpenLoggers(lua_State* state, CallLog& log) {
  static constexpr luaL_Reg kGlobals[] = {{"print", LogPrint},
                                          {"warn", LogFormatted<LogLevel::kWarn>},
                                          {"info", LogFormatted<LogLevel::kInfo>},
                                          {"trace", LogFormatted<LogLevel::kTrace>},
                                          {}};
  lua_pushglobaltable(state);
  AddLoggers(state, kGlobals, log);

  // `debug` is both Aerospike's logger and the home of debug.traceback.
  static constexpr luaL_Reg kDebugFunctions[] = {{"traceback", DebugTraceback}, {}};
  static constexpr luaL_Reg kDebugMetamethods[] = {{"__call", LogDebug}, {}};
  luaL_newlib(state, kDebugFunctions);
  lua_newtable(state);
  AddLoggers(state, kDebugMetamethods, log);
  lua_setmetatable(state, -2);
  lua_setfield(state, -2, "debug");
  lua_pop(state, 1);
}

}  // namespace perigee::lua
