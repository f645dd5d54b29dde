#include "service/engine/namespaces.h"

#include "base/text.h"

namespace perigee {

absl::Status Namespaces::Add(const std::string& name, Namespace space) {
  RETURN_IF_ERROR(CheckName("namespace", name));
  if (space.default_ttl == kTtlKeep || !CheckTtl(space.default_ttl).ok()) {
    return Error(kInvalidConfig, "namespace {} cannot have the default-ttl {}", Quote(name),
                 space.default_ttl);
  }
  if (!spaces_.emplace(name, space).second) {
    return Error(kInvalidConfig, "namespace {} is defined twice", Quote(name));
  }
  return absl::OkStatus();
}

absl::StatusOr<Namespace> Namespaces::Find(std::string_view name) const {
  if (const auto found = spaces_.find(name); found != spaces_.end()) return found->second;
  RETURN_IF_ERROR(CheckName("namespace", name));
  return WithFact(Error(kNamespaceNotFound, "namespace {} does not exist", Quote(name)),
                  "namespace", name);
}

absl::StatusOr<Target> Namespaces::Find(const std::string& name, const std::string& set) const {
  ASSIGN_OR_RETURN(const Namespace space, Find(name));
  RETURN_IF_ERROR(CheckName("set", set));
  return Target{{name, set}, space};
}

std::vector<std::string> Namespaces::Names() const {
  std::vector<std::string> names;
  names.reserve(spaces_.size());
  for (const auto& [name, space] : spaces_) names.push_back(name);
  return names;
}

}  // namespace perigee
