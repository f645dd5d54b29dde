#include "registry/functions/overloads.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/text.h"
#include "registry/linker.h"

namespace perigee {
namespace {

using Fit = DataType::Fit;
using Form = Declaration::Form;

// The name as `source` spells it, if a line of it starts to define that global function.
std::string DefinedName(const std::string& source, std::string_view name) {
  for (absl::string_view line : absl::StrSplit(source, absl::ByAnyChar("\r\n"))) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (!absl::ConsumePrefix(&line, "function ")) continue;
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('(')));
    if (absl::EqualsIgnoreCase(line, {name.data(), name.size()})) return std::string(line);
  }
  return "";
}

void LinkLuaSource(Overloads::Overload& overload, const Snapshot& snapshot) {
  const Declaration& declaration = overload.declaration;
  std::string source(WithoutBom(declaration.body));
  overload.function = DefinedName(source, declaration.short_name());
  if (overload.function.empty()) {
    std::string names = declaration.record ? "rec" : "";
    for (const Declaration::Parameter& parameter : declaration.parameters) {
      names.append(names.empty() ? "" : ", ").append(parameter.name);
    }
    // The body starts on the first line, so that errors give its own line numbers.
    source = fmt::format("return {{body = function({}) {}\nend}}", names, source);
    overload.function = "body";
  }
  overload.program = std::make_shared<lua::Program>(
      std::make_shared<const lua::Module>(
          lua::Module{declaration.name, overload.definition->version, std::move(source)}),
      snapshot.finder());
}

absl::Status LinkBody(Overloads::Overload& overload, Linker& linker) {
  const Declaration& declaration = overload.declaration;
  if (declaration.form == Form::kLua) {
    LinkLuaSource(overload, linker.snapshot());
  } else if (declaration.form == Form::kModule) {
    const size_t dot = declaration.body.find('.');
    if (dot == std::string::npos) {
      return Error(kInvalidRequest, "a module's function is named as module.function, not {}",
                   Quote(declaration.body));
    }
    const std::string module = declaration.body.substr(0, dot);
    ASSIGN_OR_RETURN(overload.program, linker.snapshot().FindProgram(module));
    overload.function = declaration.body.substr(dot + 1);
    linker.AddModule(module);
  } else if (declaration.form == Form::kJmespath) {
    jmespath::Scope scope{.resolver = &linker};
    for (const auto& parameter : declaration.parameters) scope.variables.push_back(parameter.name);
    ASSIGN_OR_RETURN(overload.expression, jmespath::Expression::Compile(declaration.body, scope));
  }
  return absl::OkStatus();
}

// Of the worst argument. Null counts only if `with_nulls`.
Fit FitOfCall(const Declaration& declaration, std::span<const ValueView> args,
              bool with_nulls = true) {
  if (declaration.parameters.size() != args.size()) return Fit::kNone;
  Fit worst = Fit::kExact;
  for (size_t i = 0; i < args.size(); ++i) {
    if (with_nulls || !args[i].is_nil()) {
      worst = std::min(worst, declaration.parameters[i].type.FitOf(args[i]));
    }
  }
  return worst;
}

