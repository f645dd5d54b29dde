// Lua's API, and inline forms of the few parts of it that every call uses many times.
//
// These read Lua's own structures, which we can rely on because we build it. A call through the API
// costs more than the work that it does here.
//
// `self` and `index` parameters in this folder are positive stack positions.
#pragma once

#include <cstddef>
#include <lua.hpp>
#include <string_view>

extern "C" {
#include <lgc.h>
#include <lstate.h>
}

namespace perigee::lua {

// Nil past the top. Valid until Lua next allocates.
inline const TValue* ValueAt(lua_State* state, int index) {
  StkId place = state->ci->func.p + index;
  return place < state->top.p ? s2v(place) : &G(state)->nilvalue;
}
inline const TValue* TopValue(lua_State* state) { return s2v(state->top.p - 1); }
inline int Top(lua_State* state) { return static_cast<int>(state->top.p - state->ci->func.p - 1); }

// Not for a luaL_Buffer, which must be closed.
inline void Pop(lua_State* state, int count = 1) { state->top.p -= count; }

inline TValue* PushPlace(lua_State* state) { return s2v(state->top.p++); }
inline void CopyValue(TValue* to, const TValue* from) {
  to->value_ = from->value_;
  to->tt_ = from->tt_;
}
inline void Push(lua_State* state, const TValue* value) { CopyValue(PushPlace(state), value); }
inline void PushInteger(lua_State* state, lua_Integer number) {
  setivalue(PushPlace(state), number);
}
inline void PushText(lua_State* state, std::string_view text) {
  lua_pushlstring(state, text.data(), text.size());
}

// Requires a string.
inline std::string_view TextOf(const TValue* value) {
  return {getstr(tsvalue(value)), tsslen(tsvalue(value))};
}

// The string at `index`, or the number, which becomes a string in place.
inline std::string_view CheckText(lua_State* state, int index) {
  if (!ttisstring(ValueAt(state, index))) luaL_checkstring(state, index);
  return TextOf(ValueAt(state, index));
}

// Aerospike's integer parameters take nil for 0.
inline lua_Integer IntegerOrZero(lua_State* state, int index) {
  const TValue* value = ValueAt(state, index);
  return ttisinteger(value) ? ivalue(value) : luaL_optinteger(state, index, 0);
}

// Pops a value into place `number`, from 1, of a table without a metatable.
inline void PopInto(lua_State* state, Table* table, size_t number) {
  const TValue* value = TopValue(state);
  const bool needs_barrier = iscollectable(value) && isblack(table);
  if (number <= table->alimit && !needs_barrier) {
    CopyValue(&table->array[number - 1], value);
    return Pop(state);
  }
  sethvalue(state, PushPlace(state), table);
  Push(state, value);
  lua_rawseti(state, -2, static_cast<lua_Integer>(number));
  Pop(state, 2);
}

// User value `number`, from 1, of the userdata at `index`.
inline const TValue* UserValue(lua_State* state, int index, int number) {
  return &uvalue(ValueAt(state, index))->uv[number - 1].uv;
}

// Runs `body` in protected mode, with no message handler. After a failure the error is on top.
template <typename Body>
bool Protected(lua_State* state, Body body) {
  const auto run = [](lua_State* /*state*/, void* closure) { (*static_cast<Body*>(closure))(); };
  return lua_protect(state, run, &body, 0, 0) == LUA_OK;
}

// The same, without the error. If that ended the call, lua_poll raises it again.
template <typename Body>
bool Attempt(lua_State* state, Body body) {
  if (Protected(state, body)) return true;
  Pop(state);
  return false;
}

// Like luaL_error, but it also finds the line from within lua_Host's callbacks.
[[noreturn]] void Raise(lua_State* state, const char* format, ...);

// Lua values that the host keeps alive, by number. They are on the stack of a Lua thread that never
// runs, which needs no write barrier and is emptied in one step.
class Shelf {
 public:
  // With room for LUA_MINSTACK values. It lasts as long as the state.
  void Create(lua_State* state) {
    thread_ = lua_newthread(state);
    luaL_ref(state, LUA_REGISTRYINDEX);
  }

  TValue* operator[](size_t number) const { return s2v(thread_->stack.p + 1 + number); }
  // Whether `count` more values fit.
  bool Reserve(int count) {
    return thread_->ci->top.p - thread_->top.p >= count || lua_checkstack(thread_, count) != 0;
  }
  void Add(const TValue* value) { Push(thread_, value); }
  size_t size() const { return static_cast<size_t>(thread_->top.p - thread_->stack.p - 1); }
  void Truncate(size_t count) { thread_->top.p = thread_->stack.p + 1 + count; }
  // Empties it, and lets the collector take back the room that was reserved.
  void Release() {
    Truncate(0);
    thread_->ci->top.p = thread_->top.p + LUA_MINSTACK;
  }

 private:
  lua_State* thread_ = nullptr;
};

}  // namespace perigee::lua
