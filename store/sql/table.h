// A table as a set: its primary key is the key, and its columns, that one included, are the bins.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "record/value_writer.h"
#include "store/sql/dialect.h"
#include "store/store.h"

namespace perigee::sql {

inline constexpr Reason kTableNotFound{absl::StatusCode::kNotFound, "TABLE_NOT_FOUND"};
inline constexpr Reason kTableUnusable{absl::StatusCode::kFailedPrecondition, "TABLE_UNUSABLE"};

struct Column {
  std::string name;
  std::string declared;  // The type as the database spells it.
  CellType type = CellType::kOther;
  bool generated = false;
};

// Immutable.
class Table {
 public:
  // Fails with kTableNotFound or kTableUnusable.
  static absl::StatusOr<Table> Describe(const Dialect& dialect, Connection& connection,
                                        const std::string& name);

  const Dialect& dialect() const { return *dialect_; }
  const std::string& name() const { return name_; }
  const std::vector<Column>& columns() const { return columns_; }  // In name order.
  const Column& key() const { return columns_[key_]; }
  const Column* Find(std::string_view column) const;
  bool has_transactions() const { return has_transactions_; }

  // Fails with kInvalidValue, naming the column.
  absl::StatusOr<Value> Parameter(const Column& column, ValueView value) const;
  absl::Status CannotHold(const Column& column, std::string_view why) const;

  // "SELECT" and every column.
  Builder Select() const;
  // A row of such a statement. Rows have no versions, so the generation and the revision are
  // hashes of the bins.
  Record RecordOf(const Rows& rows, size_t row, ValueWriter& scratch) const;

  // As Store::Read. A row is found only by its key as Perigee shows it, whatever else the column's
  // collation takes for equal. With `lock`, every key must be one that the column can hold.
  absl::Status Fetch(Connection& connection, std::span<const ValueView> keys,
                     std::span<Record> records, bool lock = false) const;

 private:
  absl::Status ChooseKey(std::span<const std::string> key_columns);

  const Dialect* dialect_ = nullptr;
  std::string name_;
  std::vector<Column> columns_;
  size_t key_ = 0;
  bool has_transactions_ = true;
};

using TablePtr = std::shared_ptr<const Table>;

// Remembers tables for a moment, so that a change to one soon shows. Thread-safe.
class TableCache {
 public:
  explicit TableCache(const Dialect& dialect) : dialect_(dialect) {}

  const Dialect& dialect() const { return dialect_; }
  absl::StatusOr<TablePtr> Find(Connection& connection, const std::string& name);

 private:
  struct Entry {
    TablePtr table;
    std::chrono::steady_clock::time_point stale_at;
  };

  const Dialect& dialect_;
  Mutex mutex_;
  std::map<std::string, Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

// Whether a table is one that Perigee keeps its own state in, and so is no set.
bool IsOwnTable(const std::string& name);
absl::Status TableNotFoundError(std::string_view name);

}  // namespace perigee::sql
