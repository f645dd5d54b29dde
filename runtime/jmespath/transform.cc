#include "runtime/jmespath/transform.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "record/ttl.h"
#include "runtime/jmespath/failure.h"
#include "runtime/jmespath/machine.h"

namespace perigee::jmespath {
namespace {

enum Slot : uint8_t {
  kKeySlot,
  kNamespaceSlot,
  kSetSlot,
  kTtlSlot,
  kGenerationSlot,
  kUpdatedSlot,
  kSizeSlot,
  kItemSlot,
  kIndexSlot,
  kComputedSlot,
};
using Variables = std::array<ValueView, kComputedSlot + 1>;

// A variable that is not defined keeps its place, under no name.
Scope ScopeFor(const Resolver* resolver, bool on_records, bool exploded) {
  Scope scope = {resolver};
  if (on_records) {
    scope.variables = {"key", "namespace", "set", "ttl", "generation", "updated", "size"};
  }
  scope.variables.resize(kItemSlot);
  if (exploded) scope.variables.insert(scope.variables.end(), {"item", "index"});
  scope.variables.resize(kComputedSlot + 1);
  return scope;
}

UsedVariables UsedBy(const Expression& expression) {
  UsedVariables used;
  for (size_t i = 0; i < used.size(); ++i) used[i] = expression.reads_variable(i);
  return used;
}

Variables MetadataOf(const RecordInput& input, const UsedVariables& used, Workspace& space) {
  const Record& record = input.record;
  Variables variables;
  variables[kKeySlot] = input.key;
  variables[kComputedSlot] = input.computed;
  if (used[kNamespaceSlot]) variables[kNamespaceSlot] = space.String(input.set.ns);
  if (used[kSetSlot]) variables[kSetSlot] = space.String(input.set.set);
  if (used[kTtlSlot] && record) variables[kTtlSlot] = space.Int(TtlOf(record, input.now));
  if (used[kUpdatedSlot] && record) variables[kUpdatedSlot] = space.Int(record.updated());
  if (used[kGenerationSlot]) {
    variables[kGenerationSlot] = space.Int(record ? record.generation() : 0);
  }
  if (used[kSizeSlot]) {
    const size_t size = record ? record.stored().size() - Record::kHeaderBytes : 0;
    variables[kSizeSlot] = space.Int(static_cast<int64_t>(size));
  }
  return variables;
}

ValueView BinsOf(const Record& record) { return (record ? record.bins() : MapView()).value(); }

bool Verdict(ValueView result) {
  if (!result.is(Type::kBool)) {
    Raise(Error(kInvalidType, "the condition must give true or false, not {}", TypeOf(result)));
  }
  return result.as_bool();
}

// Does `work`, and blames its failure on a part of the transform: its filter, say, or a column.
template <typename Work>
auto InPart(std::string_view fact, std::string_view name, Work work) {
  try {
    return work();
  } catch (const Failure& failure) {
    const std::string part = fact == "column" ? "column " + Quote(name) : std::string(name);
    Raise(WithFact(WithContext(failure.status, part), fact, name));
  }
}

absl::Status CheckColumns(const TransformSpec& spec) {
  if (!spec.expression.empty() && !spec.columns.empty()) {
    return Error(kInvalidRequest, "a transform has an expression or columns, not both");
  }
  if (spec.columns.size() > kMaxColumns) {
    return Error(kLimitExceeded, "the transform has {} columns; the limit is {}",
                 spec.columns.size(), kMaxColumns);
  }
  std::vector<std::string_view> names;
  for (const TransformSpec::Column& column : spec.columns) {
    if (column.name.empty()) return Error(kInvalidRequest, "a column has no name");
    RETURN_IF_ERROR(CheckBinName(column.name));
    names.push_back(column.name);
  }
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    return Error(kInvalidRequest, "there are two columns named {}", Quote(*twice));
  }
  return absl::OkStatus();
}

ListView ElementsToExplode(ValueView array, Workspace& space) {
  if (array.is_nil()) array = space.List(space.height());
  if (!array.is(Type::kList)) {
    Raise(Error(kInvalidType, "it must give an array or null, not {}", TypeOf(array)));
  }
  if (array.as_list().size() > kMaxExplodedRows) {
    Raise(Error(kLimitExceeded, "the array has {} elements; the limit is {}",
                array.as_list().size(), kMaxExplodedRows));
  }
  return array.as_list();
}

absl::Status RewriteOne(const Rewriter& rewriter, Expression& expression) {
  Node root = expression.root();
  RETURN_IF_ERROR(rewriter(root));
  expression = expression.WithRoot(std::move(root));
  return absl::OkStatus();
}

}  // namespace

Node ComputedNode(size_t index) {
  return {.kind = Kind::kPath,
          .height = 2,
          .children = {{.kind = Kind::kParameter, .index = kComputedSlot},
                       {.kind = Kind::kIndex, .index = static_cast<int64_t>(index)}}};
}

absl::Status Predicate::Rewrite(const Rewriter& rewriter) {
  return RewriteOne(rewriter, expression_);
}

absl::Status Transform::Rewrite(const Rewriter& rewriter) {
  for (std::optional<Expression>* part : {&filter_, &explode_, &expression_}) {
    if (*part) RETURN_IF_ERROR(RewriteOne(rewriter, **part));
  }
  for (Column& column : columns_) RETURN_IF_ERROR(RewriteOne(rewriter, column.expression));
  return absl::OkStatus();
}

