// Talking to a SQL server, whichever it is.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "record/value.h"

namespace perigee::sql {

// The database has rejected a statement for what it says or holds, so repeating it will not help.
// Like every error that the database itself reports, it has the fact "sqlstate".
inline constexpr Reason kSqlRefused{absl::StatusCode::kFailedPrecondition, "SQL_REFUSED"};

absl::Status SqlError(Reason reason, std::string_view sqlstate, std::string_view message);
bool HasSqlState(const absl::Status& status, std::string_view prefix);
inline constexpr std::string_view kBadData = "22";
inline constexpr std::string_view kDuplicateKey = "23505";
inline constexpr std::string_view kRolledBack = "40";  // As a deadlock's victim.

// SQL types, as far as they differ in the values that stand for them. See store/sql/cells.h.
enum class CellType : uint8_t {
  kBoolean,
  kInteger,
  kFloat,
  kDouble,
  kDecimal,      // With so few digits that a double tells all its values apart.
  kLongDecimal,  // Any other.
  kText,
  kBytes,
  kJson,
  kTime,
  kTimestamp,
  kInstant,  // A timestamp that names a moment, whatever the time zone.
  kOther,    // Known only by its text: a date, a UUID, an array.
};

CellType DecimalType(int precision, int scale);

struct Statement {
  std::string text;
  std::vector<Value> parameters{};  // Nil, booleans, numbers, strings and bytes.
  // It makes writes last, so losing its reply is kCommitUnknown.
  bool commits = false;
  // For PostgreSQL: it is prepared once a connection under this name, and its cells are binary.
  const char* routine = nullptr;
};

// A statement's result. Cells are text, except that kBytes are the bytes themselves.
class Rows {
 public:
  using Cell = std::optional<std::string_view>;  // Absent is NULL.

  size_t size() const { return types.empty() ? 0 : cells_.size() / types.size(); }
  bool empty() const { return cells_.empty(); }
  Cell At(size_t row, size_t column) const;

  // Row by row.
  void Add(Cell cell);

  std::vector<CellType> types;  // Of the columns.

 private:
  struct Extent {
    size_t start;
    size_t size;  // npos for NULL.
  };

  std::string content_;
  std::vector<Extent> cells_;
};

// For one thread at a time. Every wait is bounded by the address's timeout.
class Connection {
 public:
  virtual ~Connection() = default;

  // Adds the result of each statement to `results`, up to the first that fails, with kSqlRefused,
  // kStoreUnavailable or kCommitUnknown. Several statements must be within a transaction.
  virtual absl::Status RunAll(std::span<const Statement> statements,
                              std::vector<Rows>& results) = 0;
  absl::StatusOr<Rows> Run(const Statement& statement);

  // Ends the transaction, or else the connection.
  void RollBack();

  // Whether it is of no more use.
  bool broken() const { return broken_; }
  // Between statements: whether the server has hung up.
  bool HungUp() const;

 protected:
  virtual int socket() const = 0;
  // Marks the connection as broken while `statement` was on its way.
  absl::Status Lost(const Statement& statement, std::string_view cause);

  bool broken_ = false;
};

using ConnectionPtr = std::unique_ptr<Connection>;

}  // namespace perigee::sql
