#include "runtime/lua/trace.h"

#include <algorithm>
#include <cstring>
#include <lua.hpp>

#include "base/text.h"

namespace perigee::lua {
namespace {

constexpr std::string_view kChunkPrefix = "@";
constexpr std::string_view kChunkSuffix = ".lua";
constexpr int kMaxTracedCalls = 20;
constexpr size_t kMaxTracedNameBytes = 200;

std::string_view ModuleOf(const lua_Debug& call) {
  std::string_view source(call.source, call.srclen);
  if (source.size() > kMaxTracedNameBytes) return {};
  if (!source.starts_with(kChunkPrefix) || !source.ends_with(kChunkSuffix)) return {};
  source.remove_prefix(kChunkPrefix.size());
  source.remove_suffix(kChunkSuffix.size());
  return source;
}

std::string FunctionOf(const lua_Debug& call) {
  if (call.name != nullptr) {
    return "function '" + std::string(call.name, strnlen(call.name, kMaxTracedNameBytes)) + "'";
  }
  if (std::string_view(call.what) == "main") return "main chunk";
  return "the function at line " + std::to_string(call.linedefined);
}

}  // namespace

Trace TraceOf(lua_State* state, int level, std::string_view message) {
  Trace trace;
  lua_Debug call;
  for (int depth = 0; lua_getstack(state, level + depth, &call) != 0; ++depth) {
    if (depth == kMaxTracedCalls) {
      trace.traceback += "\n...";
      break;
    }
    lua_getinfo(state, "Sln", &call);
    const bool in_lua = call.currentline > 0;
    if (!in_lua && call.name == nullptr) continue;  // The host's own frames.

    std::string place = std::string(call.short_src) + ":";
    if (in_lua) place += std::to_string(call.currentline) + ":";
    const std::string_view module = ModuleOf(call);
    if (!module.empty() && (trace.module.empty() || message.starts_with(place))) {
      trace.module = module;
      trace.line = call.currentline;
    }
    if (!trace.traceback.empty()) trace.traceback += '\n';
    trace.traceback.append(place).append(" in ").append(FunctionOf(call));
  }
  return trace;
}

std::string_view SourceLine(std::string_view source, int line) {
  source = WithoutBom(source);
  for (; line > 1 && !source.empty(); --line) {
    source.remove_prefix(std::min(source.find_first_of("\r\n"), source.size()));
    const bool pair = source.starts_with("\r\n") || source.starts_with("\n\r");
    source.remove_prefix(std::min<size_t>(pair ? 2 : 1, source.size()));
  }
  source = source.substr(0, source.find_first_of("\r\n"));
  source.remove_prefix(std::min(source.find_first_not_of(" \t"), source.size()));
  return source.substr(0, source.find_last_not_of(" \t") + 1);
}

std::string ChunkName(std::string_view module) {
  return std::string(kChunkPrefix).append(module).append(kChunkSuffix);
}

}  // namespace perigee::lua
