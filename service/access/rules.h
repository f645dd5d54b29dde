// Who may call which method.
#pragma once

#include <google/protobuf/descriptor.h>

#include <cstdint>
#include <string_view>

#include "service/access/principal.h"

namespace perigee {

struct Rule {
  enum Trait : uint8_t {
    kPublic = 1,    // Needs no credentials. Unless it is a watch, it is never shed.
    kGlobal = 2,    // Bears on every namespace and catalog, so a limited principal may not.
    kAudited = 4,   // Changes code or jobs, so it is logged.
    kWatch = 8,     // A stream of replies that may be idle for ever.
    kControl = 16,  // Shows or stops work, so it has room of its own in an overloaded server.
  };

  std::string_view method;  // As FindMethod takes it.
  Role role;
  int traits = 0;
};

// Null for a method that has none, and that therefore nobody may call.
const Rule* RuleFor(const google::protobuf::MethodDescriptor& method);

// Whether the principal may call the method at all. ScopeChecker judges what a request names.
absl::Status CheckRule(const Rule* rule, const Principal& principal);

}  // namespace perigee
