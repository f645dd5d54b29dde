#include "store/rocks/options.h"

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>

#include "store/rocks/expiry.h"
#include "store/store.h"

#include "base/descriptors.h"

namespace perigee {
namespace {

// Sends RocksDB's errors to the server's log. Its own log is a file on the disk that may be full.
class RocksErrorLog final : public rocksdb::Logger {
 public:
  RocksErrorLog() : Logger(rocksdb::ERROR_LEVEL) {}

  void Logv(const char* /*format*/, va_list /*args*/) override {}
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list args) override {
    if (level != rocksdb::ERROR_LEVEL && level != rocksdb::FATAL_LEVEL) return;
    std::array<char, 512> line{};
    std::vsnprintf(line.data(), line.size(), format, args);
    const std::string_view text = line.data();
    spdlog::error("RocksDB: {}", text.substr(0, text.find('\n')));
  }
};

}  // namespace

rocksdb::Options TunedOptions(size_t memory_bytes, const Disk& disk) {
  rocksdb::Options options;
  options.info_log = std::make_shared<RocksErrorLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_open_files = DescriptorBudget::Find().store_files();

  // One thread writes, in key order, so each insertion can start from the place of the last.
  options.allow_concurrent_memtable_write = false;
  // The room that is kept free on the disk is a few times this.
  options.write_buffer_size = std::clamp<uint64_t>(
      std::min<uint64_t>(memory_bytes / 4, disk.size / 32), 16 << 10, 64 << 20);
  options.manifest_preallocation_size = 64 << 10;
  options.max_write_buffer_number = 2;
  // Most keys that are read are not in a write buffer, and searching one is slow.
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.01;
  // Each compaction of level 0 rewrites the level below, so let more files gather for it.
  options.level0_file_num_compaction_trigger = 8;
  // That level should be no larger than they are together, also when the buffers are small.
  options.max_bytes_for_level_base = 8 * options.write_buffer_size;
  options.target_file_size_base =
      std::clamp<uint64_t>(2 * options.write_buffer_size, 8 << 20, 64 << 20);

  // The upper levels are soon rewritten, so compressing them would cost much and save little.
  options.level_compaction_dynamic_level_bytes = true;
  options.compression_per_level.assign(options.num_levels, rocksdb::kLZ4Compression);
  options.compression_per_level[0] = options.compression_per_level[1] = rocksdb::kNoCompression;

  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(memory_bytes / 4, /*num_shard_bits=*/4);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters grow with the data, so they live in the cache, in small pieces.
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;  // Every read asks each of these files.
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));

  ConfigureExpiry(options);
  return options;
}

rocksdb::ReadOptions ScanOptions(const rocksdb::Slice* upper_bound) {
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = upper_bound;
  options.fill_cache = false;
  // The store deletes no ranges. An iterator of RocksDB 7.8 that looks out for them drops the error
  // of a damaged block at the start of a file, and goes on without the rest of that level.
  options.ignore_range_deletions = true;
  return options;
}

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption()) {
    return Error(kDataCorrupt, "the data is corrupt: {}", status.ToString());
  }
  return Error(status.IsNoSpace() ? kStoreFull : kStoreUnavailable, "{}", status.ToString());
}

}  // namespace perigee
