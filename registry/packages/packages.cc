#include "registry/packages/packages.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/jmespath/builtins.h"

namespace perigee {
namespace {

absl::Status CheckApart(const Definition& package, std::span<const DefinitionPtr> others) {
  if (others.empty()) return absl::OkStatus();
  const PackageView view(package);
  const std::vector<Udt> udts = view.udts();
  for (const DefinitionPtr& definition : others) {
    const PackageView other(*definition);
    for (const Udt& udt : udts) {
      if (!other.FindUdt(udt.name)) continue;
      return WithFact(Error(kNameCollision, "{} defines {}, which {} already does", view.Owner(),
                            Quote(udt.name), other.Owner()),
                      "function", udt.name);
    }
    if (definition->name == package.name) {
      return Error(kNameCollision, "{} has the name of {}", view.Owner(), other.Owner());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckNamesFree(const Definition& package, std::span<const DefinitionPtr> others) {
  const PackageView view(package);
  for (const Udt& udt : view.udts()) {
    if (jmespath::FindBuiltin(udt.name) == nullptr) continue;
    return WithFact(
        Error(kNameCollision, "{} defines {}, which is the built-in {}.{}.{}", view.Owner(),
              Quote(udt.name), jmespath::kBuiltinCatalog, jmespath::kBuiltinSchema, udt.name),
        "function", udt.name);
  }
  return CheckApart(package, others);
}

absl::StatusOr<DefinitionPtr> InstallPackage(Registry& registry, const Definition& package) {
  DefinitionPtr installed;
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    // The draft also has those that this replica's directory hides.
    const std::shared_ptr<const Snapshot> snapshot = registry.snapshot();
    std::vector<DefinitionPtr> others;
    for (const Definitions* among : {&snapshot->live(), &draft.live()}) {
      for (const DefinitionPtr& other : among->OfKind(kPackageKind)) {
        const bool replaced = other->name == package.name && PackageView(*other).origin().empty();
        if (!replaced) others.push_back(other);
      }
    }
    RETURN_IF_ERROR(CheckNamesFree(package, others));
    ASSIGN_OR_RETURN(installed, draft.Put(kPackageKind, package.name, package.body));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(registry.Change(edit));
  return installed;
}

absl::StatusOr<DefinitionPtr> FindPackage(const Definitions& definitions, std::string_view name) {
  if (DefinitionPtr package = definitions.Find(kPackageKind, name)) return package;
  return Error(kPackageNotFound, "there is no package {}", Quote(name));
}

absl::Status DeletePackage(Registry& registry, std::string_view name) {
  return registry.Change([&](Ledger::Draft& draft) -> absl::Status {
    if (draft.live().Find(kPackageKind, name) != nullptr) return draft.Remove(kPackageKind, name);
    ASSIGN_OR_RETURN(const DefinitionPtr package, FindPackage(registry.snapshot()->live(), name));
    return Error(kInvalidRequest, "{} goes when its file is removed",
                 PackageView(*package).Owner());
  });
}

std::vector<DefinitionPtr> UsablePackages(const Definitions& store, const Definitions& replica) {
  const std::span<const DefinitionPtr> own = replica.OfKind(kPackageKind);
  std::vector<DefinitionPtr> usable(own.begin(), own.end());
  for (const DefinitionPtr& package : store.OfKind(kPackageKind)) {
    if (CheckApart(*package, own).ok()) usable.push_back(package);
  }
  std::ranges::sort(usable, {}, &Definition::name);
  return usable;
}

}  // namespace perigee
