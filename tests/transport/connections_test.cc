// The real server, with more connections than it has descriptors for.
#include <arpa/inet.h>
#include <sys/resource.h>

#include "base/descriptors.h"
#include "tests/jobs/sets.h"
#include "tests/support/eventually.h"
#include "tests/support/ports.h"
#include "tests/support/process.h"
#include "tests/support/redis.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

using testing::HasSubstr;

// Connections that have said all that HTTP/2 asks of them, and then nothing.
std::vector<Descriptor> IdleConnections(const std::string& address, int count) {
  const sockaddr_in server{.sin_family = AF_INET,
                           .sin_port = htons(std::stoi(address.substr(address.rfind(':') + 1))),
                           .sin_addr = {htonl(INADDR_LOOPBACK)}};
  using std::string_view_literals::operator""sv;
  constexpr auto kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"sv;
  std::vector<Descriptor> connections;
  for (int i = 0; i < count; ++i) {
    const int made =
        connections.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).number();
    EXPECT_EQ(connect(made, reinterpret_cast<const sockaddr*>(&server), sizeof server), 0);
    send(made, kPreface.data(), kPreface.size(), MSG_NOSIGNAL);
  }
  return connections;
}

std::string HttpGet(ServerProcess& server, const std::string& path) {
  const std::string address = server.process().Await("metrics on ");
  return RunProgram(
             {{"curl", "-sS", "--noproxy", "*", "-w", "%{http_code}", "http://" + address + path}})
      .out;
}

std::string Liveness(const Client& client) {
  return CallJson(client, "grpc.health.v1.Health.Check", "{'service':'live'}");
}

TEST(Connections, TooManyAreRefusedWhileTheStoreWritesAndProbesAnswer) {
  ServerProcess server({"--metrics-listen", "0", "--cache-size", "4MiB"}, {},
                       {"prlimit", "--nofile=256", PerigeeProgram()});
  const Client client(server.address());
  Fill(client, "demo", 1);
  {
    const std::vector<Descriptor> idle = IdleConnections(server.address(), 400);
    server.process().Await("refused a connection");
    // Enough for the store to open new logs and table files.
    Fill(client, "demo", 0, 10'000,
         [](int) { return R"({"s":")" + std::string(1000, 'x') + "\"}"; });
    EXPECT_EQ(HttpGet(server, "/livez"), "live\n200");
    EXPECT_THAT(HttpGet(server, "/metrics"),
                testing::ContainsRegex(R"(bound="connections"\} [23][0-9][0-9])"));
  }
  EXPECT_TRUE(Eventually([&] { return server.Shell("show modules").status == 0; }));
  EXPECT_EQ(ReadSet(client, "demo").size(), 10'000);
}

TEST(Connections, AServerThatCannotAcceptIsNotLiveAndRecoversByItself) {
  ServerProcess server({"--store", "memory:"});
  const Client client(server.address());
  EXPECT_EQ(Liveness(client), "{'status':'SERVING'}");
  rlimit limits{};
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_NOFILE, nullptr, &limits), 0);
  const rlimit none{3, limits.rlim_max};
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_NOFILE, &none, nullptr), 0);

  const std::vector<Descriptor> waiting = IdleConnections(server.address(), 1);
  EXPECT_THAT(server.process().Await("cannot accept connections"),
              HasSubstr("Too many open files"));
  EXPECT_TRUE(Eventually([&] { return Liveness(client) == "{'status':'NOT_SERVING'}"; }));

  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_NOFILE, &limits, nullptr), 0);
  EXPECT_EQ(server.Shell("show modules").status, 0);
  EXPECT_EQ(Liveness(client), "{'status':'SERVING'}");
}

TEST(Connections, TheSoftLimitOnDescriptorsIsRaised) {
  ServerProcess server({"--store", "memory:"}, {},
                       {"prlimit", "--nofile=256:1000", PerigeeProgram()});
  rlimit limits{};
  ASSERT_EQ(prlimit(server.process().pid(), RLIMIT_NOFILE, nullptr, &limits), 0);
  EXPECT_EQ(limits.rlim_cur, 1000);
}

TEST(Connections, TheShellIgnoresAProxyForLoopback) {
  const ServerProcess server({"--store", "memory:"});
  const Finished run =
      RunProgram({.argv = {"perigee", "shell", "--addr", server.address(), "-c", "show modules"},
                  .environment = {fmt::format("http_proxy=http://127.0.0.1:{}", FreePort()),
                                  "no_proxy=", "no_grpc_proxy=",
                                  "grpc_proxy=" + fmt::format("http://127.0.0.1:{}", FreePort())}});
  EXPECT_EQ(run.status, 0) << run.err;
}

TEST(HttpProbes, TurnUnreadyButStayLiveFromSigtermOn) {
  ServerProcess server({"--store", "memory:", "--metrics-listen", "0", "--shutdown-delay", "1h"});
  EXPECT_EQ(HttpGet(server, "/readyz"), "ready\n200");
  EXPECT_THAT(HttpGet(server, "/other"), testing::EndsWith("404"));
  kill(server.process().pid(), SIGTERM);
  EXPECT_TRUE(Eventually([&] { return HttpGet(server, "/readyz") == "not ready\n503"; }));
  EXPECT_EQ(HttpGet(server, "/livez"), "live\n200");
}

TEST(Shutdown, EndsTheProcessWhileACallStillWaitsForItsStore) {
  RedisServer redis;
  Relay relay(std::stoi(redis.port()));
  ServerProcess server(
      {"--drain-timeout", "100ms", "--metrics-listen", "0", "--store",
       fmt::format("redis://127.0.0.1:{}?allow_loss=true&timeout_ms=600000", relay.port())});
  relay.Freeze(true);
  const Client client(server.address());
  EXPECT_THAT(CallJson(client, "Records.Get", "{'namespace':'test','set':'s','key':{'int':1}}",
                       std::chrono::seconds(1)),
              HasSubstr("Deadline"));
  const Finished stopped = server.Stop();
  EXPECT_EQ(stopped.status, 1);
  EXPECT_THAT(stopped.err, HasSubstr("still running after the drain timeout"));
}

}  // namespace
}  // namespace perigee
