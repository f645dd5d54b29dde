#include "store/sql/terms.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "store/sql/cells.h"
#include "store/sql/decimal.h"

namespace perigee::sql {
namespace {

using Op = Term::Op;
using Sort = Term::Sort;

const Column* ColumnOf(const Table& table, const Term& term) {
  if (term.op == Op::kKey) return &table.key();
  return term.op == Op::kColumn ? table.Find(term.name) : nullptr;
}

bool IsNumeric(ValueView value) { return value.is(Type::kInt) || value.is(Type::kDouble); }

absl::Status CheckTerm(const Table& table, const Term& term, const Term* call) {
  if (call != nullptr && term.op == Op::kColumn && ColumnOf(table, term) == nullptr) {
    return WithFact(Error(kSqlRefused, "{} cannot be pushed down: table {} has no column {}",
                          call->function, Quote(table.name()), Quote(term.name)),
                    "function", call->function);
  }
  const Column* compared = term.op == Op::kComparison ? ColumnOf(table, term.operands[0]) : nullptr;
  if (compared != nullptr && compared->type == CellType::kLongDecimal &&
      IsNumeric(term.operands[1].value)) {
    return Error(kInvalidValue,
                 "column {0} ({1}) may have more digits than a number holds, so its values are "
                 "strings: compare to_number({2})",
                 Quote(compared->name), compared->declared, compared->name);
  }
  for (const Term& operand : term.operands) {
    RETURN_IF_ERROR(CheckTerm(table, operand, term.op == Op::kCall ? &term : call));
  }
  return absl::OkStatus();
}

// As SQL itself would type the literal.
Sort SortOfValue(ValueView value) {
  if (value.is(Type::kInt)) {
    return std::in_range<int32_t>(value.as_int()) ? Sort::kInteger : Sort::kBigint;
  }
  if (value.is(Type::kDouble)) return Sort::kDecimal;
  if (value.is(Type::kBool)) return Sort::kBoolean;
  return value.is(Type::kBytes) ? Sort::kBytes : Sort::kText;
}

// Whether the database finds at least the rows that Perigee would.
bool ComparesAlike(CellType type, std::string_view comparison, ValueView literal) {
  const bool equals = comparison == "=";
  if (literal.is_nil()) return equals || comparison == "<>";
  switch (type) {
    case CellType::kBoolean:
      return equals && literal.is(Type::kBool);
    case CellType::kInteger:
      return literal.is(Type::kInt);
    case CellType::kDecimal:
    case CellType::kDouble:
      if (literal.is(Type::kDouble)) return std::isfinite(literal.as_double());
      return literal.is(Type::kInt) && std::abs(static_cast<double>(literal.as_int())) < 0x1p53;
    case CellType::kText:
      // Collations order text in their own ways, and take more of it for equal. Not every character
      // set can be compared with what is not ASCII.
      return equals && literal.is(Type::kString) &&
             std::ranges::all_of(literal.as_string(), [](uint8_t c) { return c > 0 && c < 0x80; });
    default:
      return false;
  }
}

bool CanCompare(const Table& table, const Term& comparison, bool with_calls) {
  const Term& subject = comparison.operands[0];
  const ValueView literal = comparison.operands[1].value;
  if (const Column* column = ColumnOf(table, subject)) {
    return ComparesAlike(column->type, comparison.name, literal);
  }
  if (subject.op != Op::kCall || !with_calls) return false;
  const bool whole = subject.sort >= Sort::kSmallint && subject.sort <= Sort::kBigint;
  const CellType type = whole                         ? CellType::kInteger
                        : subject.sort == Sort::kText ? CellType::kText
                                                      : CellType::kOther;
  return ComparesAlike(type, comparison.name, literal);
}

void AddComparison(const Table& table, const Term& comparison, Builder& sql) {
  const Term& subject = comparison.operands[0];
  const Term& literal = comparison.operands[1];
  const bool differs = comparison.name == "<>";
  if (literal.value.view().is_nil()) {
    AddValueTerm(&table, subject, sql);
    sql.Sql(differs ? " IS NOT NULL" : " IS NULL");
    return;
  }
  // In JMESPath, null differs from every other value.
  sql.Sql(differs ? "(" : "");
  AddValueTerm(&table, subject, sql);
  sql.Sql(differs ? " = " : " " + comparison.name + " ");
  // Text takes the column's own type, which its index needs.
  if (literal.value.view().is(Type::kString)) {
    sql.Bind(literal.value);
  } else {
    AddValueTerm(&table, literal, sql);
  }
  sql.Sql(differs ? ") IS NOT TRUE" : "");
}

void AddLoosened(const Table& table, const Term& condition, Builder& sql) {
  if (condition.op == Op::kComparison) return AddComparison(table, condition, sql);
  const char* const joint = condition.op == Op::kAnd ? " AND " : " OR ";
  for (const Term& operand : condition.operands) {
    sql.Sql(&operand == condition.operands.data() ? "(" : joint);
    AddLoosened(table, operand, sql);
  }
  sql.Sql(")");
}

}  // namespace

absl::Status CheckTerms(const Table& table, const Pushdown& pushdown) {
  for (const Term& call : pushdown.calls) RETURN_IF_ERROR(CheckTerm(table, call, nullptr));
  return CheckTerm(table, pushdown.condition, nullptr);
}

void AddValueTerm(const Table* table, const Term& term, Builder& sql) {
  if (term.op == Op::kLiteral) {
    // In the order of Sort.
    constexpr std::string_view kCasts[] = {
        "",     "bool", "int2",      "int4",        "int8", "numeric", "float8",
        "text", "date", "timestamp", "timestamptz", "time", "bytea"};
    const Sort sort = term.sort != Sort::kAny ? term.sort : SortOfValue(term.value);
    sql.Bind(term.value);
    if (sql.dialect().casts_parameters) sql.Sql("::").Sql(kCasts[static_cast<size_t>(sort)]);
  } else if (term.op == Op::kColumn || term.op == Op::kKey) {
    sql.Name(term.op == Op::kKey ? table->key().name : term.name);
  } else {
    const bool call = term.op == Op::kCall;
    // Quoted, a name would miss the functions that are part of the grammar.
    sql.Sql(call ? term.name : "").Sql("(");
    for (const Term& operand : term.operands) {
      if (&operand != term.operands.data()) sql.Sql(call ? ", " : " " + term.name + " ");
      AddValueTerm(table, operand, sql);
    }
    sql.Sql(")");
  }
}

Term Loosen(const Table& table, const Term& condition, bool with_calls) {
  if (condition.op == Op::kComparison) {
    return CanCompare(table, condition, with_calls) ? condition : Term();
  }
  Term loosened{condition.op};
  for (const Term& operand : condition.operands) {
    Term part = Loosen(table, operand, with_calls);
    if (part.op == Op::kOpaque && condition.op == Op::kOr) return {};
    if (part.op != Op::kOpaque) loosened.operands.push_back(std::move(part));
  }
  if (loosened.operands.empty()) return {};
  return std::move(loosened.operands.size() == 1 ? loosened.operands[0] : loosened);
}

void AddCondition(const Table& table, const Term& loosened, Builder& sql) {
  if (loosened.op != Op::kOpaque) AddLoosened(table, loosened, sql.Sql(" AND "));
}

Value ResultOfCall(const Term& call, const Rows& rows, size_t row, size_t column) {
  const Rows::Cell cell = rows.At(row, column);
  const CellType type = rows.types[column];
  if (!cell) return {};
  if (type == CellType::kInteger && call.sort == Sort::kBoolean) {
    return Value(ValueView::Bool(cell != "0"));
  }
  const bool decimal = type == CellType::kDecimal || type == CellType::kLongDecimal;
  if (call.sort == Sort::kDouble && (decimal || type == CellType::kInteger)) {
    return ValueOfCell(CellType::kDouble, cell);
  }
  if (!decimal) return ValueOfCell(type, cell);

  // A computed decimal has no declared length, so each value is a number if one holds it.
  if (Value whole = ValueOfCell(CellType::kInteger, cell); whole.view().is(Type::kInt))
    return whole;
  Value real = ValueOfCell(CellType::kDouble, cell);
  const bool exact =
      real.view().is(Type::kDouble) &&
      CanonicalDecimal(fmt::to_string(real.view().as_double())) == CanonicalDecimal(*cell);
  return exact ? real : Value::String(*cell);
}

}  // namespace perigee::sql
