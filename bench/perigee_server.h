// Perigee as a contestant: the real binary, on the servers' core.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "bench/measure.h"
#include "record/value.h"
#include "service/transport/grpc/client.h"
#include "tests/support/process.h"

namespace perigee::bench {

struct ServerSetup {
  std::string store;  // Empty is `file:` in a scratch directory.
  std::vector<std::string> flags = {};
  ClientCredentials credentials = {};
  int cores = 1;
};

// It has bench/functions.lua as the module `bench`. Records are in test.bench.
class PerigeeServer {
 public:
  explicit PerigeeServer(const ServerSetup& setup);
  explicit PerigeeServer(const std::string& store) : PerigeeServer(ServerSetup{store}) {}

  void Register(const std::string& name, const std::string& source) const;
  // A scalar function in Lua that negates an integer.
  void CreateNegation(const std::string& name) const;

  // Puts `bins(key)` under KeyName(key) for each key below `keys`, with `ttl(key)` seconds to live.
  void Load(int keys, const std::function<Value(int)>& bins,
            const std::function<int(int)>& ttl = nullptr) const;
  // Runs a job that adds 1 to the bin `n`, and must write so many records. Returns the seconds
  // from its start to its end, which Watch reports up to 100 ms later.
  double IncrementAll(int records) const;
  // The sum of `bin` in each group.
  Value SumByGroup(const std::string& bin) const;

  pid_t pid() const { return process_->process().pid(); }
  const std::string& address() const { return process_->address(); }
  const Client& client() const { return client_; }

 private:
  std::unique_ptr<ServerProcess> process_;
  Client client_;
};

template <typename Request>
Request InBenchSet() {
  Request request;
  request.set_namespace_("test");
  request.set_set("bench");
  return request;
}

std::string ReadBenchFile(const std::string& name);

}  // namespace perigee::bench
