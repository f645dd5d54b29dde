// One Lua state with its memory account and its brake.
//
// Lua is built as C++, so its errors unwind the stack and run destructors. Any function in this
// folder that takes a lua_State may raise one, and so runs in protected mode, unless it says
// otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "record/value_writer.h"
#include "runtime/lua/lua_budget.h"
#include "runtime/lua/stack.h"
#include "runtime/lua/trace.h"
#include "runtime/watch.h"

namespace perigee::lua {

// Lua values that the host keeps out of modules' reach.
enum class Slot : uint8_t {
  kListType,  // The metatables, in the order of Kind.
  kMapType,
  kBytesType,
  kGeoJsonType,
  kRecordType,
  kIteratorType,
  kAerospikeType,
  kPinType,
  kPin,
  kNewGlobals,
  kKeptGlobals,
  kExports,
  kFunction,
  kErrorHandler,
  kNull,
  kCount,
};

class ChangeListener;
class RecordDraft;

class Host : public lua_Host {
 public:
  // Throws std::bad_alloc. Memory is unlimited at first.
  Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() { lua_close(state_); }

  static Host& Of(lua_State* state) { return **static_cast<Host**>(lua_getextraspace(state)); }
  lua_State* state() const { return state_; }

  // These two never raise. Store pops the value.
  void Push(Slot slot) const { lua::Push(state_, slots_[static_cast<size_t>(slot)]); }
  void Store(Slot slot) const {
    CopyValue(slots_[static_cast<size_t>(slot)], TopValue(state_));
    Pop(state_);
  }

  // Lua's heap, and what was charged.
  size_t memory_used() const { return used_; }
  void set_memory_limit(size_t bytes) { limit_ = bytes; }
  bool out_of_memory() const { return out_of_memory_; }
  // Whether that was for want of room in the process's budget, rather than for the limit.
  bool starved() const { return starved_; }
  // At least memory_used(), and the most that it has been since the last ShrinkGrant.
  size_t memory_granted() const { return grant_.bytes(); }
  void ShrinkGrant() { grant_.ShrinkTo(used_); }

  // Fails the call unless `bytes` outside Lua's heap fit within the limit.
  void NeedRoom(size_t bytes) {
    if (!Fits(used_ + bytes)) MakeRoom(bytes);
  }
  void Charge(size_t bytes) {
    NeedRoom(bytes);
    used_ += bytes;
  }
  void Refund(size_t bytes) { used_ -= bytes; }
  void FailForMemory();

  // From now on every instruction, call and lua_poll raises, so no pcall can carry on. There is no
  // way back. Safe in a signal handler on the state's thread.
  void Stop();
  // Where the code was when it first met the stop.
  const std::optional<Trace>& stopped_at() const { return stopped_at_; }

  // Empty, for a job that runs no Lua code.
  ValueWriter& Scratch() {
    scratch_.Clear();
    return scratch_;
  }
  void ReleaseLargeBuffers() { ReleaseIfLarge(scratch_); }
  static void ReleaseIfLarge(ValueWriter& writer);

  ChangeListener* listener = nullptr;
  RecordDraft* draft = nullptr;
  const Watch* watch = nullptr;  // Of the code that is running.

 private:
  static void* Allocate(void* account, void* block, size_t old_size, size_t size);
  static void OnMemoryError(lua_Host* base);
  static void OnStop(lua_State* state, lua_Debug* event);

  bool Fits(size_t total) { return (total <= limit_ && total <= grant_.bytes()) || Extend(total); }
  bool Extend(size_t total);
  void MakeRoom(size_t bytes);

  lua_State* state_ = nullptr;
  size_t used_ = 0;
  size_t limit_ = SIZE_MAX / 2;
  MemoryGrant grant_;
  bool out_of_memory_ = false;
  bool refused_by_budget_ = false;
  bool starved_ = false;
  Shelf slots_;
  std::optional<Trace> stopped_at_;
  ValueWriter scratch_;
};

// Raises a failure's message, or ends the call if it is about the call's time or memory.
void Obey(lua_State* state, const absl::Status& status);
template <typename T>
T Obey(lua_State* state, absl::StatusOr<T> result) {
  if (!result.ok()) Obey(state, result.status());
  return *std::move(result);
}

}  // namespace perigee::lua
