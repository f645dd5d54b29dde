#include "bench/perigee_server.h"

#include <fstream>
#include <sstream>

#include "bench/data.h"
#include "perigee/v1/functions.pb.h"
#include "perigee/v1/jobs.pb.h"
#include "perigee/v1/modules.pb.h"
#include "perigee/v1/query.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/msgpack.h"
#include "service/wire/wire.h"

namespace perigee::bench {
namespace {

std::unique_ptr<ServerProcess> StartPerigee(ServerSetup setup) {
  const OnServerCore pinned(setup.cores);
  if (!setup.store.empty()) setup.flags.insert(setup.flags.end(), {"--store", setup.store});
  return std::make_unique<ServerProcess>(setup.flags);
}

}  // namespace

std::string ReadBenchFile(const std::string& name) {
  const std::ifstream file("bench/" + name);
  if (!file) throw std::runtime_error("run the benchmark from the project's root");
  return (std::ostringstream() << file.rdbuf()).str();
}

PerigeeServer::PerigeeServer(const ServerSetup& setup)
    : process_(StartPerigee(setup)), client_(process_->address(), setup.credentials) {
  Register("bench", ReadBenchFile("functions.lua"));
}

void PerigeeServer::Register(const std::string& name, const std::string& source) const {
  v1::RegisterRequest module;
  module.set_name(name);
  module.set_source(source);
  Checked(client_.Call<v1::Module>("Modules.Register", module));
}

void PerigeeServer::CreateNegation(const std::string& name) const {
  v1::CreateFunctionRequest request;
  v1::Function& function = *request.mutable_function();
  function.set_name(name);
  function.add_parameters()->set_name("x");
  function.mutable_parameters(0)->set_type("bigint");
  function.set_returns("bigint");
  function.set_lua("return -x");
  Checked(client_.Call<v1::Function>("Functions.Create", request));
}

void PerigeeServer::Load(int keys, const std::function<Value(int)>& bins,
                         const std::function<int(int)>& ttl) const {
  for (int first = 0; first < keys; first += kBatchRecords) {
    auto request = InBenchSet<v1::BatchPutRequest>();
    for (int key = first; key < std::min(keys, first + kBatchRecords); ++key) {
      v1::Record& record = *request.add_records();
      record.mutable_key()->set_string(KeyName(key));
      AppendMsgpack(bins(key), *record.mutable_msgpack());
      if (ttl) record.set_ttl(ttl(key));
    }
    const auto reply = Checked(client_.Call<v1::RecordResults>("Records.BatchPut", request));
    for (const v1::RecordResult& result : reply.results()) {
      Check(!result.has_error(), result.error().message());
    }
  }
}

double PerigeeServer::IncrementAll(int records) const {
  auto request = InBenchSet<v1::StartJobRequest>();
  request.set_function("bench.increment");
  request.set_args_json(R"(["n"])");
  auto job = Checked(client_.Call<v1::Job>("Jobs.Start", request));
  v1::WatchJobRequest watch;
  watch.set_id(job.id());
  const std::unique_ptr<ClientStream> progress = client_.Open("Jobs.Watch", watch);
  for (v1::Job update; progress->Read(update);) job = update;
  Check(job.state() == v1::JOB_STATE_SUCCEEDED && std::cmp_equal(job.counts().written(), records),
        job.ShortDebugString());
  return static_cast<double>(job.end_time().seconds() - job.create_time().seconds()) +
         (job.end_time().nanos() - job.create_time().nanos()) / 1e9;
}

Value PerigeeServer::SumByGroup(const std::string& bin) const {
  auto request = InBenchSet<v1::AggregateRequest>();
  request.set_function("bench.sum_by_group");
  request.add_args()->set_string(bin);
  const std::unique_ptr<ClientStream> stream = client_.Open("Executor.Aggregate", request);
  v1::AggregateResponse all;
  for (v1::AggregateResponse reply; stream->Read(reply);) all.MergeFrom(reply);
  const absl::Status status = stream->Finish();
  Check(status.ok() && all.values_size() == 1, MessageOf(status));
  return Checked(FromWire(all.values(0)));
}

}  // namespace perigee::bench
