#include "store/rocks/reads.h"

#include <algorithm>
#include <vector>

#include "store/conditions.h"
#include "store/rocks/options.h"

namespace perigee {
namespace {

struct WantedRecord {
  uint32_t partition;
  ValueView key;
  Record* record;
};

// `wanted` are in key order.
absl::Status GetRecords(rocksdb::DB& db, const SetName& set, std::span<const WantedRecord> wanted) {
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
    db.MultiGet({}, db.DefaultColumnFamily(), count, slices.data(), stored.data(), statuses.data(),
                /*sorted_input=*/true);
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

}  // namespace

absl::Status ReadRecords(Journal& journal, rocksdb::DB& db, const SetName& set,
                         std::span<const ValueView> keys, std::span<Record> records) {
  // The clock comes first, or a record that is given longer to live meanwhile could seem expired.
  Liveness live(NowMillis());
  journal.Find(set, keys, records);
  std::vector<WantedRecord> wanted;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!records[i]) wanted.push_back({PartitionOf(keys[i]), keys[i], &records[i]});
  }
  std::ranges::sort(wanted, {}, [](const WantedRecord& one) {
    return std::pair(one.partition, one.key.encoded());
  });
  RETURN_IF_ERROR(GetRecords(db, set, wanted));
  for (Record& record : records.first(keys.size())) {
    if (!live(record)) record = {};
  }
  return absl::OkStatus();
}

// A cursor is the least encoded key that the next page may hold.
absl::StatusOr<ScanPage> ScanRecords(Journal& journal, rocksdb::DB& db, const SetName& set,
                                     uint32_t partition, const std::string& cursor, size_t limit) {
  Liveness live(NowMillis());
  std::vector<Record> journaled = journal.RecordsOf(set, partition, cursor);
  std::string prefix;
  AppendPartitionPrefix(set, partition, prefix);
  const std::string end = prefix + std::string(kPastEveryKey);
  const rocksdb::Slice upper_bound(end);
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator(ScanOptions(&upper_bound)));
  at->Seek(prefix + cursor);

  ScanPage page;
  auto next = journaled.begin();
  for (size_t seen = 0, bytes = 0;; ++seen) {
    const std::string_view journal_key =
        next != journaled.end() ? next->key().encoded() : kPastEveryKey;
    const std::string_view own_key =
        at->Valid() ? at->key().ToStringView().substr(prefix.size()) : kPastEveryKey;
    const std::string_view key = std::min(journal_key, own_key);
    page.last = key == kPastEveryKey;
    if (page.last || (seen > 0 && seen >= limit) || bytes > Store::kMaxPageBytes) {
      page.cursor = key;
      break;
    }
    const bool has_own_key = own_key == key;

    Record record;
    if (journal_key == key) {
      record = std::move(*next++);
    } else if (!IsWellFormed(key)) {
      return Error(kDataCorrupt, "a stored key is damaged");
    } else {
      ASSIGN_OR_RETURN(record, Record::FromStored(ValueView(key), at->value().ToStringView()));
    }
    if (has_own_key) at->Next();
    if (!live(record)) continue;
    bytes += record.stored().size();
    page.records.push_back(std::move(record));
  }
  RETURN_IF_ERROR(FromRocks(at->status()));
  return page;
}

absl::StatusOr<std::vector<std::string>> FindSets(const Journal& journal, rocksdb::DB& db,
                                                  const std::string& ns) {
  const std::string prefix = NamespacePrefix(ns);
  const std::string end = ns + '\1';
  const rocksdb::Slice upper_bound(end);
  std::vector<std::string> sets;
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator(ScanOptions(&upper_bound)));
  for (at->Seek(prefix); at->Valid(); at->Seek(prefix + sets.back() + '\1')) {
    const std::string_view rest = at->key().ToStringView().substr(prefix.size());
    sets.emplace_back(rest.substr(0, rest.find('\0')));
  }
  RETURN_IF_ERROR(FromRocks(at->status()));
  // The journal forgets no set, so one whose records have left it meanwhile is still found.
  for (const SetName& name : journal.Sets()) {
    if (name.ns == ns) sets.push_back(name.set);
  }
  std::ranges::sort(sets);
  sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
  return sets;
}

}  // namespace perigee
