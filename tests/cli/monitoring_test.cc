// What an operator sees of `perigee serve`: metrics, logs, probes, and credentials at the shell.
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <set>

#include "base/files.h"
#include "grpc/health/v1/health.pb.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/modules.pb.h"
#include "record/json.h"
#include "service/transport/grpc/client.h"
#include "tests/support/eventually.h"
#include "tests/support/process.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kWatchedModule[] = R"(
function tell(rec) for i = 1, 50 do info("card %s\n\255", rec.x) end end
function fail() error("no") end
function hold(rec, mebibytes) return #string.rep("x", mebibytes << 20) end
function hog(rec, for_good)
  local held = {}
  for i = 1, 100 do held[i] = string.rep("x", 32 << 10) end
  while for_good do end
  return #held
end
)";

class Monitoring : public testing::Test {
 protected:
  void Start(std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--store", "memory:", "--metrics-listen", "0", "--register",
                               files_.Write("m.lua", kWatchedModule)});
    server_.emplace(flags);
  }
  std::string Metrics() {
    const std::string address = server_->process().Await("metrics on ");
    return RunProgram({{"curl", "-sS", "--noproxy", "*", "http://" + address + "/metrics"}}).out;
  }
  std::string Execute(const std::string& call) {
    const Finished run = server_->Shell("execute m." + call + " on test.s where PK=1", {"--json"});
    return run.out + run.err;
  }

  Scratch files_;
  std::optional<ServerProcess> server_;
};

