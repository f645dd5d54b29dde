// A `file:` store as one stream of bytes:
//
//   "perigee-backup 2\n", with the store's format version
//   frames: size (4 bytes), its complement (4), checksum (8), a RocksDB WriteBatch of that size
//   a frame of size 0
//
// The batches hold every key of a snapshot in order, the journal's included. Each checksum is XXH3,
// seeded with the one before, so a frame that is lost, repeated or moved is noticed.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

namespace rocksdb {
class DB;
class Iterator;
}  // namespace rocksdb

namespace perigee {

// The database as it is when this is made. It needs no room on the disk, but files that compactions
// replace stay until it is destroyed, which must be before the database is. For one thread at a
// time.
class Backup {
 public:
  explicit Backup(rocksdb::DB& db);
  ~Backup();

  bool ended() const { return at_ == nullptr && unread_.empty(); }
  // The next bytes, valid until the next call. Waits for the disk. Requires !ended().
  absl::StatusOr<std::string_view> Read(size_t max_bytes);

 private:
  absl::Status MakeFrame();

  std::unique_ptr<rocksdb::Iterator> at_;  // Null once the last frame has been made.
  uint64_t checksum_ = 0;
  std::string frame_;
  std::string_view unread_;
};

// Makes a store of a backup, in a directory that is missing or empty. Until the whole backup has
// been checked and synced, the directory does not open as a store.
absl::Status RestoreBackup(std::FILE* backup, const std::string& directory);

}  // namespace perigee
