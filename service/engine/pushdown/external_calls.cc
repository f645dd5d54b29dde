#include "service/engine/pushdown/external_calls.h"

#include <algorithm>

#include "base/text.h"
#include "store/sql/source.h"

namespace perigee {
namespace {

sql::Term::Sort SortOf(const DataType& type) {
  using Kind = DataType::Kind;
  using Sort = sql::Term::Sort;
  constexpr std::pair<Kind, Sort> kSorts[] = {
      {Kind::kBoolean, Sort::kBoolean},   {Kind::kTinyint, Sort::kSmallint},
      {Kind::kSmallint, Sort::kSmallint}, {Kind::kInteger, Sort::kInteger},
      {Kind::kBigint, Sort::kBigint},     {Kind::kDecimal, Sort::kDecimal},
      {Kind::kReal, Sort::kDouble},       {Kind::kDouble, Sort::kDouble},
      {Kind::kVarchar, Sort::kText},      {Kind::kChar, Sort::kText},
      {Kind::kDate, Sort::kDate},         {Kind::kTimestamp, Sort::kTimestamp},
      {Kind::kTime, Sort::kTime},         {Kind::kTimestampWithZone, Sort::kInstant},
      {Kind::kVarbinary, Sort::kBytes}};
  const auto* found = std::ranges::find(kSorts, type.kind(), &std::pair<Kind, Sort>::first);
  return found == std::end(kSorts) ? Sort::kAny : found->second;
}

DataType::Fit FitOfLiterals(const Declaration& declaration, std::span<const sql::Term> arguments) {
  if (declaration.parameters.size() != arguments.size()) return DataType::Fit::kNone;
  DataType::Fit worst = DataType::Fit::kExact;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].op != sql::Term::Op::kLiteral) continue;
    worst = std::min(worst, declaration.parameters[i].type.FitOf(arguments[i].value));
  }
  return worst;
}

absl::StatusOr<sql::Term> CallOf(const Declaration& declaration, std::vector<sql::Term> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].op != sql::Term::Op::kLiteral) continue;
    if (const Type type = arguments[i].value.view().type(); type > Type::kBytes) {
      return CannotPushDown(declaration.name, fmt::format("argument {} is a {}, which SQL lacks",
                                                          i + 1, TypeName(type)));
    }
    arguments[i].sort = SortOf(declaration.parameters[i].type);
  }
  return sql::Term{
      .op = sql::Term::Op::kCall,
      .name = declaration.body.empty() ? std::string(declaration.short_name()) : declaration.body,
      .sort = SortOf(declaration.returns),
      .operands = std::move(arguments),
      .function = declaration.name};
}

absl::StatusOr<sql::Term> CallOnValues(const Overloads& function,
                                       const std::vector<Value>& values) {
  ASSIGN_OR_RETURN(const size_t chosen,
                   function.Choose(std::vector<ValueView>(values.begin(), values.end())));
  std::vector<sql::Term> arguments;
  arguments.reserve(values.size());
  for (const Value& value : values) arguments.push_back({sql::Term::Op::kLiteral, "", value});
  return CallOf(function.overloads()[chosen].declaration, std::move(arguments));
}

}  // namespace

absl::Status CannotPushDown(std::string_view function, std::string_view reason) {
  return WithFact(
      Error(kExternalFunction, "{} is external, and cannot be pushed down to a data source: {}",
            function, reason),
      "function", function);
}

absl::StatusOr<sql::Term> ExternalCall(const Overloads& function,
                                       std::vector<sql::Term> arguments) {
  const auto fit = [&](const Overloads::Overload& one) {
    return FitOfLiterals(one.declaration, arguments);
  };
  const Overloads::Overload& best = *std::ranges::max_element(function.overloads(), {}, fit);
  if (fit(best) == DataType::Fit::kNone) {
    return WithFact(
        Error(jmespath::kInvalidType, "the arguments do not fit {}", best.declaration.ToString()),
        "function", function.name());
  }
  const bool returns_are_alike = std::ranges::all_of(function.overloads(), [&](const auto& one) {
    return fit(one) == DataType::Fit::kNone ||
           one.declaration.returns.kind() == best.declaration.returns.kind();
  });
  ASSIGN_OR_RETURN(sql::Term call, CallOf(best.declaration, std::move(arguments)));
  if (!returns_are_alike) call.sort = sql::Term::Sort::kAny;
  return call;
}

const Overloads* AsExternal(const jmespath::Function& function) {
  const auto* const linked = dynamic_cast<const Overloads*>(&function);
  const auto is_external = [](const Overloads::Overload& one) {
    return one.declaration.form == Declaration::Form::kExternal;
  };
  return linked != nullptr && std::ranges::all_of(linked->overloads(), is_external) ? linked
                                                                                    : nullptr;
}

absl::StatusOr<const SqlMount*> SourceToInvoke(const Namespaces& namespaces,
                                               const Overloads& external) {
  const Declaration& function = external.overloads()[0].declaration;
  std::vector<const SqlMount*> able;
  for (const std::string& name : namespaces.Names()) {
    const SqlMount* mount = namespaces.Find(name)->sql;
    if (mount != nullptr && mount->remote_functions.contains(function.space()))
      able.push_back(mount);
  }
  const auto is_guest = [&](const SqlMount* mount) {
    return mount->own_functions != function.space();
  };
  if (!std::ranges::all_of(able, is_guest)) std::erase_if(able, is_guest);
  if (able.size() == 1) return able[0];
  return CannotPushDown(
      function.name,
      able.empty()
          ? fmt::format("no source has {} in its jdbc.pushdown.remotenamespace", function.space())
          : fmt::format("the sources {} and {} could both run it", Quote(able[0]->name),
                        Quote(able[1]->name)));
}

absl::StatusOr<std::vector<absl::StatusOr<Value>>> InvokeExternal(
    sql::Source& source, const Overloads& function,
    std::span<const absl::StatusOr<std::vector<Value>>> rows) {
  std::vector<absl::StatusOr<Value>> results;
  std::vector<sql::Term> calls;
  for (const absl::StatusOr<std::vector<Value>>& row : rows) {
    absl::StatusOr<sql::Term> call = row.ok() ? CallOnValues(function, *row) : row.status();
    results.push_back(call.ok() ? absl::StatusOr<Value>(Value()) : call.status());
    if (call.ok()) calls.push_back(*std::move(call));
  }
  ASSIGN_OR_RETURN(std::vector<absl::StatusOr<Value>> made, source.Call(calls));
  auto next = made.begin();
  for (absl::StatusOr<Value>& result : results) {
    if (result.ok()) result = std::move(*next++);
  }
  return results;
}

}  // namespace perigee
