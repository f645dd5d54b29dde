#include "store/redis/hashes/hash_source.h"

#include <algorithm>

#include "base/scheduler.h"
#include "base/text.h"
#include "store/conditions.h"
#include "store/read_only.h"
#include "store/redis/hashes/hash_set.h"
#include "store/redis/hashes/key_listing.h"
#include "store/redis/redis_store.h"

namespace perigee {
namespace redis {
namespace {

// The most that one script keeps the application's server busy with.
constexpr size_t kHashesPerCall = 250;
constexpr size_t kScanIdBytes = 16;

using HashSets = std::map<std::string, HashSet, std::less<>>;

bool IsSystem(const SetName& set) { return set.ns == kSystemNamespace; }

class HashSource final : public Store {
 public:
  HashSource(std::unique_ptr<RedisStore> own, HashSets sets, size_t listing_bytes)
      : own_(std::move(own)), sets_(std::move(sets)), listings_(listing_bytes) {}

  void Read(const SetName& name, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    if (IsSystem(name)) return own_->Read(name, keys, records, std::move(done));
    const absl::StatusOr<const HashSet*> set = Find(name);
    if (!set.ok()) return done(set.status());
    std::vector<Command> commands;
    for (size_t from = 0; from < keys.size(); from += kHashesPerCall) {
      const size_t count = std::min(kHashesPerCall, keys.size() - from);
      commands.push_back((*set)->ReadCommand(keys.subspan(from, count), INT64_MAX));
    }
    own_->client().Send(std::move(commands), [set = *set, keys, records, done = std::move(done)](
                                                 std::span<Client::Result> results) mutable {
      done(TakeHashes(*set, results, keys, records));
    });
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    std::vector<HashWrite> hashes(writes.size());
    for (size_t i = 0; i < writes.size(); ++i) writes[i].status = Translate(writes[i], hashes[i]);
    own_->CommitWithHashes(writes, hashes, std::move(done));
  }

  // One split, since each would have to list the whole database.
  void ListSplits(const SetName& name, DoneWith<std::vector<Split>> done) override {
    if (IsSystem(name)) return own_->ListSplits(name, std::move(done));
    const absl::StatusOr<const HashSet*> set = Find(name);
    if (!set.ok()) return done(set.status());
    done(std::vector<Split>(1));
  }

  void Scan(const SetName& name, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    if (IsSystem(name)) return own_->Scan(name, split, cursor, limit, std::move(done));
    const absl::StatusOr<const HashSet*> set = Find(name);
    if (!set.ok()) return done(set.status());
    if (split.partition != 0 || (!cursor.empty() && cursor.size() < kScanIdBytes)) {
      return done(BadScanPositionError());
    }
    workers_.Post([this, set = *set, cursor, limit, done = std::move(done)]() mutable {
      done(PageAt(*set, cursor.empty() ? fmt::format("{:016x}", NewRevision()) : cursor, limit));
    });
  }

  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    if (ns == kSystemNamespace) return own_->ListSets(ns, std::move(done));
    std::vector<std::string> names;
    names.reserve(sets_.size());
    for (const auto& [name, set] : sets_) names.push_back(name);
    done(std::move(names));
  }

  bool shared() const override { return true; }
  bool evicts() const override { return own_->evicts(); }

  void Reserve(const SetName& name, ValueView key, std::chrono::milliseconds duration,
               Done done) override {
    if (read_only()) return done(absl::OkStatus());
    if (IsSystem(name)) return own_->Reserve(name, key, duration, std::move(done));
    const absl::StatusOr<const HashSet*> set = Find(name);
    if (!set.ok()) return done(set.status());
    own_->ReserveName(/*shard=*/0, (*set)->NameOf(key), duration, std::move(done));
  }

 private:
  bool read_only() const { return own_->client().options().read_only; }

  absl::StatusOr<const HashSet*> Find(const SetName& name) const {
    if (const auto found = sets_.find(name.set); found != sets_.end()) return &found->second;
    return Error(kSetNotMapped, "the catalog file of namespace {} does not list the set {}",
                 Quote(name.ns), Quote(name.set));
  }

  absl::Status Translate(const Write& write, HashWrite& translated) const {
    if (read_only() && !OnlyChecks(write)) return ReadOnlyError(write.set->ns);
    if (IsSystem(*write.set)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const HashSet* set, Find(*write.set));
    ASSIGN_OR_RETURN(translated, set->Translate(write));
    return absl::OkStatus();
  }

  static absl::Status TakeHashes(const HashSet& set, std::span<const Client::Result> results,
                                 std::span<const ValueView> keys, std::span<Record> records) {
    for (size_t i = 0; i < keys.size(); ++i) {
      const Client::Result& result = results[i / kHashesPerCall];
      RETURN_IF_ERROR(result.status());
      ASSIGN_OR_RETURN(records[i], set.RecordOf(keys[i], (*result)[i % kHashesPerCall]));
    }
    return absl::OkStatus();
  }