Predicate::Predicate(Expression expression)
    : expression_(std::move(expression)), used_(UsedBy(expression_)) {}

absl::StatusOr<Predicate> Predicate::Compile(std::string_view text, const Resolver* resolver) {
  const Scope scope = ScopeFor(resolver, /*on_records=*/true, /*exploded=*/false);
  ASSIGN_OR_RETURN(Expression expression, Expression::Compile(text, scope));
  return Predicate(std::move(expression));
}

absl::StatusOr<bool> Predicate::Matches(const RecordInput& input, Evaluator& evaluator,
                                        Watch& watch) const {
  Machine& machine = *evaluator.machine_;
  machine.Start(watch, input.now);
  return Catching([&] {
    const ValueView bins = expression_.reads_document() ? BinsOf(input.record) : ValueView();
    const ValueView result =
        machine.Run(expression_, bins, MetadataOf(input, used_, machine.space()));
    return !result.is_nil() && Verdict(result);
  });
}

absl::StatusOr<Transform> Transform::Compile(const TransformSpec& spec, const Resolver* resolver) {
  RETURN_IF_ERROR(CheckColumns(spec));
  const bool exploded = !spec.explode.empty();
  const Scope input_scope = ScopeFor(resolver, spec.on_records, /*exploded=*/false);
  const Scope row_scope = ScopeFor(resolver, spec.on_records, exploded);
  return Catching([&] {
    Transform transform;
    const auto compile = [&](std::string_view text, const Scope& scope) {
      absl::StatusOr<Expression> expression = Expression::Compile(text, scope);
      if (!expression.ok()) Raise(expression.status());
      transform.used_ |= UsedBy(*expression);
      return *std::move(expression);
    };
    if (!spec.filter.empty()) {
      transform.filter_ =
          InPart("part", "filter", [&] { return compile(spec.filter, input_scope); });
    }
    if (exploded) {
      transform.explode_ =
          InPart("part", "explode", [&] { return compile(spec.explode, input_scope); });
    }
    for (const TransformSpec::Column& column : spec.columns) {
      transform.columns_.push_back({Value::String(column.name), InPart("column", column.name, [&] {
                                      return compile(column.expression, row_scope);
                                    })});
    }
    std::ranges::sort(transform.columns_, {},
                      [](const Column& column) { return column.name.view().as_string(); });
    if (spec.columns.empty()) {
      const std::string_view whole = exploded ? "$item" : "@";
      transform.expression_ = compile(spec.expression.empty() ? whole : spec.expression, row_scope);
    }
    return transform;
  });
}

absl::StatusOr<Transform::Rows> Transform::Run(ValueView input, Evaluator& evaluator,
                                               Watch& watch) const {
  evaluator.machine_->Start(watch);
  Variables variables;
  return Catching([&] { return MakeRows(input, variables, *evaluator.machine_); });
}

absl::StatusOr<Transform::Rows> Transform::Run(const RecordInput& input, Evaluator& evaluator,
                                               Watch& watch) const {
  Machine& machine = *evaluator.machine_;
  machine.Start(watch, input.now);
  return Catching([&] {
    Variables variables = MetadataOf(input, used_, machine.space());
    return MakeRows(BinsOf(input.record), variables, machine);
  });
}

Transform::Rows Transform::MakeRows(ValueView document, std::span<ValueView> variables,
                                    Machine& machine) const {
  Workspace& space = machine.space();
  const auto passes = [&] { return Verdict(machine.Run(*filter_, document, variables)); };
  if (filter_ && !InPart("part", "filter", passes)) return {};

  std::optional<ListView> items;
  if (explode_) {
    items = InPart("part", "explode", [&] {
      return ElementsToExplode(machine.Run(*explode_, document, variables), space);
    });
  }
  const size_t item_count = items ? items->size() : 0;
  const std::span<ValueView> rows = space.Array<ValueView>(std::max<size_t>(item_count, 1));
  size_t row_bytes = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Workspace::Mark mark = space.mark();
    if (i < item_count) {
      variables[kItemSlot] = (*items)[i];
      if (used_[kIndexSlot]) variables[kIndexSlot] = space.Int(static_cast<int64_t>(i));
    }
    rows[i] = CheckedResult(MakeRow(document, variables, machine));
    if (i + 1 < rows.size()) rows[i] = space.KeepOnly(rows[i], mark);
    // Rows that point into the input take no room here, but will in the caller's hands.
    if (space.mark().used - mark.used < rows[i].encoded().size()) {
      row_bytes += rows[i].encoded().size();
      space.Require(row_bytes);
    }
  }
  return rows;
}

ValueView Transform::MakeRow(ValueView document, std::span<const ValueView> variables,
                             Machine& machine) const {
  if (expression_) return machine.Run(*expression_, document, variables);
  Workspace& space = machine.space();
  const size_t from = space.height();
  for (const Column& column : columns_) {
    space.Push(column.name);
    space.Push(InPart("column", column.name.view().as_string(),
                      [&] { return machine.Run(column.expression, document, variables); }));
  }
  return space.SortedObject(from);
}

}  // namespace perigee::jmespath
