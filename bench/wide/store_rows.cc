// The same work on each store, beside the store's own class called from this process.
#include <spdlog/spdlog.h>

#include <deque>
#include <future>
#include <set>

#include "bench/data.h"
#include "bench/redis_peer.h"
#include "bench/wide/floors.h"
#include "perigee/v1/executor.pb.h"
#include "store/blocking.h"
#include "store/open.h"
#include "tests/support/databases.h"

namespace perigee::bench {
namespace {

// Where the stores' data lies. Each URL is of an empty store.
class Places {
 public:
  std::string NewUrl(std::string_view kind) {
    if (kind == "memory") return "memory:";
    if (kind == "file") return "file:" + directories_.emplace_back().path() + "/data";
    if (kind == "redis") return redis_.emplace_back().url();
    if (postgres_ == nullptr) {
      const OnServerCore pinned;
      postgres_ = StartPostgres();
    }
    return postgres_->Url(postgres_->NewDatabase());
  }

  void DropStores() {
    directories_.clear();
    redis_.clear();
  }

 private:
  std::deque<Scratch> directories_;
  std::deque<RedisPeer> redis_;
  std::unique_ptr<DatabaseServer> postgres_;
};

// A store with no service above it. It rewrites records as they are.
class BareStore {
 public:
  BareStore(const std::string& url, const StoreOptions& options)
      : owned_(Checked(OpenStore(url, options))), store_(*owned_) {}

  void Load(int keys, const std::function<Value(int)>& bins) {
    for (int first = 0; first < keys; first += kBatchRecords) {
      std::vector<Write> writes;
      for (int key = first; key < std::min(keys, first + kBatchRecords); ++key) {
        writes.push_back(Rewrite({}, Value::String(KeyName(key)), bins(key).view().as_map()));
      }
      Check(store_.Commit(writes).ok(), "the load");
    }
  }

  void Update(const std::set<int>& keys) {
    std::vector<Value> names;
    names.reserve(keys.size());
    for (const int key : keys) names.push_back(Value::String(KeyName(key)));
    RewriteAll(Checked(store_.Read(set_, std::vector<ValueView>(names.begin(), names.end()))));
  }

  // Returns the number of records.
  size_t Scan(bool rewrite) {
    size_t count = 0;
    for (const Split& split : Checked(store_.ListSplits(set_))) {
      for (ScanPage page; !page.last; count += page.records.size()) {
        page = Checked(store_.Scan(set_, split, page.cursor, kBatchRecords));
        if (rewrite && !page.records.empty()) RewriteAll(page.records);
      }
    }
    return count;
  }

 private:
  Write Rewrite(const Record& before, ValueView key, const MapView& bins) const {
    return {&set_, before, NextRecord(before, key, bins, /*expires=*/0, now_)};
  }

  void RewriteAll(const std::vector<Record>& records) {
    std::vector<Write> writes;
    writes.reserve(records.size());
    for (const Record& record : records) {
      Check(static_cast<bool>(record), "a record is missing");
      writes.push_back(Rewrite(record, record.key(), record.bins()));
    }
    Check(store_.Commit(writes).ok(), "the commit");
  }

