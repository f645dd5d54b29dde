// One Apply of a function of functions.lua on a record in `memory:`.
#include "bench/wide/floors.h"
#include "perigee/v1/executor.pb.h"

namespace perigee::bench {
namespace {

struct LuaCase {
  const char* name;
  const char* work;
  int size;
  const char* setup;
  const char* function;
};

constexpr LuaCase kLuaCases[] = {
    {"bins", "Increment one of N bins", 50, "with_bins", "increment"},
    {"all-bins", "Sum N bins", 50, "with_bins", "sum_bins"},
    {"text", "Increment beside N bytes", 419'430, "with_text", "increment"},
    {"nest", "Change a value N maps deep", 9, "with_nest", "change_nest"},
    {"list-change", "Change one of N elements", 10'000, "with_list", "change_list"},
    {"list-sum", "Sum N elements", 10'000, "with_list", "sum_list"},
    {"list-build", "Append N elements and save", 10'000, "with_nothing", "build_list"},
    {"list-update", "The same, with `update` after each", 1000, "with_nothing",
     "update_list_in_loop"},
    {"map-change", "Change one of N entries", 10'000, "with_map", "change_map"},
    {"map-sum", "Sum N entries", 10'000, "with_map", "sum_map"},
    {"map-drain", "Copy N entries and remove each", 10'000, "with_map", "drain_map"},
    {"map-build", "Set N entries and save", 10'000, "with_nothing", "build_map"},
    {"map-update", "The same, with `update` after each", 1000, "with_nothing",
     "update_map_in_loop"},
    {"strings", "Format and join N strings", 10'000, "with_nothing", "build_strings"},
    {"gsub", "Replace the words in N bytes", 100'000, "with_text", "replace_words"},
    {"tables", "Allocate 2 N tables", 10'000, "with_nothing", "build_tables"},
};

Costs MeasureLua(const LuaCase& one, int size) {
  const BareLua bare(one.setup, one.function, size);
  const PerigeeServer server(ServerSetup{.store = "memory:", .flags = {"--time-limit", "1m"}});
  server.Register("wide", ReadBenchFile("wide/functions.lua"));
  auto request = InBenchSet<v1::ApplyRequest>();
  request.mutable_key()->set_int_(0);
  request.add_args()->set_int_(size);
  request.set_function(std::string("wide.") + one.setup);
  Checked(server.client().Call<v1::ApplyResult>("Executor.Apply", request));
  request.set_function(std::string("wide.") + one.function);
  int calls = 0;
  const auto check = [&](const v1::ApplyResult& reply) {
    const int64_t expected = bare.Answer(calls++);
    Check(reply.result().int_() == expected, one.function);
  };
  return WithFloor(MeasureCall<v1::ApplyResult>(server, "Executor.Apply", request, check),
                   bare.micros);
}

Costs MeasureRaising(int calls) {
  const PerigeeServer server("memory:");
  server.Register("wide", ReadBenchFile("wide/functions.lua"));
  auto request = InBenchSet<v1::BatchApplyRequest>();
  request.set_function("wide.raise");
  for (int key = 0; key < calls; ++key) request.add_keys()->set_int_(key);
  const auto check = [&](const v1::BatchApplyResponse& reply) {
    for (int key = 0; key < calls; ++key) {
      Check(reply.results().at(key).error().message().ends_with("on purpose"), "the error");
    }
  };
  return WithFloor(
      MeasureCall<v1::BatchApplyResponse>(server, "Executor.BatchApply", request, check),
      calls * BareLua("with_nothing", "raise", 0).micros);
}

}  // namespace

std::vector<Row> LuaRows() {
  std::vector<Row> rows;
  for (const LuaCase& one : kLuaCases) {
    rows.push_back({std::string("lua/") + one.name, one.work, one.size, "RPC, Lua",
                    std::bind_front(MeasureLua, one)});
  }
  rows.push_back({"lua/raise", "A batch of N calls that raise", 100, "RPC, Lua", MeasureRaising});
  return rows;
}

}  // namespace perigee::bench
