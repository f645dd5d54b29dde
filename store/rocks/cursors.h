// Reading one partition's records in key order, as RocksDB has them: expired ones included.
#pragma once

#include <rocksdb/db.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "store/rocks/record_list.h"

namespace perigee {

// In both cursors `prefix` is a partition's, keys are encoded keys without it, and a record's bytes
// last until the cursor moves.
class LooseCursor {
 public:
  // Over the keys from `begin` on and below `end`.
  LooseCursor(rocksdb::DB& db, rocksdb::ReadOptions options, const std::string& prefix,
              std::string_view begin, std::string_view end);
  LooseCursor(const LooseCursor&) = delete;

  // Null at the end, or after a failure.
  const ListedRecord* record() const { return valid_ ? &record_ : nullptr; }
  void Next() {
    at_->Next();
    Load();
  }
  absl::Status status() const;

 private:
  void Load();

  const size_t prefix_size_;
  const std::string end_;
  const rocksdb::Slice upper_bound_;
  std::unique_ptr<rocksdb::Iterator> at_;
  ListedRecord record_;
  bool valid_ = false;
};

class PackCursor {
 public:
  PackCursor(rocksdb::DB& db, rocksdb::ReadOptions options);

  // To the start of the one pack that could hold `key`, which may also lie wholly past it.
  void SeekPack(std::string_view prefix, std::string_view key);
  // To the first record from `key` on.
  void Seek(std::string_view prefix, std::string_view key);

  // Null at the partition's end, or after a failure.
  const ListedRecord* record() const { return valid_ ? &record_ : nullptr; }
  void Next() {
    if (!list_.Next(record_)) NextPack();
  }
  absl::Status status() const;

  // RocksDB's key for the pack that record() is in, and all its records.
  std::string_view pack_key() const { return at_->key().ToStringView(); }
  std::string_view list() const { return unpacked_; }
  void NextPack();

 private:
  void Load();

  std::unique_ptr<rocksdb::Iterator> at_;
  std::string target_;
  std::string unpacked_;
  RecordListReader list_;
  ListedRecord record_;
  bool valid_ = false;
  bool damaged_ = false;
};

absl::Status DamagedPackError();

}  // namespace perigee
