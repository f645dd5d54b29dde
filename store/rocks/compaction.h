// The compactions that RocksDB would not start by itself. It compacts only as writes come, and
// until then keeps the values that have been overwritten, deleted or have expired.
#pragma once

#include <absl/time/time.h>

#include "store/rocks/directory.h"

namespace rocksdb {
class DB;
}  // namespace rocksdb

namespace perigee {

// Rewrites every file, so that nothing is left but each key's current value. Blocks.
absl::Status CompactEverything(rocksdb::DB& db);

// For one thread at a time. Its methods block.
class Compactor {
 public:
  // Its methods are to be called once in each `period`. It leaves `reserve_bytes` of the disk free.
  Compactor(rocksdb::DB& db, const DataDirectory& directory, absl::Duration period,
            uint64_t reserve_bytes)
      : db_(db), directory_(directory), period_(period), reserve_bytes_(reserve_bytes) {}

  // Compacts where that frees much space.
  void FreeSpace();

  // Compacts everything, if the last such pass is old enough and there can be something to erase.
  // The journal's entries hold old values too, so it does so only if that has just been emptied.
  void EraseOldValues(bool journal_emptied);

 private:
  rocksdb::DB& db_;
  const DataDirectory& directory_;
  const absl::Duration period_;
  const uint64_t reserve_bytes_;
  bool lacks_room_ = false;
};

}  // namespace perigee
