#include "store/redis/commit.h"

#include <algorithm>
#include <cstring>

#include "store/conditions.h"
#include "store/redis/scripts.h"

namespace perigee::redis {
namespace {

// The server does nothing else during a script, so a call takes no further group past these.
constexpr size_t kCallWrites = 1000;
constexpr size_t kCallBytes = size_t{4} << 20;
// Half of the default client-query-buffer-limit, at which the server would hang up.
constexpr size_t kMaxGroupBytes = size_t{512} << 20;

static_assert(Record::kRevisionAt == 1 && Record::kExpiresAt == 9, "the commit script reads these");

// The groups of one script call.
struct Parcel {
  uint32_t shard = 0;
  std::vector<uint32_t> writes;  // Indexes in the commit.
  size_t bytes = 0;
};

uint8_t FlagsOf(const Write& write) {
  const int joins = write.joins_previous ? kJoins : 0;
  if (OnlyChecks(write)) return joins;
  if (!write.after) return joins | kDeletes;
  const UnixMillis expires = write.after.expires();
  const UnixMillis expired = write.before ? write.before.expires() : 0;
  const bool sooner = expires != 0 && (expired == 0 || expires < expired);
  return joins | kStores | (write.before ? 0 : kCreates) | (expires != 0 ? kExpires : 0) |
         (sooner ? kExpiresSooner : 0);
}

Effect EffectOf(const Write& write) {
  if (OnlyChecks(write)) return Effect::kChecks;
  return write.after ? Effect::kGrows : Effect::kFrees;
}

class CommitPlan {
 public:
  CommitPlan(const Layout& layout, std::span<Write> writes, std::span<const HashWrite> hashes)
      : layout_(layout), writes_(writes), hashes_(hashes), partitions_(writes.size()) {}

  std::vector<Parcel> Pack() {
    constexpr size_t kNone = SIZE_MAX;
    std::vector<Parcel> parcels;
    std::vector<size_t> open(layout_.shards(), kNone);
    for (size_t first = 0, end = 0; first < writes_.size(); first = end) {
      end = first + GroupAt(writes_, first).size();
      const std::optional<size_t> bytes = Admit(first, end);
      if (!bytes) continue;
      const uint32_t shard = layout_.ShardOf(partitions_[first]);
      size_t& at = open[shard];
      if (at == kNone || parcels[at].writes.size() >= kCallWrites ||
          parcels[at].bytes >= kCallBytes) {
        at = parcels.size();
        parcels.push_back({.shard = shard});
      }
      for (size_t i = first; i < end; ++i) parcels[at].writes.push_back(static_cast<uint32_t>(i));
      parcels[at].bytes += *bytes;
    }
    return parcels;
  }

  Command CommandFor(const Parcel& parcel, std::string_view store_name, bool replicated) const {
    const size_t count = parcel.writes.size();
    // WAIT counts only what its own connection wrote, so even a check must write something.
    Effect effect = replicated ? Effect::kFrees : Effect::kChecks;
    for (const uint32_t i : parcel.writes) effect = std::max(effect, EffectOf(writes_[i]));
    Command command(CommitScript(effect), count + 4);
    command.slot = layout_.SlotOf(parcel.shard);
    command.commits = effect != Effect::kChecks;
    command.Reserve(parcel.bytes + 80 * count + 200);

    RecordNamer namer(layout_);
    for (const uint32_t i : parcel.writes) {
      OnHash(i) ? command.Add(hashes_[i].name)
                : namer.Add(command, *writes_[i].set, partitions_[i], writes_[i].key());
    }
    command.Add(layout_.Reservations(parcel.shard));
    command.Add(layout_.CacheLog(parcel.shard));
    command.Add(layout_.Barrier(parcel.shard));
    command.Add(layout_.MigrationGuard(parcel.shard));

    std::string revisions(count * sizeof(uint64_t), '\0');
    std::string flags(count, '\0');
    for (size_t at = 0; at < count; ++at) {
      const uint32_t i = parcel.writes[at];
      command.Add(PayloadOf(i));
      const uint64_t revision = writes_[i].before ? writes_[i].before.revision() : 0;
      std::memcpy(&revisions[at * sizeof revision], &revision, sizeof revision);
      flags[at] = static_cast<char>(FlagsOf(writes_[i]) | (OnHash(i) ? kOnHash : 0));
    }
    command.Add(revisions);
    command.Add(flags);
    command.Add(store_name);
    command.AddNumber(static_cast<int64_t>(layout_.Base(0).size()));
    command.AddNumber((command.commits && !layout_.cluster() ? kEmptiesCacheLog : 0) |
                      (replicated ? kWritesBarrier : 0));
    return command;
  }

