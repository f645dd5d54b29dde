#include "store/rocks/expiry.h"

#include <absl/strings/numbers.h>
#include <rocksdb/compaction_filter.h>
#include <rocksdb/db.h>
#include <rocksdb/table_properties.h>

#include <algorithm>
#include <filesystem>

#include "record/record.h"
#include "store/rocks/layout.h"

namespace perigee {
namespace {

constexpr char kDueProperty[] = "perigee.compaction-due";

// 0 for a record that never expires, and for bytes that this release does not understand.
UnixMillis ExpiryOf(const rocksdb::Slice& key, const rocksdb::Slice& stored) {
  if (!key.empty() && (key[0] == kJournalPrefix || key[0] == kPackPrefix)) return 0;
  if (stored.size() <= Record::kHeaderBytes || stored[0] != Record::kFormatVersion) return 0;
  UnixMillis expires = 0;
  std::memcpy(&expires, stored.data() + Record::kExpiresAt, sizeof expires);
  return expires;
}

class ExpiryFilter final : public rocksdb::CompactionFilter {
 public:
  const char* Name() const override { return "PerigeeExpiryFilter"; }
  bool Filter(int /*level*/, const rocksdb::Slice& key, const rocksdb::Slice& stored,
              std::string* /*new_value*/, bool* /*value_changed*/) const override {
    const UnixMillis expires = ExpiryOf(key, stored);
    return expires != 0 && expires <= NowMillis();
  }
};

class DueCollector final : public rocksdb::TablePropertiesCollector {
 public:
  const char* Name() const override { return "PerigeeDueCollector"; }
  rocksdb::UserCollectedProperties GetReadableProperties() const override { return {}; }

  rocksdb::Status AddUserKey(const rocksdb::Slice& key, const rocksdb::Slice& stored,
                             rocksdb::EntryType /*type*/, rocksdb::SequenceNumber /*sequence*/,
                             uint64_t /*file_size*/) override {
    const size_t bytes = key.size() + stored.size();
    total_bytes_ += bytes;
    if (const UnixMillis expires = ExpiryOf(key, stored)) expiring_.emplace_back(expires, bytes);
    return rocksdb::Status::OK();
  }

  rocksdb::Status Finish(rocksdb::UserCollectedProperties* properties) override {
    std::ranges::sort(expiring_);
    size_t expired_bytes = 0;
    for (const auto& [expires, bytes] : expiring_) {
      expired_bytes += bytes;
      if (expired_bytes < total_bytes_ / 4) continue;
      (*properties)[kDueProperty] = std::to_string(expires);
      break;
    }
    return rocksdb::Status::OK();
  }

 private:
  std::vector<std::pair<UnixMillis, size_t>> expiring_;
  size_t total_bytes_ = 0;
};

class DueCollectorFactory final : public rocksdb::TablePropertiesCollectorFactory {
 public:
  const char* Name() const override { return "PerigeeDueCollectorFactory"; }
  rocksdb::TablePropertiesCollector* CreateTablePropertiesCollector(Context /*context*/) override {
    return new DueCollector;
  }
};

bool IsDue(const rocksdb::TableProperties& file, UnixMillis now) {
  const auto property = file.user_collected_properties.find(kDueProperty);
  UnixMillis due = 0;
  return property != file.user_collected_properties.end() &&
         absl::SimpleAtoi(property->second, &due) && due <= now;
}

bool CompactKeys(rocksdb::DB& db, rocksdb::Slice first, rocksdb::Slice last) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  // Otherwise a file that is only moved down, or is at the bottom, would keep its records.
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  return db.CompactRange(options, &first, &last).ok();
}

// Deleted journal entries may hold expired records too. While there are live ones, writes are
// coming, and with them compactions.
void CompactSpentJournal(rocksdb::DB& db) {
  constexpr uint64_t kLeastBytes = 64 << 10;
  const std::string first = JournalKey(0);
  const std::string last = JournalKey(UINT64_MAX);
  const rocksdb::Range entries(first, last);
  uint64_t bytes = 0;
  if (!db.GetApproximateSizes(&entries, 1, &bytes).ok() || bytes < kLeastBytes) return;
  rocksdb::ReadOptions options;
  options.total_order_seek = true;
  options.fill_cache = false;
  std::unique_ptr<rocksdb::Iterator> live(db.NewIterator(options));
  live->Seek(first);
  if (live->Valid()) return;
  live.reset();
  CompactKeys(db, first, last);
}

}  // namespace

void ConfigureExpiry(rocksdb::Options& options) {
  static const auto* const filter = new ExpiryFilter;
  options.compaction_filter = filter;
  options.table_properties_collector_factories.push_back(std::make_shared<DueCollectorFactory>());
}

void CompactExpiredFiles(rocksdb::DB& db) {
  // Deletions free nothing while they are in a write buffer, which a full disk keeps from filling.
  constexpr uint64_t kDeletionsWorthAFlush = 1024;
  uint64_t deletions = 0;
  db.GetIntProperty(rocksdb::DB::Properties::kNumDeletesActiveMemTable, &deletions);
  if (deletions >= kDeletionsWorthAFlush) {
    rocksdb::FlushOptions flush;
    flush.wait = false;
    db.Flush(flush).PermitUncheckedError();
  }
  CompactSpentJournal(db);
  rocksdb::TablePropertiesCollection files;
  if (!db.GetPropertiesOfAllTables(&files).ok()) return;
  const UnixMillis now = NowMillis();
  for (const auto& [path, properties] : files) {
    if (!IsDue(*properties, now)) continue;
    // The file may have gone in the compaction of another.
    std::vector<rocksdb::LiveFileMetaData> live;
    db.GetLiveFilesMetaData(&live);
    const auto file = std::ranges::find(live, std::filesystem::path(path).filename().string(),
                                        &rocksdb::LiveFileMetaData::relative_filename);
    if (file == live.end()) continue;
    if (!CompactKeys(db, file->smallestkey, file->largestkey)) return;
  }
}

}  // namespace perigee
