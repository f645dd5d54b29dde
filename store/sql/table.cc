#include "store/sql/table.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "store/sql/cells.h"

namespace perigee::sql {
namespace {

// Far below both databases' limit of 65,535 parameters.
constexpr size_t kKeysPerStatement = 1000;

bool CanBeKey(const Column& column) {
  // These are sorted by one rule and compared with a parameter by another.
  for (const std::string_view odd : {"enum(", "set(", "bit("}) {
    if (column.declared.starts_with(odd)) return false;
  }
  constexpr CellType kTypes[] = {CellType::kInteger,   CellType::kText,    CellType::kBytes,
                                 CellType::kTimestamp, CellType::kInstant, CellType::kOther};
  return std::ranges::count(kTypes, column.type) > 0;
}

absl::Status SelectByKeys(const Table& table, Connection& connection, std::span<const Value> keys,
                          bool lock, std::vector<Rows>& results) {
  Builder select = table.Select();
  select.Sql(" FROM ").Name(table.name()).Sql(lock ? table.dialect().lock_hint : "");
  select.Sql(" WHERE ").Name(table.key().name).Sql(" IN (");
  for (const Value& key : keys) select.Sql(&key == keys.data() ? "" : ",").Bind(key);
  select.Sql(")");
  if (lock) select.Sql(" ORDER BY ").Name(table.key().name).Sql(table.dialect().lock_clause);
  const Statement statement = select.Build();
  absl::Status status = connection.RunAll({&statement, 1}, results);
  if (lock || !HasSqlState(status, kBadData)) return status;

  // A key that the column cannot hold, such as a malformed UUID, only has no row.
  if (keys.size() == 1) return absl::OkStatus();
  RETURN_IF_ERROR(SelectByKeys(table, connection, keys.first(keys.size() / 2), lock, results));
  return SelectByKeys(table, connection, keys.subspan(keys.size() / 2), lock, results);
}

}  // namespace

absl::StatusOr<Table> Table::Describe(const Dialect& dialect, Connection& connection,
                                      const std::string& name) {
  ASSIGN_OR_RETURN(const Rows described,
                   connection.Run({std::string(dialect.describe_table),
                                   std::vector(dialect.describe_parameters, Value::String(name))}));
  if (described.empty()) return TableNotFoundError(name);
  Table table;
  table.dialect_ = &dialect;
  table.name_ = name;
  std::vector<std::string> key_columns;
  for (size_t row = 0; row < described.size(); ++row) {
    table.columns_.push_back({.name = std::string(*described.At(row, 0)),
                              .declared = std::string(*described.At(row, 1)),
                              .generated = described.At(row, 3) == "1"});
    if (described.At(row, 2) == "1") key_columns.push_back(table.columns_.back().name);
  }
  table.has_transactions_ = described.At(0, 4) != "0";
  std::ranges::sort(table.columns_, {}, &Column::name);

  ASSIGN_OR_RETURN(const Rows none,
                   connection.Run(table.Select().Sql(" FROM ").Name(name).Sql(" LIMIT 0").Build()));
  for (size_t i = 0; i < none.types.size(); ++i) table.columns_[i].type = none.types[i];
  RETURN_IF_ERROR(WithFact(table.ChooseKey(key_columns), "table", name));
  return table;
}

absl::Status Table::ChooseKey(std::span<const std::string> key_columns) {
  if (key_columns.empty()) {
    return Error(kTableUnusable, "table {} has no primary key", Quote(name_));
  }
  if (key_columns.size() > 1) {
    return Error(kTableUnusable, "the primary key of table {} has {} columns; it must have one",
                 Quote(name_), key_columns.size());
  }
  key_ = Find(key_columns[0]) - columns_.data();
  if (CanBeKey(key())) return absl::OkStatus();
  return Error(kTableUnusable,
               "the primary key of table {} is a {}, which cannot be a record's key", Quote(name_),
               key().declared);
}

const Column* Table::Find(std::string_view column) const {
  const auto found = std::ranges::lower_bound(columns_, column, std::less(), &Column::name);
  return found != columns_.end() && found->name == column ? &*found : nullptr;
}

absl::StatusOr<Value> Table::Parameter(const Column& column, ValueView value) const {
  absl::StatusOr<Value> parameter = ParameterFor(column.type, value, dialect_->utc_suffix);
  return parameter.ok() ? parameter : CannotHold(column, MessageOf(parameter.status()));
}

absl::Status Table::CannotHold(const Column& column, std::string_view why) const {
  return WithFact(Error(kInvalidValue, "column {} ({}) of table {} cannot hold the value: {}",
                        Quote(column.name), Printable(column.declared, 100), Quote(name_), why),
                  "column", column.name);
}

Builder Table::Select() const {
  Builder select(*dialect_);
  for (const Column& column : columns_) {
    select.Sql(&column == columns_.data() ? "SELECT " : ", ").Name(column.name);
  }
  return select;
}

Record Table::RecordOf(const Rows& rows, size_t row, ValueWriter& scratch) const {
  scratch.Clear();
  scratch.BeginMap();
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Rows::Cell cell = rows.At(row, i);
    if (!cell) continue;
    scratch.String(columns_[i].name);
    WriteCell(rows.types[i], *cell, scratch);
  }
  scratch.EndSortedMap();
  const MapView bins = scratch.view().as_map();
  const uint64_t hash = HashKey(bins.value());
  return {bins[key().name],
          {.generation = static_cast<uint32_t>(hash % INT32_MAX) + 1, .revision = hash | 1},
          bins};
}

absl::Status Table::Fetch(Connection& connection, std::span<const ValueView> keys,
                          std::span<Record> records, bool lock) const {
  std::vector<Value> parameters;
  for (const ValueView wanted : keys) {
    absl::StatusOr<Value> parameter = ParameterFor(key().type, wanted, dialect_->utc_suffix);
    if (parameter.ok()) parameters.push_back(*std::move(parameter));
  }
  std::vector<Rows> results;
  for (std::span<const Value> rest = parameters; !rest.empty();) {
    const std::span<const Value> some = rest.first(std::min(rest.size(), kKeysPerStatement));
    RETURN_IF_ERROR(SelectByKeys(*this, connection, some, lock, results));
    rest = rest.subspan(some.size());
  }

  std::unordered_map<std::string_view, Record> found;
  ValueWriter scratch;
  for (const Rows& rows : results) {
    for (size_t row = 0; row < rows.size(); ++row) {
      const Record record = RecordOf(rows, row, scratch);
      found.emplace(record.key().encoded(), record);
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    if (const auto row = found.find(keys[i].encoded()); row != found.end())
      records[i] = row->second;
  }
  return absl::OkStatus();
}

absl::StatusOr<TablePtr> TableCache::Find(Connection& connection, const std::string& name) {
  const auto now = std::chrono::steady_clock::now();
  {
    const MutexLock lock(mutex_);
    const auto entry = entries_.find(name);
    if (entry != entries_.end() && now < entry->second.stale_at) return entry->second.table;
  }
  ASSIGN_OR_RETURN(Table described, Table::Describe(dialect_, connection, name));
  auto table = std::make_shared<const Table>(std::move(described));
  const MutexLock lock(mutex_);
  entries_[name] = {table, now + std::chrono::seconds(1)};
  return table;
}

bool IsOwnTable(const std::string& name) { return absl::StartsWithIgnoreCase(name, "perigee_"); }

absl::Status TableNotFoundError(std::string_view name) {
  return WithFact(Error(kTableNotFound, "table {} does not exist", Quote(name)), "table", name);
}

}  // namespace perigee::sql
