// How RocksDB is set up, and what its failures mean.
#pragma once

#include <rocksdb/options.h>
#include <rocksdb/status.h>

#include "store/rocks/directory.h"

namespace perigee {

// `memory_bytes` is for blocks, write buffers and the journal, which takes as much as one buffer.
rocksdb::Options TunedOptions(size_t memory_bytes, const Disk& disk);

// Every iterator must be made with these. `upper_bound`, if there is one, must outlive it.
rocksdb::ReadOptions ScanOptions(const rocksdb::Slice* upper_bound = nullptr);

absl::Status FromRocks(const rocksdb::Status& status);

}  // namespace perigee
