#include "tests/support/redis.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <stdexcept>
#include <thread>

#include "tests/support/eventually.h"

namespace perigee {
namespace {

// Redis cannot be asked to choose a port.
std::string UnusedRedisPort() {
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  const bool bound = bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0;
  close(probe);
  if (!bound) throw std::runtime_error("no free port");
  return std::to_string(ntohs(address.sin_port));
}

}  // namespace

RedisServer::RedisServer(Setup setup) : setup_(std::move(setup)) {
  // Another process can take the port first.
  for (int attempts_left = 3;; --attempts_left) {
    port_ = UnusedRedisPort();
    bus_port_ = UnusedRedisPort();
    try {
      Start();
      return;
    } catch (const std::runtime_error&) {
      if (attempts_left == 0) throw;
    }
  }
}

void RedisServer::Start() {
  std::vector<std::string> argv = {setup_.program,
                                   "--bind",
                                   "127.0.0.1",
                                   "--port",
                                   setup_.tls ? "0" : port_,
                                   "--dir",
                                   files_.path(),
                                   "--save",
                                   "",
                                   "--appendonly",
                                   "yes",
                                   "--appendfsync",
                                   "always",
                                   "--repl-diskless-sync-delay",
                                   "0"};
  if (setup_.tls) argv.insert(argv.end(), {"--tls-port", port_});
  if (setup_.cluster) {
    argv.insert(argv.end(), {"--cluster-enabled", "yes", "--cluster-port", bus_port_});
  }
  argv.insert(argv.end(), setup_.flags.begin(), setup_.flags.end());
  process_ = std::make_unique<Process>(Invocation{argv});
  process_->Await("Ready to accept connections");
}

std::string RedisServer::Cli(const std::vector<std::string>& command) const {
  std::vector<std::string> argv = {"redis-cli", "-h", "127.0.0.1", "-p", port_};
  argv.insert(argv.end(), setup_.cli_flags.begin(), setup_.cli_flags.end());
  argv.insert(argv.end(), command.begin(), command.end());
  Finished finished = RunProgram({argv});
  if (finished.status != 0) throw std::runtime_error("redis-cli: " + finished.out + finished.err);
  if (finished.out.ends_with('\n')) finished.out.pop_back();
  return finished.out;
}

void RedisServer::Await(const std::vector<std::string>& command, std::string_view text) const {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  for (std::string output; (output = Cli(command)).find(text) == std::string::npos;) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("no '" + std::string(text) + "' in:\n" + output);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
}

void RedisServer::AwaitReplica() const {
  // WAIT counts only the writes of its own connection.
  const Invocation write_and_wait{{"redis-cli", "-h", "127.0.0.1", "-p", port_},
                                  "SET await-replica 1 PX 1\nWAIT 1 200\n"};
  if (!Eventually([&] { return RunProgram(write_and_wait).out == "OK\n1\n"; })) {
    throw std::runtime_error("no replica confirms a write");
  }
}

RedisCluster::RedisCluster(bool replicas) {
  constexpr size_t kSlots = 16384;
  for (size_t i = 0; i < (replicas ? 2 : 1) * kPrimaries; ++i) {
    nodes_.push_back(std::make_unique<RedisServer>(
        RedisServer::Setup{.flags = {"--cluster-node-timeout", "60000"}, .cluster = true}));
    node(i).Cli({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(i + 1)});
    if (i < kPrimaries) {
      node(i).Cli({"CLUSTER", "ADDSLOTSRANGE", std::to_string(i * kSlots / kPrimaries),
                   std::to_string((i + 1) * kSlots / kPrimaries - 1)});
    }
    // Meeting everyone is quicker than waiting for gossip.
    const std::string setting = node(i).Cli({"CONFIG", "GET", "cluster-port"});
    const std::string bus_port = setting.substr(setting.find('\n') + 1);
    for (size_t earlier = 0; earlier < i; ++earlier) {
      node(earlier).Cli({"CLUSTER", "MEET", "127.0.0.1", node(i).port(), bus_port});
    }
  }
  for (size_t i = kPrimaries; i < size(); ++i) {
    node(i).Await({"CLUSTER", "REPLICATE", node(i - kPrimaries).Cli({"CLUSTER", "MYID"})}, "OK");
  }
  for (size_t i = 0; i < size(); ++i) {
    node(i).Await({"CLUSTER", "INFO"}, "cluster_state:ok");
    // A replica that was sent its data through a socket gets no writes until it has confirmed that.
    if (i >= kPrimaries) node(i - kPrimaries).Await({"INFO", "replication"}, "state=online");
  }
}

std::string RedisCluster::url() const {
  return "redis+cluster://" + nodes_[0]->address() + "," + nodes_[1]->address();
}

}  // namespace perigee
