#pragma once

#include <memory>
#include <string>

#include "store/options.h"
#include "store/rocks/backup.h"
#include "store/store.h"

namespace perigee {

// `file:`: RocksDB in `directory`, behind a cache. Only reads that the cache answers in full finish
// on the caller's thread.
absl::StatusOr<std::unique_ptr<Store>> OpenFileStore(const std::string& directory,
                                                     const StoreOptions& options);

}  // namespace perigee
