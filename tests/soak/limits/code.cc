// The sections "Code" and "Expressions".
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/modules.pb.h"
#include "perigee/v1/stats.pb.h"
#include "tests/jobs/sets.h"
#include "tests/soak/limits/trial.h"
#include "tests/support/databases.h"
#include "tests/support/eventually.h"

namespace perigee::soak {
namespace {

constexpr char kProto3[] = "syntax = \"proto3\"; ";
constexpr char kHoldMebibytes[] =
    "local held = {} for i = 1, n do held[i] = string.rep('x', 1 << 20) end ";

// A call of m.f, which goes on until the stream is destroyed.
std::unique_ptr<ClientStream> BeginCall(Rig& rig, const std::string& args_json) {
  return rig.client().Open("Executor.Apply",
                           MessageFrom<v1::ApplyRequest>(
                               "{'function':'m.f','record':{},'args_json':'" + args_json + "'}"));
}

// Three quarters of a third of the memory have room for four of these.
std::string HoldLargeStates(Rig& rig, size_t count) {
  constexpr size_t kEach = 56;
  rig.flags = {"--module-concurrency", "8"};
  rig.Define(fmt::format("local stay, n = n, {}; {} while stay do end", kEach, kHoldMebibytes));
  std::vector<std::unique_ptr<ClientStream>> held;
  while (held.size() + 1 < count) {
    held.push_back(BeginCall(rig, "[true]"));
    Eventually(
        [&] { return rig.Metric("perigee_lua_memory_bytes") >= held.size() * kEach * kMiB; });
  }
  return rig.Call("Executor.Apply", "{'function':'m.f','record':{}}");
}

// Each call that runs shows by its memory.
std::string RunAtOnce(Rig& rig, size_t count) {
  constexpr size_t kEach = 8 * kMiB;
  // Small pieces, so that it never holds much more than it keeps.
  rig.Define("local t = {} for i = 1, n >> 15 do t[i] = ('x'):rep(1 << 15) end while t do end");
  std::vector<std::unique_ptr<ClientStream>> calls(count);
  for (auto& call : calls) call = BeginCall(rig, fmt::format("[{}]", kEach));
  size_t running = 0;
  Eventually([&] {
    running = rig.Metric("perigee_lua_memory_bytes") / kEach;
    return running + rig.Metric("perigee_calls_waiting") == count;
  });
  return Kept(running, count);
}

std::string CountFunctions(Rig& rig, size_t count) {
  Require(rig.Register("m", Numbered("function f#() end", count, "\n")));
  auto request = MessageFrom<v1::ApplyRequest>("{'record':{}}");
  for (size_t i = 0; i < count; ++i) {
    request.set_function(fmt::format("m.f{}", i));
    Require(rig.Call("Executor.Apply", request));
  }
  const auto stats =
      Must(rig.client().Call<v1::GetStatsResponse>("Stats.Get", v1::GetStatsRequest()));
  const auto own = [](const v1::FunctionStats& one) { return one.function() != "(others)"; };
  return Kept(std::ranges::count_if(stats.functions(), own), count);
}

std::string ImportChain(Rig& rig, size_t imports) {
  v1::BatchRegisterRequest request;
  for (size_t i = 0; i <= imports; ++i) {
    v1::RegisterRequest& schema = *request.add_modules();
    schema.set_name(fmt::format("s{}.proto", i));
    schema.set_source(kProto3 + (i < imports ? fmt::format("import \"s{}.proto\";", i + 1) : ""));
  }
  return rig.Call("Modules.BatchRegister", request);
}

// Encodes the table `m` that `body` makes.
std::string Encode(Rig& rig, const std::string& body, size_t n) {
  Require(rig.Register("s.proto", kProto3 + std::string("message M { M m = 1; bytes b = 2; }")));
  return rig.RunLua(body + " require('protobuf').encode(require('s_pb').M, m)", n);
}

// The lines of x that are left of so many, each of so many bytes.
std::vector<std::string> Logged(Rig& rig, size_t lines, size_t bytes) {
  rig.Define(fmt::format("for i = 1, {} do info(string.rep('x', {})) end", lines, bytes));
  const auto result = Must(rig.client().Call<v1::ApplyResult>(
      "Executor.Apply",
      MessageFrom<v1::ApplyRequest>("{'function':'m.f','record':{},'options':{'log':true}}")));
  std::vector<std::string> kept;
  for (const v1::LogLine& line : result.log()) {
    if (line.text().starts_with('x')) kept.push_back(line.text());
  }
  return kept;
}

std::string ExternalCalls(Rig& rig, size_t count) {
  DatabaseServer& postgres = DatabaseServer::Postgres();
  const std::string database = postgres.NewDatabase();
  postgres.Sql(database, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
  rig.files.Write("function-namespace/db.properties", "function-namespace-manager.name=memory");
  rig.files.Write("catalog/shop.properties",
                  "connector.name=postgresql\nconnector.externalfunction.namespace=db.own\n"
                  "jdbc.pushdown.remotenamespace=db.own\nconnection-url=" +
                      postgres.Url(database));
  rig.flags = {"--config-dir", rig.files.path()};
  return rig.Call("Executor.Transform",
                  "{'namespace':'shop','set':'t','keys':[{'int':1}],'transform':{'expression':'[" +
                      Numbered("db.own.abs(id + `#`)", count) + "]'}}");
}

}  // namespace

std::vector<Trial> CodeTrials() {
  const std::string source = "A module's source, or a Protobuf schema";
  const std::string schema = "Brackets inside each other in a schema; a chain of its imports";
  const std::string json = "JSON in Lua";
  const std::string message = "A Protobuf message in Lua";
  const std::string log = "A call's log";
  return {
      {"Time of a function or expression on one record", "1 s", 0, "^TIME_LIMIT: .*1000 ms",
       [](Rig& rig, size_t milliseconds) {
         rig.environment = {};
         return rig.RunLua("local stop = os.clock() + n / 1000 while os.clock() < stop do end",
                           milliseconds);
       },
       1100},
      {"Its memory", "64 MiB", 61, Names("MEMORY_LIMIT", 64 * kMiB),
       [](Rig& rig, size_t n) { return rig.RunLua(kHoldMebibytes, n); }, 64},
      {"All Lua states together", "A third of the memory", 4, "^OVERLOADED: .*memory for Lua",
       HoldLargeStates, 5, Trial::Slow::kWithin},
      {"Functions with metrics of their own", "1,000", 1000, CutTo(1000), CountFunctions, 1001,
       Trial::Slow::kWithin},
      {"Calls of one module at once", "Twice the workers", 4, CutTo(4), RunAtOnce},
      {source, "1 MiB", kMiB, Exceeds(kMiB),
       [](Rig& rig, size_t n) { return rig.Register("m", Padded("function f() end", n)); }},
      {source, "1 MiB", kMiB, Exceeds(kMiB),
       [](Rig& rig, size_t n) { return rig.Register("s.proto", Padded(kProto3, n)); }},
      {schema, "64 each", 64, Names("MODULE_SYNTAX", 64),
       [](Rig& rig, size_t n) {
         return rig.Register("s.proto",
                             "syntax = \"proto2\"; import \"google/protobuf/descriptor.proto\";"
                             "message M { optional M m = 1; }"
                             "extend google.protobuf.FileOptions { optional M m = 50000; }"
                             "option (m) = {" +
                                 Repeat("m {", n - 1) + Repeat("}", n) + ";");
       }},
      {schema, "64 each", 64, Names("MODULE_SYNTAX", 64), ImportChain},
      {"Message types in a schema and its imports", "5,000", 5000, Names("MODULE_SYNTAX", 5000),
       [](Rig& rig, size_t n) {
         return rig.Register("s.proto", kProto3 + Numbered("message M# {}", n, "\n"));
       }},
      {json, "8 MiB to decode", 8 * kMiB, Names("UDF_RAISED", 8 * kMiB),
       [](Rig& rig, size_t n) {
         return rig.RunLua("require('json').decode('1' .. string.rep(' ', n - 1))", n);
       }},
      {json, "1,000 deep", 1000, Names("UDF_RAISED", 1000),
       [](Rig& rig, size_t n) {
         return rig.RunLua("require('json').decode(('['):rep(n) .. (']'):rep(n))", n);
       }},
      // A tag and a length take 5 bytes.
      {message, "8 MiB", 8 * kMiB, Names("UDF_RAISED", 8 * kMiB),
       [](Rig& rig, size_t n) { return Encode(rig, "local m = {b = ('x'):rep(n - 5)}", n); }},
      {message, "100 deep", 100, Names("UDF_RAISED", 100),
       [](Rig& rig, size_t n) {
         return Encode(rig, "local m for i = 1, n do m = {m = m} end", n);
       }},
      {"Modules registered at once", "10,000", 10'000, Exceeds(10'000),
       [](Rig& rig, size_t n) {
         return rig.Call("Modules.BatchRegister",
                         "{'modules':[" + Numbered("{'name':'m#','source':'--'}", n) + "]}");
       },
       10'001, Trial::Slow::kWithin},
      {"Warnings for a module", "100", 100, CutTo(100),
       [](Rig& rig, size_t n) {
         v1::RegisterRequest request;
         request.set_name("m");
         request.set_source(Numbered("function f#() return unknown# end", n, "\n"));
         const auto module = rig.client().Call<v1::Module>("Modules.Register", request);
         return Kept(Must(module).warnings_size(), n);
       }},
      {log, "1,000 lines", 1000, CutTo(1000),
       [](Rig& rig, size_t n) { return Kept(Logged(rig, n, 1).size(), n); }},
      {log, "of 4 KiB", 4 * kKiB, CutTo(4 * kKiB),
       [](Rig& rig, size_t n) {
         return Kept(std::ranges::count(Logged(rig, 1, n).at(0), 'x'), n);
       }},
      {log, "64 KiB in all", 64, CutTo(64),
       [](Rig& rig, size_t n) { return Kept(Logged(rig, n, kKiB).size(), n); }},
  };
}

std::vector<Trial> ExpressionTrials() {
  return {
      {"An expression", "64 KiB", 64 * kKiB, Exceeds(64 * kKiB),
       [](Rig& rig, size_t n) { return rig.Evaluate(Padded("@", n)); }},
      {"An expression", "nested 256 deep", 256, Exceeds(256),
       [](Rig& rig, size_t n) { return rig.Evaluate(Repeat("!", n - 1) + "@"); }},
      {"Columns of a pipeline", "4,096", 4096, Exceeds(4096),
       [](Rig& rig, size_t n) {
         return rig.Call("Executor.Transform", "{'values':[{}],'transform':{'columns':{" +
                                                   Numbered("'c#':'@'", n) + "}}}");
       }},
      {"External calls in a query, transform or job", "100", 100, Exceeds(100), ExternalCalls},
      {"Rows from one input", "8,192", 8192, Exceeds(8192),
       [](Rig& rig, size_t n) {
         return rig.Call("Executor.Transform", "{'transform':{'explode':'@'},'values':[{'json':'[" +
                                                   Numbered("#", n) + "]'}]}");
       }},
      {"A regular expression", "8 KiB", 8 * kKiB, Exceeds(8 * kKiB),
       [](Rig& rig, size_t n) {
         return rig.Evaluate("regex_match('', '" + Repeat("a", n) + "')");
       }},
      // 60 letters make 64 instructions.
      {"Text that a regular expression searches", "256 MiB divided by", 256 * kMiB / 64,
       Exceeds(256 * kMiB / 64),
       [](Rig& rig, size_t n) {
         return rig.Evaluate("regex_match(@, '" + Repeat("a", 60) + "')",
                             '"' + std::string(n, 'x') + '"');
       }},
      {"A timestamp pattern", "256 bytes (`INVALID_VALUE`)", 256, Names("INVALID_VALUE", 256),
       [](Rig& rig, size_t n) {
         return rig.Evaluate("format_timestamp(@, '" + Padded("yyyy", n, '-') + "')");
       }},
  };
}

}  // namespace perigee::soak