 private:
  bool OnHash(size_t i) const { return !hashes_.empty() && !hashes_[i].name.empty(); }

  std::string_view PayloadOf(size_t i) const {
    if (EffectOf(writes_[i]) != Effect::kGrows) return {};
    return OnHash(i) ? hashes_[i].change : writes_[i].after.stored();
  }

  // The size of the group [first, end), unless it cannot be sent.
  std::optional<size_t> Admit(size_t first, size_t end) {
    size_t bytes = 0;
    const bool admitted = CheckGroup(writes_.subspan(first, end - first), [&](size_t offset) {
      const size_t i = first + offset;
      if (!writes_[i].status.ok()) return writes_[i].status;
      partitions_[i] = PartitionOf(writes_[i].key()) % kPartitions;
      // The hashes of a source are all of one split.
      if (hashes_.empty() && partitions_[i] != partitions_[first]) return MixedGroupError();
      bytes += writes_[i].key().encoded().size() + PayloadOf(i).size();
      if (bytes <= kMaxGroupBytes) return absl::OkStatus();
      return Error(kLimitExceeded, "writes that commit together pass the limit of {} bytes",
                   kMaxGroupBytes);
    });
    return admitted ? std::optional(bytes) : std::nullopt;
  }

  const Layout& layout_;
  const std::span<Write> writes_;
  const std::span<const HashWrite> hashes_;
  std::vector<uint32_t> partitions_;
};

void SetStatuses(std::span<Write> writes, const Parcel& parcel, const Client::Result& result) {
  if (!result.ok()) {
    for (const uint32_t i : parcel.writes) writes[i].status = result.status();
    return;
  }
  for (size_t at = 0; at < result->size(); at += 2) {
    const auto refused = static_cast<size_t>((*result)[at].number());
    writes[parcel.writes[std::min(refused, parcel.writes.size() - 1)]].status =
        (*result)[at + 1].number() == kNotAHash
            ? Error(kInvalidValue, "the Redis key holds something other than a hash")
            : ConflictError();
  }
  if (result->size() == 0) return;
  for (size_t at = 0; at < parcel.writes.size();) {
    const std::span<Write> group = GroupAt(writes, parcel.writes[at]);
    CheckGroup(group, [&](size_t i) { return group[i].status; });
    at += group.size();
  }
}

}  // namespace

void SendCommit(Client& client, const Layout& layout, std::string_view store_name,
                std::span<Write> writes, std::span<const HashWrite> hashes,
                absl::AnyInvocable<void()> done) {
  CommitPlan plan(layout, writes, hashes);
  std::vector<Parcel> parcels = plan.Pack();
  std::vector<Command> commands;
  commands.reserve(parcels.size());
  for (const Parcel& parcel : parcels) {
    commands.push_back(plan.CommandFor(parcel, store_name, client.options().waits_for_replicas()));
  }
  client.Send(std::move(commands), [writes, parcels = std::move(parcels), done = std::move(done)](
                                       std::span<Client::Result> results) mutable {
    for (size_t i = 0; i < parcels.size(); ++i) SetStatuses(writes, parcels[i], results[i]);
    done();
  });
}

}  // namespace perigee::redis
