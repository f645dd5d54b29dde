#include "tests/soak/replicas.h"

#include <gtest/gtest.h>

#include <thread>

#include "tests/soak/workload.h"

namespace perigee::soak {

SharedStore OnRedis(RedisServer& redis, const std::string& options) {
  return {std::stoi(redis.port()),
          [options](int port) { return fmt::format("redis://127.0.0.1:{}?{}", port, options); },
          [&redis] {
            redis.Stop();
            redis.Start();
          }};
}

Replicas::Replicas(SharedStore store, uint64_t seed, const std::string& first_program)
    : store_(std::move(store)), random_(seed) {
  for (Replica& replica : replicas_) Start(replica, first_program);
}

Client Replicas::client(size_t number) {
  const std::lock_guard lock(clients_mutex_);
  return replicas_.at(number % kCount).client.value();  // NOLINT(*-unchecked-optional-access)
}

void Replicas::Start(Replica& replica, const std::string& program) {
  replica.server = std::make_unique<ServerProcess>(
      std::vector<std::string>{"--store", store_.url(store_relay_.port()), "--workers", "1",
                               "--job-lease", "500ms"},
      std::vector<std::string>(), std::vector{program});
  const std::string& address = replica.server->address();
  replica.relay = std::make_unique<Relay>(std::stoi(address.substr(address.rfind(':') + 1)));
  const std::lock_guard lock(clients_mutex_);
  replica.client.emplace("127.0.0.1:" + std::to_string(replica.relay->port()));
}

void Replicas::Restart(size_t number) {
  Replica& replica = replicas_.at(number);
  const Finished stopped = replica.server->Stop(SIGTERM);
  EXPECT_EQ(stopped.status, 0) << stopped.err;
  Start(replica);
}

void Replicas::RestartInTurn() {
  for (size_t number = 0; number < kCount; ++number) Restart(number);
}

namespace {

// It must not have ended by itself.
void Kill(ServerProcess& server) {
  const Finished killed = server.Stop(SIGKILL);
  EXPECT_EQ(killed.status, 128 + SIGKILL) << killed.err;
}

}  // namespace

void Replicas::KillOne() {
  Replica& replica = any();
  Kill(*replica.server);
  Start(replica);
}

void Replicas::KillAll() {
  for (Replica& replica : replicas_) Kill(*replica.server);
  for (Replica& replica : replicas_) Start(replica);
}

// For so long that it wakes with calls that have been made elsewhere, and a lease that it has lost.
void Replicas::FreezeOne() {
  const pid_t pid = any().server->process().pid();
  kill(pid, SIGSTOP);
  std::this_thread::sleep_for(Workload::kFirstDeadline * 3 / 2);
  kill(pid, SIGCONT);
}

void Replicas::CrashStore() { store_.restart(); }

void Replicas::FailOverStore() { store_relay_.Redirect(store_.fail_over()); }

void Replicas::LoseRepliesToClients() {
  for (Replica& replica : replicas_) replica.relay->LoseNextReplies();
}

void Replicas::LoseRepliesFromStore() { store_relay_.LoseNextReplies(); }

}  // namespace perigee::soak
