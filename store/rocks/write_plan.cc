#include "store/rocks/write_plan.h"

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

// A large record would only have its bytes written twice.
bool SuitsJournal(const Write& write) {
  constexpr size_t kMaxJournaledBytes = 16 << 10;
  return write.after && write.after.stored().size() <= kMaxJournaledBytes;
}

}  // namespace

Journal::Step WritePlan::Make(std::span<const PendingWrite> writes, Changes& changes) {
  constexpr size_t kLeastRun = 16;
  constexpr size_t kLargeCommit = 32;
  for (auto* list : {&scattered_, &journaled_, &direct_}) list->clear();

  SetFinder find_set = journal_.set_finder();
  for (std::span<const PendingWrite> rest = writes; !rest.empty();) {
    const std::span<const PendingWrite> run = FirstRun(rest);
    rest = rest.subspan(run.size());
    for (const PendingWrite& pending : run) {
      if (run.size() < kLeastRun) {
        scattered_.push_back(&pending);
      } else {
        (journal_.Holds(pending, find_set) ? journaled_ : direct_).push_back(&pending);
      }
    }
  }
  for (const PendingWrite* pending : scattered_) {
    const bool journaled = (scattered_.size() >= kLargeCommit && SuitsJournal(*pending->write)) ||
                           journal_.Holds(*pending, find_set);
    (journaled ? journaled_ : direct_).push_back(pending);
  }
  const Journal::Step step = journal_.Prepare(journaled_, 0, changes);

  // RocksDB inserts fastest in key order, which what came from a scan has already.
  std::sort(std::ranges::is_sorted_until(direct_, Precedes), direct_.end(), Precedes);
  for (const PendingWrite* pending : direct_) {
    const Write& write = *pending->write;
    changes.PutRecord(*write.set, pending->place.partition, write.key(), write.after);
  }
  return step;
}

}  // namespace perigee
