#include "runtime/lua/warnings.h"

#include <set>

#include "base/text.h"
#include "runtime/lua/globals.h"
#include "runtime/lua/module_loader.h"
#include "runtime/lua/name_uses.h"

namespace perigee::lua {
namespace {

constexpr size_t kMaxWarnings = 100;

std::string PathOf(const NameUse& use) {
  if (use.field.empty()) return use.name;
  return use.name == LUA_GNAME ? use.field : use.name + "." + use.field;
}

// Empty if it does not compile, which whoever requires it will learn.
NameUses UsesIn(lua_State* state, const Module& module) {
  NameUses found = ModuleLoader::Compile(state, module) ? FindNameUses(state) : NameUses();
  lua_pop(state, 1);
  lua_poll(state);
  return found;
}

// The globals and their fields that are assigned in these uses, or in any module that they lead to.
std::set<std::string> AssignedPaths(lua_State* state, std::vector<NameUse> uses,
                                    const ModuleFinder& finder) {
  std::set<std::string> paths;
  std::set<std::string> required;
  while (!uses.empty()) {
    const NameUse use = std::move(uses.back());
    uses.pop_back();
    if (use.kind == NameUse::Kind::kAssign) paths.insert(PathOf(use));
    if (use.kind != NameUse::Kind::kRequire || !required.insert(use.name).second) continue;
    if (use.name == "bit" || use.name.ends_with("_pb")) paths.insert(use.name);  // OfferAsGlobal.
    if (const std::shared_ptr<const Module> module = finder ? finder(use.name) : nullptr) {
      for (NameUse& more : UsesIn(state, *module).uses) uses.push_back(std::move(more));
    }
  }
  return paths;
}

// Whether indexing the value on top by `name` is sure to give nil. Leaves values on the stack.
bool Lacks(lua_State* state, const std::string& name) {
  const int value = lua_gettop(state);
  const auto absent_from = [&](int table) {
    PushText(state, name);
    return lua_rawget(state, table) == LUA_TNIL;
  };
  if (lua_istable(state, value) && !absent_from(value)) return false;
  const int fallback = luaL_getmetafield(state, value, "__index");
  if (fallback == LUA_TNIL) return lua_istable(state, value);
  const int table = lua_gettop(state);
  return fallback == LUA_TTABLE && absent_from(table) && lua_getmetatable(state, table) == 0;
}

// Only the built-in libraries' fields are known: the module's own tables fill as it runs.
bool IsMissing(lua_State* state, const NameUse& use) {
  const int top = lua_gettop(state);
  lua_pushglobaltable(state);
  bool missing = Lacks(state, use.name);
  if (!use.field.empty()) {
    PushText(state, use.name);
    const int name = lua_gettop(state);
    missing = use.name != LUA_GNAME && IsBuiltInName(state, name) &&
              lua_rawget(state, top + 1) != LUA_TNIL && Lacks(state, use.field);
  }
  lua_settop(state, top);
  return missing;
}

}  // namespace

std::vector<Warning> FindWarnings(lua_State* state, const Module& module,
                                  const ModuleFinder& finder) {
  const NameUses found = UsesIn(state, module);
  std::optional<std::set<std::string>> assigned;  // Costly, and seldom needed.
  std::set<Warning> warnings;
  for (const NameUse& use : found.uses) {
    if (use.kind == NameUse::Kind::kParameter && use.name == "record") {
      warnings.insert({use.line, "the parameter 'record' hides the record library: call it 'rec'"});
    }
    if (found.replaces_globals) continue;
    if (use.kind == NameUse::Kind::kAssign && use.in_function && use.field.empty()) {
      warnings.insert({use.line, fmt::format("the global {} is assigned inside a function: is "
                                             "'local' missing?",
                                             Quote(use.name))});
    }
    if (use.kind == NameUse::Kind::kRead && IsMissing(state, use)) {
      if (!assigned) assigned = AssignedPaths(state, found.uses, finder);
      if (assigned->contains(PathOf(use))) continue;
      warnings.insert({use.line, Quote(PathOf(use)) + " does not exist in the sandbox"});
    }
  }
  std::vector<Warning> first(warnings.begin(), warnings.end());
  if (first.size() > kMaxWarnings) first.resize(kMaxWarnings);
  return first;
}

}  // namespace perigee::lua
