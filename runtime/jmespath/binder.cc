#include "runtime/jmespath/binder.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/jmespath/builtins.h"
#include "runtime/jmespath/failure.h"
#include "runtime/jmespath/function.h"

namespace perigee::jmespath {
namespace {

// What can be known of the arguments before there is a value.
void CheckArguments(const Node& call, const Signature& signature) {
  if (const absl::Status count = signature.CheckCount(call.name, call.children.size());
      !count.ok()) {
    RaiseAt(call.position, count);
  }
  for (size_t i = 0; i < call.children.size(); ++i) {
    const bool wanted = call.builtin != nullptr && signature.at(i).is_expression();
    if (wanted == (call.children[i].kind == Kind::kReference)) continue;
    RaiseAt(call.children[i].position,
            Error(kInvalidType, "argument {} of {}() must be {}", i + 1, call.name,
                  wanted ? "an expression: put & before it" : "a value: remove the &"));
  }
}

void CheckLiteralPattern(const Node& call) {
  if (call.builtin->check_pattern == nullptr || call.children.size() < 2) return;
  const Node& pattern = call.children[1];
  if (pattern.kind != Kind::kLiteral || !pattern.value.view().is(Type::kString)) return;
  const absl::Status status = call.builtin->check_pattern(pattern.value.view().as_string());
  if (!status.ok()) RaiseAt(pattern.position, status);
}

}  // namespace

bool Binder::IsNamespace(std::string_view catalog, std::string_view schema) const {
  if (catalog == kBuiltinCatalog) return schema == kBuiltinSchema;
  return scope_.resolver != nullptr && scope_.resolver->HasCatalog(catalog);
}

void Binder::BindCall(Node& call, std::string_view path) {
  call.builtin = FindBuiltin(call.name);
  if (call.builtin != nullptr) {
    call.kind = Kind::kBuiltinCall;
    CheckArguments(call, call.builtin->signature);
    CheckLiteralPattern(call);
    return;
  }
  call.kind = Kind::kFunctionCall;
  call.function = FindFunction(call);
  if (call.function == nullptr) {
    RaiseAt(call.position, WithFact(UnknownFunction(call.name, path), "function", call.name));
  }
  CheckArguments(call, call.function->signature());
}

std::shared_ptr<const Function> Binder::FindFunction(const Node& call) {
  if (scope_.resolver == nullptr || call.name.starts_with(fmt::format("{}.", kBuiltinCatalog))) {
    return nullptr;
  }
  std::shared_ptr<const Function>& function = functions_[{call.name, call.children.size()}];
  if (function == nullptr) {
    auto found = scope_.resolver->Find(call.name, call.children.size());
    if (!found.ok()) RaiseAt(call.position, found.status());
    function = *std::move(found);
  }
  return function;
}

absl::Status Binder::UnknownFunction(std::string_view name, std::string_view path) const {
  const std::string written = fmt::format("{}{}", path, name);
  const std::string_view bare = name.substr(name.rfind('.') + 1);
  const auto unknown = [&](std::string_view advice) {
    return Error(kUnknownFunction, "unknown function {}{}", Quote(written), advice);
  };
  if (FindBuiltin(bare) != nullptr) {
    const std::string_view catalog = name.substr(0, name.find('.'));
    return unknown(fmt::format(
        ": a built-in is called by its bare name, as {}(...); if {} is a field, write \"{}\"", bare,
        catalog, catalog));
  }
  if (scope_.resolver != nullptr) {
    if (const auto names = scope_.resolver->FullNamesOf(bare); !names.empty()) {
      return unknown(fmt::format(": call it by its full name, as {}(...)", names.front()));
    }
    if (bare != name) {
      if (const auto transform = scope_.resolver->Find(bare, 1);
          transform.ok() && *transform != nullptr) {
        return unknown(fmt::format(": a transform is called by its bare name, as {}(...)", bare));
      }
    }
  }
  if (path.empty() || bare != name) return unknown("");
  if (std::ranges::count(path, '.') == 2) {
    return unknown(fmt::format(": there is no catalog {}", Quote(path.substr(0, path.find('.')))));
  }
  return unknown(fmt::format(": a namespaced function is called as catalog.schema.{}(...)", bare));
}

void Binder::BindVariable(Node& variable) const {
  if (const auto slot = std::find(slots_.rbegin(), slots_.rend(), variable.name);
      slot != slots_.rend()) {
    variable.kind = Kind::kVariable;
    variable.index = slots_.rend() - slot - 1;
    return;
  }
  const auto parameter = std::ranges::find(scope_.variables, variable.name);
  if (parameter == scope_.variables.end()) {
    std::string known;
    for (const std::string& name : scope_.variables) {
      if (!name.empty()) known.append(known.empty() ? "; there are $" : ", $").append(name);
    }
    RaiseAt(variable.position,
            Error(kUndefinedVariable, "undefined variable ${}{}", variable.name, known));
  }
  variable.kind = Kind::kParameter;
  variable.index = parameter - scope_.variables.begin();
}

}  // namespace perigee::jmespath
