#include "store/rocks/backup.h"

#include <rocksdb/db.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "store/options.h"
#include "store/rocks/directory.h"
#include "store/rocks/journal.h"
#include "store/rocks/migration.h"
#include "store/rocks/options.h"

namespace perigee {
namespace {

constexpr std::string_view kBackupPrefix = "perigee-backup ";

struct FrameHeader {
  uint32_t size;
  uint32_t complement;  // So that a damaged size is noticed before that much is allocated.
  uint64_t checksum;
};

uint64_t NextChecksum(uint64_t last, std::string_view batch) {
  return XXH3_64bits_withSeed(batch.data(), batch.size(), last);
}

absl::Status ReadExactly(std::FILE* backup, void* out, size_t size) {
  if (std::fread(out, 1, size, backup) == size) return absl::OkStatus();
  if (std::feof(backup) != 0) return Error(kDataCorrupt, "the backup is cut short");
  return Error(kStoreUnavailable, "cannot read the backup: {}",
               std::generic_category().message(errno));
}

absl::StatusOr<int> ReadFormatVersion(std::FILE* backup) {
  constexpr size_t kMaxLineBytes = 32;
  std::string line;
  while (!line.ends_with('\n') && line.size() < kMaxLineBytes) {
    RETURN_IF_ERROR(ReadExactly(backup, &line.append(1, '\0').back(), 1));
  }
  return FormatVersionIn(line, kBackupPrefix, "the backup's first line");
}

absl::Status WriteFrames(std::FILE* backup, rocksdb::DB& db) {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  uint64_t checksum = 0;
  for (size_t number = 1;; ++number) {
    const auto damaged = [number] {
      return Error(kDataCorrupt, "the backup is damaged in frame {}", number);
    };
    FrameHeader header{};
    RETURN_IF_ERROR(ReadExactly(backup, &header, sizeof header));
    if (header.complement != ~header.size) return damaged();
    std::string bytes(header.size, '\0');
    RETURN_IF_ERROR(ReadExactly(backup, bytes.data(), bytes.size()));
    checksum = NextChecksum(checksum, bytes);
    if (checksum != header.checksum) return damaged();
    if (bytes.empty()) break;
    rocksdb::WriteBatch batch(std::move(bytes));
    RETURN_IF_ERROR(FromRocks(db.Write(unlogged, &batch)));
  }
  if (std::fgetc(backup) != EOF) return Error(kDataCorrupt, "the backup has bytes after its end");
  return FromRocks(db.Flush({}));
}

}  // namespace

Backup::Backup(std::unique_ptr<rocksdb::Iterator> at, const std::vector<JournaledRecord>& journaled)
    : at_(std::move(at)),
      frame_(fmt::format("{}{}\n", kBackupPrefix, DataDirectory::kFormatVersion)),
      unread_(frame_) {
  at_->SeekToFirst();
  journaled_.reserve(journaled.size());
  for (const auto& [set, record] : journaled) {
    std::string& key = journaled_.emplace_back("", record).first;
    AppendStorageKey(*set, PartitionOf(record.key()), record.key(), key);
  }
  std::ranges::sort(journaled_, std::greater(), &std::pair<std::string, Record>::first);
}

Backup::~Backup() = default;

absl::StatusOr<std::string_view> Backup::Read(size_t max_bytes) {
  if (unread_.empty()) RETURN_IF_ERROR(MakeFrame());
  const std::string_view bytes = unread_.substr(0, max_bytes);
  unread_.remove_prefix(bytes.size());
  return bytes;
}

bool Backup::has_records() const { return at_->Valid() || !journaled_.empty(); }

absl::Status Backup::AddNextRecord(rocksdb::WriteBatch& batch) {
  const auto add = [&](std::string_view key, std::string_view stored) -> absl::Status {
    ASSIGN_OR_RETURN(const RecordMeta meta, Record::MetaOfStored(stored));
    const bool expired = meta.expires != 0 && meta.expires <= began_;
    return expired ? absl::OkStatus() : FromRocks(batch.Put(key, stored));
  };
  if (at_->Valid() && (journaled_.empty() || at_->key().compare(journaled_.back().first) < 0)) {
    RETURN_IF_ERROR(add(at_->key().ToStringView(), at_->value().ToStringView()));
    at_->Next();
    return absl::OkStatus();
  }
  const auto [key, record] = std::move(journaled_.back());
  journaled_.pop_back();
  if (at_->Valid() && at_->key() == key) at_->Next();
  return add(key, record.stored());
}

absl::Status Backup::MakeFrame() {
  constexpr size_t kFrameBytes = 256 << 10;
  rocksdb::WriteBatch batch;
  while (has_records() && batch.GetDataSize() < kFrameBytes) RETURN_IF_ERROR(AddNextRecord(batch));
  RETURN_IF_ERROR(FromRocks(at_->status()));
  if (batch.Count() == 0) at_.reset();

  const std::string_view bytes = at_ == nullptr ? std::string_view("") : batch.Data();
  checksum_ = NextChecksum(checksum_, bytes);
  const auto size = static_cast<uint32_t>(bytes.size());
  const FrameHeader header{size, ~size, checksum_};
  frame_.assign(reinterpret_cast<const char*>(&header), sizeof header).append(bytes);
  unread_ = frame_;
  return absl::OkStatus();
}

absl::Status RestoreBackup(std::FILE* backup, const std::string& directory) {
  return DataDirectory::Create(directory, [backup](const std::string& path) -> absl::Status {
    ASSIGN_OR_RETURN(const int format, ReadFormatVersion(backup));
    rocksdb::Options options = TunedOptions(StoreOptions().cache_bytes / 2, DiskAt(path));
    options.create_if_missing = true;
    options.avoid_flush_during_shutdown = true;  // After a failure it would be in vain.
    rocksdb::DB* opened = nullptr;
    RETURN_IF_ERROR(FromRocks(rocksdb::DB::Open(options, path, &opened)));
    const std::unique_ptr<rocksdb::DB> db(opened);
    RETURN_IF_ERROR(WriteFrames(backup, *db));
    if (format == 2) RETURN_IF_ERROR(MigrateFromFormat2(*db));
    return FromRocks(db->Close());
  });
}

}  // namespace perigee
