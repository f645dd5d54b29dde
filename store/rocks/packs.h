#pragma once

#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "store/rocks/changes.h"
#include "store/rocks/pending_write.h"

namespace perigee {

// Neighbouring records in one RocksDB value, whose cost is mostly per entry and not per byte. A job
// leaves its pages so. A partition's packs do not overlap, and each is under a key no less than its
// last record's.
//
// A later write to a packed key is made loose, over the pack. Were that record to be deleted or to
// expire, the packed one would come back. So only a key whose record lasts may be in a pack.
//
// Add and Remove are for the one thread that writes. They read the database, so one Changes takes
// only one of them for a set's partition, and before any other change to its records.
class Packs {
 public:
  // Fewer writes than this are not worth reading what is there.
  static constexpr size_t kLeastRecords = 16;

  static bool Lasts(const Record& record) { return record && record.expires() == 0; }
  // A larger record's cost is in its bytes.
  static bool Suits(const Record& record) {
    return Lasts(record) && record.stored().size() <= 1024;
  }

  explicit Packs(rocksdb::DB& db) : db_(db) {}
  // Comes before any other call.
  absl::Status Load();

  // False only if no snapshot taken before this call has packs of the set. Thread-safe.
  bool MayHold(const SetName& set) const;
  std::vector<SetName> Sets() const;  // Those that MayHold. Thread-safe.

  // Packs writes that suit, of one set and partition and in key order. Does nothing and gives false
  // if too many other records lie between them.
  absl::StatusOr<bool> Add(std::span<const PendingWrite* const> page, Changes& changes);
  // Takes these keys out of their packs. Those of a set's partition are adjacent and in order.
  absl::Status Remove(std::span<const PendingWrite* const> writes, Changes& changes) const;

 private:
  rocksdb::DB& db_;
  mutable std::mutex mutex_;
  std::set<SetName> sets_;
};

}  // namespace perigee
