#pragma once

#include <set>
#include <string>

namespace perigee {

namespace sql {
class Source;
}

// What a mounted SQL source can do besides being a Store. Function namespaces are "catalog.schema".
struct SqlMount {
  std::string name;
  sql::Source* source = nullptr;
  std::string own_functions{};  // Where its stock functions are declared, if anywhere.
  std::set<std::string, std::less<>> remote_functions{};  // Those whose functions it may run.
};

}  // namespace perigee
