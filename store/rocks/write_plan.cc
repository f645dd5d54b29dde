#include "store/rocks/write_plan.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <utility>

namespace perigee {
namespace {

std::pair<uint64_t, uint32_t> SetAndPartition(const PendingWrite& pending) {
  return {pending.set_hash, pending.place.partition};
}

// Sets may come in any order, so their hashes do for names.
bool Precedes(const PendingWrite* a, const PendingWrite* b) {
  if (SetAndPartition(*a) != SetAndPartition(*b)) return SetAndPartition(*a) < SetAndPartition(*b);
  return a->write->key().encoded() < b->write->key().encoded();
}

// The writes from the first on that look like a scan's: of one group and set, and in key order.
std::span<const PendingWrite> FirstRun(std::span<const PendingWrite> writes) {
  size_t size = 1;
  while (size < writes.size() && writes[size].write->joins_previous &&
         writes[size].write->set == writes[0].write->set &&
         writes[size].place.partition == writes[0].place.partition &&
         Precedes(&writes[size - 1], &writes[size])) {
    ++size;
  }
  return writes.first(size);
}

// Whether the key may be in a pack, and may not stay there.
bool Leaves(const Write& write) { return Packs::Lasts(write.before) && !Packs::Lasts(write.after); }

// One that leaves is always made loose, for a reader that has just missed it in the journal and
// would then miss it in its pack. A large record would only have its bytes written twice.
bool SuitsJournal(const Write& write) {
  constexpr size_t kMaxJournaledBytes = 16 << 10;
  return write.after && !Leaves(write) && write.after.stored().size() <= kMaxJournaledBytes;
}

}  // namespace

absl::StatusOr<Journal::Step> WritePlan::Make(std::span<const PendingWrite> writes,
                                              Changes& changes) {
  constexpr size_t kLargeCommit = 32;
  for (auto* list : {&leaving_, &scattered_, &journaled_, &loose_}) list->clear();

  absl::flat_hash_set<std::pair<uint64_t, uint32_t>> packs_changed;
  for (const PendingWrite& pending : writes) {
    if (!Leaves(*pending.write)) continue;
    leaving_.push_back(&pending);
    packs_changed.insert(SetAndPartition(pending));
  }
  std::ranges::sort(leaving_, Precedes);
  RETURN_IF_ERROR(packs_.Remove(leaving_, changes));

  SetFinder find_set = journal_.set_finder();
  for (std::span<const PendingWrite> rest = writes; !rest.empty();) {
    const std::span<const PendingWrite> run = FirstRun(rest);
    rest = rest.subspan(run.size());
    if (run.size() < Packs::kLeastRecords) {
      for (const PendingWrite& pending : run) scattered_.push_back(&pending);
      continue;
    }
    for (const PendingWrite& pending : run) {
      if (journal_.Holds(pending, find_set)) journaled_.push_back(&pending);
    }
    if (packs_changed.insert(SetAndPartition(run[0])).second) {
      RETURN_IF_ERROR(Pack(run, changes));
    } else {
      for (const PendingWrite& pending : run) loose_.push_back(&pending);
    }
  }

  for (const PendingWrite* pending : scattered_) {
    const bool journaled = (scattered_.size() >= kLargeCommit && SuitsJournal(*pending->write)) ||
                           journal_.Holds(*pending, find_set);
    if (journaled) journaled_.push_back(pending);
    if (!journaled || Leaves(*pending->write)) loose_.push_back(pending);
  }
  const Journal::Step step = journal_.Prepare(journaled_, 0, changes);

  // RocksDB inserts fastest in key order, which what came from a scan has already.
  std::sort(std::ranges::is_sorted_until(loose_, Precedes), loose_.end(), Precedes);
  for (const PendingWrite* pending : loose_) {
    const Write& write = *pending->write;
    changes.PutLoose(*write.set, pending->place.partition, write.key(), write.after);
  }
  return step;
}

absl::Status WritePlan::Pack(std::span<const PendingWrite> page, Changes& changes) {
  packed_.clear();
  for (const PendingWrite& pending : page) {
    (Packs::Suits(pending.write->after) ? packed_ : loose_).push_back(&pending);
  }
  // A job that is giving way to calls has pages up to this size. Packing would hold those calls up.
  constexpr size_t kSmallPage = 128;
  bool packed = false;
  if (page.size() > kSmallPage && packed_.size() >= Packs::kLeastRecords) {
    ASSIGN_OR_RETURN(packed, packs_.Add(packed_, changes));
  }
  if (!packed) loose_.insert(loose_.end(), packed_.begin(), packed_.end());
  return absl::OkStatus();
}

}  // namespace perigee
