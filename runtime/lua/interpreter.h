#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/lua/call_log.h"
#include "runtime/lua/host.h"
#include "runtime/lua/module_loader.h"
#include "runtime/lua/program.h"
#include "runtime/lua/record_draft.h"
#include "runtime/lua/usage.h"

namespace perigee::lua {

// A sandbox that holds one program. Used by one thread at a time.
class Interpreter {
 public:
  // Both must outlive its use, though not its destruction.
  Interpreter(const Module& module, const ModuleFinder& finder);
  ~Interpreter() { ReportUsage(); }

  // Comes first, once.
  absl::Status Load(Watch& watch);
  absl::StatusOr<std::vector<std::string>> Functions(Watch& watch);
  absl::StatusOr<std::vector<Warning>> Check(const ModuleFinder& finder, Watch& watch);

  // Chooses the function for the calls that follow. See Runner for those.
  absl::Status Select(std::string_view function, Watch& watch);
  absl::Status CallOnRecord(const RecordCall& call, Watch& watch, RecordEffect& effect);
  absl::StatusOr<ValueView> Call(std::span<const ValueView> args, Watch& watch);
  // Runs `body` in protected mode, as a part of a longer call: nothing is cleaned up after it. The
  // function's Usage gets `calls`, and the time from now until ReportUsage.
  absl::Status Continue(Watch& watch, uint64_t calls, absl::FunctionRef<void()> body);
  void ReportUsage();
  Host& host() { return host_; }
  const CallLog& log() const { return log_; }

  // Whether it must not run again: it failed to load, was stopped, or hoards memory.
  bool spoiled() const { return spoiled_; }
  // Whether it can run the function that was selected since it last rested.
  bool ready() const { return ready_ && !spoiled_; }
  // Collects, if there may be enough to be worth it.
  void DropGarbage();
  // Prepares it for a rest, and returns about how much memory it holds.
  size_t Shrink();

 private:
  // kPlain: no destructor is pending when it calls Lua, so errors can take a much faster way out.
  enum class Frames : bool { kAny, kPlain };
  // Runs `body` in protected mode under the watch's limits. A Lua error is reported as `reason`.
  template <typename Body>
  absl::Status Protect(Watch& watch, Reason reason, Body body, Frames frames = Frames::kAny);
  static int OnError(lua_State* state);
  absl::Status Failure(const Watch& watch, Reason reason);
  absl::Status WithPlace(absl::Status status, const Trace& trace);

  // Calls the function below `pushed` arguments with those and `args`, and encodes its result.
  ValueView Invoke(int pushed, std::span<const ValueView> args);
  void Count(uint64_t calls, const absl::Status& status);
  void EndCall(const absl::Status& status, const Limits& limits);
  bool NeedsCleanUp() const {
    return host_.has_new_globals != 0 || host_.memory_used() > collect_above_;
  }
  void CleanUp(const Limits& limits);
  void PlanCollection(const Limits& limits);

  const Module& module_;
  Host host_;
  lua_State* state_;
  const Watch::Interrupt interrupt_;
  CallLog log_;
  ModuleLoader loader_;
  RecordDraft draft_;
  ValueWriter result_;
  Trace raised_at_;
  // The line of the last failure, since a job may fail there a million times.
  std::pair<const Module*, int> quoted_place_;
  std::string quoted_line_;
  std::optional<std::string> selected_;
  bool has_raised_ = false;
  bool ready_ = false;
  bool spoiled_ = true;
  size_t loaded_bytes_ = 0;
  size_t alive_bytes_ = 0;  // After the last full collection.
  size_t collect_above_ = 0;

  // Calls are counted here, and reported once for each time that the interpreter is borrowed.
  std::map<std::string, Usage*, std::less<>> usages_;
  Usage* usage_ = nullptr;  // Of the selected function.
  std::optional<std::chrono::steady_clock::time_point> busy_since_;
  uint64_t calls_ = 0;
  uint64_t errors_ = 0;
};

}  // namespace perigee::lua
