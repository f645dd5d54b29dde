// Increments of records in `memory:`, through each kind of call and with each option.
#include "bench/data.h"
#include "bench/wide/floors.h"
#include "perigee/v1/executor.pb.h"

namespace perigee::bench {
namespace {

enum class Way { kSingle, kBatch, kStream, kNewConnection };

struct CallCase {
  const char* name;
  const char* work;
  int size;
  Way way;
  bool secure = false;
  const char* filter = "";
  bool idempotent = false;
};

constexpr CallCase kCallCases[] = {
    {"call/single", "N times `Apply`", 1, Way::kSingle},
    {"call/batch", "`BatchApply` on N keys", 100, Way::kBatch},
    {"call/stream", "A message of `StreamApply` with N keys", 1, Way::kStream},
    {"call/long-stream", "The same", 100, Way::kStream},
    {.name = "call/filter",
     .work = "A batch with a filter",
     .size = 100,
     .way = Way::kBatch,
     .filter = "score >= `0`"},
    {.name = "call/idempotent",
     .work = "A batch with an idempotency key",
     .size = 100,
     .way = Way::kBatch,
     .idempotent = true},
    {"tls/single", "`call/single` with TLS and a limited token", 1, Way::kSingle, true},
    {"tls/batch", "`call/batch` with them", 100, Way::kBatch, true},
    {"tls/stream", "`call/stream` with them", 1, Way::kStream, true},
    {"tls/connect", "A new connection for a batch of N", 100, Way::kNewConnection, true},
};

// A server that wants TLS and a token which is limited to the namespace.
ServerSetup SecureSetup(const Scratch& files) {
  const std::string token = "0123456789abcdef0123456789abcdef";
  const std::string key = files.path() + "/key";
  const std::string certificate = files.path() + "/certificate";
  RunChecked({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", "/CN=bench", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
              key, "-out", certificate});
  const std::string auth = files.Write(
      "auth",
      fmt::format("owner admin token={0}-admin\nuser execute token={0} namespaces=test\n", token));
  return {.store = "memory:",
          .flags = {"--tls-cert", certificate, "--tls-key", key, "--auth-file", auth},
          .credentials = {.token = token + "-admin", .tls = true, .ca = files.Read("certificate")}};
}

Costs MeasureCalls(const CallCase& one, int keys) {
  const Scratch files;
  ServerSetup setup = one.secure ? SecureSetup(files) : ServerSetup{"memory:"};
  const PerigeeServer server(setup);
  server.Load(keys, FiveBins);
  std::string& token = setup.credentials.token;
  token = token.substr(0, token.find('-'));
  const auto connect = [&] { return Client(server.address(), setup.credentials); };
  const Client client = connect();

  auto single = InBenchSet<v1::ApplyRequest>();
  single.set_function("bench.increment");
  single.add_args()->set_string("n");
  auto batch = InBenchSet<v1::BatchApplyRequest>();
  batch.set_function(single.function());
  *batch.mutable_args() = single.args();
  batch.mutable_options()->set_filter(one.filter);
  for (int key = 0; key < keys; ++key) batch.add_keys()->set_string(KeyName(key));

  std::unique_ptr<ClientStream> stream;
  if (one.way == Way::kStream) stream = client.Open("Executor.StreamApply");
  v1::BatchApplyResponse reply;
  int rounds = 0;
  const double micros = MicrosOf([&] {
    ++rounds;
    if (one.idempotent) batch.mutable_options()->set_idempotency_key(std::to_string(rounds));
    reply.Clear();
    if (one.way == Way::kSingle) {
      for (const v1::Key& key : batch.keys()) {
        *single.mutable_key() = key;
        *reply.add_results() = Checked(client.Call<v1::ApplyResult>("Executor.Apply", single));
      }
    } else if (one.way == Way::kStream) {
      Check(stream->Write(batch) && stream->Read(reply), "the stream");
    } else {
      const Client caller = one.way == Way::kNewConnection ? connect() : client;
      reply = Checked(caller.Call<v1::BatchApplyResponse>("Executor.BatchApply", batch));
    }
    for (int key = 0; key < keys; ++key) {
      Check(reply.results().at(key).result().int_() == rounds, "an increment");
    }
  });
  const double rpc =
      one.way == Way::kSingle ? keys * BareRpc(single, reply.results(0)) : BareRpc(batch, reply);
  return {micros, rpc + keys * BareIncrement()};
}

}  // namespace

std::vector<Row> CallRows() {
  std::vector<Row> rows;
  for (const CallCase& one : kCallCases) {
    rows.push_back({one.name, one.work, one.size, "RPC, Lua", std::bind_front(MeasureCalls, one)});
  }
  return rows;
}

}  // namespace perigee::bench
