// The `perigee` command, from its start to its end, with the server's share.
#include <algorithm>

#include "bench/data.h"
#include "bench/wide/floors.h"
#include "perigee/v1/value.pb.h"
#include "record/json.h"

namespace perigee::bench {
namespace {

std::string Lines(int count, const std::function<std::string(int)>& line) {
  std::string text;
  for (int number = 0; number < count; ++number) text.append(line(number)).append("\n");
  return text;
}

std::string ExportedLine(int key) {
  return fmt::format(R"({{"key":"{}","ttl":-1,"bins":{}}})", KeyName(key), ToJson(FiveBins(key)));
}

// Repeats a command. The floor is that of copying and parsing `json`, which it reads or writes.
Costs MeasureCommand(std::vector<std::string> args, const std::string& json,
                     const std::function<bool(const Finished&)>& right) {
  const Scratch files;
  const std::string path = files.Write("input", json);
  std::ranges::replace(args, "INPUT", path);
  args.insert(args.begin(), "perigee");
  return {MicrosOf([&] { Check(right(RunChecked(args)), args[1] + "'s output"); }),
          BareCopy(path) + BareJson(json)};
}

Costs MeasureTransformLines(int count) {
  const std::string expected = Lines(count, [](int key) { return std::to_string(ScoreOf(key)); });
  return MeasureCommand({"transform", "bins.score", "INPUT"}, Lines(count, ExportedLine),
                        [&](const Finished& run) { return run.out == expected; });
}

Costs MeasureTransformMap(int size) {
  const std::string line = ToJson(LargeMap(size)) + "\n";
  return MeasureCommand({"transform", "@", "INPUT"}, line,
                        [&](const Finished& run) { return run.out == line; });
}

Costs MeasureImport(int count) {
  const PerigeeServer server("memory:");
  const Costs costs = MeasureCommand({"import", "--addr", server.address(), "test.bench", "INPUT"},
                                     Lines(count, ExportedLine),
                                     [](const Finished& run) { return run.out.empty(); });
  CheckSums(server.SumByGroup("score"), count, ScoreOf);
  return costs;
}

// A command that prints each of `count` records on a line.
Costs MeasureListing(std::vector<std::string> args, int count) {
  const PerigeeServer server("memory:");
  server.Load(count, FiveBins);
  args.insert(args.end(), {"--addr", server.address()});
  return MeasureCommand(args, Lines(count, ExportedLine), [&](const Finished& run) {
    constexpr std::string_view kKeyStart = "\"user:";
    std::vector<int> times(count);
    for (size_t at = 0; (at = run.out.find(kKeyStart, at)) != std::string::npos; ++at) {
      ++times.at(std::atoi(run.out.c_str() + at + kKeyStart.size()));
    }
    return std::ranges::count(times, 1) == count;
  });
}

Costs MeasureExport(int count) { return MeasureListing({"export", "test.bench"}, count); }

Costs MeasureSelect(int count) {
  return MeasureListing({"shell", "-c", "select * from test.bench"}, count);
}

Costs MeasureSelectJson(int count) {
  return MeasureListing({"shell", "--json", "-c", "select * from test.bench"}, count);
}

Costs MeasureSelectBins(int bins) {
  constexpr int kRecords = 200;
  const PerigeeServer server("memory:");
  Value record = ManyBins(bins);
  server.Load(kRecords, [&](int) { return record; });
  const auto right = [&](const Finished& run) {
    return std::ranges::count(run.out, ',') == kRecords * bins;
  };
  return MeasureCommand(
      {"shell", "--json", "--addr", server.address(), "-c", "select * from test.bench"},
      Lines(kRecords, [&](int) { return ToJson(record); }), right);
}

double BareRoundTrips(int count) {
  return count * BareRpc(v1::Value(), v1::Value(), Worker::kThisProcess);
}

// A script that inserts `count` records, and then shows `last`.
Costs MeasureInserts(int count, const Value& last) {
  const PerigeeServer server("memory:");
  const Scratch files;
  std::string json = ToJson(last);
  const auto insert = [&](int key) {
    return fmt::format("insert into test.bench (PK, v) values ({}, {})", key, json);
  };
  const std::string script =
      files.Write("script", Lines(count, insert) +
                                fmt::format("select v from test.bench where PK={}", count - 1));
  const auto right = [&](const Finished& run) { return run.out == "{\"v\":" + json + "}\n"; };
  return WithFloor(MeasureCommand({"shell", "--json", "--addr", server.address(), "-f", script},
                                  Lines(count, [&](int) { return json; }), right),
                   BareRoundTrips(count + 1));
}

Costs MeasureScript(int count) { return MeasureInserts(count, FiveBins(0)); }

Costs MeasureLiteral(int size) { return MeasureInserts(1, LargeMap(size)); }

Costs MeasureCases(int count) {
  const std::string module = ToJson(Value::String(ReadBenchFile("functions.lua")));
  const std::string cases = Lines(count, [&](int n) {
    return fmt::format(R"({{"lua":{},"function":"increment","args":["n"],)"
                       R"("before":{{"bins":{{"n":{}}}}},"result":{}}})",
                       module, n, n + 1);
  });
  const auto right = [&](const Finished& run) {
    return run.out == fmt::format("{} passed, 0 failed\n", count);
  };
  return WithFloor(MeasureCommand({"test", "INPUT"}, cases, right), BareRoundTrips(2 * count));
}

}  // namespace

std::vector<Row> CommandRows() {
  constexpr char kFile[] = "Copy, parser";
  constexpr char kCalls[] = "Copy, parser, RPC";
  return {
      {"command/start", "`transform` N lines", 1, kFile, MeasureTransformLines},
      {"command/transform", "The same", 10'000, kFile, MeasureTransformLines},
      {"command/transform-map", "`transform` a map of N", 10'000, kFile, MeasureTransformMap},
      {"command/import", "`import` N records", 10'000, kFile, MeasureImport},
      {"command/export", "`export` N records", 10'000, kFile, MeasureExport},
      {"command/select", "`shell`: show N records as a table", 10'000, kFile, MeasureSelect},
      {"command/select-json", "The same as JSON", 10'000, kFile, MeasureSelectJson},
      {"command/select-bins", "The same for 200 records of N bins", 50, kFile, MeasureSelectBins},
      {"command/script", "`shell`: N inserts", 100, kCalls, MeasureScript},
      {"command/literal", "`shell`: insert and show a map of N", 10'000, kCalls, MeasureLiteral},
      {"command/test", "`test` N cases, each of which runs twice", 30, kCalls, MeasureCases},
  };
}

}  // namespace perigee::bench
