#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/memory/record_index.h"
#include "store/rocks/changes.h"
#include "store/rocks/pending_write.h"

namespace perigee {

struct JournaledRecord {
  const SetName* set;  // Lasts as long as the journal.
  Record record;
};

// The scattered writes of a large commit, stored together as one RocksDB entry and kept in memory.
// A checkpoint writes the last state of one partition's records under their keys, in order, and
// forgets them. The partitions take turns, a few with each commit, so that none waits long. An
// entry is deleted once every partition has had a checkpoint since.
//
// While the journal holds a key, every write to that key must go to the journal too. It holds a
// deletion as a record that has expired.
class Journal {
 public:
  // The records that it keeps in memory take about `memory_bytes` at most.
  explicit Journal(size_t memory_bytes) : memory_bytes_(memory_bytes) {}
  // Reads the entries that an earlier process left. Comes before any other call.
  absl::Status Load(rocksdb::DB& db);

  // These three are thread-safe. What they do not give is right in any later read of RocksDB.
  //
  // Sets `records[i]` if it holds `keys[i]`.
  void Find(const SetName& set, std::span<const ValueView> keys, std::span<Record> records);
  // In key order, from the encoded key `begin` on.
  std::vector<Record> RecordsOf(const SetName& set, uint32_t partition, std::string_view begin);
  // Those that it holds records of, and some that it did.
  std::vector<SetName> Sets() const;

  // The rest are for the one thread that writes, or for another while that one is kept waiting.
  std::vector<JournaledRecord> AllRecords() const;
  bool empty() const { return first_entry_ == next_entry_; }
  bool Holds(const PendingWrite& pending, SetFinder& find_set) const;
  SetFinder set_finder() const { return SetFinder(records_); }

  // What one commit does to the journal.
  struct Step {
    std::span<const PendingWrite* const> writes;
    uint32_t checkpoints = 0;
    uint64_t first_entry = 0;
    size_t entry_bytes = 0;
  };
  // Adds an entry for `writes`, if there are any, and the checkpoints that are due, but at least
  // `least_checkpoints`. Newer states of their records must be added to `changes` after this.
  Step Prepare(std::span<const PendingWrite* const> writes, uint32_t least_checkpoints,
               Changes& changes);
  // Once those changes have been made.
  void Complete(const Step& step);

 private:
  absl::Status LoadEntry(uint64_t number, std::string_view entry);
  void Keep(IndexedSet& set, KeyPlace place, const Record& record);
  void AddCheckpoint(uint32_t partition, Changes& changes);
  // Entries of this size earn a checkpoint. The longer a round takes, the more updates it saves.
  size_t bytes_per_checkpoint() const { return 4 * memory_bytes_ / kPartitions; }

  const size_t memory_bytes_;
  RecordIndex records_;

  // The writer's own.
  struct Partition {
    uint64_t first_entry = 0;  // Earlier entries' records of this partition are void.
    size_t record_bytes = 0;
  };
  std::array<Partition, kPartitions> partitions_{};
  uint32_t turn_ = 0;  // The partition whose checkpoint is next.
  size_t record_bytes_ = 0;
  size_t unpaid_bytes_ = 0;  // Of entries, towards the next checkpoint.
  uint64_t first_entry_ = 0;
  uint64_t next_entry_ = 0;
  std::string entry_;
};

}  // namespace perigee
