#include "store/rocks/packs.h"

#include <algorithm>
#include <optional>

#include "store/rocks/cursors.h"
#include "store/rocks/options.h"

namespace perigee {
namespace {

// Reading or deleting one record handles this much.
constexpr size_t kPackBytes = 4096;

ListedRecord ListedOf(const PendingWrite* pending) {
  const Record& record = pending->write->after;
  return {record.key().encoded(), record.stored()};
}

rocksdb::ReadOptions Uncached() {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  return options;
}

// One page on its way into packs. The Read steps give false if the page is too sparse.
class Packing {
 public:
  explicit Packing(std::span<const PendingWrite* const> page)
      : page_(page), first_(ListedOf(page.front()).key), last_(ListedOf(page.back()).key) {
    AppendPartitionPrefix(*page[0]->write->set, page[0]->place.partition, prefix_);
    for (const PendingWrite* pending : page) page_bytes_ += ListedOf(pending).size();
  }

  absl::StatusOr<bool> ReadLoose(rocksdb::DB& db) {
    LooseCursor at(db, Uncached(), prefix_, first_, End());
    for (auto next = page_.begin(); at.record() != nullptr; at.Next()) {
      const ListedRecord& found = *at.record();
      while (ListedOf(*next).key < found.key) ++next;
      if (const std::string_view key = ListedOf(*next).key; key == found.key) {
        replaced_.push_back(key);
      } else {
        AppendToList(found, bystanders_);
        if (bystanders_.size() > page_bytes_ / 4) return false;
      }
    }
    RETURN_IF_ERROR(at.status());
    return true;
  }

  absl::StatusOr<bool> ReadPacks(rocksdb::DB& db) {
    PackCursor at(db, Uncached());
    old_records_.reserve(page_bytes_ + page_bytes_ / 8 + 2 * kPackBytes);
    for (at.SeekPack(prefix_, first_); at.record() != nullptr && at.record()->key <= last_;
         at.NextPack()) {
      old_keys_.emplace_back(at.pack_key());
      old_records_ += at.list();
      if (old_records_.size() > 4 * page_bytes_ + 2 * kPackBytes) return false;
    }
    RETURN_IF_ERROR(at.status());
    return true;
  }

  void DeleteLoose(Changes& changes) const {
    // Every read pays for the ranges that are in a write buffer, so they must be few.
    constexpr size_t kLeastRange = 256;
    if (replaced_.size() < kLeastRange) {
      for (const std::string_view key : replaced_) changes.Delete(prefix_ + std::string(key));
      return;
    }
    changes.DeleteRange(prefix_ + std::string(first_), prefix_ + End());
    RecordListReader list(bystanders_);
    for (ListedRecord record; list.Next(record);) {
      changes.Put(prefix_ + std::string(record.key), record.stored);
    }
  }

  void WritePacks(Changes& changes) {
    RecordListReader old(old_records_);
    ListedRecord kept;
    bool more = old.Next(kept);
    for (const PendingWrite* pending : page_) {
      const ListedRecord record = ListedOf(pending);
      for (; more && kept.key <= record.key; more = old.Next(kept)) {
        if (kept.key != record.key) Append(kept, changes);
      }
      Append(record, changes);
    }
    for (; more; more = old.Next(kept)) Append(kept, changes);
    Seal(changes);
    for (const std::string& key : old_keys_) {
      if (!std::ranges::binary_search(new_keys_, key)) changes.Delete(key);
    }
  }

 private:
  std::string End() const { return std::string(last_) + '\0'; }

  void Append(ListedRecord record, Changes& changes) {
    if (list_.size() >= kPackBytes) Seal(changes);
    AppendToList(record, list_);
    list_last_ = record.key;
  }
  void Seal(Changes& changes) {
    changes.PutPack(new_keys_.emplace_back(kPackPrefix + prefix_).append(list_last_), list_);
    list_.clear();
  }

