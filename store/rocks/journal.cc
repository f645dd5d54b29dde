#include "store/rocks/journal.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "store/conditions.h"
#include "store/rocks/options.h"
#include "store/rocks/record_list.h"

namespace perigee {
namespace {

absl::Status DamagedJournalError() { return Error(kDataCorrupt, "the journal is damaged"); }

Record DeletionOf(ValueView key) { return {key, {.expires = 1}, MapView()}; }

}  // namespace

absl::Status Journal::Load(rocksdb::DB& db) {
  const std::unique_ptr<rocksdb::Iterator> at(db.NewIterator(ScanOptions()));
  at->Seek(CheckpointKey(0));
  for (uint32_t partition = 0; partition < kPartitions && at->Valid(); ++partition) {
    if (at->key() != CheckpointKey(partition)) continue;
    if (!absl::SimpleAtoi(at->value().ToString(), &partitions_[partition].first_entry)) {
      return DamagedJournalError();
    }
    at->Next();
  }
  // The turn is where the numbers fall, having risen or stayed from one checkpoint to the next.
  for (uint32_t partition = 1; partition < kPartitions; ++partition) {
    if (partitions_[partition].first_entry < partitions_[partition - 1].first_entry) {
      turn_ = partition;
    }
  }
  first_entry_ = partitions_[turn_].first_entry;
  for (next_entry_ = first_entry_; at->Valid(); at->Next(), ++next_entry_) {
    if (at->key() != JournalKey(next_entry_)) return DamagedJournalError();
    RETURN_IF_ERROR(LoadEntry(next_entry_, at->value().ToStringView()));
  }
  return FromRocks(at->status());
}

absl::Status Journal::LoadEntry(uint64_t number, std::string_view entry) {
  RecordListReader list(entry);
  IndexedSet* set = nullptr;
  for (ListedRecord listed; list.Next(listed);) {
    const StoredPrefix prefix(listed.key);
    const ValueView key(listed.key.substr(prefix.size));
    if (prefix.size == 0 || !IsWellFormed(key.encoded())) return DamagedJournalError();
    if (number < partitions_[prefix.partition].first_entry) continue;
    if (set == nullptr || set->name.set != prefix.set || set->name.ns != prefix.ns) {
      set = &records_.FindOrAddSet(prefix.name());
    }
    ASSIGN_OR_RETURN(const Record record, Record::FromStored(key, listed.stored));
    Keep(*set, KeyPlace(key), record);
  }
  return list.damaged() ? DamagedJournalError() : absl::OkStatus();
}

void Journal::Find(const SetName& set, std::span<const ValueView> keys, std::span<Record> records) {
  IndexedSet* const indexed = records_.FindSet(set);
  for (size_t i = 0; indexed != nullptr && i < keys.size(); ++i) {
    const KeyPlace place(keys[i]);
    const std::lock_guard lock(records_.LockOf(place.partition));
    if (const RecordTable::Slot* slot = indexed->Find(place, keys[i])) records[i] = slot->record;
  }
}

std::vector<Record> Journal::RecordsOf(const SetName& set, uint32_t partition,
                                       std::string_view begin) {
  std::vector<Record> records;
  if (const IndexedSet* indexed = records_.FindSet(set)) {
    const std::lock_guard lock(records_.LockOf(partition));
    records.reserve(indexed->tables[partition].size());
    indexed->tables[partition].Walk(0, [&](const RecordTable::Slot& slot) {
      if (slot.record.key().encoded() >= begin) records.push_back(slot.record);
      return true;
    });
  }
  std::ranges::sort(records, {}, [](const Record& record) { return record.key().encoded(); });
  return records;
}

std::vector<JournaledRecord> Journal::AllRecords() const {
  std::vector<JournaledRecord> records;
  for (const IndexedSet* set : records_.Sets()) {
    for (const RecordTable& table : set->tables) {
      table.Walk(0, [&](const RecordTable::Slot& slot) {
        records.push_back({&set->name, slot.record});
        return true;
      });
    }
  }
  return records;
}

std::vector<SetName> Journal::Sets() const {
  const std::vector<IndexedSet*> sets = records_.Sets();
  std::vector<SetName> names(sets.size());
  std::ranges::transform(sets, names.begin(), &IndexedSet::name);
  return names;
}

bool Journal::Holds(const PendingWrite& pending, SetFinder& find_set) const {
  if (partitions_[pending.place.partition].record_bytes == 0) return false;
  IndexedSet* const set = find_set(pending.write->set);
  return set != nullptr && set->Find(pending.place, pending.write->key()) != nullptr;
}

Journal::Step Journal::Prepare(std::span<const PendingWrite* const> writes,
                               uint32_t least_checkpoints, Changes& changes) {
  Step step{.writes = writes, .first_entry = first_entry_};
  size_t record_bytes = record_bytes_;
  for (; step.checkpoints < kPartitions; ++step.checkpoints) {
    const bool earned = unpaid_bytes_ >= (step.checkpoints + 1) * bytes_per_checkpoint();
    if (!earned && record_bytes <= memory_bytes_ && step.checkpoints >= least_checkpoints) break;
    const uint32_t partition = (turn_ + step.checkpoints) % kPartitions;
    AddCheckpoint(partition, changes);
    record_bytes -= partitions_[partition].record_bytes;
    step.first_entry = step.checkpoints + 1 == kPartitions
                           ? next_entry_
                           : partitions_[(partition + 1) % kPartitions].first_entry;
  }
  for (uint64_t number = first_entry_; number < step.first_entry; ++number) {
    changes.Delete(JournalKey(number));
  }
  if (writes.empty()) return step;

  std::string key;
  entry_.clear();
  for (const PendingWrite* pending : writes) {
    const Write& write = *pending->write;
    key.clear();
    AppendStorageKey(*write.set, pending->place.partition, write.key(), key);
    if (write.after) {
      AppendToList({key, write.after.stored()}, entry_);
    } else {
      AppendToList({key, DeletionOf(write.key()).stored()}, entry_);
    }
  }
  changes.Put(JournalKey(next_entry_), entry_);
  constexpr size_t kLeastEntryBytes = 4096;  // Bounds the number of entries.
  step.entry_bytes = std::max(entry_.size(), kLeastEntryBytes);
  if (entry_.capacity() > memory_bytes_ / 8) std::string().swap(entry_);
  return step;
}

void Journal::AddCheckpoint(uint32_t partition, Changes& changes) {
  changes.Put(CheckpointKey(partition), std::to_string(next_entry_));
  if (partitions_[partition].record_bytes == 0) return;
  Liveness live;
  const Record absent;
  for (const IndexedSet* set : records_.Sets()) {
    if (set->tables[partition].size() == 0) continue;
    for (const Record& record : RecordsOf(set->name, partition, "")) {
      changes.PutRecord(set->name, partition, record.key(), live(record) ? record : absent);
    }
  }
}

void Journal::Complete(const Step& step) {
  for (uint32_t i = 0; i < step.checkpoints; ++i, turn_ = (turn_ + 1) % kPartitions) {
    const Partition done = std::exchange(partitions_[turn_], {.first_entry = next_entry_});
    if (done.record_bytes == 0) continue;
    record_bytes_ -= done.record_bytes;
    for (IndexedSet* set : records_.Sets()) {
      std::vector<RecordTable::Slot> freed;  // Outside the lock.
      const std::lock_guard lock(records_.LockOf(turn_));
      freed = set->tables[turn_].Clear();
    }
  }
  unpaid_bytes_ -= std::min(unpaid_bytes_, step.checkpoints * bytes_per_checkpoint());
  unpaid_bytes_ += step.entry_bytes;
  first_entry_ = step.first_entry;
  if (step.writes.empty()) return;

  constexpr size_t kAhead = 8;
  ++next_entry_;
  SetFinder find_set(records_);
  for (size_t i = 0; i < step.writes.size(); ++i) {
    const Write& write = *step.writes[i]->write;
    IndexedSet* set = find_set(write.set);
    if (set == nullptr) set = &records_.FindOrAddSet(*write.set);
    if (i + kAhead < step.writes.size()) set->PrefetchSlot(step.writes[i + kAhead]->place);
    if (write.after) {
      Keep(*set, step.writes[i]->place, write.after);
    } else {
      Keep(*set, step.writes[i]->place, DeletionOf(write.key()));
    }
  }
}

void Journal::Keep(IndexedSet& set, KeyPlace place, const Record& record) {
  size_t& partition_bytes = partitions_[place.partition].record_bytes;
  record_bytes_ -= partition_bytes;
  partition_bytes += MemoryCostOf(record);
  RecordTable& table = set.tables[place.partition];
  const std::lock_guard lock(records_.LockOf(place.partition));
  if (RecordTable::Slot* slot = set.Find(place, record.key())) {
    partition_bytes -= MemoryCostOf(slot->record);
    table.Replace(*slot, record);
  } else {
    table.Insert(set.RankOf(place), record);
  }
  record_bytes_ += partition_bytes;
}

}  // namespace perigee
