// Reading records from wherever they are: in the journal, or under their own keys. Expired ones are
// left out. Thread-safe, and may wait for the disk.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "store/rocks/journal.h"

namespace perigee {

// As Store::Read, Store::Scan and Store::ListSets.
absl::Status ReadRecords(Journal& journal, rocksdb::DB& db, const SetName& set,
                         std::span<const ValueView> keys, std::span<Record> records);
absl::StatusOr<ScanPage> ScanRecords(Journal& journal, rocksdb::DB& db, const SetName& set,
                                     uint32_t partition, const std::string& cursor, size_t limit);
absl::StatusOr<std::vector<std::string>> FindSets(const Journal& journal, rocksdb::DB& db,
                                                  const std::string& ns);

}  // namespace perigee
