#include "store/redis/redis_store.h"

#include <algorithm>
#include <set>

#include "store/conditions.h"
#include "store/redis/client/log.h"
#include "store/redis/scripts.h"

namespace perigee::redis {
namespace {

// The most that one command keeps the server busy with.
constexpr size_t kKeysPerCommand = 1000;
// Keeps a process that waits for a key from running its function in a tight loop.
constexpr std::chrono::milliseconds kPauseWhenReserved{2};
constexpr absl::Duration kSweepPause = absl::Seconds(2);

// `result` is that of an MGET for the keys whose indexes are `wanted`.
absl::Status TakeRecords(const Client::Result& result, std::span<const uint32_t> wanted,
                         std::span<const ValueView> keys, std::span<Record> records) {
  RETURN_IF_ERROR(result.status());
  const ReplyView& reply = *result;
  if (reply.size() != wanted.size()) return Error(kStoreUnavailable, "Redis left out some keys");
  for (size_t at = 0; at < wanted.size(); ++at) {
    const ReplyView stored = reply[at];
    if (stored.is_nil()) continue;
    ASSIGN_OR_RETURN(records[wanted[at]], Record::FromStored(keys[wanted[at]], stored.text()));
  }
  return absl::OkStatus();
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

RedisStore::RedisStore(std::unique_ptr<Client> client, Layout layout)
    : client_(std::move(client)),
      layout_(std::move(layout)),
      name_(fmt::format("{:x}", NewRevision())) {}

absl::StatusOr<std::unique_ptr<RedisStore>> RedisStore::Open(Options options, Use use) {
  Layout layout(options.prefix.value_or(""), options.cluster);
  const bool writes = !options.read_only;
  const bool is_source = use.is_source;
  Inspector inspector = writes ? MakeInspector(options, layout, std::move(use)) : nullptr;
  ASSIGN_OR_RETURN(std::unique_ptr<Client> client,
                   Client::Open(std::move(options), std::move(inspector)));
  for (const absl::Status& finding : client->InspectPrimaries()) {
    if (!Is(finding, kStoreUnavailable)) {
      RETURN_IF_ERROR(finding);
    } else if (is_source || layout.cluster()) {
      LogWarning(MessageOf(finding));
    }
  }
  std::unique_ptr<RedisStore> store(new RedisStore(std::move(client), std::move(layout)));
  if (!is_source) RETURN_IF_ERROR(MarkFormat(*store->client_, store->layout_));
  if (writes) store->sweeper_.emplace([self = store.get()] { return self->Sweep(); });
  return store;
}

void RedisStore::Read(const SetName& set, std::span<const ValueView> keys,
                      std::span<Record> records, Done done) {
  std::vector<Command> commands;
  std::vector<std::vector<uint32_t>> wanted;  // For each command, the indexes of its keys.
  std::vector<size_t> open(layout_.shards(), SIZE_MAX);
  RecordNamer namer(layout_);
  for (uint32_t i = 0; i < keys.size(); ++i) {
    const uint32_t partition = PartitionOf(keys[i]) % kPartitions;
    const uint32_t shard = layout_.ShardOf(partition);
    size_t& at = open[shard];
    if (at == SIZE_MAX || wanted[at].size() == kKeysPerCommand) {
      at = commands.size();
      commands.push_back({"MGET"});
      commands.back().slot = layout_.SlotOf(shard);
      wanted.emplace_back();
    }
    namer.Add(commands[at], set, partition, keys[i]);
    wanted[at].push_back(i);
  }
  client_->Send(std::move(commands),
                [keys, records, wanted = std::move(wanted),
                 done = std::move(done)](std::span<Client::Result> results) mutable {
                  absl::Status status;
                  for (size_t at = 0; at < results.size() && status.ok(); ++at) {
                    status = TakeRecords(results[at], wanted[at], keys, records);
                    results[at] = Reply();  // So that a large read is not held twice.
                  }
                  done(status);
                });
}

void RedisStore::Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) {
  for (Write& write : writes) write.status = absl::OkStatus();
  CommitWithHashes(writes, {}, std::move(done));
}

void RedisStore::CommitWithHashes(std::span<Write> writes, std::span<const HashWrite> hashes,
                                  absl::AnyInvocable<void()> done) {
  SendCommit(*client_, layout_, name_, writes, hashes, std::move(done));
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

absl::StatusOr<std::unique_ptr<Store>> OpenRedisStore(std::string_view url) {
  ASSIGN_OR_RETURN(Options options, ParseUrl(url));
  if (!options.prefix) options.prefix = "perigee:";
  return RedisStore::Open(std::move(options), {});
}

}  // namespace perigee::redis
