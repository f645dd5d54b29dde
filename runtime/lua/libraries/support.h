// What the libraries share.
#pragma once

#include <string_view>

#include "runtime/lua/values/object.h"

namespace perigee::lua {

// The argument's content: that of a string or of bytes.
std::string_view CheckContent(lua_State* state, int index);
// Empty if it is nil.
std::string_view OptionalText(lua_State* state, int index);

// Makes the value on top a global too, unless the name is taken. Libraries of Lua 5.1's time did.
void OfferAsGlobal(lua_State* state, const char* name);

// Counts memory outside Lua's heap against the call's limit, while it is in scope.
class ScopedCharge {
 public:
  ScopedCharge(lua_State* state, size_t bytes) : host_(Host::Of(state)) { Add(bytes); }
  ScopedCharge(const ScopedCharge&) = delete;
  ScopedCharge& operator=(const ScopedCharge&) = delete;
  ~ScopedCharge() { host_.Refund(bytes_); }

  void Add(size_t bytes) {
    host_.Charge(bytes);
    bytes_ += bytes;
  }
  size_t bytes() const { return bytes_; }
  // The memory lasts as long as the state.
  void Keep() { bytes_ = 0; }

 private:
  Host& host_;
  size_t bytes_ = 0;
};

// One of the collections that a recursive walk is inside.
class Nesting {
 public:
  // Enters the collection at `index`. Raises at a cycle, past `max_depth`, and once the call has
  // been stopped.
  Nesting(lua_State* state, int index, const Nesting* outer, int max_depth);

 private:
  const void* collection_;
  const Nesting* outer_;
  int depth_;
};

}  // namespace perigee::lua