TEST_F(Monitoring, TheAlertRulesPassPromtool) {
  if (!IsOnPath("promtool")) GTEST_SKIP() << "promtool is not installed";
  const Finished run =
      RunProgram({{"promtool", "check", "rules", "deploy/monitoring/alerts.yaml"}});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

TEST_F(Monitoring, EveryMetricOfTheAlertsAndTheDashboardExists) {
  Start({});
  server_->Shell("insert into test.s (PK, x) values (1, 4111)");
  Execute("fail()");
  Execute("fail()");
  Execute("hold(4)");
  {
    // Slow, so that it has not ended when it is scraped.
    std::string rows;
    for (int i = 0; i < 500; ++i)
      rows += fmt::format("insert into test.j (PK, x) values ({}, 1);", i);
    server_->Shell(rows);
    const Finished started = server_->Shell("execute m.hold(0) on test.j with rate 1, detach");
    ASSERT_EQ(started.status, 0) << started.err;
  }
  const std::string metrics = Metrics();
  for (const char* line : {
           R"(perigee_rpcs_total{method="Executor.Apply",code="FAILED_PRECONDITION"} 2)",
           R"(perigee_rpc_seconds_count{method="Executor.Apply"} 3)",
           R"(perigee_function_errors_total{function="m.fail"} 2)",
           R"(perigee_jobs{state="running"} 1)",
       }) {
    EXPECT_THAT(metrics, HasSubstr(std::string(line) + "\n"));
  }
  EXPECT_THAT(server_->Shell("show stats", {"--json"}).out,
              testing::AllOf(HasSubstr(R"("function":"m.fail","calls":2,"errors":2,)"),
                             ContainsRegex(R"("m.hold".*"peak_kib":[4-9][0-9][0-9][0-9]\})")));

  const auto alerts = ReadUserText("deploy/monitoring/alerts.yaml", 1 << 20);
  const auto dashboard = ReadUserText("deploy/monitoring/dashboard.json", 1 << 20);
  const auto manual = ReadUserText("docs/operations.md", 1 << 20);
  ASSERT_TRUE(alerts.ok() && dashboard.ok() && manual.ok());
  EXPECT_OK(ParseJson(*dashboard));
  const std::string all = *alerts + *dashboard + *manual;
  std::set<std::string> used;
  re2::StringPiece rest(all);
  for (std::string name; RE2::FindAndConsume(&rest, R"(\b((?:perigee|process)_\w+))", &name);) {
    used.insert(name);
  }
  EXPECT_GT(used.size(), 20U);
  for (const std::string& name : used) {
    EXPECT_TRUE(RE2::PartialMatch(metrics, "\n(# TYPE )?" + name + "[ {]")) << name;
  }
}

TEST_F(Monitoring, FunctionsLogOnlyIfAskedAndWithinTheRate) {
  const std::string script =
      "insert into test.s (PK, x) values (1, 4111); execute m.tell() on test.s where PK=1";
  Start({"--log-level", "debug"});
  EXPECT_THAT(server_->Shell(script).err, HasSubstr("card 4111"));
  EXPECT_THAT(server_->Stop().err, Not(HasSubstr("card")));

  Start({"--udf-log-rate", "3", "--log-format", "json"});
  server_->Shell(script);
  const std::string log = server_->Stop().err;
  int kept = 0;
  for (const absl::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    const Value entry = Json(std::string(line));
    const MapView fields = entry.view().as_map();
    if (fields["message"].as_string() != "udf") continue;
    EXPECT_EQ(fields["function"].as_string(), "m.tell");
    EXPECT_THAT(std::string(fields["text"].as_string()), HasSubstr("card 4111"));
    ++kept;
  }
  EXPECT_TRUE(kept == 3 || kept == 6) << kept;  // A second may end among them.
}

TEST_F(Monitoring, LuaStatesShareOneBudgetThatHogsCannotEmpty) {
  Start({"--lua-memory", "12MiB", "--time-limit", "1h", "--module-concurrency", "16"});
  EXPECT_THAT(Execute("hold(5)"), HasSubstr("MEMORY_LIMIT"));
  const Client client(server_->address());
  v1::BatchApplyRequest for_good;
  for_good.set_function("m.hog");
  for_good.set_args_json("[true]");
  for_good.add_records();
  std::vector<std::unique_ptr<ClientStream>> hogs;
  ASSERT_TRUE(Eventually([&] {
    hogs.push_back(client.Open("Executor.StreamApply", for_good));
    return Execute("hog()").find("OVERLOADED") != std::string::npos;
  }));
  EXPECT_EQ(Execute("hold(0)"), "{\"hold\":0}\n");
  double held = 0;
  ASSERT_TRUE(RE2::PartialMatch(Metrics(), "\nperigee_lua_memory_bytes (\\S+)", &held));
  EXPECT_LE(held, 12 << 20);
  hogs.clear();
  EXPECT_TRUE(Eventually([&] { return Execute("hog()") == "{\"hog\":100}\n"; }));
}

TEST_F(Monitoring, TheShellSendsItsTokenAndChangesAreLoggedWithItsName) {
  const std::string token = "0123456789abcdef-secret";
  Start({"--auth-file", files_.Write("auth", "ann admin token=" + token), "--max-connection-age",
         "100ms"});
  EXPECT_THAT(server_->Shell("remove module m").err, HasSubstr("UNAUTHENTICATED"));
  const std::string file = files_.Write("token", "\xef\xbb\xbf" + token + "\r\n");
  EXPECT_EQ(server_->Shell("remove module m", {"--token-file", file}).status, 0);
  EXPECT_THAT(
      RunPerigee({"shell", "--addr", "0.0.0.0:1", "--token", token, "-c", "show modules"}).err,
      HasSubstr("without TLS"));

  // One client, whose calls come from another port once its connection has aged.
  const Client client(server_->address(), {.token = token});
  std::set<std::string> peers;
  EXPECT_TRUE(Eventually([&] {
    client.Call<v1::Module>("Modules.Rollback", v1::RollbackRequest()).IgnoreError();
    const std::string log = server_->process().err();
    std::string peer;
    if (RE2::PartialMatch(log, R"(Rollback principal=ann peer=(\S+).*\n$)", &peer))
      peers.insert(peer);
    return peers.size() == 2;
  }));
  const std::string log = server_->Stop().err;
  EXPECT_THAT(log,
              ContainsRegex("method=Modules.Delete principal=ann peer=[^ ]* outcome=OK name=m\n"));
  EXPECT_THAT(log, Not(HasSubstr("secret")));
}

TEST_F(Monitoring, AfterSigtermItIsUnreadyAndServesOnForTheDelay) {
  Start({"--health-listen", "0", "--shutdown-delay", "1h"});
  const Client probe(server_->process().Await("health on "));
  const auto serving = [&](const char* service) {
    grpc::health::v1::HealthCheckRequest request;
    request.set_service(service);
    using Response = grpc::health::v1::HealthCheckResponse;
    return probe.Call<Response>("grpc.health.v1.Health.Check", request).value().status() ==
           Response::SERVING;
  };
  EXPECT_TRUE(serving("ready"));
  kill(server_->process().pid(), SIGTERM);
  EXPECT_TRUE(Eventually([&] { return !serving("ready"); }));
  EXPECT_TRUE(serving("live"));
  EXPECT_EQ(Execute("hold(0)"), "{\"hold\":0}\n");
}

}  // namespace
}  // namespace perigee
