// Real Redis servers on loopback, which end with their objects. Whatever goes wrong in here throws.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace perigee {

class RedisServer {
 public:
  struct Setup {
    std::vector<std::string> flags{};  // For redis-server. By default it syncs each write to disk.
    std::vector<std::string> cli_flags{};  // What redis-cli then needs to get in.
    bool tls = false;                      // `flags` name the certificates.
    bool cluster = false;
    std::string program = "redis-server";
  };

  RedisServer() : RedisServer(Setup{}) {}
  explicit RedisServer(Setup setup);

  // After Stop: on the same port, with the same files.
  void Start();
  void Stop(int signal = SIGKILL) { process_->Stop(signal); }
  void Signal(int signal) const { kill(process_->pid(), signal); }

  const std::string& port() const { return port_; }
  std::string address() const { return "127.0.0.1:" + port_; }
  std::string url() const { return "redis://" + address(); }

  // What redis-cli prints for the command, without the last line break.
  std::string Cli(const std::vector<std::string>& command) const;
  // Repeats the command until its output holds `text`.
  void Await(const std::vector<std::string>& command, std::string_view text) const;
  // Waits until it has a replica, and that has every write so far.
  void AwaitReplica() const;

 private:
  Setup setup_;
  Scratch files_;
  std::string port_;
  std::string bus_port_;
  std::unique_ptr<Process> process_;
};

// Nodes 0 to 2 are primaries with a third of the slots each. With replicas, node 3 + N follows N.
// No node is taken for dead unless a test says so, however slow the machine.
class RedisCluster {
 public:
  static constexpr size_t kPrimaries = 3;

  explicit RedisCluster(bool replicas = false);

  RedisServer& node(size_t index) { return *nodes_.at(index); }
  size_t size() const { return nodes_.size(); }
  std::string url() const;

 private:
  std::vector<std::unique_ptr<RedisServer>> nodes_;
};

}  // namespace perigee
