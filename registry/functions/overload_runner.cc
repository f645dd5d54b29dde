#include <algorithm>

#include "registry/functions/overloads.h"

namespace perigee {
namespace {

// Whoever may call a function of one catalog need not be allowed to read those that it calls in
// another. Modules are open to all: their names have fewer dots, or the '/' of a package.
absl::Status WithoutForeignSource(absl::Status failure, const Declaration& caller) {
  const std::string raiser = FactsOf(failure)["module"];
  if (FullName(raiser).ok() && raiser.substr(0, raiser.find('.')) != caller.catalog()) {
    failure.ErasePayload("source");
  }
  return failure;
}

}  // namespace

absl::Status OverloadRunner::Prepare(Watch& watch) {
  const Overload& first = overloads_.overloads().front();
  if (runners_.size() > 1 || first.program == nullptr) return absl::OkStatus();
  return RunnerFor(first).Prepare(watch);
}

absl::StatusOr<ValueView> OverloadRunner::Call(std::span<const ValueView> args, Watch& watch) {
  ASSIGN_OR_RETURN(const Overload* const overload, Enter(args));
  if (overload == nullptr) return ValueView();
  ASSIGN_OR_RETURN(const ValueView result,
                   overload->expression
                       ? Evaluate(*overload, ObjectOf(*overload, args), args, watch)
                       : RunnerFor(*overload).Call(args, watch));
  return CheckResult(*overload, result);
}

absl::Status OverloadRunner::CallOnRecord(const RecordCall& call, Watch& watch,
                                          RecordEffect& effect) {
  effect = {};
  RecordCall checked = call;
  ASSIGN_OR_RETURN(const Overload* const overload, Enter(checked.args));
  if (overload == nullptr) return absl::OkStatus();
  if (overload->expression) {
    const MapView bins = call.record ? call.record.bins() : MapView();
    ASSIGN_OR_RETURN(effect.result, Evaluate(*overload, bins.value(), checked.args, watch));
  } else {
    RETURN_IF_ERROR(RunnerFor(*overload).CallOnRecord(checked, watch, effect));
  }
  ASSIGN_OR_RETURN(effect.result, CheckResult(*overload, effect.result));
  return absl::OkStatus();
}

absl::StatusOr<const Overloads::Overload*> OverloadRunner::Enter(std::span<const ValueView>& args) {
  last_runner_ = nullptr;
  ASSIGN_OR_RETURN(const size_t chosen, overloads_.Choose(args));
  const Overload& overload = overloads_.overloads()[chosen];
  const Declaration& declaration = overload.declaration;
  if (declaration.form == Declaration::Form::kExternal) {
    return WithFact(Error(kExternalFunction,
                          "{} is external: it runs only where it is pushed down to a data source",
                          declaration.ToString()),
                    "function", declaration.name);
  }
  if (declaration.returns_null_on_null && std::ranges::any_of(args, &ValueView::is_nil)) {
    return nullptr;
  }
  for (size_t i = 0; i < args.size(); ++i) {
    if (!declaration.parameters[i].type.Converts(args[i])) continue;
    args = Convert(declaration, args);
    break;
  }
  return &overload;
}

std::span<const ValueView> OverloadRunner::Convert(const Declaration& declaration,
                                                   std::span<const ValueView> args) {
  args_.Clear();
  args_.BeginList();
  for (size_t i = 0; i < args.size(); ++i) declaration.parameters[i].type.Convert(args[i], args_);
  args_.EndList();
  converted_args_.clear();
  for (const ValueView arg : args_.view().as_list()) converted_args_.push_back(arg);
  return converted_args_;
}

lua::Runner& OverloadRunner::RunnerFor(const Overload& overload) {
  std::optional<lua::Runner>& runner = runners_[&overload - overloads_.overloads().data()];
  if (!runner) runner.emplace(*overload.program, overload.function);
  last_runner_ = &*runner;
  return *runner;
}

absl::StatusOr<ValueView> OverloadRunner::Evaluate(const Overload& overload, ValueView document,
                                                   std::span<const ValueView> args, Watch& watch) {
  if (!evaluator_) evaluator_.emplace();
  const auto result = evaluator_->Evaluate(*overload.expression, document, watch, args);
  if (result.ok()) return *result;
  return WithoutForeignSource(result.status(), overload.declaration);
}

// The document of a scalar function's expression: its arguments by name.
ValueView OverloadRunner::ObjectOf(const Overload& overload, std::span<const ValueView> args) {
  if (!overload.expression->reads_document()) return {};
  document_.Clear();
  document_.BeginMap();
  for (size_t i = 0; i < args.size(); ++i) {
    document_.String(overload.declaration.parameters[i].name);
    document_.Append(args[i]);
  }
  document_.EndMap();
  return document_.view();
}

absl::StatusOr<ValueView> OverloadRunner::CheckResult(const Overload& overload, ValueView result) {
  const DataType& returns = overload.declaration.returns;
  if (returns.FitOf(result) == DataType::Fit::kNone) {
    // Lua has only {} for both.
    if (overload.program != nullptr && returns.kind() == DataType::Kind::kMap &&
        result.is(Type::kList) && result.as_list().empty()) {
      return MapView().value();
    }
    return WithFact(
        Error(kInvalidResult, "{} must return {}, not {}", overload.declaration.ToString(),
              returns.ToString(), DataType::NameOf(result)),
        "function", overload.declaration.name);
  }
  if (!returns.Converts(result)) return result;
  result_.Clear();
  returns.Convert(result, result_);
  RETURN_IF_ERROR(CheckValue(result_.view()));
  return result_.view();
}

}  // namespace perigee
