#include "store/sql/row_holds.h"

#include <algorithm>

#include "store/sql/transaction.h"

namespace perigee::sql {

RowHolds::RowHolds(const Address& address, TableCache& tables)
    : tables_(tables),
      longest_(std::chrono::milliseconds(address.timeout) / 2),
      most_(address.pool_size / 2) {}

void RowHolds::Hold(Pool& pool, const SetName& set, ValueView key,
                    std::chrono::milliseconds duration, Store::Done done) {
  if (taken_.fetch_add(1) >= most_) {
    --taken_;
    return done(Error(kConflict, "too many rows are held already"));
  }
  struct Waiters {
    Store::Done for_hold;
    absl::AnyInvocable<void()> for_commit;
  };
  const auto waiters = std::make_shared<Waiters>(std::move(done), nullptr);
  const auto hold = [=, this, row = Row(set.set, key.encoded())](Connection& db) {
    absl::Status locked = Lock(db, row);
    Ending ending;
    if (locked.ok()) ending = AwaitEnding(row, duration, std::exchange(waiters->for_hold, nullptr));
    ending.writes.empty() ? db.RollBack() : CommitRows(tables_, db, ending.writes, /*begun=*/true);
    waiters->for_commit = std::move(ending.done);
    return locked;
  };
  pool.Run(hold, [this, waiters](const absl::Status& status) {
    --taken_;
    if (waiters->for_hold) waiters->for_hold(status);
    if (waiters->for_commit) waiters->for_commit();
  });
}

absl::Status RowHolds::Lock(Connection& connection, const Row& row) {
  const absl::StatusOr<TablePtr> table = tables_.Find(connection, row.first);
  RETURN_IF_ERROR(BeginTransaction(tables_.dialect(), connection));
  RETURN_IF_ERROR(table.status());
  const ValueView key(row.second);
  Record ignored;
  return (*table)->Fetch(connection, {&key, 1}, {&ignored, 1}, /*lock=*/true);
}

RowHolds::Ending RowHolds::AwaitEnding(const Row& row, std::chrono::milliseconds duration,
                                       Store::Done held) {
  std::future<Ending> ending;
  {
    const MutexLock lock(mutex_);
    // A row that does not exist has no lock, so it may be held already.
    const auto [entry, is_new] = held_.try_emplace(row);
    if (is_new) ending = entry->second.get_future();
  }
  held(absl::OkStatus());
  if (!ending.valid()) return {};
  if (ending.wait_for(std::min(duration, longest_)) == std::future_status::timeout) LetGo(row);
  return ending.get();
}

void RowHolds::Release(const SetName& set, ValueView key) { LetGo(Row(set.set, key.encoded())); }

void RowHolds::LetGo(const Row& row) {
  const MutexLock lock(mutex_);
  if (auto hold = held_.extract(row)) hold.mapped().set_value({});
}

void RowHolds::Commit(Pool& pool, std::span<Write> writes, absl::AnyInvocable<void()> done) {
  Ending commit{writes, std::move(done)};
  {
    const MutexLock lock(mutex_);
    std::vector<std::promise<Ending>> holds;
    for (size_t i = 0; i < writes.size() && !held_.empty(); ++i) {
      auto hold = held_.extract(Row(writes[i].set->set, writes[i].key().encoded()));
      if (hold) holds.push_back(std::move(hold.mapped()));
    }
    // The first takes the commit, and any others let go.
    for (std::promise<Ending>& hold : holds) hold.set_value(std::exchange(commit, {}));
    if (!holds.empty()) return;
  }
  pool.Commit(
      writes, [this, writes](Connection& db) { CommitRows(tables_, db, writes); },
      std::move(commit.done));
}

}  // namespace perigee::sql