  const std::span<const PendingWrite* const> page_;
  const std::string_view first_;
  const std::string_view last_;
  std::string prefix_;
  size_t page_bytes_ = 0;

  std::vector<std::string_view> replaced_;  // The page's keys that have loose records.
  std::string bystanders_;                  // A list of the other loose records among them.
  std::vector<std::string> old_keys_;       // Of the packs that the page overlaps.
  std::string old_records_;                 // Those packs, as one list.

  std::vector<std::string> new_keys_;
  std::string list_;  // For the next pack.
  std::string_view list_last_;
};

bool OfOnePartition(const PendingWrite& a, const PendingWrite& b) {
  return a.place.partition == b.place.partition && *a.write->set == *b.write->set;
}

}  // namespace

absl::Status Packs::Load() {
  rocksdb::ReadOptions options = Uncached();
  options.total_order_seek = true;
  const rocksdb::Slice upper_bound(&kJournalPrefix, 1);
  options.iterate_upper_bound = &upper_bound;
  const std::unique_ptr<rocksdb::Iterator> at(db_.NewIterator(options));
  for (at->Seek({&kPackPrefix, 1}); at->Valid();) {
    const StoredPrefix prefix(at->key().ToStringView().substr(1));
    if (prefix.size == 0) return DamagedPackError();
    const SetName& set = *sets_.insert(prefix.name()).first;
    at->Seek(kPackPrefix + NamespacePrefix(set.ns) + set.set + '\1');
  }
  return FromRocks(at->status());
}

bool Packs::MayHold(const SetName& set) const {
  const std::lock_guard lock(mutex_);
  return sets_.contains(set);
}

std::vector<SetName> Packs::Sets() const {
  const std::lock_guard lock(mutex_);
  return {sets_.begin(), sets_.end()};
}

absl::StatusOr<bool> Packs::Add(std::span<const PendingWrite* const> page, Changes& changes) {
  const SetName& set = *page.front()->write->set;
  Packing packing(page);
  absl::StatusOr<bool> dense = packing.ReadLoose(db_);
  if (dense.value_or(false) && MayHold(set)) dense = packing.ReadPacks(db_);
  if (!dense.value_or(false)) return dense;
  packing.DeleteLoose(changes);
  packing.WritePacks(changes);
  const std::lock_guard lock(mutex_);
  sets_.insert(set);
  return true;
}

absl::Status Packs::Remove(std::span<const PendingWrite* const> writes, Changes& changes) const {
  std::optional<PackCursor> at;
  for (size_t next = 0; next < writes.size();) {
    const PendingWrite& first = *writes[next];
    const auto key_at = [&](size_t i) { return writes[i]->write->key().encoded(); };
    // Whether there is a next write in this partition, and its key is no greater than `key`.
    const auto next_is_within = [&](std::string_view key) {
      return next < writes.size() && OfOnePartition(first, *writes[next]) && key_at(next) <= key;
    };
    std::string prefix;
    AppendPartitionPrefix(*first.write->set, first.place.partition, prefix);
    const bool packed = MayHold(*first.write->set);
    if (packed) {
      if (!at) at.emplace(db_, rocksdb::ReadOptions());
      at->SeekPack(prefix, key_at(next));
      RETURN_IF_ERROR(at->status());
    }
    if (!packed || at->record() == nullptr) {
      while (next_is_within(kPastEveryKey)) ++next;
      continue;
    }

    std::string rest;
    bool removed = false;
    RecordListReader list(at->list());
    for (ListedRecord record; list.Next(record);) {
      bool leaves = false;
      for (; next_is_within(record.key); ++next) leaves = key_at(next) == record.key;
      if (!leaves) AppendToList(record, rest);
      removed |= leaves;
    }
    if (list.damaged()) return DamagedPackError();
    while (next_is_within(at->pack_key().substr(sizeof kPackPrefix + prefix.size()))) ++next;
    if (removed) changes.PutPack(at->pack_key(), rest);
  }
  return absl::OkStatus();
}

}  // namespace perigee
