// Opening RocksDB after a crash, with every acknowledged write or not at all.
#pragma once

#include <rocksdb/db.h>

#include <memory>

#include "store/rocks/directory.h"

namespace perigee {

// Opens the directory's database, or creates it. A last write that a crash has torn is dropped. Any
// other damage to the log is kDataCorrupt, and then nothing has been changed.
absl::StatusOr<std::unique_ptr<rocksdb::DB>> Recover(rocksdb::Options options,
                                                     const DataDirectory& directory);

}  // namespace perigee
