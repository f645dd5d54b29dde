#pragma once

#include <atomic>
#include <future>
#include <map>

#include "base/mutex.h"
#include "store/sql/pool.h"
#include "store/sql/table.h"

namespace perigee::sql {

// Store::Reserve for a user's table. The table's own application knows nothing of Perigee, so only
// the row's lock can hold it back: a transaction takes the lock, and stays open for the commit.
// Thread-safe. It must outlive the pool's threads.
class RowHolds {
 public:
  RowHolds(const Address& address, TableCache& tables);

  // Waits its turn for the lock. Fails with kConflict if too many rows are held already.
  void Hold(Pool& pool, const SetName& set, ValueView key, std::chrono::milliseconds duration,
            Store::Done done);
  void Release(const SetName& set, ValueView key);

  // As Store::Commit, in the transaction that holds a row of `writes`, if there is one.
  void Commit(Pool& pool, std::span<Write> writes, absl::AnyInvocable<void()> done);

 private:
  using Row = std::pair<std::string, std::string>;  // The table and the encoded key.
  // What ends a hold. With no writes it only lets go.
  struct Ending {
    std::span<Write> writes;
    absl::AnyInvocable<void()> done;
  };

  absl::Status Lock(Connection& connection, const Row& row);
  // Calls `held` once the row can be committed, and waits for that.
  Ending AwaitEnding(const Row& row, std::chrono::milliseconds duration, Store::Done held);
  void LetGo(const Row& row);

  TableCache& tables_;
  // Half of what ends an idle transaction's session, and half of the pool's connections.
  const std::chrono::milliseconds longest_;
  const int most_;

  Mutex mutex_;
  std::map<Row, std::promise<Ending>> held_ ABSL_GUARDED_BY(mutex_);
  std::atomic<int> taken_ = 0;  // Held, or waiting for the lock.
};

}  // namespace perigee::sql
