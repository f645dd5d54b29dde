// Namespaced functions, ready to be called.
#pragma once

#include <absl/container/inlined_vector.h>

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "registry/functions/declaration.h"
#include "registry/linked_function.h"
#include "runtime/jmespath/evaluator.h"
#include "runtime/lua/program.h"

namespace perigee {

inline constexpr Reason kAmbiguousCall{absl::StatusCode::kInvalidArgument,
                                       "AMBIGUOUS_FUNCTION_CALL"};
inline constexpr Reason kInvalidResult{absl::StatusCode::kFailedPrecondition, "INVALID_RESULT"};
inline constexpr Reason kExternalFunction{absl::StatusCode::kFailedPrecondition,
                                          "EXTERNAL_FUNCTION"};

class Linker;

// Some overloads of one name, among which each call's arguments choose.
class Overloads final : public LinkedFunction {
 public:
  struct Overload {
    DefinitionPtr definition;
    Declaration declaration;
    std::shared_ptr<lua::Program> program;  // For Lua, with the name of the function in it.
    std::string function;
    std::optional<jmespath::Expression> expression;
  };

  // `overloads` have their definitions and declarations, and there is at least one. `linker` finds
  // what their bodies call, and has found nothing else.
  static absl::StatusOr<std::shared_ptr<const Overloads>> Link(std::vector<Overload> overloads,
                                                               Linker& linker);

  const std::vector<Overload>& overloads() const { return overloads_; }
  const std::string& name() const { return overloads_.front().declaration.name; }
  // The highest of the overloads'.
  uint32_t version() const;

  // By Presto's rules. Fails with kInvalidArity, kInvalidType or kAmbiguousCall.
  absl::StatusOr<size_t> Choose(std::span<const ValueView> args) const;

  const jmespath::Signature& signature() const override { return signature_; }
  std::unique_ptr<jmespath::Callable> NewCallable() const override;

 private:
  using Candidates = absl::InlinedVector<size_t, 8>;

  void KeepMostSpecific(Candidates& candidates) const;
  void BreakTieOnNulls(std::span<const ValueView> args, Candidates& candidates) const;
  absl::Status NoneFits(std::span<const ValueView> args) const;

  std::vector<Overload> overloads_;
  jmespath::Signature signature_;
};

// The declaration behind a call in an expression, if a data source must run it; otherwise null.
// The call's overloads differ only in their types, which are left to the data source.
const Declaration* ExternalFunctionOf(const jmespath::Node& call);

// Calls overloads, checking their arguments and results, on one thread at a time. They must
// outlive it.
class OverloadRunner final : public jmespath::Callable, public RecordRunner {
 public:
  explicit OverloadRunner(const Overloads& overloads)
      : overloads_(overloads), runners_(overloads.overloads().size()) {}

  // Loads the Lua ahead of the first call, if there is only one overload that it can be for.
  absl::Status Prepare(Watch& watch) override;

  absl::StatusOr<ValueView> Call(std::span<const ValueView> args, Watch& watch) override;
  absl::Status CallOnRecord(const RecordCall& call, Watch& watch, RecordEffect& effect) override;

  // Of the last call.
  std::span<const LogLine> log() const override {
    return last_runner_ != nullptr ? last_runner_->log() : std::span<const LogLine>();
  }

 private:
  using Overload = Overloads::Overload;

  // Null if a null argument settles the call. Otherwise `args` become what the overload takes.
  absl::StatusOr<const Overload*> Enter(std::span<const ValueView>& args);
  std::span<const ValueView> Convert(const Declaration& declaration,
                                     std::span<const ValueView> args);
  lua::Runner& RunnerFor(const Overload& overload);
  absl::StatusOr<ValueView> Evaluate(const Overload& overload, ValueView document,
                                     std::span<const ValueView> args, Watch& watch);
  ValueView ObjectOf(const Overload& overload, std::span<const ValueView> args);
  absl::StatusOr<ValueView> CheckResult(const Overload& overload, ValueView result);

  const Overloads& overloads_;
  std::vector<std::optional<lua::Runner>> runners_;
  lua::Runner* last_runner_ = nullptr;
  std::optional<jmespath::Evaluator> evaluator_;
  std::vector<ValueView> converted_args_;
  ValueWriter args_;
  ValueWriter document_;
  ValueWriter result_;
};

}  // namespace perigee
