// A primary and one replica that must confirm its commits. Whatever goes wrong in here throws.
#pragma once

#include <memory>
#include <string>

namespace perigee {

class ReplicatedStore {
 public:
  virtual ~ReplicatedStore() = default;

  // The primary's, which changes with each failover.
  virtual int port() const = 0;
  // For `--store`, through a relay's port or the primary's own. It waits about a second at most.
  virtual std::string Url(int port) const = 0;

  // Kills the primary, and starts it again from its files.
  virtual void Restart() = 0;
  // Once the replica has every write so far, keeps later ones from it.
  virtual void CutOffReplica() = 0;
  virtual void ReconnectReplica() = 0;
  // Kills the primary for good, promotes the replica, and gives that a new replica.
  virtual void FailOver() = 0;
};

std::unique_ptr<ReplicatedStore> StartReplicatedRedis(const std::string& program = "redis-server");
std::unique_ptr<ReplicatedStore> StartReplicatedPostgres();

}  // namespace perigee
