#include "registry/functions/functions.h"

#include <algorithm>

#include "base/text.h"
#include "registry/functions/catalog.h"
#include "registry/functions/overloads.h"
#include "registry/linker.h"

namespace perigee {
namespace {

// Just its name and types.
Declaration Identity(const FunctionId& id) {
  Declaration identity{.name = id.name};
  for (const DataType& type : id.types.value_or(std::vector<DataType>())) {
    identity.parameters.push_back({.type = type});
  }
  return identity;
}

absl::StatusOr<Catalog> CatalogFor(const Registry& registry, const Declaration& declaration) {
  return FindCatalog(registry.snapshot()->live(), declaration.catalog());
}

absl::Status CheckLanguage(const Catalog& catalog, const Declaration& declaration) {
  if (std::ranges::count(catalog.languages, declaration.language()) > 0) return absl::OkStatus();
  std::string accepted;
  for (const Language language : catalog.languages) {
    accepted.append(accepted.empty() ? "" : ", ").append(NameOf(language));
  }
  return WithFact(Error(kLanguageNotSupported, "catalog {} does not accept {}, only {}",
                        catalog.name, NameOf(declaration.language()), accepted),
                  "catalog", catalog.name);
}

absl::StatusOr<DefinitionPtr> FindOverload(const Definitions& live, const FunctionId& id) {
  const std::span<const DefinitionPtr> overloads = OverloadsOf(live, id.name);
  if (!id.types && overloads.size() == 1) return overloads.front();
  if (id.types) {
    if (DefinitionPtr found = live.Find(kFunctionKind, DefinitionName(Identity(id)))) return found;
  }
  std::string known;
  for (const DefinitionPtr& overload : overloads) {
    known.append(known.empty() ? "" : " and ").append(overload->name);
  }
  const absl::Status status =
      !id.types && !overloads.empty()
          ? Error(kAmbiguousCall, "give the parameter types, to choose among {}", known)
          : Error(kFunctionNotFound, "there is no function {}{}{}",
                  id.types ? Identity(id).ToString() : id.name, known.empty() ? "" : ", only ",
                  known);
  return WithFact(status, "function", id.name);
}

// Links and loads a function as if it were live among `others`.
absl::Status TryFunction(const Declaration& declaration, Definitions others, const Limits& limits,
                         const Cancellation& cancellation) {
  const auto candidate =
      std::make_shared<const Definition>(Definition{.kind = std::string(kFunctionKind),
                                                    .name = DefinitionName(declaration),
                                                    .body = DefinitionBody(declaration)});
  others.Put(candidate);
  if (OverloadsOf(others, declaration.name).size() > kMaxOverloads) {
    return Error(kLimitExceeded, "{} has reached the limit of {} overloads", declaration.name,
                 kMaxOverloads);
  }
  const Snapshot trial(std::move(others));
  ASSIGN_OR_RETURN(const auto linked, Linker(trial).LinkAlone(candidate));
  Watch watch(limits, cancellation);
  return OverloadRunner(*linked).Prepare(watch);
}

}  // namespace

absl::StatusOr<FunctionId> FunctionId::Parse(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of(" ("));
  FunctionId id;
  ASSIGN_OR_RETURN(id.name, FullName(name));
  if (name != text) {
    ASSIGN_OR_RETURN(id.types, DataType::ParseList(text.substr(name.size())));
  }
  return id;
}

absl::StatusOr<DefinitionPtr> CreateFunction(Registry& registry, const Declaration& declaration,
                                             bool replace, const Limits& limits,
                                             const Cancellation& cancellation) {
  RETURN_IF_ERROR(CheckDeclaration(declaration));
  ASSIGN_OR_RETURN(const Catalog catalog, CatalogFor(registry, declaration));
  RETURN_IF_ERROR(CheckLanguage(catalog, declaration));
  const std::string name = DefinitionName(declaration);
  DefinitionPtr function;
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    const std::shared_ptr<const Snapshot> snapshot = registry.snapshot();
    if (!replace && snapshot->live().Find(kFunctionKind, name) != nullptr) {
      return WithFact(Error(kFunctionExists, "function {} already exists", declaration.ToString()),
                      "function", declaration.name);
    }
    RETURN_IF_ERROR(TryFunction(declaration, snapshot->live(), limits, cancellation));
    ASSIGN_OR_RETURN(function, draft.Put(kFunctionKind, name, DefinitionBody(declaration)));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(registry.Change(edit, catalog.home));
  return function;
}

absl::StatusOr<DefinitionPtr> AlterFunction(Registry& registry, const FunctionId& id,
                                            bool returns_null_on_null) {
  ASSIGN_OR_RETURN(const Catalog catalog, CatalogFor(registry, Identity(id)));
  DefinitionPtr function;
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    ASSIGN_OR_RETURN(const DefinitionPtr before, FindOverload(registry.snapshot()->live(), id));
    ASSIGN_OR_RETURN(Declaration declaration, DeclarationOf(*before));
    declaration.returns_null_on_null = returns_null_on_null;
    ASSIGN_OR_RETURN(function, draft.Put(kFunctionKind, before->name, DefinitionBody(declaration)));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(registry.Change(edit, catalog.home));
  return function;
}

absl::Status DropFunction(Registry& registry, const FunctionId& id) {
  ASSIGN_OR_RETURN(const Catalog catalog, CatalogFor(registry, Identity(id)));
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    ASSIGN_OR_RETURN(const DefinitionPtr function, FindOverload(registry.snapshot()->live(), id));
    if (draft.live().Find(kFunctionKind, function->name) == nullptr) {
      return Error(kInvalidRequest, "{} is declared by a data source, and cannot be dropped",
                   function->name);
    }
    return draft.Remove(kFunctionKind, function->name);
  };
  return registry.Change(edit, catalog.home);
}

absl::StatusOr<DefinitionPtr> GetFunction(const Registry& registry, const FunctionId& id,
                                          uint32_t version) {
  ASSIGN_OR_RETURN(const Catalog catalog, CatalogFor(registry, Identity(id)));
  std::string name = DefinitionName(Identity(id));
  if (version == 0 || !id.types) {
    ASSIGN_OR_RETURN(DefinitionPtr live, FindOverload(registry.snapshot()->live(), id));
    if (version == 0 || version == live->version) return live;
    name = live->name;
  }
  ASSIGN_OR_RETURN(DefinitionPtr function,
                   registry.ledger(catalog.home).ReadVersion(kFunctionKind, name, version));
  if (function != nullptr) return function;
  return WithFact(Error(kFunctionNotFound, "function {} has no version {}", name, version),
                  "function", id.name);
}

absl::Status DeclareExternalFunctions(Registry& registry,
                                      const std::vector<Declaration>& functions) {
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    for (const Declaration& declaration : functions) {
      RETURN_IF_ERROR(CheckDeclaration(declaration));
      ASSIGN_OR_RETURN(const Catalog catalog, FindCatalog(draft.live(), declaration.catalog()));
      RETURN_IF_ERROR(CheckLanguage(catalog, declaration));
      RETURN_IF_ERROR(
          draft.Put(kFunctionKind, DefinitionName(declaration), DefinitionBody(declaration))
              .status());
    }
    return absl::OkStatus();
  };
  return registry.Change(edit, Home::kReplica);
}

}  // namespace perigee