std::string TypesOf(std::span<const ValueView> args) {
  constexpr size_t kMostToShow = 20;
  std::string types;
  for (const ValueView arg : args.first(std::min(args.size(), kMostToShow))) {
    types.append(types.empty() ? "" : ", ").append(DataType::NameOf(arg));
  }
  return fmt::format("({}{})", types, args.size() > kMostToShow ? ", ..." : "");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Overloads>> Overloads::Link(std::vector<Overload> overloads,
                                                                 Linker& linker) {
  auto linked = std::make_shared<Overloads>();
  linked->overloads_ = std::move(overloads);
  for (Overload& overload : linked->overloads_) {
    RETURN_IF_ERROR(WithContext(LinkBody(overload, linker), overload.declaration.ToString()));
  }

  CodeUses& uses = linked->uses_ = linker.uses();
  uses.functions += linked->overloads_.size();
  ++uses.depth;
  size_t fewest = kMaxParameters;
  size_t most = 0;
  for (const Overload& overload : linked->overloads_) {
    const Declaration& declaration = overload.declaration;
    uses.definitions.insert(overload.definition);
    uses.modules |= declaration.form == Form::kLua;
    if (declaration.form != Form::kModule) uses.owners.insert(declaration.name);
    fewest = std::min(fewest, declaration.parameters.size());
    most = std::max(most, declaration.parameters.size());
  }
  std::string constraints;
  for (size_t i = 0; i < most; ++i) {
    constraints.append(i == 0 ? "" : ",").append(i < fewest ? "any" : "any?");
  }
  ASSIGN_OR_RETURN(linked->signature_, jmespath::Signature::Parse(constraints));
  return linked;
}

uint32_t Overloads::version() const {
  uint32_t highest = 0;
  for (const Overload& one : overloads_) highest = std::max(highest, one.definition->version);
  return highest;
}

absl::StatusOr<size_t> Overloads::Choose(std::span<const ValueView> args) const {
  Candidates candidates;
  Fit best = Fit::kCoerced;
  for (size_t i = 0; i < overloads_.size(); ++i) {
    const Fit fit = FitOfCall(overloads_[i].declaration, args);
    if (fit == Fit::kExact) return i;
    if (fit > best) candidates.clear();
    if (fit >= best) candidates.push_back(i);
    best = std::max(best, fit);
  }
  if (candidates.empty()) return NoneFits(args);
  if (candidates.size() > 1) KeepMostSpecific(candidates);
  if (candidates.size() > 1) BreakTieOnNulls(args, candidates);
  if (candidates.size() == 1) return candidates[0];

  std::string choices;
  for (const size_t i : candidates) {
    choices.append(choices.empty() ? "" : " and ").append(overloads_[i].declaration.ToString());
  }
  return WithFact(Error(kAmbiguousCall, "the arguments {} fit {} alike", TypesOf(args), choices),
                  "function", name());
}

void Overloads::KeepMostSpecific(Candidates& candidates) const {
  const auto beats = [this](size_t a, size_t b) {
    return a != b &&
           std::ranges::equal(overloads_[b].declaration.parameters,
                              overloads_[a].declaration.parameters, &DataType::Accepts,
                              &Declaration::Parameter::type, &Declaration::Parameter::type);
  };
  Candidates unbeaten;
  for (const size_t b : candidates) {
    if (std::ranges::none_of(candidates, [&](size_t a) { return beats(a, b); })) {
      unbeaten.push_back(b);
    }
  }
  candidates = unbeaten;
}

void Overloads::BreakTieOnNulls(std::span<const ValueView> args, Candidates& candidates) const {
  if (std::ranges::none_of(args, &ValueView::is_nil)) return;
  Candidates only_nulls_coerced;
  for (const size_t i : candidates) {
    if (FitOfCall(overloads_[i].declaration, args, /*with_nulls=*/false) > Fit::kCoerced) {
      only_nulls_coerced.push_back(i);
    }
  }
  if (!only_nulls_coerced.empty()) candidates = only_nulls_coerced;

  const DataType& returns = overloads_[candidates[0]].declaration.returns;
  const auto gives_the_same_null = [&](size_t i) {
    const Declaration& one = overloads_[i].declaration;
    return one.returns_null_on_null && one.returns.Accepts(returns) && returns.Accepts(one.returns);
  };
  if (std::ranges::all_of(candidates, gives_the_same_null)) candidates.resize(1);
}

absl::Status Overloads::NoneFits(std::span<const ValueView> args) const {
  std::string expected;
  bool count_fits = false;
  for (const Overload& overload : overloads_) {
    expected.append(expected.empty() ? "" : " or ").append(overload.declaration.ToString());
    count_fits |= overload.declaration.parameters.size() == args.size();
  }
  return WithFact(Error(count_fits ? jmespath::kInvalidType : jmespath::kInvalidArity,
                        "the arguments {} do not fit {}", TypesOf(args), expected),
                  "function", name());
}

std::unique_ptr<jmespath::Callable> Overloads::NewCallable() const {
  return std::make_unique<OverloadRunner>(*this);
}

const Declaration* ExternalFunctionOf(const jmespath::Node& call) {
  const auto* const linked = dynamic_cast<const Overloads*>(call.function.get());
  if (linked == nullptr) return nullptr;
  const Declaration& first = linked->overloads().front().declaration;
  const auto same_at_source = [&](const Overloads::Overload& one) {
    return one.declaration.form == Form::kExternal && one.declaration.body == first.body;
  };
  return std::ranges::all_of(linked->overloads(), same_at_source) ? &first : nullptr;
}

}  // namespace perigee
