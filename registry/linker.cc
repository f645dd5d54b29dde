#include "registry/linker.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "registry/functions/builtin.h"
#include "registry/functions/catalog.h"
#include "registry/functions/overloads.h"
#include "registry/modules.h"
#include "registry/packages/udt.h"

namespace perigee {
namespace {

bool IsBare(std::string_view name) { return name.find('.') == std::string_view::npos; }

// Namespaced names ignore letter case, and bare ones do not.
std::string Folded(std::string_view name) {
  return IsBare(name) ? std::string(name) : absl::AsciiStrToLower(std::string(name));
}

absl::Status TooDeep() {
  return Error(kLimitExceeded, "functions call each other deeper than the limit of {}",
               kMaxFunctionDepth);
}

}  // namespace

std::string Linker::Wanted::Key() const {
  return count ? fmt::format("{}/{}", name, *count) : record ? name + "/record" : name;
}

bool Linker::HasCatalog(std::string_view name) const {
  return snapshot_.live().Find(kCatalogKind, absl::AsciiStrToLower(std::string(name))) != nullptr;
}

absl::StatusOr<std::shared_ptr<const jmespath::Function>> Linker::Find(
    std::string_view name, size_t argument_count) const {
  Wanted wanted{Folded(name)};
  if (!IsBare(name)) wanted.count = argument_count;
  return FindLinked(wanted);
}

std::vector<std::string> Linker::FullNamesOf(std::string_view function) const {
  const std::string ending = "." + absl::AsciiStrToLower(std::string(function));
  std::vector<std::string> names;
  for (const DefinitionPtr& overload : snapshot_.live().OfKind(kFunctionKind)) {
    const std::string_view name = FullNameOf(*overload);
    if (name.ends_with(ending) && (names.empty() || names.back() != name)) names.emplace_back(name);
  }
  return names;
}

absl::StatusOr<std::shared_ptr<const jmespath::Function>> Linker::FindScalar(
    std::string_view name) const {
  if (const jmespath::Builtin* builtin = jmespath::FindBuiltin(name)) return AsFunction(*builtin);
  ASSIGN_OR_RETURN(auto function, FindLinked({Folded(name)}));
  if (function == nullptr) return NotFound(name);
  return function;
}

absl::StatusOr<std::shared_ptr<const Overloads>> Linker::FindRecordUdf(
    std::string_view name) const {
  if (IsBare(name)) return NotFound(name);
  ASSIGN_OR_RETURN(const auto function, FindLinked({.name = Folded(name), .record = true}));
  if (function == nullptr) return NotFound(name);
  return std::static_pointer_cast<const Overloads>(function);
}

absl::StatusOr<std::shared_ptr<const Overloads>> Linker::LinkAlone(
    const DefinitionPtr& function) const {
  ASSIGN_OR_RETURN(const Declaration declaration, DeclarationOf(*function));
  Wanted wanted{declaration.name, declaration.record};
  if (!declaration.record) wanted.count = declaration.parameters.size();
  ASSIGN_OR_RETURN(Linker inside, Inside(wanted));
  ASSIGN_OR_RETURN(auto linked, Overloads::Link({{function, declaration}}, inside));
  RETURN_IF_ERROR(CheckSize(linked->uses()));
  return linked;
}

Linker::Found<LinkedFunction> Linker::FindLinked(const Wanted& wanted) const {
  const std::string key = wanted.Key();
  std::shared_ptr<const LinkedFunction> function = snapshot_.Recall(key);
  if (function == nullptr) {
    ASSIGN_OR_RETURN(function, IsBare(wanted.name) ? LinkUdt(snapshot_.live(), wanted.name)
                                                   : LinkOverloads(wanted));
    if (function == nullptr) return nullptr;
    function = snapshot_.Remember(key, std::move(function));
  }
  Add(function);
  RETURN_IF_ERROR(CheckSize(uses_));
  return function;
}

Linker::Found<LinkedFunction> Linker::LinkOverloads(const Wanted& wanted) const {
  std::vector<Overloads::Overload> overloads;
  std::string other_counts;
  const std::span<const DefinitionPtr> all = OverloadsOf(snapshot_.live(), wanted.name);
  if (all.empty()) return nullptr;
  for (const DefinitionPtr& definition : all) {
    ASSIGN_OR_RETURN(Declaration declaration, DeclarationOf(*definition));
    if (declaration.record != wanted.record) continue;
    if (wanted.count && *wanted.count != declaration.parameters.size()) {
      other_counts.append(other_counts.empty() ? "" : " or ").append(declaration.ToString());
    } else {
      overloads.push_back({definition, std::move(declaration)});
    }
  }
  if (overloads.empty()) {
    const absl::Status status =
        !other_counts.empty()
            ? Error(jmespath::kInvalidArity, "a call with {} argument{} does not fit {}",
                    *wanted.count, *wanted.count == 1 ? "" : "s", other_counts)
        : wanted.record
            ? Error(kInvalidRequest, "{} is scalar: call it by Invoke or in an expression",
                    wanted.name)
            : Error(kInvalidRequest, "{} is a record UDF: call it by Apply", wanted.name);
    return WithFact(status, "function", wanted.name);
  }
  ASSIGN_OR_RETURN(Linker inside, Inside(wanted));
  return Overloads::Link(std::move(overloads), inside);
}

absl::StatusOr<Linker> Linker::Inside(const Wanted& wanted) const {
  if (std::ranges::count(callers_, wanted.Key()) > 0) {
    return Error(kInvalidRequest, "{} calls itself, directly or through others", wanted.name);
  }
  if (callers_.size() >= kMaxFunctionDepth) return TooDeep();
  Linker inside(snapshot_);
  inside.callers_ = callers_;
  inside.callers_.push_back(wanted.Key());
  return inside;
}

absl::Status Linker::CheckSize(const CodeUses& uses) const {
  if (uses.depth > kMaxFunctionDepth) return TooDeep();
  if (uses.functions <= kMaxLinkedFunctions) return absl::OkStatus();
  return Error(kLimitExceeded, "it calls more functions than the limit of {}", kMaxLinkedFunctions);
}

absl::Status Linker::NotFound(std::string_view name) const {
  const std::string_view bare = name.substr(name.rfind('.') + 1);
  const std::vector<std::string> full_names = FullNamesOf(bare);
  std::string advice;
  if (!full_names.empty()) {
    advice = fmt::format(": call it by its full name, as {}", full_names.front());
  } else if (jmespath::FindBuiltin(bare) != nullptr) {
    advice = fmt::format(": a built-in is called by its bare name, as {}", bare);
  } else if (PackageWithUdt(snapshot_.live(), bare) != nullptr) {
    advice = fmt::format(": a transform is called by its bare name, as {}", bare);
  } else if (std::ranges::count(name, '.') == 2) {
    RETURN_IF_ERROR(FindCatalog(snapshot_.live(), Folded(name).substr(0, name.find('.'))).status());
  } else if (!IsBare(name)) {
    advice = ": a namespaced function is named as catalog.schema.function";
  }
  return WithFact(Error(kFunctionNotFound, "unknown function {}{}", Quote(name), advice),
                  "function", Printable(name, 256));
}

void Linker::AddModule(std::string_view name) {
  uses_.owners.emplace(name);
  uses_.modules = true;
}

void Linker::Add(const std::shared_ptr<const LinkedFunction>& function) const {
  if (!found_.insert(function).second) return;
  const CodeUses& more = function->uses();
  uses_.definitions.insert(more.definitions.begin(), more.definitions.end());
  uses_.owners.insert(more.owners.begin(), more.owners.end());
  uses_.modules |= more.modules;
  uses_.functions += more.functions;
  uses_.depth = std::max(uses_.depth, more.depth);
}

Definitions Linker::Used() const {
  Definitions used;
  const auto take_all = [&](std::string_view kind) {
    const std::span<const DefinitionPtr> all = snapshot_.live().OfKind(kind);
    used.Assign(kind, {all.begin(), all.end()});
  };
  take_all(kCatalogKind);  // They decide which dotted calls are full names.
  if (uses_.modules) take_all(kModuleKind);
  for (const DefinitionPtr& definition : uses_.definitions) used.Put(definition);
  return used;
}

}  // namespace perigee
