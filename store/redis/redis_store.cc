#include "store/redis/redis_store.h"

#include <algorithm>
#include <set>

#include "store/conditions.h"
#include "store/redis/preflight.h"
#include "store/redis/scripts.h"

namespace perigee::redis {
namespace {

// The most that one command keeps the server busy with.
constexpr size_t kKeysPerCommand = 1000;
// Keeps a process that waits for a key from running its function in a tight loop.
constexpr std::chrono::milliseconds kPauseWhenReserved{2};
constexpr absl::Duration kSweepPause = absl::Seconds(2);

// One MGET of a read.
struct Fetching {
  std::vector<uint32_t> wanted;  // Indexes of keys.
  absl::Status status;
};

absl::Status TakeRecords(const ReplyView& reply, std::span<const uint32_t> wanted,
                         std::span<const ValueView> keys, std::span<Record> records) {
  if (reply.size() != wanted.size()) return Error(kStoreUnavailable, "Redis left out some keys");
  for (size_t at = 0; at < wanted.size(); ++at) {
    const ReplyView stored = reply[at];
    if (stored.is_nil()) continue;
    ASSIGN_OR_RETURN(records[wanted[at]], Record::FromStored(keys[wanted[at]], stored.text()));
  }
  return absl::OkStatus();
}

void KeepRecords(HotRecords& hot, const SetName& set, std::span<const uint32_t> fetched,
                 std::span<const Record> records) {
  const HotRecords::SetId id = hot.IdOf(set);
  for (const uint32_t i : fetched) {
    if (records[i]) hot.Keep(id, MarkOf(records[i].key()), records[i]);
  }
}

absl::StatusOr<ScanPage> PageOf(const Client::Result& result, const std::string& cursor) {
  RETURN_IF_ERROR(result.status());
  const ReplyView& reply = *result;
  ScanPage page{.cursor = std::string(reply[1].text()), .last = reply[0].number() == 1};
  if (page.cursor.empty()) page.cursor = cursor;
  page.records.reserve(reply.size() / 2);
  for (size_t at = 2; at < reply.size(); at += 2) {
    const std::string_view key = reply[at].text();
    if (!IsWellFormed(key)) return Error(kDataCorrupt, "an index in Redis has a damaged key");
    ASSIGN_OR_RETURN(page.records.emplace_back(),
                     Record::FromStored(ValueView(key), reply[at + 1].text()));
  }
  return page;
}

}  // namespace

RedisStore::RedisStore(std::unique_ptr<Client> client, size_t cache_bytes)
    : client_(std::move(client)),
      layout_(*client_->options().prefix, client_->options().cluster),
      name_(fmt::format("{:x}", NewRevision())),
      cached_(cache_bytes > 0 && !layout_.cluster() && !client_->options().allow_eviction),
      cache_(*client_, layout_, cache_bytes),
      direct_(*client_, layout_, cache_) {}

absl::Status RedisStore::Start() {
  RETURN_IF_ERROR(CheckServers(*client_, layout_));
  if (!client_->options().read_only) sweeper_.emplace([this] { return Sweep(); });
  return absl::OkStatus();
}

void RedisStore::Read(const SetName& set, std::span<const ValueView> keys,
                      std::span<Record> records, Done done) {
  const bool keep = keys.size() >= kFewestToCache && !direct_.resting() && cache_.following();
  if (!keep || keys.size() < kFewestToRecall)
    return Fetch(set, keys, records, keep, std::move(done));
  cache_.Recall(set, keys, records, [this, &set, keys, records, done = std::move(done)]() mutable {
    Fetch(set, keys, records, /*keep=*/true, std::move(done));
  });
}

void RedisStore::Fetch(const SetName& set, std::span<const ValueView> keys,
                       std::span<Record> records, bool keep, Done done) {
  std::vector<Command> commands;
  std::vector<Fetching> fetchings;
  std::vector<size_t> open(layout_.shards(), SIZE_MAX);
  RecordNamer namer(layout_);
  for (uint32_t i = 0; i < keys.size(); ++i) {
    if (records[i]) continue;
    const uint32_t partition = PartitionOf(keys[i]) % kPartitions;
    const uint32_t shard = layout_.ShardOf(partition);
    size_t& at = open[shard];
    if (at == SIZE_MAX || fetchings[at].wanted.size() == kKeysPerCommand) {
      at = commands.size();
      commands.push_back({"MGET"});
      commands.back().slot = layout_.SlotOf(shard);
      fetchings.emplace_back();
    }
    namer.Add(commands[at], set, partition, keys[i]);
    fetchings[at].wanted.push_back(i);
  }
  for (size_t at = 0; at < commands.size(); ++at) {
    commands[at].on_reply = [=, this, &set, fetching = &fetchings[at]](const ReplyView& reply) {
      fetching->status = TakeRecords(reply, fetching->wanted, keys, records);
      if (keep) KeepRecords(cache_.hot(), set, fetching->wanted, records);
    };
  }
  client_->Send(std::move(commands), [fetchings = std::move(fetchings), done = std::move(done)](
                                         std::span<Client::Result> results) mutable {
    absl::Status status;
    for (const Client::Result& result : results) status.Update(result.status());
    for (const Fetching& fetching : fetchings) status.Update(fetching.status);
    done(status);
  });
}

void RedisStore::Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) {
  for (Write& write : writes) write.status = absl::OkStatus();
  if (!cached_ || !direct_.Suits(writes)) {
    return CommitWithHashes(writes, {}, std::move(done));
  }
  direct_.Commit(writes, [this, writes, done = std::move(done)](const auto& settled) mutable {
    SendCommit(*client_, layout_, name_, writes, {}, settled, std::move(done));
  });
}

