#pragma once

#include <cstdint>
#include <memory>

#include "store/store.h"

namespace perigee {

// `memory:`. Every operation finishes before it returns, and the data ends with the process. A
// write that would take the records past `max_bytes` fails with kStoreFull.
std::unique_ptr<Store> NewMemoryStore(size_t max_bytes = SIZE_MAX);

}  // namespace perigee
