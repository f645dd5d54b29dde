// The sections "Data" and "Requests".
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/modules.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/value_writer.h"
#include "store/blocking.h"
#include "store/open.h"
#include "tests/jobs/sets.h"
#include "tests/soak/limits/trial.h"
#include "tests/support/eventually.h"
#include "tests/support/redis.h"

namespace perigee::soak {
namespace {

std::string InDemo(const std::string& fields) {
  return "{'namespace':'test','set':'demo'," + fields + "}";
}

std::string IntKeys(size_t count) { return "'keys':[" + Numbered("{'int':#}", count) + "]"; }

std::string PutJson(Rig& rig, const std::string& bins, const std::string& more = "") {
  auto request = MessageFrom<v1::PutRequest>(InDemo("'record':{'key':{'int':1}" + more + "}"));
  request.mutable_record()->set_json(bins);
  return rig.Call("Records.Put", request);
}

// The JSON that `pattern` makes of so long a string that the value has `size` bytes as stored.
std::string JsonOfSize(fmt::format_string<std::string> pattern, size_t size) {
  const auto with = [&](size_t length) { return fmt::format(pattern, std::string(length, 'x')); };
  const size_t overhead = Json(with(kMiB)).view().encoded().size() - kMiB;
  return with(size - overhead);
}

// Writes `count` records, each with a string of `bytes`.
std::string WriteLarge(Rig& rig, size_t from, size_t count, size_t bytes) {
  rig.Define("rec.a = string.rep('x', n); aerospike:create(rec)");
  auto request = MessageFrom<v1::BatchApplyRequest>(InDemo("'function':'m.f'"));
  request.add_args()->set_int_(static_cast<int64_t>(bytes));
  for (size_t i = 0; i < count; ++i) request.add_keys()->set_int_(static_cast<int64_t>(from + i));
  return rig.Call("Executor.BatchApply", request);
}

std::string ReadLarge(Rig& rig, size_t count, size_t bytes) {
  constexpr size_t kAtOnce = 4;
  for (size_t from = 0; from < count; from += kAtOnce) {
    Require(WriteLarge(rig, from, std::min(kAtOnce, count - from), bytes));
  }
  return rig.Call("Records.BatchGet", InDemo("'bins':['none']," + IntKeys(count)));
}

// No request makes so large a group, so this goes to the store itself.
std::string CommitTogetherOnRedis(Rig& /*rig*/, size_t mebibytes) {
  const RedisServer redis({.flags = {"--appendonly", "no"}});
  const std::unique_ptr<Store> store = Must(OpenStore(redis.url() + "?allow_loss=true"));
  const SetName set{"test", "demo"};
  const Value bins = Json(JsonOfSize(R"({{"a":"{}"}})", kMiB - 100));
  std::vector<Write> writes;
  writes.reserve(mebibytes);
  for (size_t i = 0; i < mebibytes; ++i) {
    const Value key = SideKey(0, std::to_string(i));
    writes.push_back({&set, Record(), NextRecord(Record(), key, bins.view().as_map(), 0, 0)});
  }
  return Describe(BlockingStore(*store).CommitTogether(writes));
}

// Calls that have been sent, and that the server cannot finish.
class HeldCalls {
 public:
  explicit HeldCalls(Rig& rig) : rig_(rig) {}

  // Returns once `gauge` counts `total`.
  void Add(size_t count, std::string_view method, const google::protobuf::Message& request,
           const std::string& gauge, size_t total) {
    for (size_t i = 0; i < count; ++i) calls_.push_back(rig_.client().Open(method, request));
    const auto counted = [&] { return rig_.Metric(gauge) + rig_.Metric("perigee_shed_total"); };
    if (!Eventually([&] { return counted() >= total; })) {
      throw std::runtime_error("the calls do not arrive");
    }
  }

  // "ok" unless the last was refused.
  std::string Outcome() {
    return rig_.Metric("perigee_shed_total") == 0 ? "ok" : Describe(calls_.back()->Finish());
  }

