#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "record/ttl.h"
#include "store/store.h"

namespace perigee {

inline constexpr Reason kNamespaceNotFound{absl::StatusCode::kNotFound, "NAMESPACE_NOT_FOUND"};

struct SqlMount;

struct Namespace {
  Store* store = nullptr;
  int64_t default_ttl = kTtlNever;  // Or seconds.
  // Someone else's data (service/sources.h), where an unset TTL keeps the expiry.
  bool mapped = false;
  bool read_only = false;         // The store refuses every write, side entries included.
  const SqlMount* sql = nullptr;  // If it is a SQL source.
};

// A set that a request has named.
struct Target {
  SetName name;
  Namespace space;
};

// The namespaces of a server. Thread-safe once they have all been added.
class Namespaces {
 public:
  absl::Status Add(const std::string& name, Namespace space);

  absl::StatusOr<Namespace> Find(std::string_view name) const;
  absl::StatusOr<Target> Find(const std::string& name, const std::string& set) const;
  std::vector<std::string> Names() const;

 private:
  std::map<std::string, Namespace, std::less<>> spaces_;
};

}  // namespace perigee