  // A cursor is the scan's id, and then the least key that it has not given. Blocks.
  absl::StatusOr<ScanPage> PageAt(const HashSet& set, const std::string& cursor, size_t limit) {
    const std::string scan = cursor.substr(0, kScanIdBytes);
    const std::string position = cursor.substr(kScanIdBytes);
    const std::shared_ptr<KeyListing> listing = listings_.For(scan, set.prefix);
    const MutexLock lock(listing->mutex);
    ScanPage page{.cursor = cursor};
    ASSIGN_OR_RETURN(const bool listed, listing->Prepare(own_->client(), position));
    if (!listed) return page;

    const std::span<const std::string> ahead = listing->From(position);
    std::vector<Value> keys(std::min(std::clamp<size_t>(limit, 1, kHashesPerCall), ahead.size()));
    for (size_t i = 0; i < keys.size(); ++i) keys[i] = Value::String(ahead[i]);
    const std::vector<ValueView> views(keys.begin(), keys.end());
    ASSIGN_OR_RETURN(const Reply hashes, own_->client().Ask(set.ReadCommand(views, kMaxPageBytes)));
    const size_t reached = std::min(hashes.size(), keys.size());
    for (size_t i = 0; i < reached; ++i) {
      ASSIGN_OR_RETURN(Record record, set.RecordOf(keys[i], hashes[i]));
      if (record) page.records.push_back(std::move(record));
    }

    if (reached < ahead.size()) {
      page.cursor = scan + ahead[reached];
    } else if (listing->limit()) {
      page.cursor = scan + *listing->limit();
    } else {
      if (reached > 0) page.cursor = scan + ahead.back() + '\0';
      page.last = true;
      listings_.Drop(scan, set.prefix);
    }
    return page;
  }

  const std::unique_ptr<RedisStore> own_;
  const HashSets sets_;
  KeyListings listings_;
  TaskGroup workers_{2};
  PeriodicTask tidier_{[this] {
    listings_.DropIdle();
    return absl::Seconds(30);
  }};
};

bool Overlap(std::string_view a, std::string_view b) {
  return a.starts_with(b) || b.starts_with(a);
}

// A key that two sets shared could be written twice by one commit.
absl::StatusOr<HashSets> ParseSets(const RedisHashOptions& options, const std::string& own_prefix) {
  HashSets sets;
  for (const auto& [name, given] : options.sets) {
    if (const absl::Status named = CheckName("set", name); !named.ok()) {
      return Error(kInvalidConfig, "{}", MessageOf(named));
    }
    if (Overlap(given.key_prefix, own_prefix)) {
      return Error(kInvalidConfig,
                   "the key prefix {} of set {} overlaps {}, where Perigee keeps its own keys",
                   Quote(given.key_prefix), Quote(name), Quote(own_prefix));
    }
    for (const auto& [other_name, other] : sets) {
      if (!Overlap(given.key_prefix, other.prefix)) continue;
      return Error(kInvalidConfig, "the key prefixes of sets {} and {} overlap", Quote(other_name),
                   Quote(name));
    }
    absl::StatusOr<FieldTypes> types = FieldTypes::Parse(given.field_types);
    if (!types.ok()) return WithContext(types.status(), name + ".field-types");
    sets[name] = {given.key_prefix, *std::move(types)};
  }
  return sets;
}

}  // namespace
}  // namespace redis

absl::StatusOr<std::unique_ptr<Store>> OpenRedisHashes(const RedisHashOptions& options) {
  ASSIGN_OR_RETURN(redis::Options server, redis::ParseUrl(options.url));
  if (server.cluster) {
    return Error(kInvalidConfig,
                 "the hashes of a Redis cluster cannot be mounted: a job's progress could not "
                 "commit together with hashes in other slots");
  }
  if (!options.user.empty()) server.user = options.user;
  if (!options.password.empty()) server.password = options.password;
  if (!server.prefix) server.prefix = "perigee-source:";
  server.read_only = options.read_only;
  ASSIGN_OR_RETURN(redis::HashSets sets, redis::ParseSets(options, *server.prefix));

  redis::Use use{.is_source = true};
  for (const auto& [name, set] : sets) use.hash_prefixes.push_back(set.prefix);
  ASSIGN_OR_RETURN(auto own, redis::RedisStore::Open(std::move(server), std::move(use)));
  return std::make_unique<redis::HashSource>(std::move(own), std::move(sets),
                                             options.listing_bytes);
}

}  // namespace perigee
