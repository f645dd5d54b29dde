#include "store/redis/preflight.h"

#include <charconv>

#include "base/text.h"
#include "store/redis/client/log.h"
#include "store/redis/scripts.h"
#include "store/store.h"

namespace perigee::redis {
namespace {

constexpr int kLayoutVersion = 1;

std::string FormatKey(const Layout& layout) {
  return layout.Base(0) + std::string(Layout::kFormat);
}

absl::Status CheckFormat(Client& client, const Layout& layout) {
  Command get{"GET", FormatKey(layout)};
  get.slot = layout.SlotOf(0);
  ASSIGN_OR_RETURN(const Reply reply, client.Ask(get));
  if (reply.is_nil()) return absl::OkStatus();
  const std::string_view text = reply.text();
  int version = 0;
  std::from_chars(text.begin(), text.end(), version);
  if (version > kLayoutVersion) {
    return Error(kFormatTooNew, "the data in Redis has format {}; this release reads up to {}",
                 version, kLayoutVersion);
  }
  if (version > 0) return absl::OkStatus();
  return Error(kDataCorrupt, "the Redis key {} holds no format version", Quote(FormatKey(layout)));
}

// INFO's lines are "name:value\r\n", after a heading.
std::string_view InfoField(std::string_view info, std::string_view name) {
  const size_t at = info.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  info.remove_prefix(at + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

absl::Status CheckSettings(Client& client, const Address& primary) {
  std::vector<Command> questions = {{"INFO"}, {"CONFIG", "GET", "appendfsync"}};
  for (Command& question : questions) question.node = primary;
  const std::vector<Client::Result> answers = client.Ask(std::move(questions));
  const std::string name = primary.ToString();
  if (!answers[0].ok()) {
    LogWarning(fmt::format("cannot check whether Redis keeps its data: {}",
                           MessageOf(answers[0].status())));
    return absl::OkStatus();
  }
  const std::string_view info = answers[0]->text();

  const std::string_view policy = InfoField(info, "maxmemory_policy");
  if (!policy.empty() && policy != "noeviction" && InfoField(info, "maxmemory") != "0" &&
      !client.options().allow_eviction) {
    return Error(kInvalidConfig,
                 "Redis at {} has maxmemory-policy {}, so it discards data when it is full: set "
                 "noeviction, or accept that with allow_eviction=true in the URL",
                 name, Quote(policy));
  }
  // Hosted servers often refuse CONFIG.
  if (InfoField(info, "aof_enabled") == "0") {
    LogWarning(fmt::format("Redis at {} has appendonly off: a restart can lose writes", name));
  } else if (answers[1].ok() && (*answers[1])[1].text() != "always") {
    LogWarning(fmt::format("Redis at {} has appendfsync {}: a power cut can lose recent writes",
                           name, Quote((*answers[1])[1].text())));
  }
  const std::string_view replicas = InfoField(info, "connected_slaves");
  if (!replicas.empty() && replicas != "0" && client.options().replicas == 0) {
    LogWarning(fmt::format(
        "Redis at {} has replicas: without replicas=N in the URL a failover can lose writes",
        name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckServers(Client& client, const Layout& layout) {
  RETURN_IF_ERROR(CheckFormat(client, layout));
  if (client.options().read_only) return absl::OkStatus();
  for (const Address& primary : client.Primaries()) RETURN_IF_ERROR(CheckSettings(client, primary));
  return CheckPermissions(client, layout.Base(0),
                          {"GET key",        "MGET key",       "SET key 1",    "MSET key 1",
                           "DEL key",        "EXISTS key",     "ZADD key 1 1", "ZREM key 1",
                           "ZRANGE key 0 1", "SADD key 1",     "SREM key 1",   "SUNION key",
                           "HGET key 1",     "HMGET key 1",    "HSET key 1 1", "HDEL key 1",
                           "HRANDFIELD key", "PEXPIRE key 1",  "PTTL key",     "PEXPIRETIME key",
                           "XADD key * 1 1", "XRANGE key - +", "WATCH key",    "MULTI",
                           "EXEC",           "DISCARD",        "TIME"});
}

absl::Status MarkFormat(Client& client, const Layout& layout) {
  // A server that is full refuses SET even for a key that it has, and must still be usable.
  Command exists{"EXISTS", FormatKey(layout)};
  Command mark{"SET", FormatKey(layout), std::to_string(kLayoutVersion), "NX"};
  exists.slot = mark.slot = layout.SlotOf(0);
  ASSIGN_OR_RETURN(const Reply marked, client.Ask(exists));
  return marked.number() == 1 ? absl::OkStatus() : client.Ask(mark).status();
}

absl::Status CheckPermissions(Client& client, std::string_view key,
                              std::initializer_list<std::string_view> samples) {
  Command check(ForbiddenCommandScript(), 0);
  check.Add(key);
  for (const std::string_view sample : samples) check.Add(sample);
  ASSIGN_OR_RETURN(const Reply forbidden, client.Ask(check));
  if (forbidden.is_nil()) return absl::OkStatus();
  return Error(kInvalidConfig, "the Redis user may not run {} on keys that start with {}",
               forbidden.text(), Quote(key));
}

}  // namespace perigee::redis