void RedisStore::CommitWithHashes(std::span<Write> writes, std::span<const HashWrite> hashes,
                                  absl::AnyInvocable<void()> done) {
  SendCommit(*client_, layout_, name_, writes, hashes, {}, std::move(done));
}

void RedisStore::Scan(const SetName& set, const Split& split, const std::string& cursor,
                      size_t limit, DoneWith<ScanPage> done) {
  if (split.partition >= kPartitions || (!cursor.empty() && !IsWellFormed(cursor))) {
    return done(BadScanPositionError());
  }
  const uint32_t shard = layout_.ShardOf(split.partition);
  Command command(ScanScript(), 2);
  command.slot = layout_.SlotOf(shard);
  command.Add(layout_.Index(set, split.partition));
  command.Add(layout_.MigrationGuard(shard));
  command.Add("(", cursor);
  command.AddNumber(static_cast<int64_t>(std::clamp<size_t>(limit, 1, kKeysPerCommand)));
  command.AddNumber(kMaxPageBytes);
  client_->Send(std::move(command),
                [cursor, done = std::move(done)](const Client::Result& result) mutable {
                  done(PageOf(result, cursor));
                });
}

void RedisStore::ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) {
  std::vector<Command> commands(layout_.shards(), {"SUNION"});
  for (uint32_t shard = 0; shard < commands.size(); ++shard) {
    layout_.AddKeys(commands[shard], shard, Layout::kSets);
  }
  client_->Send(std::move(commands), [start = ns + ':', done = std::move(done)](
                                         std::span<Client::Result> results) mutable {
    std::set<std::string_view> sets;
    for (const Client::Result& result : results) {
      if (!result.ok()) return done(result.status());
      for (size_t i = 0; i < result->size(); ++i) {
        const std::string_view name = (*result)[i].text();
        if (name.starts_with(start)) sets.insert(name.substr(start.size()));
      }
    }
    done(std::vector<std::string>(sets.begin(), sets.end()));
  });
}

void RedisStore::Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
                         Done done) {
  const uint32_t partition = PartitionOf(key) % kPartitions;
  ReserveName(layout_.ShardOf(partition), layout_.Index(set, partition).append(key.encoded()),
              duration, std::move(done));
}

void RedisStore::ReserveName(uint32_t shard, std::string_view name,
                             std::chrono::milliseconds duration, Done done) {
  Command command(ReserveScript(), 2);
  command.slot = layout_.SlotOf(shard);
  command.Add(layout_.Reservations(shard));
  command.Add(layout_.MigrationGuard(shard));
  command.Add(name);
  command.Add(name_);
  command.AddNumber(duration.count());
  client_->Send(std::move(command),
                [this, done = std::move(done)](const Client::Result& held) mutable {
                  if (!held.ok() || held->number() == 1) return done(held.status());
                  client_->After(kPauseWhenReserved, [done = std::move(done)]() mutable {
                    done(Error(kConflict, "another process has reserved the record"));
                  });
                });
}

// Redis frees an expired record by itself, but not its entry in the index.
absl::Duration RedisStore::Sweep() {
  std::vector<Command> commands(layout_.shards(),
                                Command(SweepScript(), layout_.partitions_per_shard() + 1));
  for (uint32_t shard = 0; shard < commands.size(); ++shard) {
    layout_.AddKeys(commands[shard], shard, Layout::kExpiries);
    commands[shard].Add(layout_.MigrationGuard(shard));
    commands[shard].AddNumber(static_cast<int64_t>(layout_.Base(0).size()));
  }
  // A few at a time, so that other calls get their turn on each connection.
  constexpr size_t kCallsAtOnce = 8;
  bool more = false;
  for (auto from = commands.begin(); from != commands.end();) {
    const auto to = from + std::min<ptrdiff_t>(kCallsAtOnce, commands.end() - from);
    const std::vector<Client::Result> results = client_->Ask(std::vector(from, to));
    from = to;
    for (const Client::Result& result : results) {
      if (!result.ok()) return kSweepPause;
      more |= result->number() == 1;
    }
  }
  return more ? absl::Milliseconds(1) : kSweepPause;
}

absl::StatusOr<std::unique_ptr<Store>> OpenRedisStore(std::string_view url, size_t cache_bytes) {
  ASSIGN_OR_RETURN(Options options, ParseUrl(url));
  if (!options.prefix) options.prefix = "perigee:";
  ASSIGN_OR_RETURN(std::unique_ptr<Client> client, Client::Open(std::move(options)));
  auto store = std::make_unique<RedisStore>(std::move(client), cache_bytes);
  RETURN_IF_ERROR(store->Start());
  RETURN_IF_ERROR(MarkFormat(store->client(), store->layout()));
  return store;
}

}  // namespace perigee::redis
