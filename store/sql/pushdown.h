// Work that a source does in its own SQL as it reads rows.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "record/value.h"

namespace perigee::sql {

// An expression over a row, for any dialect.
struct Term {
  enum class Op : uint8_t {
    kLiteral,  // `value`, a scalar.
    kColumn,   // `name`
    kKey,
    kCall,  // `name`(operands). The name is an identifier.
    // `name` is the operator: + - *, with two operands.
    kArithmetic,
    // `name` is = <> < <= > or >=, with JMESPath's meaning. The second operand is a literal.
    kComparison,
    kAnd,
    kOr,
    kOpaque,  // A condition that only Perigee can judge.
  };
  // What a literal is passed as, or what a call is declared to return. kAny leaves it to the value.
  enum class Sort : uint8_t {
    kAny,
    kBoolean,
    kSmallint,
    kInteger,
    kBigint,
    kDecimal,
    kDouble,
    kText,
    kDate,
    kTimestamp,
    kInstant,
    kTime,
    kBytes,
  };

  Op op = Op::kOpaque;
  std::string name{};
  Value value{};
  Sort sort = Sort::kAny;
  std::vector<Term> operands{};
  std::string function{};  // A call's full name, for messages.
};

struct Pushdown {
  // Rows for which it is surely false may be left out. The rest must still be filtered.
  Term condition;
  std::vector<Term> calls;  // Made for each row that is read.
};

// For each record that was read, by its encoded key: the list of the calls' results, or why one of
// them failed on that row.
using Computed = std::unordered_map<std::string, absl::StatusOr<Value>>;

}  // namespace perigee::sql
