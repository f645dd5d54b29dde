#include "runtime/lua/libraries/native.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/mutex.h"
#include "base/text.h"
#include "runtime/lua/libraries/libraries.h"

namespace perigee::lua {
namespace {

struct NativeModules {
  Mutex mutex;
  std::map<std::string, lua_CFunction, std::less<>> openers ABSL_GUARDED_BY(mutex);
};

NativeModules& TheNativeModules() {
  static auto* const modules = new NativeModules;  // Programs may outlive static destructors.
  return *modules;
}

absl::Status LoadNativeModule(const std::filesystem::path& file, std::string name) {
  std::ranges::replace(name, '/', '.');
  // As in Lua, what follows a hyphen is a version.
  std::string symbol = "luaopen_" + name.substr(0, name.find('-'));
  std::ranges::replace(symbol, '.', '_');
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* opener = library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
  if (opener == nullptr) {
    return Error(kInvalidConfig, "cannot load {} as a Lua 5.4 module: {}", Quote(name), dlerror());
  }
  NativeModules& modules = TheNativeModules();
  const MutexLock lock(modules.mutex);
  modules.openers.emplace(std::move(name), reinterpret_cast<lua_CFunction>(opener));
  return absl::OkStatus();
}

bool HasRawField(lua_State* state, int table, const char* name) {
  lua_pushstring(state, name);
  const bool found = lua_rawget(state, table) != LUA_TNIL;
  Pop(state);
  return found;
}

// Lua code that reached a native type's metatable could call its finalizer twice, or put in one
// that nothing can stop. It gets a copy without the finalizer.
void HideMetatable(lua_State* state, int metatable) {
  lua_newtable(state);
  const int copy = Top(state);
  for (lua_pushnil(state); lua_next(state, metatable) != 0; Pop(state)) {
    if (lua_rawequal(state, -1, metatable) != 0) {  // The usual __index.
      lua_copy(state, copy, -1);
      lua_pushvalue(state, -2);
      lua_pushvalue(state, copy);
      lua_rawset(state, metatable);
    }
    lua_pushvalue(state, -2);
    lua_pushvalue(state, -2);
    lua_rawset(state, copy);
  }
  lua_pushnil(state);
  lua_setfield(state, copy, "__gc");
  lua_setfield(state, metatable, "__metatable");
}

int OpenNativeModule(lua_State* state) {
  lua_pushvalue(state, lua_upvalueindex(1));
  lua_insert(state, 1);
  lua_call(state, Top(state) - 1, 1);
  // luaL_newmetatable names its tables and keeps them in the registry.
  constexpr int kEntry = 3;
  for (lua_pushnil(state); lua_next(state, LUA_REGISTRYINDEX) != 0; Pop(state)) {
    if (lua_istable(state, kEntry) && HasRawField(state, kEntry, "__name") &&
        !HasRawField(state, kEntry, "__metatable")) {
      HideMetatable(state, kEntry);
    }
  }
  return 1;
}

}  // namespace

absl::Status LoadNativeModules(const std::string& directory) {
  namespace fs = std::filesystem;
  try {
    const fs::path root = fs::canonical(directory);
    for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
      const fs::path& file = entry->path();
      // Such as the "..data" of a Kubernetes volume, whose files are linked to from the top.
      if (file.filename().string().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (file.extension() == ".so") {
        RETURN_IF_ERROR(LoadNativeModule(file, file.lexically_relative(root).replace_extension()));
      }
    }
  } catch (const fs::filesystem_error& error) {
    return Error(kInvalidConfig, "cannot read {}: {}", Quote(directory), error.code().message());
  }
  return absl::OkStatus();
}

bool PushNativeOpener(lua_State* state, std::string_view name) {
  NativeModules& modules = TheNativeModules();
  MutexLock lock(modules.mutex);
  const auto found = modules.openers.find(name);
  if (found == modules.openers.end()) return false;
  lua_pushcfunction(state, found->second);
  lock.Unlock();
  lua_pushcclosure(state, OpenNativeModule, 1);
  return true;
}

}  // namespace perigee::lua
