// Three real servers on one store, and the things that go wrong with them.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <string>

#include "service/transport/grpc/client.h"
#include "tests/support/process.h"
#include "tests/support/redis.h"
#include "tests/support/relay.h"

namespace perigee::soak {

struct SharedStore {
  int port;
  std::function<std::string(int port)> url;
  std::function<void()> restart;  // After a crash.
  // Loses the primary, with any writes that have not reached its replica. Gives the new one's port.
  std::function<int()> fail_over = nullptr;
};

// `options` are those of its URL.
SharedStore OnRedis(RedisServer& redis, const std::string& options = "");

// Every connection, from a client or to the store, goes through a relay. Only `client` may be
// called from other threads.
class Replicas {
 public:
  static constexpr size_t kCount = 3;

  // They start as `first_program`, and as the present one whenever they are started again.
  Replicas(SharedStore store, uint64_t seed, const std::string& first_program = "perigee");

  // For any one of them, which may be down.
  Client client(size_t number);

  // Each returns once everything has been started or connected again.
  void Restart(size_t number);
  void RestartInTurn();
  void KillOne();
  void KillAll();
  void FreezeOne();
  void CrashStore();
  void FailOverStore();
  void LoseRepliesToClients();
  void LoseRepliesFromStore();

 private:
  struct Replica {
    std::unique_ptr<ServerProcess> server;
    std::unique_ptr<Relay> relay;
    std::optional<Client> client;
  };

  Replica& any() { return replicas_.at(random_() % kCount); }
  void Start(Replica& replica, const std::string& program = "perigee");

  const SharedStore store_;
  Relay store_relay_{store_.port};
  std::mt19937_64 random_;
  std::mutex clients_mutex_;
  std::array<Replica, kCount> replicas_;
};

}  // namespace perigee::soak
