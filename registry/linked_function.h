#pragma once

#include <absl/strings/str_join.h>

#include <set>
#include <string>

#include "registry/definition.h"
#include "runtime/jmespath/function.h"

namespace perigee {

// What some code is made of, with all that it calls.
struct CodeUses {
  std::string ConcurrencyKey() const { return absl::StrJoin(owners, " "); }

  std::set<DefinitionPtr> definitions;
  std::set<std::string> owners;  // Modules, packages and functions, as concurrency keys name them.
  bool modules = false;          // Whether it can require modules.
  size_t functions = 0;          // How many it keeps warm at most. Each caller has its own.
  int depth = 0;                 // Of functions inside each other.
};

// A user's function with its code found in a snapshot and compiled. Immutable once it is shared.
class LinkedFunction : public jmespath::Function {
 public:
  const CodeUses& uses() const { return uses_; }

 protected:
  CodeUses uses_;
};

}  // namespace perigee
