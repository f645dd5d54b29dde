#include "service/access/rules.h"

#include <algorithm>

namespace perigee {
namespace {

constexpr int kGlobalChange = Rule::kGlobal | Rule::kAudited;

// kRead can change nothing. kExecute can change records. kAdmin can change code.
constexpr Rule kRules[] = {
    {"grpc.health.v1.Health.Check", Role::kRead, Rule::kPublic},
    {"grpc.health.v1.Health.Watch", Role::kRead, Rule::kPublic | Rule::kWatch},
    {"grpc.reflection.v1.ServerReflection.ServerReflectionInfo", Role::kRead, Rule::kControl},
    {"grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo", Role::kRead, Rule::kControl},
    {"Stats.Get", Role::kRead, Rule::kGlobal | Rule::kControl},

    {"Records.Get", Role::kRead},
    {"Records.BatchGet", Role::kRead},
    {"Records.ListSets", Role::kRead},
    {"Records.Put", Role::kExecute},
    {"Records.BatchPut", Role::kExecute},
    {"Records.Delete", Role::kExecute},
    {"Records.BatchDelete", Role::kExecute},

    {"Executor.Query", Role::kRead},
    {"Executor.Aggregate", Role::kRead},
    {"Executor.Transform", Role::kRead},
    {"Executor.StreamTransform", Role::kRead},
    {"Executor.Apply", Role::kExecute},
    {"Executor.BatchApply", Role::kExecute},
    {"Executor.StreamApply", Role::kExecute},
    {"Executor.Invoke", Role::kExecute},

    // An id names no namespace, so the handlers judge the job itself.
    {"Jobs.Get", Role::kRead, Rule::kControl},
    {"Jobs.List", Role::kRead, Rule::kControl},
    {"Jobs.Watch", Role::kRead, Rule::kWatch},
    {"Jobs.Start", Role::kExecute, Rule::kAudited},
    {"Jobs.Pause", Role::kExecute, Rule::kAudited | Rule::kControl},
    {"Jobs.Resume", Role::kExecute, Rule::kAudited | Rule::kControl},
    {"Jobs.Cancel", Role::kExecute, Rule::kAudited | Rule::kControl},
    {"Jobs.SetRateLimit", Role::kExecute, Rule::kAudited | Rule::kControl},

    {"Functions.Get", Role::kRead},
    {"Functions.List", Role::kRead},
    {"Functions.ListCatalogs", Role::kRead},
    {"Functions.Create", Role::kAdmin, Rule::kAudited},
    {"Functions.Alter", Role::kAdmin, Rule::kAudited},
    {"Functions.Drop", Role::kAdmin, Rule::kAudited},

    // Modules and packages run on the records of every namespace.
    {"Modules.Get", Role::kRead},
    {"Modules.List", Role::kRead},
    {"Modules.History", Role::kRead},
    {"Modules.Register", Role::kAdmin, kGlobalChange},
    {"Modules.BatchRegister", Role::kAdmin, kGlobalChange},
    {"Modules.Delete", Role::kAdmin, kGlobalChange | Rule::kControl},
    {"Modules.Rollback", Role::kAdmin, kGlobalChange | Rule::kControl},
    {"Packages.List", Role::kRead},
    {"Packages.Install", Role::kAdmin, kGlobalChange},
    {"Packages.Delete", Role::kAdmin, kGlobalChange},

    // It changes nothing, but gives away everything.
    {"Backups.Take", Role::kAdmin, Rule::kGlobal | Rule::kAudited},
};

}  // namespace

const Rule* RuleFor(const google::protobuf::MethodDescriptor& method) {
  constexpr std::string_view kPackage = "perigee.v1.";
  std::string_view name = method.full_name();
  if (name.starts_with(kPackage)) name.remove_prefix(kPackage.size());
  const Rule* rule = std::ranges::find(kRules, name, &Rule::method);
  return rule == std::end(kRules) ? nullptr : rule;
}

absl::Status CheckRule(const Rule* rule, const Principal& principal) {
  if (rule == nullptr) return Error(kPermissionDenied, "no rule allows this method");
  if (principal.role < rule->role) {
    return Error(kPermissionDenied, "{} needs the role {}, and '{}' has {}", rule->method,
                 kRoleNames[static_cast<size_t>(rule->role)], principal.name,
                 kRoleNames[static_cast<size_t>(principal.role)]);
  }
  if ((rule->traits & Rule::kGlobal) != 0 && principal.limited()) {
    return Error(kPermissionDenied,
                 "{} bears on every namespace and catalog, and '{}' is limited to some",
                 rule->method, principal.name);
  }
  return absl::OkStatus();
}

}  // namespace perigee
