// Reading records from wherever they are: the journal, their own keys, or packs. Expired ones are
// left out. Thread-safe, and may wait for the disk.
#pragma once

#include <span>
#include <string>

#include "store/rocks/journal.h"
#include "store/rocks/packs.h"

namespace perigee {

struct Tiers {
  Journal& journal;
  rocksdb::DB& db;
  const Packs& packs;
};

// As Store::Read and Store::Scan.
absl::Status ReadRecords(const Tiers& tiers, const SetName& set, std::span<const ValueView> keys,
                         std::span<Record> records);
absl::StatusOr<ScanPage> ScanRecords(const Tiers& tiers, const SetName& set, uint32_t partition,
                                     const std::string& cursor, size_t limit);

}  // namespace perigee
