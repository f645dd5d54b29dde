#include "store/sql/connection.h"

#include <poll.h>

#include <limits>

#include "base/text.h"
#include "store/store.h"

namespace perigee::sql {

absl::Status SqlError(Reason reason, std::string_view sqlstate, std::string_view message) {
  return WithFact(Error(reason, "{}", Printable(message, 500)), "sqlstate", sqlstate);
}

bool HasSqlState(const absl::Status& status, std::string_view prefix) {
  return !status.ok() && FactsOf(status)["sqlstate"].starts_with(prefix);
}

CellType DecimalType(int precision, int scale) {
  if (scale == 0 && precision <= std::numeric_limits<int64_t>::digits10) return CellType::kInteger;
  const bool fits = precision <= std::numeric_limits<double>::digits10 && scale <= precision;
  return fits ? CellType::kDecimal : CellType::kLongDecimal;
}

Rows::Cell Rows::At(size_t row, size_t column) const {
  const Extent cell = cells_[row * types.size() + column];
  if (cell.size == std::string::npos) return std::nullopt;
  return std::string_view(content_).substr(cell.start, cell.size);
}

void Rows::Add(Cell cell) {
  cells_.push_back({content_.size(), cell ? cell->size() : std::string::npos});
  if (cell) content_ += *cell;
}

absl::StatusOr<Rows> Connection::Run(const Statement& statement) {
  std::vector<Rows> results;
  RETURN_IF_ERROR(RunAll({&statement, 1}, results));
  return std::move(results.front());
}

void Connection::RollBack() {
  if (!broken_ && !Run({"ROLLBACK"}).ok()) broken_ = true;
}

bool Connection::HungUp() const {
  // An idle server has nothing to say but goodbye.
  pollfd watched{.fd = socket(), .events = POLLIN};
  return poll(&watched, 1, 0) != 0;
}

absl::Status Connection::Lost(const Statement& statement, std::string_view cause) {
  broken_ = true;
  const std::string line = Printable(cause.substr(0, cause.find('\n')), 500);
  if (statement.commits) return Error(kCommitUnknown, "the commit's reply was lost: {}", line);
  return Error(kStoreUnavailable, "the connection to the database was lost: {}", line);
}

}  // namespace perigee::sql
