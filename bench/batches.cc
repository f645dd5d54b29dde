#include <array>

#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/postgres_peer.h"
#include "bench/redis_peer.h"
#include "bench/workloads.h"
#include "perigee/v1/executor.pb.h"
#include "record/msgpack.h"
#include "tests/support/databases.h"

namespace perigee::bench {
namespace {

// One BatchApply on random keys, each with its answer checked.
struct BatchPlan {
  std::string function;
  std::string args_json;
  std::function<void(int key, const v1::ApplyResult&)> check;
  // By default the batch names the stored record.
  std::function<void(int key, v1::BatchApplyRequest&)> add = [](int key, auto& request) {
    request.add_keys()->set_string(KeyName(key));
  };
};

int64_t SendBatch(const Client& client, RandomKeys& random, const BatchPlan& plan) {
  auto request = InBenchSet<v1::BatchApplyRequest>();
  request.set_function("bench." + plan.function);
  request.set_args_json(plan.args_json);
  std::vector<int> keys(kBatchRecords);
  for (int& key : keys) plan.add(key = random.Below(kKeys), request);
  if (!request.records().empty()) request.mutable_options()->set_format(v1::FORMAT_MSGPACK);

  const auto reply = Checked(client.Call<v1::BatchApplyResponse>("Executor.BatchApply", request));
  Check(reply.results_size() == kBatchRecords, "the number of results");
  for (int i = 0; i < kBatchRecords; ++i) {
    Check(!reply.results(i).has_error(), reply.results(i).error().message());
    plan.check(keys[i], reply.results(i));
  }
  return kBatchRecords;
}

Contestant BatchClients(const PerigeeServer& server, std::vector<pid_t> charged,
                        const std::shared_ptr<Tally>& tally,
                        const std::function<BatchPlan(RandomKeys&)>& plan) {
  std::vector<Request> clients;
  clients.reserve(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients.emplace_back([&server, plan, random = std::make_shared<RandomKeys>(client)] {
      return SendBatch(server.client(), *random, plan(*random));
    });
  }
  charged.push_back(server.pid());
  return ClientsContestant("Perigee", std::move(charged), clients, tally);
}

BatchPlan IncrementPlan(Tally& tally) {
  return {"increment", R"(["n"])", [&tally](int key, const v1::ApplyResult& result) {
            tally.Saw(key, result.result().int_());
          }};
}

// `charged` are the other servers whose CPU counts as Perigee's.
Contestant Increments(const PerigeeServer& server, std::vector<pid_t> charged = {}) {
  server.Load(kKeys, FiveBins);
  const auto tally = std::make_shared<Tally>(kKeys);
  return BatchClients(server, std::move(charged), tally,
                      [tally](RandomKeys&) { return IncrementPlan(*tally); });
}

}  // namespace

void BatchRead() {
  const PerigeeServer server("memory:");
  server.Load(kKeys, FiveBins);
  const auto plan = [](RandomKeys&) {
    return BatchPlan{"slice", R"(["text", 9, 23])", [](int key, const v1::ApplyResult& result) {
                       Check(result.result().string() == SliceOf(key), "Perigee's slice");
                     }};
  };
  const RedisPeer redis;
  Compare("batch-read", {BatchClients(server, {}, nullptr, plan), redis.Slice()});
}

void BatchWrite() {
  const PerigeeServer server("memory:");
  const RedisPeer redis;
  Compare("batch-write", {Increments(server), redis.Increment()});
}

void BatchInline() {
  std::vector<std::string> before(kKeys);
  for (int key = 0; key < kKeys; ++key) AppendMsgpack(FiveBins(key), before[key]);
  const auto check = [&](int key, const v1::ApplyResult& result) {
    // The same bytes, but for the value after the name "n".
    std::string expected = before[key];
    expected[expected.find("\xa1n") + 2] = 1;
    Check(result.record().msgpack() == expected, "the record that came back");
  };
  const auto add = [&](int key, v1::BatchApplyRequest& request) {
    request.add_records()->set_msgpack(before[key]);
  };
  const auto plan = [&](RandomKeys&) { return BatchPlan{"increment", R"(["n"])", check, add}; };
  const PerigeeServer server("memory:");
  const RedisPeer redis;
  Compare("batch-inline", {BatchClients(server, {}, nullptr, plan), redis.Increment()});
}

void BatchDurable() {
  const PerigeeServer server("");
  const RedisPeer redis(RedisPeer::Persistence::kSyncEveryWrite);
  Compare("batch-durable", {Increments(server), redis.Increment()});
}

void BigMap() {
  const PerigeeServer server("memory:");
  server.Load(kKeys, [bins = BigMapBins()](int) { return bins; });
  const auto tally = std::make_shared<Tally>(kKeys * kChangedEntries);
  const auto plan = [&](RandomKeys& random) {
    const int entry = random.Below(kChangedEntries);
    return BatchPlan{"increment_entry", fmt::format(R"(["{}"])", ChangedEntry(entry)),
                     [&tally, entry](int key, const v1::ApplyResult& result) {
                       tally->Saw(key * kChangedEntries + entry, result.result().int_());
                     }};
  };
  const RedisPeer redis;
  Compare("big-map", {BatchClients(server, {}, tally, plan), redis.IncrementEntry()});
}

void SharedRedisReplicas() {
  const RedisPeer store;
  const std::array<PerigeeServer, kClients> servers = {
      PerigeeServer(store.url()), PerigeeServer(store.url()), PerigeeServer(store.url()),
      PerigeeServer(store.url())};
  servers[0].Load(kKeys, FiveBins);
  const auto tally = std::make_shared<Tally>(kKeys);
  std::vector<pid_t> charged = {store.pid()};
  std::vector<Request> clients;
  for (const PerigeeServer& server : servers) {
    charged.push_back(server.pid());
    clients.emplace_back([&, random = std::make_shared<RandomKeys>(clients.size())] {
      return SendBatch(server.client(), *random, IncrementPlan(*tally));
    });
  }
  const RedisPeer redis;
  Compare("shared-redis-replicas",
          {ClientsContestant("Perigee", charged, clients, tally), redis.Transactions()});
}

void SharedPostgres() {
  const std::unique_ptr<DatabaseServer> postgres = [] {
    const OnServerCore pinned;
    return StartPostgres();
  }();
  const PerigeeServer server(postgres->Url(postgres->NewDatabase()));
  const std::string schema = postgres->NewDatabase();
  const std::string url = postgres->Url(schema);
  // libpq does not know the URL's own option for the schema.
  const std::string peer_url = url.substr(0, url.find('?')) + "?options=-csearch_path%3D" + schema;
  Compare("shared-postgres", {Increments(server), PostgresTransactions(peer_url)}, Cost::kWallTime);
}

}  // namespace perigee::bench
