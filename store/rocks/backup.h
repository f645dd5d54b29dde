// A `file:` store as one stream of bytes:
//
//   "perigee-backup 3\n", with the store's format version
//   frames: size (4 bytes), its complement (4), checksum (8), a RocksDB WriteBatch of that size
//   a frame of size 0
//
// The batches hold each record that was current at one moment, under its own key and in order, and
// nothing else. (In format 2 they held every key of RocksDB.) Each checksum is XXH3, seeded with
// the one before, so a frame that is lost, repeated or moved is noticed.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "record/record.h"
#include "store/store.h"

namespace rocksdb {
class Iterator;
class WriteBatch;
}  // namespace rocksdb

namespace perigee {

struct JournaledRecord;

// The database as it is when this is made. It needs no room on the disk, but files that compactions
// replace stay until it is destroyed, which must be before the database is. For one thread at a
// time.
class Backup final : public BackupReader {
 public:
  // `at` goes over the records under their own keys, and `journaled` are those in the journal.
  Backup(std::unique_ptr<rocksdb::Iterator> at, const std::vector<JournaledRecord>& journaled);
  ~Backup() override;

  bool ended() const override { return at_ == nullptr && unread_.empty(); }
  absl::StatusOr<std::string_view> Read(size_t max_bytes) override;

 private:
  absl::Status MakeFrame();
  bool has_records() const;
  absl::Status AddNextRecord(rocksdb::WriteBatch& batch);

  const UnixMillis began_ = NowMillis();
  std::vector<std::pair<std::string, Record>> journaled_;  // By storage key, the next one last.
  std::unique_ptr<rocksdb::Iterator> at_;  // Null once the last frame has been made.
  uint64_t checksum_ = 0;
  std::string frame_;
  std::string_view unread_;
};

// Makes a store of a backup, in a directory that is missing or empty. Until the whole backup has
// been checked and synced, the directory does not open as a store.
absl::Status RestoreBackup(std::FILE* backup, const std::string& directory);

}  // namespace perigee
