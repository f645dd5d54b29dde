// Commits batches with a plain MSET, at a third of what the commit script costs the server.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "store/redis/cache/coherent_cache.h"
#include "store/store.h"

namespace perigee::redis {

// Checks conditions against the cache instead of on the server. The transaction WATCHes the commit
// log, so it is made only if nothing has been committed since the cache caught up.
//
// It takes plain updates: those of a record with no TTL, outside any group. Whatever it cannot
// vouch for is left to the script. Thread-safe.
class DirectCommitter {
 public:
  // Gets, for each write, whether its status is final. The others' statuses are OK.
  using Done = absl::AnyInvocable<void(const std::vector<bool>& settled)>;

  DirectCommitter(Client& client, const Layout& layout, CoherentCache& cache)
      : client_(client), layout_(layout), cache_(cache) {}

  // While other processes commit all the time, transactions fail, and caching is wasted too.
  bool resting() const { return Clock::now() < rest_until_.load(); }
  bool Suits(std::span<const Write> writes) const;
  void Commit(std::span<Write> writes, Done done);

 private:
  struct Waiting {
    std::span<Write> writes;
    size_t bytes;
    Done done;
    std::vector<bool> settled;
    // For each plain update.
    std::vector<uint32_t> indexes{};
    std::vector<Mark> marks{};
  };
  // Commits that share a transaction.
  using Party = std::vector<Waiting>;

  void SendNext();
  // These run on the connection's thread.
  absl::StatusOr<Reply> Transact(Connection& connection, Party& party, bool& sent);
  absl::StatusOr<bool> Begin(Connection& connection);
  void Judge(Waiting& member, Command& mset, std::string& marks);

  Client& client_;
  const Layout& layout_;
  CoherentCache& cache_;

  std::mutex mutex_;
  std::deque<Waiting> waiting_;
  std::atomic<bool> sending_ = false;

  Clock::duration rest_{};  // Grows when a transaction fails, and shrinks when one is made.
  std::atomic<Clock::time_point> rest_until_{};
};

}  // namespace perigee::redis
