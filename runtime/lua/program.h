// Running Lua modules in the sandbox. Callers see nothing of Lua itself.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "record/key.h"
#include "record/record.h"
#include "runtime/function.h"

namespace perigee::lua {

// These, kFunctionNotFound and kUdfRaised carry the facts "module" and "version" and, where Lua
// knows them, "line", "source" (the text of that line) and "traceback".
inline constexpr Reason kModuleSyntax{absl::StatusCode::kInvalidArgument, "MODULE_SYNTAX"};
inline constexpr Reason kModuleLoadFailed{absl::StatusCode::kInvalidArgument, "MODULE_LOAD_FAILED"};

struct Module {
  std::string name;  // Messages call it "NAME.lua".
  uint64_t version = 0;
  std::string source;
};

// What `require(name)` finds; null for nothing. Thread-safe, and always gives the same answer.
using ModuleFinder = std::function<std::shared_ptr<const Module>(std::string_view name)>;

// A likely mistake in a module that loads.
struct Warning {
  int line;
  std::string message;

  auto operator<=>(const Warning&) const = default;
};

class Interpreter;

// One version of a module with all that it may require, and a pool of interpreters that have
// loaded it. Construction is cheap: interpreters are made when needed. Thread-safe.
class Program {
 public:
  Program(std::shared_ptr<const Module> module, ModuleFinder finder);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  const Module& module() const { return *module_; }

  // Compiles the module and runs its top level. Returns the names of the functions that can be
  // called, in order.
  absl::StatusOr<std::vector<std::string>> Load(Watch& watch);
  // Loads the module if need be. In order of line, and at most 100.
  absl::StatusOr<std::vector<Warning>> Check(Watch& watch);

 private:
  friend class Runner;
  friend class Stream;
  class Pool;

  std::shared_ptr<const Module> module_;
  ModuleFinder finder_;
  std::unique_ptr<Pool> pool_;
};

// Calls one function of a program, any number of times, on one thread at a time. It borrows an
// interpreter at its first call, replaces it after a call that spoils it, and gives it back when
// it is destroyed. The program and the name must outlive it.
class Runner final : public RecordRunner {
 public:
  Runner(Program& program, std::string_view function);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner() override;

  absl::Status Prepare(Watch& watch) override;
  absl::Status CallOnRecord(const RecordCall& call, Watch& watch, RecordEffect& effect) override;
  std::span<const LogLine> log() const override;

  // function(args...). The result has passed CheckValue and lasts until the next call.
  absl::StatusOr<ValueView> Call(std::span<const ValueView> args, Watch& watch);

 private:
  Program& program_;
  std::string_view function_;
  std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace perigee::lua
