#include "runtime/lua/program.h"

#include <algorithm>
#include <list>

#include "base/mutex.h"
#include "runtime/lua/interpreter.h"

namespace perigee::lua {

// A program's idle interpreters. All pools share one budget; past it, the interpreters that have
// been idle longest go, whichever program's they are.
class Program::Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    while (Take() != nullptr) {
    }
  }

  // The one that was used last; null if there is none.
  std::unique_ptr<Interpreter> Take() {
    Shared& shared = TheShared();
    const MutexLock lock(shared.mutex);
    if (idle_.empty()) return nullptr;
    const auto newest = idle_.back();
    idle_.pop_back();
    return shared.Remove(newest);
  }

  void Return(std::unique_ptr<Interpreter> interpreter) {
    if (interpreter == nullptr || interpreter->spoiled()) return;
    Shared& shared = TheShared();
    const size_t most = std::min(kMaxIdleBytes, LuaBudget::idle_share());
    if (shared.bytes.load(std::memory_order_relaxed) > most / 2) interpreter->DropGarbage();
    const size_t bytes = interpreter->Shrink();
    std::vector<std::unique_ptr<Interpreter>> evicted;  // Destroyed after the lock is released.
    const MutexLock lock(shared.mutex);
    idle_.push_back(shared.idle.insert(shared.idle.end(), {std::move(interpreter), this, bytes}));
    shared.bytes += bytes;
    // A lone one may be larger, or a large module would load anew for every call.
    while (shared.bytes > most && shared.idle.size() > 1) {
      auto& siblings = shared.idle.front().pool->idle_;
      siblings.erase(siblings.begin());
      evicted.push_back(shared.Remove(shared.idle.begin()));
    }
  }

 private:
  static constexpr size_t kMaxIdleBytes = size_t{256} << 20;

  struct Idle {
    std::unique_ptr<Interpreter> interpreter;
    Pool* pool;
    size_t bytes;
  };
  struct Shared {
    std::unique_ptr<Interpreter> Remove(std::list<Idle>::iterator entry)
        ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
      std::unique_ptr<Interpreter> interpreter = std::move(entry->interpreter);
      bytes -= entry->bytes;
      idle.erase(entry);
      return interpreter;
    }

    Mutex mutex;                                  // Also guards each pool's `idle_`.
    std::list<Idle> idle ABSL_GUARDED_BY(mutex);  // Oldest first.
    std::atomic<size_t> bytes = 0;
  };

  static Shared& TheShared() {
    static auto* const shared = new Shared;  // Programs may outlive static destructors.
    return *shared;
  }

  std::vector<std::list<Idle>::iterator> idle_;  // Oldest first.
};

Program::Program(std::shared_ptr<const Module> module, ModuleFinder finder)
    : module_(std::move(module)), finder_(std::move(finder)), pool_(std::make_unique<Pool>()) {}

Program::~Program() = default;

absl::StatusOr<std::vector<std::string>> Program::Load(Watch& watch) {
  auto interpreter = std::make_unique<Interpreter>(*module_, finder_);
  RETURN_IF_ERROR(interpreter->Load(watch));
  absl::StatusOr<std::vector<std::string>> functions = interpreter->Functions(watch);
  pool_->Return(std::move(interpreter));
  return functions;
}

absl::StatusOr<std::vector<Warning>> Program::Check(Watch& watch) {
  std::unique_ptr<Interpreter> interpreter = pool_->Take();
  if (interpreter == nullptr) {
    interpreter = std::make_unique<Interpreter>(*module_, finder_);
    RETURN_IF_ERROR(interpreter->Load(watch));
  }
  return interpreter->Check(finder_, watch);
}

Runner::Runner(Program& program, std::string_view function)
    : program_(program), function_(function) {}

Runner::~Runner() { program_.pool_->Return(std::move(interpreter_)); }

absl::Status Runner::Prepare(Watch& watch) {
  if (interpreter_ == nullptr || interpreter_->spoiled()) {
    interpreter_ = program_.pool_->Take();
    if (interpreter_ == nullptr) {
      interpreter_ = std::make_unique<Interpreter>(*program_.module_, program_.finder_);
      RETURN_IF_ERROR(interpreter_->Load(watch));
    }
  }
  return interpreter_->Select(function_, watch);
}

absl::Status Runner::CallOnRecord(const RecordCall& call, Watch& watch, RecordEffect& effect) {
  if (interpreter_ == nullptr || !interpreter_->ready()) RETURN_IF_ERROR(Prepare(watch));
  return interpreter_->CallOnRecord(call, watch, effect);
}

absl::StatusOr<ValueView> Runner::Call(std::span<const ValueView> args, Watch& watch) {
  if (interpreter_ == nullptr || !interpreter_->ready()) RETURN_IF_ERROR(Prepare(watch));
  return interpreter_->Call(args, watch);
}

std::span<const LogLine> Runner::log() const {
  return interpreter_ != nullptr ? interpreter_->log().lines() : std::span<const LogLine>();
}

}  // namespace perigee::lua
