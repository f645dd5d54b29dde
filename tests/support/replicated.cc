#include "tests/support/replicated.h"

#include <fmt/core.h>

#include <stdexcept>

#include "tests/support/databases.h"
#include "tests/support/eventually.h"
#include "tests/support/redis.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

class ReplicatedRedis final : public ReplicatedStore {
 public:
  explicit ReplicatedRedis(const std::string& program)
      : setup_{.program = program}, primary_(std::make_unique<RedisServer>(setup_)) {
    AddReplica();
  }

  int port() const override { return std::stoi(primary_->port()); }
  std::string Url(int port) const override {
    return fmt::format("redis://127.0.0.1:{}?replicas=1&timeout_ms=1000", port);
  }

  void Restart() override {
    primary_->Stop();
    primary_->Start();
  }
  void CutOffReplica() override {
    primary_->AwaitReplica();
    link_->Freeze(true);
  }
  void ReconnectReplica() override { link_->Freeze(false); }
  void FailOver() override {
    primary_ = std::move(replica_);
    primary_->Cli({"REPLICAOF", "NO", "ONE"});
    AddReplica();
  }

 private:
  void AddReplica() {
    link_ = std::make_unique<Relay>(port());
    replica_ = std::make_unique<RedisServer>(setup_);
    replica_->Cli({"REPLICAOF", "127.0.0.1", std::to_string(link_->port())});
    primary_->AwaitReplica();
  }

  const RedisServer::Setup setup_;
  std::unique_ptr<RedisServer> primary_;
  std::unique_ptr<Relay> link_;
  std::unique_ptr<RedisServer> replica_;
};

class ReplicatedPostgres final : public ReplicatedStore {
 public:
  ReplicatedPostgres() : primary_(StartPostgres(settings_)) { AddStandby(); }

  int port() const override { return primary_->port(); }
  std::string Url(int port) const override { return primary_->Url("public", port) + "&timeout=1"; }

  void Restart() override {
    primary_->Stop();
    primary_->Start();
  }
  void CutOffReplica() override {
    AwaitStandby();
    link_->Freeze(true);
  }
  void ReconnectReplica() override { link_->Freeze(false); }
  void FailOver() override {
    primary_ = std::move(standby_);
    link_.reset();
    if (primary_->Sql("public", "SELECT pg_promote()") != "t") {
      throw std::runtime_error("the standby was not promoted");
    }
    AddStandby();
  }

 private:
  void AddStandby() {
    link_ = std::make_unique<Relay>(port());
    standby_ = StartPostgresStandby(*primary_, link_->port(), settings_);
    AwaitStandby();
  }
  void AwaitStandby() const {
    constexpr char kQuery[] = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'";
    if (!Eventually([&] { return primary_->Sql("public", kQuery) == "1"; })) {
      throw std::runtime_error("no standby follows");
    }
  }

  const std::vector<std::string> settings_ = {"synchronous_standby_names=*", "wal_keep_size=256MB",
                                              "wal_retrieve_retry_interval=100ms"};
  std::unique_ptr<DatabaseServer> primary_;
  std::unique_ptr<Relay> link_;
  std::unique_ptr<DatabaseServer> standby_;
};

}  // namespace

std::unique_ptr<ReplicatedStore> StartReplicatedRedis(const std::string& program) {
  return std::make_unique<ReplicatedRedis>(program);
}

std::unique_ptr<ReplicatedStore> StartReplicatedPostgres() {
  return std::make_unique<ReplicatedPostgres>();
}

}  // namespace perigee
