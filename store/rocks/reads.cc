#include "store/rocks/reads.h"

#include <rocksdb/snapshot.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "store/conditions.h"
#include "store/rocks/cursors.h"
#include "store/rocks/options.h"

namespace perigee {
namespace {

struct WantedRecord {
  uint32_t partition;
  ValueView key;
  Record* record;
};

absl::Status ReadLooseRecords(rocksdb::DB& db, const rocksdb::ReadOptions& options,
                              const SetName& set, std::span<const WantedRecord> wanted) {
  // As many as RocksDB looks up together. Each holds a block meanwhile.
  const size_t at_a_time = std::min<size_t>(wanted.size(), 32);
  std::vector<std::string> keys(at_a_time);
  std::vector<rocksdb::Slice> slices(at_a_time);
  std::vector<rocksdb::PinnableSlice> stored(at_a_time);
  std::vector<rocksdb::Status> statuses(at_a_time);
  while (!wanted.empty()) {
    const size_t count = std::min(wanted.size(), at_a_time);
    for (size_t i = 0; i < count; ++i) {
      keys[i].clear();
      AppendStorageKey(set, wanted[i].partition, wanted[i].key, keys[i]);
      slices[i] = keys[i];
      stored[i].Reset();
    }
    db.MultiGet(options, db.DefaultColumnFamily(), count, slices.data(), stored.data(),
                statuses.data(), /*sorted_input=*/true);
    for (size_t i = 0; i < count; ++i) {
      if (statuses[i].IsNotFound()) continue;
      RETURN_IF_ERROR(FromRocks(statuses[i]));
      ASSIGN_OR_RETURN(*wanted[i].record,
                       Record::FromStored(wanted[i].key, stored[i].ToStringView()));
    }
    wanted = wanted.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status ReadPackedRecords(rocksdb::DB& db, const rocksdb::ReadOptions& options,
                               const SetName& set, std::span<const WantedRecord> wanted) {
  PackCursor packs(db, options);
  std::string prefix;
  for (const auto& [partition, key, record] : wanted) {
    prefix.clear();
    AppendPartitionPrefix(set, partition, prefix);
    packs.Seek(prefix, key.encoded());
    RETURN_IF_ERROR(packs.status());
    if (packs.record() == nullptr || packs.record()->key != key.encoded()) continue;
    ASSIGN_OR_RETURN(*record, Record::FromStored(key, packs.record()->stored));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadRecords(const Tiers& tiers, const SetName& set, std::span<const ValueView> keys,
                         std::span<Record> records) {
  // The clock comes first, or a record that is given longer to live meanwhile could seem expired.
  Liveness live(NowMillis());
  tiers.journal.Find(set, keys, records);
  std::vector<WantedRecord> wanted;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!records[i]) wanted.push_back({PartitionOf(keys[i]), keys[i], &records[i]});
  }
  if (!wanted.empty()) {
    std::ranges::sort(wanted, {}, [](const WantedRecord& one) {
      return std::pair(one.partition, one.key.encoded());
    });
    // One snapshot, since records move between their keys and packs.
    rocksdb::ManagedSnapshot snapshot(&tiers.db);
    rocksdb::ReadOptions options;
    options.snapshot = snapshot.snapshot();
    RETURN_IF_ERROR(ReadLooseRecords(tiers.db, options, set, wanted));
    std::erase_if(wanted, [](const WantedRecord& one) { return static_cast<bool>(*one.record); });
    if (!wanted.empty() && tiers.packs.MayHold(set)) {
      RETURN_IF_ERROR(ReadPackedRecords(tiers.db, options, set, wanted));
    }
  }
  for (Record& record : records.first(keys.size())) {
    if (!live(record)) record = {};
  }
  return absl::OkStatus();
}

// A cursor is the least encoded key that the next page may hold.
absl::StatusOr<ScanPage> ScanRecords(const Tiers& tiers, const SetName& set, uint32_t partition,
                                     const std::string& cursor, size_t limit) {
  Liveness live(NowMillis());
  std::vector<Record> journaled = tiers.journal.RecordsOf(set, partition, cursor);
  rocksdb::ManagedSnapshot snapshot(&tiers.db);
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.snapshot();
  options.fill_cache = false;
  std::string prefix;
  AppendPartitionPrefix(set, partition, prefix);
  LooseCursor loose(tiers.db, options, prefix, cursor, kPastEveryKey);
  std::optional<PackCursor> packs;
  if (tiers.packs.MayHold(set)) packs.emplace(tiers.db, options).Seek(prefix, cursor);

  ScanPage page;
  auto next = journaled.begin();
  for (size_t seen = 0, bytes = 0;; ++seen) {
    const ListedRecord* const packed = packs ? packs->record() : nullptr;
    const std::string_view keys[] = {
        next != journaled.end() ? next->key().encoded() : kPastEveryKey,
        loose.record() != nullptr ? loose.record()->key : kPastEveryKey,
        packed != nullptr ? packed->key : kPastEveryKey};
    const std::string_view key = *std::ranges::min_element(keys);
    page.last = key == kPastEveryKey;
    if (page.last || (seen > 0 && seen >= limit) || bytes > Store::kMaxPageBytes) {
      page.cursor = key;
      break;
    }
    const bool in_journal = keys[0] == key;
    const bool is_loose = keys[1] == key;
    const bool is_packed = keys[2] == key;

    Record record;
    if (in_journal) {
      record = std::move(*next++);
    } else if (!IsWellFormed(key)) {
      return Error(kDataCorrupt, "a stored key is damaged");
    } else {
      const std::string_view stored = (is_loose ? loose.record() : packed)->stored;
      ASSIGN_OR_RETURN(record, Record::FromStored(ValueView(key), stored));
    }
    if (is_loose) loose.Next();
    if (is_packed && packs) packs->Next();
    if (!live(record)) continue;
    bytes += record.stored().size();
    page.records.push_back(std::move(record));
  }
  RETURN_IF_ERROR(loose.status());
  if (packs) RETURN_IF_ERROR(packs->status());
  return page;
}

}  // namespace perigee
