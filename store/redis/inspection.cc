#include "store/redis/inspection.h"

#include <charconv>

#include "base/text.h"
#include "store/clock.h"
#include "store/redis/scripts.h"
#include "store/store.h"

namespace perigee::redis {
namespace {

constexpr int kLayoutVersion = 1;

// Samples of the commands that Perigee and its scripts run, on its own keys and on hashes.
constexpr std::string_view kOwnCommands[] = {
    "EVALSHA x 1 key", "GET key",         "MGET key",       "SET key 1",
    "MSET key 1",      "DEL key",         "EXISTS key",     "ZADD key 1 1",
    "ZREM key 1",      "ZRANGE key 0 1",  "SADD key 1",     "SREM key 1",
    "SUNION key",      "HGET key 1",      "HMGET key 1",    "HSET key 1 1",
    "HDEL key 1",      "HINCRBY key 1 1", "HRANDFIELD key", "PEXPIRE key 1",
    "PTTL key",        "PEXPIRETIME key", "XADD key * 1 1", "TIME"};
constexpr std::string_view kHashCommands[] = {"MGET key",
                                              "TYPE key",
                                              "HLEN key",
                                              "HGETALL key",
                                              "PEXPIRETIME key",
                                              "HSET key 1 1",
                                              "HDEL key 1",
                                              "DEL key",
                                              "PERSIST key",
                                              "PEXPIREAT key 1",
                                              "HPEXPIRETIME key FIELDS 1 1",
                                              "HPEXPIREAT key 1 FIELDS 1 1"};
// Perigee does without these. It asks first, since each refusal would go into the server's ACL LOG.
constexpr std::string_view kConfigGet = "CONFIG GET x";
constexpr std::string_view kAclDryRun = "ACL DRYRUN default PING";

constexpr std::string_view kAllowLoss = "allow_loss=true in the URL if the data can be rebuilt";

// The number that `text` starts with, or 0.
int64_t NumberAtStart(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// `reply` is to a GET of the format's key.
absl::Status CheckFormat(const ReplyView& reply, const Layout& layout) {
  if (reply.is_nil()) return absl::OkStatus();
  const int64_t version = NumberAtStart(reply.text());
  if (version > kLayoutVersion) {
    return Error(kFormatTooNew, "the data in Redis has format {}; this release reads up to {}",
                 version, kLayoutVersion);
  }
  if (version > 0) return absl::OkStatus();
  return Error(kDataCorrupt, "the Redis key {} holds no format version", Quote(layout.Format()));
}

// One look at one server. Its methods fail only if the connection is of no more use.
class Inspection {
 public:
  Inspection(const Options& options, const Layout& layout, const Use& use, Connection& connection)
      : options_(options), layout_(layout), use_(use), connection_(connection) {}

  absl::StatusOr<Findings> Run() {
    RETURN_IF_ERROR(ReadInfo());
    if (Info("loading") == "1") return Findings{Unavailable("it is loading its data")};
    if (Info("role") == "slave") {
      absl::Status replica = Unavailable("it is a replica, not the primary");
      if (options_.cluster) return Findings{replica};
      return replica;  // The next connection looks the host's name up again.
    }
    // In a cluster, every node but one answers with a redirection.
    ASSIGN_OR_RETURN(const Reply format, Ask({"GET", layout_.Format()}));
    if (!format.is_error()) findings_.against_reads = CheckFormat(format, layout_);
    if (!findings_.against_reads.ok()) return findings_;

    RETURN_IF_ERROR(CheckPermissions());
    RETURN_IF_ERROR(CheckClock());
    CheckEviction();
    if (use_.is_source || options_.allow_loss) return findings_;
    RETURN_IF_ERROR(CheckDurability());
    RETURN_IF_ERROR(CheckReplay());
    return findings_;
  }

 private:
  absl::Status Unavailable(std::string_view cause) const {
    return Error(kStoreUnavailable, "Redis at {}: {}", connection_.name(), cause);
  }

  // The reply may be an error.
  absl::StatusOr<Reply> Ask(const Command& command) {
    connection_.Queue(command, /*with_source=*/true);
    ASSIGN_OR_RETURN(Reply reply, connection_.Receive());
    if (ErrorCodeOf(reply) == "BUSY") return Unavailable("it is busy with a script");
    return reply;
  }

  template <typename... Args>
  void RefuseWrites(fmt::format_string<Args...> format, Args&&... args) {
    findings_.against_writes.Update(Error(kInvalidConfig, "Redis at {} {}", connection_.name(),
                                          fmt::format(format, std::forward<Args>(args)...)));
  }

  void NoteUnchecked(std::string_view what) {
    findings_.unchecked.push_back(
        fmt::format("Redis at {}: cannot check {}", connection_.name(), what));
  }

  absl::Status ReadInfo() {
    ASSIGN_OR_RETURN(const Reply reply, Ask({"INFO"}));
    if (!reply.is_error()) {
      info_ = reply.text();
    } else if (!options_.allow_eviction || (!use_.is_source && !options_.allow_loss)) {
      RefuseWrites("does not show whether it keeps data: let the user run INFO (+info)");
    }
    return absl::OkStatus();
  }

  // INFO's lines are "name:value\r\n", after a heading. Empty if it has no such line.
  std::string_view Info(std::string_view name) const {
    const size_t at = info_.find(fmt::format("\n{}:", name));
    if (at == std::string::npos) return {};
    const std::string_view rest = std::string_view(info_).substr(at + name.size() + 2);
    return rest.substr(0, rest.find('\r'));
  }

  absl::Status CheckPermissions() {
    std::vector<std::pair<std::string_view, std::string_view>> samples = {{"", kConfigGet},
                                                                          {"", kAclDryRun}};
    const size_t optional = samples.size();
    for (const std::string_view sample : kOwnCommands)
      samples.emplace_back(layout_.Base(0), sample);
    if (options_.waits_for_replicas()) samples.emplace_back(layout_.Base(0), "WAIT 1 1");
    for (const std::string& prefix : use_.hash_prefixes) {
      for (const std::string_view sample : kHashCommands) samples.emplace_back(prefix, sample);
    }
    Command check(PermissionsScript(), 0);
    for (const auto& [key, sample] : samples) {
      check.Add(key);
      check.Add(sample);
    }
    ASSIGN_OR_RETURN(const Reply allowed, Ask(check));
    if (allowed.is_error()) {
      RefuseWrites("does not run Perigee's scripts: {}", Printable(allowed.text(), 200));
      return absl::OkStatus();
    }
    may_read_config_ = allowed[0].number() == 1;
    may_try_rights_ = allowed[1].number() == 1;
    for (size_t i = optional; i < samples.size(); ++i) {
      if (allowed[i].number() != 0) continue;
      const auto [key, sample] = samples[i];
      const std::string on_keys = fmt::format(" on keys that start with {}", Quote(key));
      RefuseWrites("has a user who may not run {}{}", sample.substr(0, sample.find(' ')),
                   sample.find("key") == std::string_view::npos ? "" : on_keys);
    }
    return absl::OkStatus();
  }

  absl::Status CheckClock() {
    const UnixMillis asked = NowMillis();
    ASSIGN_OR_RETURN(const Reply time, Ask({"TIME"}));
    if (time.is_error()) return absl::OkStatus();  // CheckPermissions has said so.
    const UnixMillis theirs =
        NumberAtStart(time[0].text()) * 1000 + NumberAtStart(time[1].text()) / 1000;
    findings_.against_writes.Update(
        CheckClocksAgree("Redis at " + connection_.name(), theirs, asked));
    return absl::OkStatus();
  }

  void CheckEviction() {
    const std::string_view policy = Info("maxmemory_policy");
    if (policy.empty() || policy == "noeviction" || Info("maxmemory") == "0") return;
    if (options_.allow_eviction) return;
    RefuseWrites(
        "has maxmemory-policy {}, so it discards data when it is full: set noeviction, or accept "
        "that with allow_eviction=true in the URL",
        Quote(policy));
  }

  // The setting that keeps the server from syncing each write to disk; empty if there is none.
  absl::StatusOr<std::string> UnsyncedSetting() {
    if (Info("aof_enabled") != "1") return "appendonly no";
    // Hosted servers often hide their settings, and INFO shows no more than that there is a file.
    if (!may_read_config_) {
      NoteUnchecked("that it has appendfsync always: the user may not run CONFIG GET");
      return "";
    }
    for (const auto& [name, wanted] :
         {std::pair{"appendfsync", "always"}, {"no-appendfsync-on-rewrite", "no"}}) {
      ASSIGN_OR_RETURN(const Reply setting, Ask({"CONFIG", "GET", name}));
      if (setting.size() == 2 && setting[1].text() != wanted) {
        return fmt::format("{} {}", name, Printable(setting[1].text(), 40));
      }
    }
    return "";
  }

  // Leaves out those that are still being sent the data, as `redis-cli --rdb` is.
  int OnlineReplicas() const {
    int online = 0;
    for (int64_t i = 0; i < NumberAtStart(Info("connected_slaves")); ++i) {
      if (Info(fmt::format("slave{}", i)).find("state=online") != std::string_view::npos) ++online;
    }
    return online;
  }

  absl::Status CheckDurability() {
    const int online = OnlineReplicas();
    if (online > 0 && !options_.replicas) {
      RefuseWrites(
          "has replicas, and a failover would lose the writes that have not reached them: say in "
          "the URL how many must confirm each commit, with replicas={} for all, or replicas=0 if "
          "none is ever promoted; or put {}",
          online, kAllowLoss);
    }
    if (online > 0 && options_.waits_for_replicas()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string unsynced, UnsyncedSetting());
    if (unsynced.empty()) return absl::OkStatus();
    if (options_.waits_for_replicas()) {
      RefuseWrites(
          "has no replica online to confirm commits, and has {}: bring a replica back; or set "
          "appendonly yes, appendfsync always and no-appendfsync-on-rewrite no; or put {}",
          unsynced, kAllowLoss);
    }
    RefuseWrites(
        "would lose acknowledged writes in a crash, since it has {} and no replica confirms "
        "commits: set appendonly yes, appendfsync always and no-appendfsync-on-rewrite no; or give "
        "it replicas and put replicas=N in the URL; or put {}",
        unsynced, kAllowLoss);
    return absl::OkStatus();
  }

  // When these servers load their append-only file, they drop each command of a transaction that
  // the default user may not run. A script's writes are a transaction, so that is every record.
  // Redis 8.8 does not do this. Valkey gives its redis_version as 7.2.
  bool ReplaysAsDefaultUser() const {
    const std::string_view version = Info("redis_version");
    const std::pair<int64_t, int64_t> release(NumberAtStart(version),
                                              NumberAtStart(version.substr(version.find('.') + 1)));
    return Info("aof_enabled") == "1" && release < std::pair<int64_t, int64_t>(8, 8);
  }

  absl::Status CheckReplay() {
    if (options_.user.empty() || !ReplaysAsDefaultUser()) return absl::OkStatus();
    if (may_try_rights_) {
      RETURN_IF_ERROR(CheckDefaultUser());
    } else {
      NoteUnchecked(
          "that it keeps its records through a restart, which needs 'user default off ~* &* +@all' "
          "if that user is off: let Perigee's user run ACL DRYRUN (+acl|dryrun)");
    }
    return TendCanary();
  }

  absl::Status CheckDefaultUser() {
    const std::string key = layout_.Canary(0);
    std::vector<std::vector<std::string_view>> writes = {
        {"SET", key, "1"},          {"DEL", key},       {"ZADD", key, "1", "1"},
        {"ZREM", key, "1"},         {"SADD", key, "1"}, {"SREM", key, "1"},
        {"HINCRBY", key, "1", "1"}, {"SELECT", "0"},    {"MSET"}};
    for (uint32_t partition = 0; partition < kPartitions; ++partition) {
      writes.back().insert(writes.back().end(), {layout_.Base(partition), "1"});
    }
    for (const std::vector<std::string_view>& write : writes) {
      Command trial{"ACL", "DRYRUN", "default"};
      for (const std::string_view word : write) trial.Add(word);
      ASSIGN_OR_RETURN(const Reply verdict, Ask(trial));
      if (verdict.is_error() || verdict.text() == "OK") continue;
      // It may have been restarted already, and then reads would miss records.
      findings_.against_reads =
          Error(kInvalidConfig, "Redis at {} loses records whenever it restarts: {}",
                connection_.name(), ReplayAdvice());
      break;
    }
    return absl::OkStatus();
  }

  // Notices a loss that has happened, before anything is written over it, also where the default
  // user's rights are hidden or have been mended since. The canary's field `inside` grows by a
  // transaction, and a plain command then copies it to `outside`. So `outside` is the larger only
  // after transactions have been dropped.
  absl::Status TendCanary() {
    for (uint32_t shard = 0; shard < layout_.shards(); ++shard) {
      connection_.Queue({"HMGET", layout_.Canary(shard), "inside", "outside"});
    }
    std::string own;
    for (uint32_t shard = 0; shard < layout_.shards(); ++shard) {
      ASSIGN_OR_RETURN(const Reply fields, connection_.Receive());
      if (fields.is_error()) continue;  // It is another node's.
      if (own.empty()) own = layout_.Canary(shard);
      if (NumberAtStart(fields[1].text()) <= NumberAtStart(fields[0].text())) continue;
      findings_.against_reads.Update(Error(
          kDataCorrupt,
          "Redis at {} has dropped records in a restart: {}. To accept the loss instead, delete "
          "the key {}",
          connection_.name(), ReplayAdvice(), Quote(layout_.Canary(shard))));
    }
    if (own.empty() || !findings_.against(/*writes=*/true).ok()) return absl::OkStatus();
    Command grow(CanaryScript(), 1);
    grow.Add(own);
    ASSIGN_OR_RETURN(const Reply inside, Ask(grow));
    if (inside.is_error()) return absl::OkStatus();
    return Ask({"HSET", own, "outside", std::to_string(inside.number())}).status();
  }

  static std::string_view ReplayAdvice() {
    return "it loads its append-only file with the rights of the user 'default', who may not write "
           "Perigee's keys. Put 'user default off ~* &* +@all' in its ACL file and restart it, "
           "which also brings back what the file still holds";
  }

  const Options& options_;
  const Layout& layout_;
  const Use& use_;
  Connection& connection_;
  std::string info_;
  bool may_read_config_ = false;
  bool may_try_rights_ = false;
  Findings findings_;
};

}  // namespace

Inspector MakeInspector(Options options, Layout layout, Use use) {
  return [options = std::move(options), layout = std::move(layout), use = std::move(use)](
             Connection& connection) { return Inspection(options, layout, use, connection).Run(); };
}

absl::Status MarkFormat(Client& client, const Layout& layout) {
  // A server that is full refuses SET even for a key that it has, and must still be usable.
  Command get{"GET", layout.Format()};
  Command mark{"SET", layout.Format(), std::to_string(kLayoutVersion), "NX"};
  get.slot = mark.slot = layout.SlotOf(0);
  ASSIGN_OR_RETURN(const Reply version, client.Ask(get));
  return version.is_nil() ? client.Ask(mark).status() : CheckFormat(version, layout);
}

}  // namespace perigee::redis
