#include "store/sql/transaction.h"

#include <algorithm>
#include <deque>

#include "store/conditions.h"
#include "store/sql/row_change.h"
#include "store/sql/side_table.h"

namespace perigee::sql {
namespace {

// A write stays in the transaction for as long as its status is OK.
class Transaction {
 public:
  Transaction(Connection& connection, std::span<Write> writes, bool begun)
      : connection_(connection), writes_(writes), begun_(begun) {}
  ~Transaction() {
    if (begun_) connection_.RollBack();
  }

  // A failure is that of every write without one of its own.
  absl::Status Run(TableCache& tables) {
    RETURN_IF_ERROR(FindTables(tables));
    constexpr int kMostDeadlocks = 5;
    for (int deadlocks = 0; DropFailed(live_), !live_.empty();) {
      const absl::StatusOr<bool> clean = Attempt(tables.dialect());
      if (clean.value_or(false)) return connection_.Run({"COMMIT", {}, true}).status();
      connection_.RollBack();
      if (connection_.broken()) {
        return clean.ok() ? Error(kStoreUnavailable, "the connection was lost") : clean.status();
      }
      if (clean.ok()) continue;
      if (HasSqlState(clean.status(), kRolledBack) && ++deadlocks < kMostDeadlocks) continue;
      if (careful_ || !Is(clean.status(), kSqlRefused)) return clean.status();
      careful_ = true;
    }
    return absl::OkStatus();
  }

 private:
  using Changes = std::vector<RowChange*>;

  absl::Status FindTables(TableCache& tables) {
    std::map<SetName, absl::StatusOr<TablePtr>> found;
    for (Write& write : writes_) {
      const auto [entry, is_new] = found.try_emplace(*write.set);
      absl::StatusOr<TablePtr>& table = entry->second;
      if (is_new) {
        // It may have to create a table, which would end a transaction in MySQL.
        if (IsSideSet(*write.set) && begun_ && !tables.Find(connection_, kSideTable).ok()) {
          connection_.RollBack();
          begun_ = false;
        }
        table = IsSideSet(*write.set)        ? NeedSideTable(tables, connection_)
                : IsOwnTable(write.set->set) ? TableNotFoundError(write.set->set)
                                             : tables.Find(connection_, write.set->set);
      }
      if (connection_.broken()) return table.status();
      write.status = table.ok() ? changes_.emplace_back(write, *table).Validate() : table.status();
    }
    for (RowChange& change : changes_) live_.push_back(&change);
    // Every transaction takes its locks in this order.
    std::ranges::sort(live_, [](const RowChange* a, const RowChange* b) {
      const int order = a->table().name().compare(b->table().name());
      return (order != 0 ? order : CompareKeys(a->key(), b->key())) < 0;
    });
    return absl::OkStatus();
  }

  // Fails the groups of the writes that have failed, and returns whether `changes` lost any.
  bool DropFailed(Changes& changes) const {
    for (size_t first = 0; first < writes_.size();) {
      const std::span<Write> group = GroupAt(writes_, first);
      CheckGroup(group, [&](size_t i) { return group[i].status; });
      first += group.size();
    }
    return std::erase_if(changes, [](RowChange* each) { return !each->write().status.ok(); }) > 0;
  }

  // Leaves the transaction open, and returns whether it holds no write that has failed since.
  absl::StatusOr<bool> Attempt(const Dialect& dialect) {
    if (!std::exchange(begun_, false)) RETURN_IF_ERROR(BeginTransaction(dialect, connection_));

    Changes locked;
    for (RowChange* change : live_) {
      if (change->needs_lock()) locked.push_back(change);
      if (!change->needs_lock()) change->write().status = change->Plan({});
    }
    RETURN_IF_ERROR(WithRows(locked, true, [](RowChange& change, const Record& row) {
      change.write().status = change.Plan(row);
    }));
    DropFailed(live_);

    Changes written;
    RETURN_IF_ERROR(WriteRows(written));
    RETURN_IF_ERROR(WithRows(written, false, [](RowChange& change, const Record& row) {
      change.write().status = change.Verify(row);
    }));
    return !DropFailed(written);
  }

  // Sends all the statements together, unless one has been refused before: then each goes alone, so
  // that a single pass finds all that are.
  absl::Status WriteRows(Changes& written) {
    std::vector<Statement> statements;
    std::vector<Rows> ignored;
    Changes duplicates;
    for (RowChange* change : live_) {
      std::optional<Statement> statement = change->ToStatement();
      if (!statement) continue;
      if (!careful_) {
        statements.push_back(*std::move(statement));
        written.push_back(change);
        continue;
      }
      const Statement release{"RELEASE SAVEPOINT perigee"};
      const Statement guarded[] = {{"SAVEPOINT perigee"}, *std::move(statement), release};
      absl::Status status = connection_.RunAll(guarded, ignored);
      if (status.ok()) {
        written.push_back(change);
        continue;
      }
      if (!Is(status, kSqlRefused)) return status;
      change->write().status = status;
      if (connection_.broken()) return Error(kStoreUnavailable, "the connection was lost");
      const Statement undo[] = {{"ROLLBACK TO SAVEPOINT perigee"}, release};
      RETURN_IF_ERROR(connection_.RunAll(undo, ignored));
      if (!change->write().before && HasSqlState(status, kDuplicateKey)) {
        duplicates.push_back(change);
      }
    }
    RETURN_IF_ERROR(connection_.RunAll(statements, ignored));
    // Someone else has made the row, unless it is another unique column that clashes.
    return WithRows(duplicates, false, [](RowChange& change, const Record& row) {
      if (row) change.write().status = ConflictError();
    });
  }

  // Calls `visit` with each change and its row as it is now.
  absl::Status WithRows(std::span<RowChange* const> changes, bool lock,
                        void (*visit)(RowChange&, const Record&)) {
    while (!changes.empty()) {
      const Table& table = changes.front()->table();
      std::vector<ValueView> keys;
      for (size_t i = 0; i < changes.size() && &changes[i]->table() == &table; ++i) {
        keys.push_back(changes[i]->key());
      }
      std::vector<Record> rows(keys.size());
      RETURN_IF_ERROR(table.Fetch(connection_, keys, rows, lock));
      for (size_t i = 0; i < keys.size(); ++i) visit(*changes[i], rows[i]);
      changes = changes.subspan(keys.size());
    }
    return absl::OkStatus();
  }

  Connection& connection_;
  const std::span<Write> writes_;
  bool begun_;  // Before the first attempt.
  std::deque<RowChange> changes_;
  Changes live_;
  bool careful_ = false;
};

}  // namespace

absl::Status BeginTransaction(const Dialect& dialect, Connection& connection) {
  std::vector<Statement> begin = {{"BEGIN"}};
  if (!dialect.after_begin.empty()) begin.push_back({std::string(dialect.after_begin)});
  std::vector<Rows> ignored;
  return connection.RunAll(begin, ignored);
}

void CommitRows(TableCache& tables, Connection& connection, std::span<Write> writes, bool begun) {
  for (Write& write : writes) write.status = absl::OkStatus();
  const absl::Status status = Transaction(connection, writes, begun).Run(tables);
  for (Write& write : writes) write.status.Update(status);
}

}  // namespace perigee::sql
