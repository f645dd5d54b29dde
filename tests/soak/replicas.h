// Three real servers on one store, and the things that go wrong with them.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <string>

#include "service/rpc/client.h"
#include "tests/support/process.h"
#include "tests/support/relay.h"

namespace perigee::soak {

struct SharedStore {
  int port;
  std::function<std::string(int port)> url;
  std::function<void()> crash;
  std::function<void()> start;
};

// Every connection, from a client or to the store, goes through a relay. Only `client` may be
// called from other threads.
class Replicas {
 public:
  static constexpr size_t kCount = 3;

  Replicas(SharedStore store, uint64_t seed);

  // For any one of them, which may be down.
  Client client(size_t number);

  // Each returns once everything has been started or connected again.
  void RestartInTurn();
  void KillOne();
  void KillAll();
  void FreezeOne();
  void CrashStore();
  void LoseRepliesToClients();
  void LoseRepliesFromStore();

 private:
  struct Replica {
    std::unique_ptr<ServerProcess> server;
    std::unique_ptr<Relay> relay;
    std::optional<Client> client;
  };

  Replica& any() { return replicas_.at(random_() % kCount); }
  void Start(Replica& replica);

  const SharedStore store_;
  Relay store_relay_{store_.port};
  std::mt19937_64 random_;
  std::mutex clients_mutex_;
  std::array<Replica, kCount> replicas_;
};

}  // namespace perigee::soak
