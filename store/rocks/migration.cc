#include "store/rocks/migration.h"

#include <lz4.h>

#include "store/rocks/changes.h"
#include "store/rocks/compaction.h"
#include "store/rocks/options.h"
#include "store/rocks/record_list.h"

namespace perigee {
namespace {

constexpr std::string_view kPackPrefix = kPastEveryRecord;

absl::Status DamagedPackError() { return Error(kDataCorrupt, "a pack of records is damaged"); }

absl::StatusOr<std::string> ListIn(std::string_view pack) {
  constexpr int32_t kMaxListBytes = 1 << 20;  // Far more than was ever packed.
  int32_t size = 0;
  if (pack.size() < sizeof size) return DamagedPackError();
  std::memcpy(&size, pack.data(), sizeof size);
  pack.remove_prefix(sizeof size);
  if (size <= 0 || size > kMaxListBytes) return DamagedPackError();
  std::string list(size, '\0');
  if (LZ4_decompress_safe(pack.data(), list.data(), static_cast<int>(pack.size()), size) != size) {
    return DamagedPackError();
  }
  return list;
}

// Adds to `changes` the pack's deletion, and those of its records that have not been replaced.
absl::Status Unpack(rocksdb::DB& db, std::string_view pack_key, std::string_view pack,
                    Changes& changes) {
  const std::string_view last_key = pack_key.substr(kPackPrefix.size());
  const std::string prefix(last_key.substr(0, StoredPrefix(last_key).size));
  if (prefix.empty()) return DamagedPackError();
  ASSIGN_OR_RETURN(const std::string list, ListIn(pack));
  RecordListReader reader(list);
  for (ListedRecord record; reader.Next(record);) {
    const std::string key = prefix + std::string(record.key);
    rocksdb::PinnableSlice newer;
    const rocksdb::Status found = db.Get({}, db.DefaultColumnFamily(), key, &newer);
    if (found.IsNotFound()) {
      changes.Put(key, record.stored);
    } else {
      RETURN_IF_ERROR(FromRocks(found));
    }
  }
  changes.Delete(pack_key);
  return reader.damaged() ? DamagedPackError() : absl::OkStatus();
}

// Unpacks some packs, from the key `next` on, in one write. It then sets `next` to where the next
// step starts, or clears it. An iterator for each step lets RocksDB delete files meanwhile.
absl::Status UnpackSome(rocksdb::DB& db, std::string& next) {
  constexpr size_t kStepBytes = 1 << 20;
  const rocksdb::Slice end(&kJournalPrefix, 1);
  // No range that was deleted held packs, so ignoring those ranges is right here too.
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator(ScanOptions(&end)));
  Changes changes;
  for (at->Seek(next); at->Valid() && changes.bytes() < kStepBytes; at->Next()) {
    RETURN_IF_ERROR(Unpack(db, at->key().ToStringView(), at->value().ToStringView(), changes));
  }
  RETURN_IF_ERROR(FromRocks(at->status()));
  next = at->Valid() ? at->key().ToString() : "";
  return FromRocks(changes.WriteAndSync(db));
}

}  // namespace

absl::Status MigrateFromFormat2(rocksdb::DB& db) {
  for (std::string next(kPackPrefix); !next.empty();) RETURN_IF_ERROR(UnpackSome(db, next));
  // This erases the replaced records, and the deleted ranges, which format 3 does not look for.
  return CompactEverything(db);
}

}  // namespace perigee
