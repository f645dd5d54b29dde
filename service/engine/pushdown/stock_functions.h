#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "registry/functions/declaration.h"

namespace perigee {

// The common functions of a connector's database, declared in the namespace `space`.
absl::StatusOr<std::vector<Declaration>> StockFunctions(std::string_view connector,
                                                        const std::string& space);

}  // namespace perigee