  const SetName set_{"test", "bench"};
  const UnixMillis now_ = NowMillis();
  std::unique_ptr<Store> owned_;
  BlockingStore store_;
};

enum class StoreWork { kBatch, kHotKey, kJob, kAggregate };

struct StoreLoad {
  int records;
  int keys = 1;  // Of a batch; for kHotKey, clients.
  std::function<Value(int)> bins = FiveBins;
  size_t cache_bytes = StoreOptions().cache_bytes;
};

struct StoreCase {
  const char* name;
  const char* work;
  int size;
  StoreWork kind;
  StoreLoad (*load)(int size);
  const char* only = nullptr;
};

constexpr StoreCase kStoreCases[] = {
    {"single", "Increment one record of N", 1000, StoreWork::kBatch,
     [](int size) { return StoreLoad{size}; }},
    {"batch", "Increment N records of 10,000", 100, StoreWork::kBatch,
     [](int size) { return StoreLoad{10'000, size}; }},
    {"large", "Increment beside N bytes", 419'430, StoreWork::kBatch,
     [](int size) { return StoreLoad{1, 1, [size](int) { return LongText(size); }}; }},
    {"hot", "N clients at once on one key", 6, StoreWork::kHotKey,
     [](int size) { return StoreLoad{1, size}; }},
    {"job", "A job on N records", 3000, StoreWork::kJob, [](int size) { return StoreLoad{size}; }},
    {"aggregate", "Sum N records by group", 3000, StoreWork::kAggregate,
     [](int size) { return StoreLoad{size}; }},
    {"cold", "Increment 1,000 records of N, with a cache of 4 MiB", 30'000, StoreWork::kBatch,
     [](int size) { return StoreLoad{size, 1000, FiveBins, size_t{4} << 20}; }, "file"},
};

std::set<int> DistinctKeys(RandomKeys& random, int count, int below) {
  std::set<int> keys;
  while (std::ssize(keys) < count) keys.insert(random.Below(below));
  return keys;
}

// The floor is only that of the RPCs.
Costs MeasureService(StoreWork kind, const StoreLoad& load, const std::string& url) {
  const PerigeeServer server(
      ServerSetup{.store = url, .flags = {"--cache-size", std::to_string(load.cache_bytes)}});
  server.Load(load.records, load.bins);
  if (kind == StoreWork::kJob) return {MicrosOf([&] { server.IncrementAll(load.records); })};
  if (kind == StoreWork::kAggregate) {
    return {MicrosOf([&] { CheckSums(server.SumByGroup("score"), load.records, ScoreOf); })};
  }

  const int clients = kind == StoreWork::kHotKey ? load.keys : 1;
  RandomKeys random(0);
  Tally tally(load.records);
  auto request = InBenchSet<v1::BatchApplyRequest>();
  request.set_function("bench.increment");
  request.add_args()->set_string("n");
  v1::BatchApplyResponse reply;
  const double micros = MicrosOf([&] {
    const std::set<int> keys = DistinctKeys(random, load.keys / clients, load.records);
    request.clear_keys();
    for (const int key : keys) request.add_keys()->set_string(KeyName(key));
    std::vector<std::future<v1::BatchApplyResponse>> calls(clients);
    for (auto& call : calls) {
      call = std::async(clients > 1 ? std::launch::async : std::launch::deferred, [&] {
        return Checked(
            server.client().Call<v1::BatchApplyResponse>("Executor.BatchApply", request));
      });
    }
    for (auto& call : calls) {
      reply = call.get();
      int index = 0;
      for (const int key : keys) {
        const v1::ApplyResult& result = reply.results().at(index++);
        Check(!result.has_error(), result.error().message());
        tally.Saw(key, result.result().int_());
      }
    }
  });
  tally.Verify();
  return {micros, clients * BareRpc(request, reply)};
}

double MeasureBareStore(StoreWork kind, const StoreLoad& load, const std::string& url) {
  BareStore store(url, {.cache_bytes = load.cache_bytes});
  store.Load(load.records, load.bins);
  RandomKeys random(0);
  const auto work = [&] {
    if (kind == StoreWork::kBatch)
      return store.Update(DistinctKeys(random, load.keys, load.records));
    if (kind == StoreWork::kHotKey) return store.Update({0});
    Check(std::cmp_equal(store.Scan(kind == StoreWork::kJob), load.records), "the scan");
  };
  return MicrosOf(work, Worker::kThisProcess);
}

}  // namespace

std::vector<Row> StoreRows() {
  spdlog::set_level(spdlog::level::err);  // A store in this process would log into the table.
  const auto places = std::make_shared<Places>();
  std::vector<Row> rows;
  for (const StoreCase& one : kStoreCases) {
    const char* work = one.work;
    const bool scans = one.kind == StoreWork::kJob || one.kind == StoreWork::kAggregate;
    for (const std::string_view kind : {"memory", "file", "redis", "postgres"}) {
      if (one.only != nullptr && kind != one.only) continue;
      const auto measure = [places, one, kind, scans](int size) {
        const Costs costs = MeasureService(one.kind, one.load(size), places->NewUrl(kind));
        places->DropStores();
        const double bare = MeasureBareStore(one.kind, one.load(size), places->NewUrl(kind));
        places->DropStores();
        const int calls = scans ? size : one.load(size).keys;
        return WithFloor(costs, bare + calls * BareIncrement());
      };
      rows.push_back({fmt::format("{}/{}", kind, one.name), std::exchange(work, ""), one.size,
                      scans ? "Store, Lua" : "RPC, store, Lua", measure});
    }
  }
  return rows;
}

}  // namespace perigee::bench
