// Records and values on their way in and out, in each of their three forms.
#include "bench/data.h"
#include "bench/wide/floors.h"
#include "cli/messages.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/bins.h"
#include "record/json.h"

namespace perigee::bench {
namespace {

Value Merged(const Value& bins, std::string_view changes) {
  ValueWriter merged;
  MergeBins(bins.view().as_map(), Checked(ParseJson(changes)).view().as_map(), merged);
  return Value(merged.view());
}

// Only JSON has a parser that could stand alone: Protobuf's is part of BareRpc.
double BareParser(const google::protobuf::RepeatedPtrField<v1::Record>& records) {
  std::string lines;
  for (const v1::Record& record : records) {
    if (!record.json().empty()) lines.append(record.json()).append("\n");
  }
  return lines.empty() ? 0 : BareJson(lines);
}

void AddFiveBinRecords(v1::Format format, int count,
                       google::protobuf::RepeatedPtrField<v1::Record>& records) {
  for (int key = 0; key < count; ++key) {
    v1::Record& record = *records.Add();
    record.mutable_key()->set_string(KeyName(key));
    WriteBins(FiveBins(key).view().as_map(), format, record);
  }
}

// Increments records that are sent and come back.
Costs MeasureGiven(v1::Format format, int count, const std::function<Value(int)>& bins) {
  const PerigeeServer server("memory:");
  v1::BatchApplyRequest request;
  request.set_function("bench.increment");
  request.add_args()->set_string("n");
  request.mutable_options()->set_format(format);
  std::vector<Value> expected(count);
  for (int i = 0; i < count; ++i) {
    WriteBins(bins(i).view().as_map(), format, *request.add_records());
    expected[i] = Merged(bins(i), R"({"n": 1})");
  }
  const auto check = [&](const v1::BatchApplyResponse& reply) {
    for (int i = 0; i < count; ++i) {
      Check(Checked(BinsOf(reply.results().at(i).record())) == expected[i], "the record");
    }
  };
  return WithFloor(
      MeasureCall<v1::BatchApplyResponse>(server, "Executor.BatchApply", request, check),
      BareParser(request.records()) + count * BareIncrement());
}

template <Value (*kShape)(int)>
Costs MeasureShape(v1::Format format, int size) {
  return MeasureGiven(format, 1, [bins = kShape(size)](int) { return bins; });
}

Costs MeasureBatch(v1::Format format, int count) { return MeasureGiven(format, count, FiveBins); }

Costs MeasureTiny(v1::Format format, int count) {
  return MeasureGiven(format, count, [bins = ManyBins(1)](int) { return bins; });
}

Costs MeasurePut(v1::Format format, int count) {
  const PerigeeServer server("memory:");
  auto request = InBenchSet<v1::BatchPutRequest>();
  AddFiveBinRecords(format, count, *request.mutable_records());
  uint32_t puts = 0;
  const auto check = [&](const v1::RecordResults& reply) {
    ++puts;
    for (int i = 0; i < count; ++i) {
      Check(reply.results().at(i).record().generation() == puts, "the generation");
    }
  };
  return WithFloor(MeasureCall<v1::RecordResults>(server, "Records.BatchPut", request, check),
                   BareParser(request.records()));
}

Costs MeasureGet(v1::Format format, int count) {
  const PerigeeServer server("memory:");
  server.Load(count, FiveBins);
  auto request = InBenchSet<v1::BatchGetRequest>();
  request.set_format(format);
  for (int key = 0; key < count; ++key) request.add_keys()->set_string(KeyName(key));
  return MeasureCall<v1::RecordResults>(server, "Records.BatchGet", request, [&](auto& reply) {
    for (int key = 0; key < count; ++key) {
      Check(Checked(BinsOf(reply.results().at(key).record())) == FiveBins(key), "the record");
    }
  });
}

Costs MeasureQuery(v1::Format format, int count) {
  const PerigeeServer server("memory:");
  server.Load(count, FiveBins);
  auto request = InBenchSet<v1::QueryRequest>();
  request.set_format(format);
  v1::QueryResponse first;
  const double micros = MicrosOf([&] {
    const std::unique_ptr<ClientStream> stream = server.client().Open("Executor.Query", request);
    int seen = 0;
    for (v1::QueryResponse reply; stream->Read(reply); seen += reply.results_size()) {
      for (const v1::QueryResult& result : reply.results()) {
        const int key = KeyNumber(result.record().key().string());
        Check(Checked(BinsOf(result.record())) == FiveBins(key), "the record");
      }
      if (seen == 0) first = reply;
    }
    Check(stream->Finish().ok() && seen == count, "the number of records");
  });
  return {micros, BareRpc(request, first) * count / first.results_size()};
}

Costs MeasureTransform(v1::Format format, int count) {
  const PerigeeServer server("memory:");
  v1::TransformRequest request;
  request.mutable_transform()->set_expression("{group: group, score: score}");
  request.set_format(format);
  AddFiveBinRecords(format, count, *request.mutable_records());
  const auto check = [&](const v1::TransformResponse& reply) {
    for (int key = 0; key < count; ++key) {
      const Value row = Checked(FromWire(reply.results().at(key).rows().at(0)));
      Check(row.view().as_map()["score"].as_int() == ScoreOf(key), "the row");
    }
  };
  return WithFloor(MeasureCall<v1::TransformResponse>(server, "Executor.Transform", request, check),
                   BareParser(request.records()));
}

Costs MeasureInvoke(v1::Format format, int count) {
  const PerigeeServer server("memory:");
  server.CreateNegation("main.bench.negate");
  v1::InvokeRequest request;
  request.set_function("main.bench.negate");
  request.set_format(format);
  for (int row = 0; row < count; ++row) {
    WriteValue(Checked(ParseJson(fmt::format("[{}]", -row))), format, *request.add_rows());
  }
  return MeasureCall<v1::InvokeResponse>(server, "Executor.Invoke", request, [&](auto& reply) {
    for (int row = 0; row < count; ++row) {
      Check(Checked(FromWire(reply.results().at(row).result())) == Value::Int(row), "the negation");
    }
  });
}

struct FormCase {
  const char* name;
  const char* work;
  int size;
  Costs (*measure)(v1::Format, int size);
  const char* floor = "RPC, parser, Lua";
};

constexpr FormCase kFormCases[] = {
    {"batch", "Send N records, increment, return them", 100, MeasureBatch},
    {"tiny", "The same with one bin", 100, MeasureTiny},
    {"bins", "The same for one record of N bins", 50, MeasureShape<ManyBins>},
    {"text", "One of N bytes", 419'430, MeasureShape<LongText>},
    {"nest", "One that is N maps deep", 3, MeasureShape<DeepNest>},
    {"list", "One with a list of N", 10'000, MeasureShape<LongList>},
    {"map", "One with a map of N", 10'000, MeasureShape<LargeMap>},
    {"put", "`BatchPut` N records", 100, MeasurePut, "RPC, parser"},
    {"get", "`BatchGet` N records", 100, MeasureGet, "RPC"},
    {"query", "`Query` N records", 5000, MeasureQuery, "RPC"},
    {"transform", "`Transform` N records", 100, MeasureTransform, "RPC, parser"},
    {"invoke", "`Invoke` on N rows", 100, MeasureInvoke, "RPC"},
};

}  // namespace

std::vector<Row> FormRows() {
  constexpr std::pair<const char*, v1::Format> kForms[] = {
      {"typed", v1::FORMAT_TYPED}, {"json", v1::FORMAT_JSON}, {"msgpack", v1::FORMAT_MSGPACK}};
  std::vector<Row> rows;
  for (const FormCase& one : kFormCases) {
    for (const auto& [form, format] : kForms) {
      rows.push_back({fmt::format("{}/{}", form, one.name),
                      format == v1::FORMAT_TYPED ? one.work : "", one.size, one.floor,
                      std::bind_front(one.measure, format)});
    }
  }
  return rows;
}

}  // namespace perigee::bench
