// Converts a database of format 2 to format 3.
//
// Format 2 kept most records that a job had written in packs: under 0xfe and the storage key of its
// last record, a pack has the size of a list of records (4 bytes) and that list as an LZ4 block.
// The keys in the list have no prefix. A record under its own key replaced the packed one, which
// stayed in its pack. Format 2 also deleted ranges of keys.
#pragma once

#include <absl/status/status.h>

namespace rocksdb {
class DB;
}  // namespace rocksdb

namespace perigee {

// After each of its steps the database is a whole one of format 2, so it can be cut short at any
// moment and run again. Its changes are on the disk when it succeeds. Blocks.
absl::Status MigrateFromFormat2(rocksdb::DB& db);

}  // namespace perigee
