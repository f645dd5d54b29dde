#pragma once

#include <rocksdb/db.h>

#include <string>
#include <string_view>

#include "record/record.h"
#include "store/rocks/layout.h"

namespace perigee {

// Changes to RocksDB that are made together, in the order in which they were added.
class Changes {
 public:
  // Keeps its memory for the next, unless that is much.
  void Clear() {
    constexpr size_t kMaxKeptBytes = size_t{4} << 20;
    if (batch_.GetDataSize() > kMaxKeptBytes) batch_ = rocksdb::WriteBatch();
    batch_.Clear();
    status_ = rocksdb::Status::OK();
  }

  size_t bytes() const { return batch_.GetDataSize(); }

  void Put(std::string_view key, std::string_view value) { Note(batch_.Put(key, value)); }
  void Delete(std::string_view key) { Note(batch_.Delete(key)); }
  // An absent `record` deletes.
  void PutRecord(const SetName& set, uint32_t partition, ValueView key, const Record& record) {
    scratch_.clear();
    AppendStorageKey(set, partition, key, scratch_);
    record ? Put(scratch_, record.stored()) : Delete(scratch_);
  }

  rocksdb::Status WriteAndSync(rocksdb::DB& db) {
    rocksdb::WriteOptions options;
    options.sync = true;
    return status_.ok() ? db.Write(options, &batch_) : status_;
  }

 private:
  void Note(const rocksdb::Status& status) {
    if (!status.ok()) status_ = status;
  }

  rocksdb::WriteBatch batch_;
  rocksdb::Status status_;
  std::string scratch_;
};

}  // namespace perigee
