#include "runtime/lua/host.h"

#include <algorithm>
#include <cstdarg>
#include <cstdlib>
#include <new>
#include <string>
#include <utility>

namespace perigee::lua {

void Raise(lua_State* state, const char* format, ...) {
  luaL_where(state, isLua(state->ci) ? 0 : 1);
  va_list arguments;
  va_start(arguments, format);
  lua_pushvfstring(state, format, arguments);
  va_end(arguments);
  lua_concat(state, 2);
  lua_error(state);
  __builtin_unreachable();
}

void Obey(lua_State* state, const absl::Status& status) {
  if (status.ok()) return;
  if (Is(status, kMemoryLimit)) Host::Of(state).FailForMemory();
  lua_poll(state);
  Raise(state, "%s", std::string(MessageOf(status)).c_str());
}

Host::Host() : lua_Host{.on_memory_error = OnMemoryError} {
  state_ = lua_newstate(Allocate, static_cast<lua_Host*>(this));
  if (state_ == nullptr) throw std::bad_alloc();
  *static_cast<Host**>(lua_getextraspace(state_)) = this;
  const auto make_slots = [this] {
    static_assert(static_cast<int>(Slot::kCount) <= LUA_MINSTACK);
    slots_.Create(state_);
    for (int i = 0; i < static_cast<int>(Slot::kCount); ++i) slots_.Add(&G(state_)->nilvalue);
  };
  if (!Protected(state_, make_slots)) {
    lua_close(state_);
    throw std::bad_alloc();
  }
}

void* Host::Allocate(void* account, void* block, size_t old_size, size_t size) {
  Host& host = *static_cast<Host*>(static_cast<lua_Host*>(account));
  if (block == nullptr) old_size = 0;  // Lua passes the new object's type in it.
  if (size == 0) {
    host.used_ -= old_size;
    std::free(block);
    return nullptr;
  }
  if (size > old_size && !host.Fits(host.used_ + std::min(size - old_size, SIZE_MAX / 2)))
    return nullptr;
  void* resized = block == nullptr ? std::malloc(size) : std::realloc(block, size);
  if (resized != nullptr) host.used_ += size - old_size;
  return resized;
}

bool Host::Extend(size_t total) {
  if (total <= limit_ && grant_.GrowTo(total)) return true;
  refused_by_budget_ = total <= limit_;
  return false;
}

void Host::MakeRoom(size_t bytes) {
  lua_gc(state_, LUA_GCCOLLECT);
  if (!Fits(used_ + bytes)) FailForMemory();
}

void Host::FailForMemory() {
  OnMemoryError(this);
  lua_poll(state_);
}

void Host::OnMemoryError(lua_Host* base) {
  Host& host = *static_cast<Host*>(base);
  if (host.state_ == nullptr) return;
  if (!host.out_of_memory_) host.starved_ = std::exchange(host.refused_by_budget_, false);
  host.out_of_memory_ = true;
  host.Stop();
  if (!host.stopped_at_) host.stopped_at_ = TraceOf(host.state_);
}

void Host::Stop() { lua_sethook(state_, OnStop, LUA_MASKCOUNT | LUA_MASKCALL, 1); }

void Host::OnStop(lua_State* state, lua_Debug* /*event*/) {
  Host& host = Of(state);
  if (!host.stopped_at_) host.stopped_at_ = TraceOf(state);
  // Nobody will read the error, and the stack may be full.
  if (lua_gettop(state) == 0) lua_pushnil(state);
  lua_error(state);
}

void Host::ReleaseIfLarge(ValueWriter& writer) {
  constexpr size_t kKeptBytes = 128 << 10;
  if (writer.capacity() > kKeptBytes) writer = ValueWriter();
}

}  // namespace perigee::lua
