#include "bench/redis_peer.h"

#include <hiredis/hiredis.h>

#include <array>

#include "bench/data.h"
#include "bench/perigee_server.h"
#include "record/json.h"
#include "record/msgpack.h"
#include "tests/support/ports.h"

namespace perigee::bench {
namespace {

class RedisConnection {
 public:
  using Reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

  explicit RedisConnection(int port) : context_(redisConnect("127.0.0.1", port), redisFree) {
    Check(context_->err == 0, context_->errstr);
  }

  void Send(const std::vector<std::string_view>& command) {
    std::vector<const char*> words;
    std::vector<size_t> sizes;
    for (const std::string_view word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
    }
    redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(),
                           sizes.data());
  }

  Reply Receive() {
    void* raw = nullptr;
    Check(redisGetReply(context_.get(), &raw) == REDIS_OK, context_->errstr);
    Reply reply(static_cast<redisReply*>(raw), freeReplyObject);
    if (reply->type == REDIS_REPLY_ERROR) Check(false, reply->str);
    return reply;
  }

  Reply Ask(const std::vector<std::string_view>& command) {
    Send(command);
    return Receive();
  }

 private:
  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
};

// Sends one command for each key, pipelined.
void LoadRedis(int port, const std::function<void(RedisConnection&, int key)>& send) {
  RedisConnection redis(port);
  for (int first = 0; first < kKeys; first += kPipelineDepth) {
    for (int i = 0; i < kPipelineDepth; ++i) send(redis, first + i);
    for (int i = 0; i < kPipelineDepth; ++i) redis.Receive();
  }
}

void LoadHashes(int port) {
  LoadRedis(port, [](RedisConnection& redis, int key) {
    std::vector<std::string> words = {"HSET", KeyName(key)};
    const Value bins = FiveBins(key);
    for (const ValueView item : ListView(bins.view())) {
      words.push_back(item.is(Type::kString) ? std::string(item.as_string()) : ToJson(item));
    }
    redis.Send({words.begin(), words.end()});
  });
}

// `request` is what each client repeats, on its own connection.
Contestant RedisClients(const std::string& name, pid_t server, int port,
                        const std::shared_ptr<Tally>& tally,
                        const std::function<int64_t(RedisConnection&, RandomKeys&)>& request) {
  std::vector<Request> clients;
  clients.reserve(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients.emplace_back(
        [request, redis = std::make_shared<RedisConnection>(port),
         random = std::make_shared<RandomKeys>(client)] { return request(*redis, *random); });
  }
  return ClientsContestant(name, {server}, clients, tally);
}

// Sends `command` for a pipeline's worth of random keys, each as its fourth word.
int64_t Pipeline(RedisConnection& redis, RandomKeys& random, std::vector<std::string_view> command,
                 const std::function<void(int key, const redisReply&)>& check) {
  std::array<int, kPipelineDepth> keys{};
  for (int& key : keys) {
    key = random.Below(kKeys);
    const std::string name = KeyName(key);
    command[3] = name;
    redis.Send(command);
  }
  for (const int key : keys) check(key, *redis.Receive());
  return kPipelineDepth;
}

}  // namespace

RedisPeer::RedisPeer(Persistence persistence) : port_(FreePort()) {
  {
    const OnServerCore pinned;
    const bool sync = persistence == Persistence::kSyncEveryWrite;
    process_ = std::make_unique<Process>(
        Invocation{{"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(port_), "--dir",
                    directory_.path(), "--save", "", "--appendonly", sync ? "yes" : "no",
                    "--appendfsync", "always"}});
  }
  const std::string version = process_->Await("Redis version=");
  name_ = "Redis " + version.substr(0, version.find(','));
  process_->Await("Ready to accept connections");
  RedisConnection(port_).Ask({"FUNCTION", "LOAD", ReadBenchFile("redis_functions.lua")});
}

std::string RedisPeer::url() const {
  return fmt::format("redis://127.0.0.1:{}?allow_loss=true", port_);
}

Contestant RedisPeer::Slice() const {
  LoadHashes(port_);
  return RedisClients(name_, pid(), port_, nullptr, [](RedisConnection& redis, RandomKeys& random) {
    return Pipeline(redis, random, {"FCALL", "slice", "1", "", "text", "9", "23"},
                    [](int key, const redisReply& reply) {
                      Check(std::string_view(reply.str, reply.len) == SliceOf(key),
                            "Redis's slice");
                    });
  });
}

Contestant RedisPeer::Increment() const {
  LoadHashes(port_);
  const auto tally = std::make_shared<Tally>(kKeys);
  return RedisClients(
      name_, pid(), port_, tally, [tally](RedisConnection& redis, RandomKeys& random) {
        return Pipeline(redis, random, {"FCALL", "increment", "1", "", "n"},
                        [&](int key, const redisReply& reply) { tally->Saw(key, reply.integer); });
      });
}

Contestant RedisPeer::IncrementEntry() const {
  std::string packed;
  const Value bins = BigMapBins();
  AppendMsgpack(bins.view().as_map()["m"], packed);
  LoadRedis(port_,
            [&](RedisConnection& redis, int key) { redis.Send({"SET", KeyName(key), packed}); });
  const auto tally = std::make_shared<Tally>(kKeys * kChangedEntries);
  return RedisClients(
      name_, pid(), port_, tally, [tally](RedisConnection& redis, RandomKeys& random) {
        const int entry = random.Below(kChangedEntries);
        return Pipeline(redis, random, {"FCALL", "increment_entry", "1", "", ChangedEntry(entry)},
                        [&](int key, const redisReply& reply) {
                          tally->Saw(key * kChangedEntries + entry, reply.integer);
                        });
      });
}

Contestant RedisPeer::Transactions() const {
  LoadHashes(port_);
  const auto tally = std::make_shared<Tally>(kKeys);
  const auto transact = [tally](RedisConnection& redis, RandomKeys& random) -> int64_t {
    const int key = random.Below(kKeys);
    const std::string name = KeyName(key);
    // Two round trips, the fewest that such a transaction can take.
    redis.Send({"WATCH", name});
    redis.Send({"HGET", name, "n"});
    redis.Receive();
    const int64_t next = std::stoll(redis.Receive()->str) + 1;
    redis.Send({"MULTI"});
    redis.Send({"HSET", name, "n", std::to_string(next)});
    redis.Send({"EXEC"});
    redis.Receive();
    redis.Receive();
    if (redis.Receive()->type == REDIS_REPLY_NIL) return 0;
    tally->Saw(key, next);
    return 1;
  };
  return RedisClients("WATCH/MULTI client", pid(), port_, tally, transact);
}

}  // namespace perigee::bench
