#include "store/sql/row_change.h"

#include "base/text.h"
#include "record/json.h"
#include "record/ttl.h"
#include "store/conditions.h"
#include "store/sql/cells.h"
#include "store/sql/side_table.h"

namespace perigee::sql {

RowChange::RowChange(Write& write, TablePtr table)
    : write_(&write),
      table_(std::move(table)),
      side_(IsSideSet(*write.set)),
      key_(side_ ? SideRowKey(*write.set, write.key()) : Value(write.key())) {
  if (side_ && write.after) side_bins_ = SideRowBins(*write.set, write.after);
}

absl::Status RowChange::Validate() const {
  if (OnlyChecks(*write_)) return absl::OkStatus();
  const std::string& name = table_->name();
  if (!table_->has_transactions()) {
    return Error(kTableUnusable, "table {} can only be read: its engine has no transactions",
                 Quote(name));
  }
  if (!write_->after) return absl::OkStatus();
  if (!side_ && write_->after.expires() != 0) {
    return Error(kInvalidTtl, "the rows of table {} cannot expire", Quote(name));
  }
  for (const auto [bin, value] : bins()) {
    const Column* column = table_->Find(bin.as_string());
    if (column == nullptr) {
      return WithFact(
          Error(kInvalidValue, "table {} has no column {}", Quote(name), Quote(bin.as_string())),
          "column", bin.as_string());
    }
    if (column == &table_->key() && value != key()) {
      return table_->CannotHold(*column, "it must be the record's key");
    }
  }
  return absl::OkStatus();
}

absl::Status RowChange::Plan(const Record& row) {
  const Record& before = write_->before;
  if (side_) {
    ASSIGN_OR_RETURN(const Record entry, SideEntryIn(row, write_->key()));
    if (Liveness live; !Unchanged(before, entry, live)) return ConflictError();
  } else if (before && (!row || row.bins().value() != before.bins().value())) {
    return ConflictError();
  }

  exists_ = static_cast<bool>(row);
  assignments_.clear();
  ASSIGN_OR_RETURN(key_parameter_, table_->Parameter(table_->key(), key_));
  if (!write_->after || OnlyChecks(*write_)) return absl::OkStatus();
  const MapView old_bins = row ? row.bins() : MapView();
  const MapView new_bins = bins();
  for (const Column& column : table_->columns()) {
    const ValueView value = new_bins[column.name];
    if (&column == &table_->key() || value == old_bins[column.name]) continue;
    if (column.generated && value.is_nil()) continue;
    ASSIGN_OR_RETURN(Value parameter, table_->Parameter(column, value));
    assignments_.push_back({&column, value, std::move(parameter)});
  }
  return absl::OkStatus();
}

std::optional<Statement> RowChange::ToStatement() const {
  Builder sql(table_->dialect());
  const std::string& key_column = table_->key().name;
  if (!exists_) {
    sql.Sql("INSERT INTO ").Name(table_->name()).Sql(" (").Name(key_column);
    for (const Assignment& each : assignments_) sql.Sql(", ").Name(each.column->name);
    sql.Sql(") VALUES (").Bind(key_parameter_);
    for (const Assignment& each : assignments_) sql.Sql(", ").Bind(each.parameter);
    return sql.Sql(")").Build();
  }
  if (!write_->after) {
    sql.Sql("DELETE FROM ").Name(table_->name());
  } else {
    if (assignments_.empty()) return std::nullopt;
    sql.Sql("UPDATE ").Name(table_->name());
    for (const Assignment& each : assignments_) {
      sql.Sql(&each == assignments_.data() ? " SET " : ", ");
      sql.Name(each.column->name).Sql(" = ").Bind(each.parameter);
    }
  }
  return sql.Sql(" WHERE ").Name(key_column).Sql(" = ").Bind(key_parameter_).Build();
}

absl::Status RowChange::Verify(const Record& row) const {
  if (!write_->after) {
    if (!row) return absl::OkStatus();
    return Error(kSqlRefused, "a trigger or policy of table {} kept the row",
                 Quote(table_->name()));
  }
  if (!row) return table_->CannotHold(table_->key(), "the row would not be found under this key");
  for (const Assignment& each : assignments_) {
    const ValueView stored = row.bins()[each.column->name];
    if (IsSameCell(each.column->type, each.value, stored)) continue;
    return table_->CannotHold(*each.column,
                              fmt::format("{} would become {}", Printable(ToJson(each.value), 100),
                                          Printable(ToJson(stored), 100)));
  }
  return absl::OkStatus();
}

}  // namespace perigee::sql
