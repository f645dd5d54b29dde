#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string_view>

#include "store/options.h"
#include "store/store.h"

namespace perigee {

// Opens the store that `url` names. An error names the cause (a locked or
// corrupt directory, a newer format) and leaves the data untouched.
absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view url,
                                                 const StoreOptions& options = {});

// The most memory that the store which `url` names may hold in this process, apart from calls.
size_t MemoryOfStore(std::string_view url, const StoreOptions& options);

}  // namespace perigee
