#include "store/memory/memory_store.h"

#include <absl/container/inlined_vector.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <optional>

#include "base/periodic_task.h"
#include "store/conditions.h"
#include "store/memory/capacity.h"
#include "store/memory/record_index.h"

namespace perigee {
namespace {

// The allocator rounds a size up to one of four steps between two powers of two.
int64_t BytesOf(const Record& record) {
  if (!record) return 0;
  const size_t bytes = MemoryCostOf(record);
  const size_t step = std::bit_floor(bytes) / 4;
  return static_cast<int64_t>((bytes + step - 1) & ~(step - 1));
}

class MemoryStore final : public Store {
 public:
  explicit MemoryStore(const StoreOptions& options) : capacity_(options) {}

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    index_.Read(set, keys, records);
    done(absl::OkStatus());
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    Committer committer(index_, capacity_);
    for (size_t first = 0; first < writes.size();) {
      const std::span<Write> group = GroupAt(writes, first);
      committer.Commit(group);
      first += group.size();
    }
    if (committer.wrote_ttl()) {
      std::call_once(sweeper_started_, [this] { sweeper_.emplace([this] { return Sweep(); }); });
    }
    done();
  }

  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    uint64_t from = 0;
    if (split.partition >= kPartitions || (!cursor.empty() && cursor.size() != sizeof from)) {
      done(BadScanPositionError());
      return;
    }
    std::memcpy(&from, cursor.data(), cursor.size());
    done(PageFrom(set, split.partition, from, limit));
  }

  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    std::vector<std::string> names;
    for (const IndexedSet* set : index_.Sets()) {
      if (set->name.ns == ns) names.push_back(set->name.set);
    }
    std::ranges::sort(names);
    done(std::move(names));
  }

 private:
  // The state of one call to Commit.
  class Committer {
   public:
    Committer(RecordIndex& index, Capacity& capacity) : index_(index), capacity_(capacity) {}

    void Commit(std::span<Write> group) {
      const KeyPlace place(group[0].key());
      const std::lock_guard lock(index_.LockOf(place.partition));
      if (group.size() == 1) {
        RecordTable::Slot* slot = Find(group[0], place);
        group[0].status = Check(group[0], slot);
        if (group[0].status.ok()) {
          group[0].status = capacity_.Take(GrowthOf(group[0], slot), IsLastingState(group[0]));
        }
        if (group[0].status.ok()) Apply(group[0], place, slot);
        return;
      }

      places_.clear();
      int64_t growth = 0;
      int64_t users_growth = 0;
      const bool holds = CheckGroup(group, [&](size_t i) {
        places_.emplace_back(group[i].key());
        if (places_[i].partition != place.partition) return MixedGroupError();
        const RecordTable::Slot* slot = Find(group[i], places_[i]);
        const int64_t bytes = GrowthOf(group[i], slot);
        growth += bytes;
        if (group[i].set->ns != kSystemNamespace) users_growth += bytes;
        return Check(group[i], slot);
      });
      if (!holds) return;
      const bool may_use_reserve =
          users_growth < 0 || (users_growth == 0 && std::ranges::any_of(group, IsLastingState));
      if (const absl::Status room = capacity_.Take(growth, may_use_reserve); !room.ok()) {
        for (Write& write : group) write.status = room;
        return;
      }
      for (size_t i = 0; i < group.size(); ++i) {
        Apply(group[i], places_[i], Find(group[i], places_[i]));
      }
    }

    bool wrote_ttl() const { return wrote_ttl_; }

   private:
    // Also makes `set_` the write's set.
    RecordTable::Slot* Find(const Write& write, KeyPlace place) {
      set_ = find_set_(write.set);
      return set_ == nullptr ? nullptr : set_->Find(place, write.key());
    }

    absl::Status Check(const Write& write, const RecordTable::Slot* slot) {
      const bool holds =
          slot == nullptr ? !write.before : Unchanged(write.before, slot->record, live_);
      return holds ? absl::OkStatus() : ConflictError();
    }

    // Modules and jobs are. Idempotency entries are not, since callers can make any number of them.
    static bool IsLastingState(const Write& write) {
      return write.set->ns == kSystemNamespace && write.after && write.after.expires() == 0;
    }

    static int64_t GrowthOf(const Write& write, const RecordTable::Slot* slot) {
      return BytesOf(write.after) - (slot == nullptr ? 0 : BytesOf(slot->record));
    }

    // `slot` is what Find just gave for the write.
    void Apply(const Write& write, KeyPlace place, RecordTable::Slot* slot) {
      if (OnlyChecks(write)) return;
      if (set_ == nullptr) {
        capacity_.Count(sizeof(IndexedSet));
        set_ = &index_.FindOrAddSet(*write.set);
      }
      RecordTable& table = set_->tables[place.partition];
      if (!write.after) {
        table.Erase(*slot);
        return;
      }
      wrote_ttl_ |= write.after.expires() != 0;
      if (slot == nullptr) {
        table.Insert(set_->RankOf(place), write.after);
      } else {
        table.Replace(*slot, write.after);
      }
    }

    RecordIndex& index_;
    Capacity& capacity_;
    SetFinder find_set_{index_};
    IndexedSet* set_ = nullptr;
    absl::InlinedVector<KeyPlace, 8> places_;
    Liveness live_;
    bool wrote_ttl_ = false;
  };

  ScanPage PageFrom(const SetName& name, uint32_t partition, uint64_t from, size_t limit) {
    // Bounds how long the partition is locked.
    constexpr size_t kMaxPageRecords = 4096;
    ScanPage page{.last = true};
    const IndexedSet* set = index_.FindSet(name);
    if (set == nullptr) return page;

    limit = std::min(limit, kMaxPageRecords);
    Liveness live;
    size_t seen = 0;
    size_t bytes = 0;
    const std::lock_guard lock(index_.LockOf(partition));
    const RecordTable& table = set->tables[partition];
    page.records.reserve(std::min(limit, table.size()));
    const std::optional<uint64_t> next = table.Walk(from, [&](const RecordTable::Slot& slot) {
      if (live(slot.record)) {
        page.records.push_back(slot.record);
        bytes += slot.record.stored().size();
      }
      return ++seen < limit && bytes <= kMaxPageBytes;
    });
    // The last page's cursor leads to nothing, not back to the start.
    const uint64_t rank = next.value_or(UINT64_MAX);
    page.cursor.assign(reinterpret_cast<const char*>(&rank), sizeof rank);
    page.last = !next;
    return page;
  }

  // Frees expired records, and returns a pause that keeps this work under 5% of a core.
  absl::Duration Sweep() {
    const absl::Time start = absl::Now();
    const UnixMillis now = NowMillis();
    std::vector<RecordTable::Slot> expired;
    for (IndexedSet* set : index_.Sets()) {
      for (uint32_t partition = 0; partition < kPartitions; ++partition) {
        RecordTable& table = set->tables[partition];
        for (std::optional<uint64_t> from = 0; from; expired.clear()) {
          const std::lock_guard lock(index_.LockOf(partition));
          if (*from == 0 && table.earliest_expiry() > now) break;
          from = table.Sweep(*from, now, expired);
          for (const RecordTable::Slot& slot : expired) capacity_.Count(-BytesOf(slot.record));
        }
      }
    }
    return std::clamp(20 * (absl::Now() - start), absl::Seconds(1), absl::Minutes(1));
  }

  RecordIndex index_;
  Capacity capacity_;
  std::once_flag sweeper_started_;
  std::optional<PeriodicTask> sweeper_;  // From the first record with a TTL on.
};

}  // namespace

std::unique_ptr<Store> NewMemoryStore(const StoreOptions& options) {
  return std::make_unique<MemoryStore>(options);
}

}  // namespace perigee