 private:
  Rig& rig_;
  std::vector<std::unique_ptr<ClientStream>> calls_;
};

// So many reads of one size, and then one of 5 KiB, while the store does not answer.
std::string HoldReads(Rig& rig, size_t count, size_t bytes) {
  const RedisServer redis;
  rig.flags = {"--store", redis.url() + "?timeout_ms=600000"};
  rig.server();
  redis.Signal(SIGSTOP);
  auto request = MessageFrom<v1::GetRequest>(InDemo("'key':{'int':1},'bins':['']"));
  HeldCalls held(rig);
  PadTo(bytes, request, *request.mutable_bins(0));
  held.Add(count, "Records.Get", request, "perigee_calls_in_flight", count);
  PadTo(5 * kKiB, request, *request.mutable_bins(0));
  held.Add(1, "Records.Get", request, "perigee_calls_in_flight", count + 1);
  return held.Outcome();
}

// The same, for a module whose one turn is taken.
std::string HoldAtGate(Rig& rig, size_t count, size_t bytes) {
  rig.flags = {"--module-concurrency", "1"};
  rig.Define("local t = string.rep('x', 4 << 20) while t do end");
  auto request = MessageFrom<v1::ApplyRequest>("{'function':'m.f','record':{},'args':[{}]}");
  HeldCalls held(rig);
  held.Add(1, "Executor.Apply", request, "perigee_lua_memory_bytes", 4 * kMiB);
  PadTo(bytes, request, *request.mutable_args(0)->mutable_string());
  held.Add(count, "Executor.Apply", request, "perigee_calls_waiting", count);
  PadTo(5 * kKiB, request, *request.mutable_args(0)->mutable_string());
  held.Add(1, "Executor.Apply", request, "perigee_calls_waiting", count + 1);
  return held.Outcome();
}

}  // namespace

std::vector<Trial> DataTrials() {
  const std::string size = "A record's bins, or one value, as stored";
  const std::string key = "A key or a bin name";
  const std::string name = "A namespace, set, module or function name";
  constexpr size_t kTenYears = size_t{10} * 365 * 86400;
  return {
      {size, "8 MiB", 8 * kMiB, Exceeds(8 * kMiB),
       [](Rig& rig, size_t n) { return PutJson(rig, JsonOfSize(R"({{"a":"{}"}})", n)); }},
      {size, "8 MiB", 8 * kMiB, Exceeds(8 * kMiB),
       [](Rig& rig, size_t n) { return rig.Evaluate("length(@)", JsonOfSize(R"("{}")", n)); }},
      {"Lists and maps inside each other", "100 deep", 100, Exceeds(100),
       [](Rig& rig, size_t n) { return rig.Evaluate("@", Repeat("[", n) + Repeat("]", n)); }},
      {key, "1,024 bytes", 1024, Exceeds(1024),
       [](Rig& rig, size_t n) {
         return rig.Call(
             "Records.Put",
             InDemo("'record':{'bins':{'a':{'int':1}},'key':{'string':'" + Repeat("k", n) + "'}}"));
       }},
      {key, "1,024 bytes", 1024, Exceeds(1024),
       [](Rig& rig, size_t n) { return PutJson(rig, "{\"" + Repeat("b", n) + "\":1}"); }},
      {name, "127 bytes", 127, "namespace name has 128 bytes; the limit is 127",
       [](Rig&, size_t n) { return Starts({"--namespace", Repeat("n", n)}); }},
      {name, "127 bytes", 127, Exceeds(127),
       [](Rig& rig, size_t n) {
         return rig.Call("Records.BatchGet", "{'namespace':'test','set':'" + Repeat("s", n) + "'}");
       }},
      {name, "127 bytes", 127, Exceeds(127),
       [](Rig& rig, size_t n) { return rig.Register(Repeat("m", n), "function f() end"); }},
      {name, "127 bytes", 127, Exceeds(127),
       [](Rig& rig, size_t n) {
         Require(rig.Register("m", "function " + Repeat("f", n) + "() end"));
         return rig.Call("Executor.Apply", "{'record':{},'function':'m." + Repeat("f", n) + "'}");
       }},
      {"Writes that commit together on Redis", "512 MiB", 512, Exceeds(512 * kMiB),
       CommitTogetherOnRedis, 513, Trial::Slow::kBoth},
      {"A TTL", "10 years of 365 days (`INVALID_TTL`)", kTenYears, Names("INVALID_TTL", kTenYears),
       [](Rig& rig, size_t n) { return PutJson(rig, R"({"a":1})", fmt::format(",'ttl':{}", n)); }},
  };
}

std::vector<Trial> RequestTrials() {
  const std::string waiting = "Calls that wait for one module";
  return {
      {"A request", "64 MiB", 64 * kMiB, "larger than max .*67108864",
       [](Rig& rig, size_t n) {
         auto request = MessageFrom<v1::BatchGetRequest>(InDemo("'bins':['']"));
         PadTo(n, request, *request.mutable_bins(0));
         return rig.Call("Records.BatchGet", request);
       }},
      {"Nested messages in a request", "100", 100, Names("INVALID_REQUEST", 100),
       [](Rig& rig, size_t n) {
         v1::TransformRequest request;
         v1::Value* value = request.add_values();
         for (; n > 2; n -= 2) value = value->mutable_list()->add_values();
         if (n == 2) value->mutable_list();
         return rig.Call("Executor.Transform", request);
       }},
      {"Calls in progress", "4,096", 4096, "^OVERLOADED: the server",
       [](Rig& rig, size_t n) { return HoldReads(rig, n - 1, 100); }, 4097, Trial::Slow::kWithin},
      {"The size of their requests", "1/32 of the memory", Rig::kMemory / 32 - 1,
       "^OVERLOADED: the server", [](Rig& rig, size_t n) { return HoldReads(rig, 1, n); }},
      {waiting, "A quarter of both", 4096 / 4, "^OVERLOADED: .*waiting for m",
       [](Rig& rig, size_t n) { return HoldAtGate(rig, n - 1, 100); }},
      {waiting, "A quarter of both", Rig::kMemory / 32 / 4 - 2, "^OVERLOADED: .*waiting for m",
       [](Rig& rig, size_t n) { return HoldAtGate(rig, 2, n / 2); }, Rig::kMemory / 32 / 4},
      {"An idempotency key", "256 bytes", 256, Exceeds(256),
       [](Rig& rig, size_t n) {
         return rig.Call("Records.BatchDelete",
                         InDemo("'idempotency_key':'" + Repeat("i", n) + "'"));
       }},
      {"A record's result that is remembered under one", "1 MiB", kMiB,
       Names("RESULT_NOT_KEPT", kMiB),
       [](Rig& rig, size_t n) {
         rig.Define("return string.rep('x', n)");
         v1::ApplyResult result;
         std::string& text = *result.mutable_result()->mutable_string();
         PadTo(n, result, text);
         const std::string request =
             InDemo(fmt::format("'function':'m.f','key':{{'int':1}},'args_json':'[{}]','options':{{"
                                "'idempotency_key':'i'}}",
                                text.size()));
         Require(rig.Call("Executor.Apply", request));
         return rig.Call("Executor.Apply", request);
       }},
      {"Records in a batch", "10,000", 10'000, Exceeds(10'000),
       [](Rig& rig, size_t n) {
         rig.Define("");
         return rig.Call("Executor.BatchApply", InDemo("'function':'m.f'," + IntKeys(n)));
       }},
      {"Arguments of a call", "1,000", 1000, Exceeds(1000),
       [](Rig& rig, size_t n) {
         rig.Define("");
         return rig.Call("Executor.Apply",
                         "{'function':'m.f','record':{},'args_json':'[" + Numbered("#", n) + "]'}");
       }},
      {"A batch's reply", "64 MiB", 64, Exceeds(64 * kMiB),
       [](Rig& rig, size_t n) {
         rig.Define("return string.rep('x', 1 << 20)");
         return rig.Call("Executor.BatchApply", InDemo("'function':'m.f'," + IntKeys(n)));
       },
       65, Trial::Slow::kWithin},
      {"A batch's reads", "256 MiB", 64, Exceeds(256 * kMiB),
       [](Rig& rig, size_t n) { return ReadLarge(rig, n, 4 * kMiB); }, 65, Trial::Slow::kWithin},
      // More than the server could hold.
      {"A batch's reads", "256 MiB", 33, Exceeds(256 * kMiB),
       [](Rig& rig, size_t n) {
         const RedisServer redis({.flags = {"--appendonly", "no"}});
         rig.flags = {"--store", redis.url() + "?timeout_ms=600000&allow_loss=true"};
         return ReadLarge(rig, n, 8 * kMiB - 100);
       },
       160, Trial::Slow::kBoth},
      {"A batch's writes", "256 MiB", 64, Exceeds(256 * kMiB),
       [](Rig& rig, size_t n) { return WriteLarge(rig, 0, n, 4 * kMiB - 100); }, 65,
       Trial::Slow::kWithin},
      {"A page of a list", "1,000 items", 1000, CutTo(1000),
       [](Rig& rig, size_t n) {
         Require(rig.Call("Modules.BatchRegister",
                          "{'modules':[" + Numbered("{'name':'m#','source':'--'}", n) + "]}"));
         v1::ListModulesRequest request;
         request.set_page_size(static_cast<int>(n));
         const auto page = rig.client().Call<v1::ListModulesResponse>("Modules.List", request);
         return Kept(Must(page).modules_size(), n);
       }},
  };
}

}  // namespace perigee::soak
