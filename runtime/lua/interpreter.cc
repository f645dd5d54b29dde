#include "runtime/lua/interpreter.h"

#include <algorithm>
#include <cstdlib>

#include "base/memory_budget.h"
#include "base/text.h"
#include "runtime/lua/api/libraries.h"
#include "runtime/lua/globals.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/display.h"
#include "runtime/lua/warnings.h"

namespace perigee::lua {
namespace {

constexpr size_t kMaxMessageBytes = 2048;
constexpr size_t kMaxTracebackBytes = 2048;
constexpr size_t kMaxSourceLineBytes = 200;

// Any error value as text.
int DescribeError(lua_State* state) {
  if (lua_istable(state, 1) && luaL_getmetafield(state, 1, "__tostring") == LUA_TNIL) {
    return Display(state);
  }
  luaL_tolstring(state, 1, nullptr);
  return 1;
}

// The N of "name.lua:N: message", or of a schema's "name:N:"; 0 if there is none.
int LineOfSyntaxError(const std::string& module, const char* message) {
  if (std::string_view(message).starts_with(module + ":")) {
    return std::atoi(message + module.size() + 1);
  }
  constexpr std::string_view kBeforeLine = ".lua:";
  const size_t found = std::string_view(message).find(kBeforeLine);
  return found == std::string_view::npos ? 0 : std::atoi(message + found + kBeforeLine.size());
}

}  // namespace

Interpreter::Interpreter(const Module& module, const ModuleFinder& finder)
    : module_(module),
      state_(host_.state()),
      interrupt_{[](void* host) { static_cast<Host*>(host)->Stop(); }, &host_},
      loader_(module, finder),
      draft_(host_) {}

template <typename Body>
absl::Status Interpreter::Protect(Watch& watch, Reason reason, Body body, Frames frames) {
  if (watch.stopped()) return WithPlace(watch.status(), {});
  host_.set_memory_limit(watch.limits().memory_bytes);
  host_.watch = &watch;
  const int handler = Top(state_);  // 0, for none, until Load has pushed it.
  const auto run = [](lua_State* /*state*/, void* closure) { (*static_cast<Body*>(closure))(); };
  // The faster way out costs every call a setjmp, so it is prepared only once there was an error.
  const bool expect_error = frames == Frames::kPlain && has_raised_;
  const Watch::Interrupt* outer = watch.SetInterrupt(&interrupt_);
  const int outcome = lua_protect(state_, run, &body, handler, expect_error ? 1 : 0);
  watch.SetInterrupt(outer);
  if (outcome != LUA_OK || watch.stopped() || host_.out_of_memory()) {
    absl::Status failure = Failure(watch, reason);
    lua_settop(state_, handler);
    return failure;
  }
  Pop(state_, Top(state_) - handler);
  return absl::OkStatus();
}

// Runs where the error was raised, while its calls are still on the stack.
int Interpreter::OnError(lua_State* state) {
  if (lua_type(state, 1) != LUA_TSTRING) {
    lua_pushcfunction(state, DescribeError);
    lua_pushvalue(state, 1);
    if (lua_pcall(state, 1, 1, 0) != LUA_OK) {
      lua_pushfstring(state, "an error of type %s was raised", TypeNameAt(state, 1));
    }
  }
  auto& interpreter = *static_cast<Interpreter*>(lua_touserdata(state, lua_upvalueindex(1)));
  interpreter.raised_at_ = TraceOf(state, 1, CheckText(state, lua_gettop(state)));
  return 1;
}

absl::Status Interpreter::Failure(const Watch& watch, Reason reason) {
  has_raised_ = true;
  const Trace raised_at = std::exchange(raised_at_, {});
  if (host_.out_of_memory() || watch.stopped()) {
    spoiled_ = true;
    if (host_.starved()) {
      return WithPlace(Error(kOverloaded, "the server's memory for Lua is in use"), {});
    }
    return WithPlace(host_.out_of_memory()
                         ? Error(kMemoryLimit, "the function ran past its memory limit of {} bytes",
                                 watch.limits().memory_bytes)
                         : watch.status(),
                     host_.stopped_at().value_or(Trace()));
  }
  const std::string_view message =
      lua_type(state_, -1) == LUA_TSTRING ? TextOf(TopValue(state_)) : "an error was raised";
  return WithPlace(Error(reason, "{}", Printable(message, kMaxMessageBytes)), raised_at);
}

absl::Status Interpreter::WithPlace(absl::Status status, const Trace& trace) {
  const Module& module = loader_.ModuleOrMain(trace.module);
  status = WithFact(std::move(status), "module", module.name);
  status = WithFact(std::move(status), "version", std::to_string(module.version));
  if (trace.line > 0 && trace.module == module.name) {
    status = WithFact(std::move(status), "line", std::to_string(trace.line));
    if (const std::pair place(&module, trace.line); place != quoted_place_) {
      quoted_place_ = place;
      quoted_line_ = Printable(SourceLine(module.source, trace.line), kMaxSourceLineBytes);
    }
    if (!quoted_line_.empty()) status = WithFact(std::move(status), "source", quoted_line_);
  }
  if (trace.traceback.empty()) return status;
  return WithFact(std::move(status), "traceback", Printable(trace.traceback, kMaxTracebackBytes));
}

absl::Status Interpreter::Load(Watch& watch) {
  RETURN_IF_ERROR(Protect(watch, kModuleLoadFailed, [this] {
    OpenStandard(state_);
    OpenLoggers(state_, log_);
    OpenList(state_);
    OpenMap(state_);
    OpenIterator(state_);
    OpenBytes(state_);
    OpenGeoJson(state_);
    OpenRecordApi(state_, log_);
    loader_.Install(state_);
    draft_.Install();
    TrackGlobals(state_);
    lua_pushlightuserdata(state_, this);
    lua_pushcclosure(state_, OnError, 1);
    host_.Store(Slot::kErrorHandler);
  }));
  RETURN_IF_ERROR(Protect(watch, kModuleSyntax, [this] {
    if (!loader_.CompileLuaOrSchema(state_, module_)) {
      lua_poll(state_);
      raised_at_ = {module_.name, LineOfSyntaxError(module_.name, lua_tostring(state_, -1))};
      lua_error(state_);
    }
    host_.Store(Slot::kFunction);
  }));
  host_.Push(Slot::kErrorHandler);  // It stays at the bottom of the stack.
  RETURN_IF_ERROR(Protect(watch, kModuleLoadFailed, [this] {
    host_.Push(Slot::kFunction);
    loader_.RunMain(state_);
  }));
  lua_gc(state_, LUA_GCCOLLECT);
  loaded_bytes_ = host_.memory_used();
  PlanCollection(watch.limits());
  spoiled_ = false;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Interpreter::Functions(Watch& watch) {
  std::vector<std::string> names;
  RETURN_IF_ERROR(Protect(watch, kModuleLoadFailed, [&] {
    host_.Push(Slot::kExports);
    for (lua_pushnil(state_); lua_next(state_, -2) != 0; lua_pop(state_, 1)) {
      names.emplace_back(CheckText(state_, Top(state_) - 1));
    }
  }));
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<std::vector<Warning>> Interpreter::Check(const ModuleFinder& finder, Watch& watch) {
  std::vector<Warning> warnings;
  RETURN_IF_ERROR(
      Protect(watch, kModuleLoadFailed, [&] { warnings = FindWarnings(state_, module_, finder); }));
  return warnings;
}

absl::Status Interpreter::Select(std::string_view function, Watch& watch) {
  ReportUsage();
  busy_since_ = std::chrono::steady_clock::now();
  ready_ = selected_ == function;
  if (ready_) return absl::OkStatus();
  selected_.reset();
  RETURN_IF_ERROR(Protect(watch, kModuleLoadFailed, [&] {
    host_.Push(Slot::kExports);
    PushText(state_, function);
    if (lua_rawget(state_, -2) == LUA_TNIL) return;
    host_.Store(Slot::kFunction);
    selected_ = function;
  }));
  ready_ = selected_.has_value();
  if (ready_) {
    Usage*& usage = usages_[*selected_];
    if (usage == nullptr) {
      // A namespaced function's source is a module of the function's own name.
      const bool namespaced = module_.name.find('.') != std::string::npos &&
                              module_.name.find('/') == std::string::npos;
      usage = &Usage::Of(namespaced ? module_.name : module_.name + "." + *selected_);
    }
    usage_ = usage;
    return absl::OkStatus();
  }
  return WithPlace(Error(kFunctionNotFound, "module {} has no function {}", Quote(module_.name),
                         Quote(function)),
                   {});
}

ValueView Interpreter::Invoke(int pushed, std::span<const ValueView> args) {
  const int count = static_cast<int>(std::min<size_t>(args.size(), LUAI_MAXSTACK));
  constexpr int kArgumentsThatFit = LUA_MINSTACK / 2;
  if (count > kArgumentsThatFit) {
    luaL_checkstack(state_, count + LUA_MINSTACK, "too many arguments");
  }
  for (const ValueView arg : args) PushCopy(state_, arg);
  lua_call(state_, pushed + count, 1);
  if (IsRecord(TopValue(state_))) RecordDraft::At(state_, Top(state_)).PushBins();
  result_.Clear();
  const ValueView result = Encoder(state_, result_).Encode();
  host_.NeedRoom(result_.size());
  return result;
}

inline void Interpreter::Count(uint64_t calls, const absl::Status& status) {
  calls_ += calls;
  if (!status.ok()) ++errors_;
  if (!log_.lines().empty()) {
    if (const LogListener listener = log_listener) listener(usage_->name, log_.lines());
  }
}

inline void Interpreter::EndCall(const absl::Status& status, const Limits& limits) {
  Count(1, status);
  if (NeedsCleanUp()) CleanUp(limits);
}

void Interpreter::ReportUsage() {
  const auto since = std::exchange(busy_since_, std::nullopt);
  if (!since || usage_ == nullptr) return;
  usage_->Add(std::exchange(calls_, 0), std::exchange(errors_, 0),
              std::chrono::steady_clock::now() - *since, host_.memory_granted());
}

absl::Status Interpreter::CallOnRecord(const RecordCall& call, Watch& watch, RecordEffect& effect) {
  log_.Clear();
  absl::Status status = Protect(
      watch, kUdfRaised,
      [&] {
        host_.Push(Slot::kFunction);
        draft_.Open(call);
        effect.result = Invoke(1, call.args);
        draft_.Finish(effect);
      },
      Frames::kPlain);
  draft_.Close();
  EndCall(status, watch.limits());
  if (!status.ok()) effect = {};
  return status;
}

absl::StatusOr<ValueView> Interpreter::Call(std::span<const ValueView> args, Watch& watch) {
  log_.Clear();
  ValueView result;
  absl::Status status = Protect(
      watch, kUdfRaised,
      [&] {
        host_.Push(Slot::kFunction);
        result = Invoke(0, args);
      },
      Frames::kPlain);
  EndCall(status, watch.limits());
  if (!status.ok()) return status;
  return result;
}

absl::Status Interpreter::Continue(Watch& watch, uint64_t calls, absl::FunctionRef<void()> body) {
  if (!busy_since_) busy_since_ = std::chrono::steady_clock::now();
  log_.Clear();
  absl::Status status = Protect(watch, kUdfRaised, body);
  Count(calls, status);
  return status;
}

void Interpreter::CleanUp(const Limits& limits) {
  // Tables do not shrink, so after more than this every later call would walk a large one.
  constexpr size_t kMostNewGlobals = 1000;
  if (spoiled_) return;
  if (host_.has_new_globals != 0 && DropNewGlobals(state_) > kMostNewGlobals) spoiled_ = true;
  if (host_.memory_used() > collect_above_) {
    lua_gc(state_, LUA_GCCOLLECT);
    PlanCollection(limits);
  }
}

// Garbage, and the records that it pins, go once they outweigh what is alive. What a module hoards
// between calls may take half of the room that loading left, so that a call always has the rest.
void Interpreter::PlanCollection(const Limits& limits) {
  constexpr size_t kToleratedGarbage = 512 << 10;
  alive_bytes_ = host_.memory_used();
  const size_t room = limits.memory_bytes - std::min(limits.memory_bytes, loaded_bytes_);
  collect_above_ = std::min(2 * alive_bytes_ + kToleratedGarbage, loaded_bytes_ + room / 2);
  // Nearer to the half, every call would end in a collection.
  if (alive_bytes_ > loaded_bytes_ + room / 8 * 3) spoiled_ = true;
}

void Interpreter::DropGarbage() {
  if (host_.memory_used() <= alive_bytes_ + alive_bytes_ / 4) return;
  lua_gc(state_, LUA_GCCOLLECT);
  alive_bytes_ = host_.memory_used();
}

size_t Interpreter::Shrink() {
  ReportUsage();
  host_.ShrinkGrant();
  ready_ = false;
  log_.Clear();
  host_.ReleaseLargeBuffers();
  draft_.ReleaseLargeBuffers();
  Host::ReleaseIfLarge(result_);
  return sizeof(*this) + host_.memory_granted() + result_.capacity() + draft_.buffer_bytes();
}

}  // namespace perigee::lua
