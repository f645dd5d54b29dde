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
constexpr char kFirstExpiryProperty[] = "perigee.first-expiry";

// 0 for a record that never expires, and for bytes that this release does not understand.
UnixMillis ExpiryOf(const rocksdb::Slice& key, const rocksdb::Slice& stored) {
  if (key.ToStringView() >= kPastEveryRecord) return 0;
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
    if (!expiring_.empty())
      (*properties)[kFirstExpiryProperty] = std::to_string(expiring_[0].first);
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

// Whether the file has a time under `name`, and that time has come.
bool HasCome(const rocksdb::TableProperties& file, const char* name) {
  const auto property = file.user_collected_properties.find(name);
  UnixMillis time = 0;
  return property != file.user_collected_properties.end() &&
         absl::SimpleAtoi(property->second, &time) && time <= NowMillis();
}

}  // namespace

void ConfigureExpiry(rocksdb::Options& options) {
  static const auto* const filter = new ExpiryFilter;
  options.compaction_filter = filter;
  options.table_properties_collector_factories.push_back(std::make_shared<DueCollectorFactory>());
}

ExpiredFiles FindExpiredFiles(rocksdb::DB& db) {
  ExpiredFiles found;
  rocksdb::TablePropertiesCollection files;
  if (!db.GetPropertiesOfAllTables(&files).ok()) return found;
  for (const auto& [path, properties] : files) {
    found.any_record |= HasCome(*properties, kFirstExpiryProperty);
    if (HasCome(*properties, kDueProperty)) {
      found.worth_rewriting.push_back(std::filesystem::path(path).filename());
    }
  }
  return found;
}

}  // namespace perigee
