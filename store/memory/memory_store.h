#pragma once

#include <memory>

#include "store/options.h"
#include "store/store.h"

namespace perigee {

// `memory:`. Every operation finishes before it returns, and the data ends with the process. A
// write that it has no room for fails with kStoreFull.
std::unique_ptr<Store> NewMemoryStore(const StoreOptions& options = {});

}  // namespace perigee
