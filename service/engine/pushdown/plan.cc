#include "service/engine/pushdown/plan.h"

#include <algorithm>

#include "base/text.h"
#include "service/engine/pushdown/external_calls.h"

namespace perigee {
namespace {

class PushdownPlanner {
 public:
  using Kind = jmespath::Kind;
  using Node = jmespath::Node;
  using Term = sql::Term;

  // `obstacle` says why there is no mount, if there is none.
  PushdownPlanner(const SqlMount* mount, std::string_view obstacle)
      : mount_(mount), obstacle_(obstacle) {}

  absl::StatusOr<sql::Pushdown> Plan(jmespath::Predicate* filter,
                                     jmespath::Transform* transform) const {
    sql::Pushdown pushdown;
    const jmespath::Rewriter take_calls = [&](Node& root) {
      return TakeCalls(root, /*on_record=*/true, pushdown.calls);
    };
    if (filter != nullptr) {
      if (mount_ != nullptr) pushdown.condition = ConditionOf(filter->expression().root());
      RETURN_IF_ERROR(filter->Rewrite(take_calls));
    }
    if (transform != nullptr) RETURN_IF_ERROR(transform->Rewrite(take_calls));
    return pushdown;
  }

 private:
  // Replaces the outermost external calls. Unless `on_record`, a field is not a column.
  absl::Status TakeCalls(Node& node, bool on_record, std::vector<Term>& calls) const {
    if (ExternalFunctionOf(node) != nullptr) {
      ASSIGN_OR_RETURN(Term call, TermOfCall(node, on_record));
      if (calls.size() == kMaxPushedCalls) {
        return Error(kLimitExceeded, "there are more external calls than the limit of {}",
                     kMaxPushedCalls);
      }
      calls.push_back(std::move(call));
      node = jmespath::ComputedNode(calls.size() - 1);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(CheckBody(node));
    const bool projects = node.kind >= Kind::kEach && node.kind <= Kind::kSlice;
    if (projects || node.kind == Kind::kReference) on_record = false;
    for (Node& child : node.children) {
      RETURN_IF_ERROR(TakeCalls(child, on_record, calls));
      if (node.kind == Kind::kPath || node.kind == Kind::kPipe) on_record = false;
    }
    return absl::OkStatus();
  }

  Term ConditionOf(const Node& node) const {
    if (node.kind == Kind::kAnd || node.kind == Kind::kOr) {
      Term joined{node.kind == Kind::kAnd ? Term::Op::kAnd : Term::Op::kOr};
      for (const Node& child : node.children) joined.operands.push_back(ConditionOf(child));
      return joined;
    }
    if (node.kind < Kind::kEqual || node.kind > Kind::kGreaterOrEqual) return {};
    // In the order of Kind, and then with the sides swapped.
    constexpr std::string_view kOperators[2][6] = {{"=", "<>", "<", "<=", ">", ">="},
                                                   {"=", "<>", ">", ">=", "<", "<="}};
    for (const int swapped : {0, 1}) {
      const Node& subject = node.children[swapped];
      const std::optional<Value> literal = LiteralOf(node.children[1 - swapped]);
      // A call is made once for the condition and once more for its result.
      if (!literal || !IsRepeatable(subject)) continue;
      absl::StatusOr<Term> term = TermOf(subject, /*on_record=*/true, {});
      if (!term.ok()) continue;
      const int comparison = static_cast<int>(node.kind) - static_cast<int>(Kind::kEqual);
      return {.op = Term::Op::kComparison,
              .name = std::string(kOperators[swapped][comparison]),
              .operands = {*std::move(term), {Term::Op::kLiteral, "", *literal}}};
    }
    return {};
  }

  static std::optional<Value> LiteralOf(const Node& node) {
    if (node.kind == Kind::kLiteral) return node.value;
    if (node.kind != Kind::kNegate || node.children[0].kind != Kind::kLiteral) return std::nullopt;
    const ValueView number = node.children[0].value;
    if (number.is(Type::kDouble)) return Value::Double(-number.as_double());
    if (number.is(Type::kInt) && number.as_int() != INT64_MIN) return Value::Int(-number.as_int());
    return std::nullopt;
  }

  static bool IsRepeatable(const Node& node) {
    const Overloads* function = node.function ? AsExternal(*node.function) : nullptr;
    const auto varies = [](const auto& overload) { return !overload.declaration.deterministic; };
    return (function == nullptr || std::ranges::none_of(function->overloads(), varies)) &&
           std::ranges::all_of(node.children, IsRepeatable);
  }

  // Another function's body runs in Perigee, on whatever values it is given.
  static absl::Status CheckBody(const Node& call) {
    const auto* const linked = dynamic_cast<const Overloads*>(call.function.get());
    if (linked == nullptr) return absl::OkStatus();
    if (AsExternal(*linked) != nullptr) {
      return CannotPushDown(linked->name(), "its overloads have different external names");
    }
    for (const DefinitionPtr& used : linked->uses().definitions) {
      if (used->kind != kFunctionKind || FullNameOf(*used) == linked->name()) continue;
      ASSIGN_OR_RETURN(const Declaration declaration, DeclarationOf(*used));
      if (declaration.form != Declaration::Form::kExternal) continue;
      return CannotPushDown(declaration.name, "it is called in the body of " + linked->name());
    }
    return absl::OkStatus();
  }

  absl::Status CheckSource(const Declaration& function) const {
    if (mount_ == nullptr) return CannotPushDown(function.name, obstacle_);
    if (mount_->remote_functions.contains(function.space())) return absl::OkStatus();
    return CannotPushDown(
        function.name,
        fmt::format("source {} does not have {} in its jdbc.pushdown.remotenamespace",
                    Quote(mount_->name), function.space()));
  }

  absl::StatusOr<Term> TermOfCall(const Node& call, bool on_record) const {
    const Declaration& function = *ExternalFunctionOf(call);
    RETURN_IF_ERROR(CheckSource(function));
    std::vector<Term> arguments;
    for (const Node& child : call.children) {
      ASSIGN_OR_RETURN(arguments.emplace_back(), TermOf(child, on_record, function.name));
    }
    return ExternalCall(*AsExternal(*call.function), std::move(arguments));
  }

  // `node` is in an argument of `function`.
  absl::StatusOr<Term> TermOf(const Node& node, bool on_record, std::string_view function) const {
    const std::vector<Node>& children = node.children;
    if (const auto literal = LiteralOf(node)) return Term{Term::Op::kLiteral, "", *literal};
    if (ExternalFunctionOf(node) != nullptr) return TermOfCall(node, on_record);
    if (node.kind == Kind::kField && on_record) return Term{Term::Op::kColumn, node.name};
    if (node.kind == Kind::kParameter && node.name == "key") return Term{Term::Op::kKey};
    if (node.kind == Kind::kPath && children.size() == 2 && children[0].kind == Kind::kRoot) {
      return TermOf(children[1], /*on_record=*/true, function);
    }
    if (node.kind >= Kind::kAdd && node.kind <= Kind::kMultiply) {
      const char symbol = node.kind == Kind::kAdd ? '+' : node.kind == Kind::kSubtract ? '-' : '*';
      Term result{Term::Op::kArithmetic, {symbol}};
      for (const Node& child : children) {
        ASSIGN_OR_RETURN(result.operands.emplace_back(), TermOf(child, on_record, function));
        const Type type = result.operands.back().value.view().type();
        if (type != Type::kNil && type != Type::kInt && type != Type::kDouble) {
          return CannotPushDown(function, fmt::format("{} takes numbers", symbol));
        }
      }
      return result;
    }
    if (node.kind == Kind::kFunctionCall || node.kind == Kind::kBuiltinCall) {
      return CannotPushDown(
          function, fmt::format("an argument comes from {}, which runs in Perigee", node.name));
    }
    return CannotPushDown(function,
                          fmt::format("the argument at position {} is not made of columns, "
                                      "literals, external calls, +, - and *",
                                      node.position));
  }

  const SqlMount* const mount_;
  const std::string_view obstacle_;
};

}  // namespace

absl::StatusOr<sql::Pushdown> PlanPushdown(const Target& target, jmespath::Predicate* filter,
                                           jmespath::Transform* transform) {
  const std::string obstacle = "namespace " + Quote(target.name.ns) + " is not a SQL source";
  return PushdownPlanner(target.space.sql, obstacle).Plan(filter, transform);
}

absl::Status RefuseExternalCalls(std::string_view reason, jmespath::Predicate* filter,
                                 jmespath::Transform* transform) {
  return PushdownPlanner(nullptr, reason).Plan(filter, transform).status();
}

absl::StatusOr<ValueView> ComputedFor(const sql::Pushdown& pushdown, const sql::Computed& computed,
                                      ValueView key) {
  if (pushdown.calls.empty()) return ValueView();
  const absl::StatusOr<Value>& results = computed.at(std::string(key.encoded()));
  if (!results.ok()) return results.status();
  return results->view();
}

}  // namespace perigee
