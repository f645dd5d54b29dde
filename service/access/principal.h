// Who is calling, and what they have been granted.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "base/error.h"

namespace perigee {

inline constexpr Reason kUnauthenticated{absl::StatusCode::kUnauthenticated, "UNAUTHENTICATED"};
inline constexpr Reason kPermissionDenied{absl::StatusCode::kPermissionDenied, "PERMISSION_DENIED"};

// Each may do all that those before it may.
enum class Role : uint8_t { kRead, kExecute, kAdmin };

inline constexpr std::string_view kRoleNames[] = {"read", "execute", "admin"};

// Some namespaces or catalogs, or all.
struct Grant {
  bool Has(std::string_view name) const { return all || names.contains(name); }

  bool all = true;
  std::set<std::string, std::less<>> names;
};

struct Principal {
  bool limited() const { return !namespaces.all || !catalogs.all; }

  std::string name;
  Role role = Role::kRead;
  Grant namespaces;
  Grant catalogs;  // In lower case.
};

}  // namespace perigee
