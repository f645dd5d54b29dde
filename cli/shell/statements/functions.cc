// Statements on namespaced functions.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <optional>
#include <set>
#include <sstream>

#include "base/text.h"
#include "cli/shell/statement.h"
#include "cli/shell/syntax.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/functions.pb.h"
#include "service/wire/wire.h"

namespace perigee::shell {
namespace {

absl::Status ExpectWords(Scanner& in, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) RETURN_IF_ERROR(in.Expect(word));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ScanTypeList(Scanner& in, int depth = 0);

// The server judges it.
absl::StatusOr<std::string> ScanType(Scanner& in, int depth = 0) {
  ASSIGN_OR_RETURN(std::string type, in.Word("a type"));
  in.Accept("precision");
  if (in.Accept("with")) {
    RETURN_IF_ERROR(ExpectWords(in, {"time", "zone"}));
    type += " with time zone";
  }
  if (!in.Accept("(")) return type;
  ASSIGN_OR_RETURN(const std::string inner, ScanTypeList(in, depth + 1));
  return type + inner;
}

// After its "(".
absl::StatusOr<std::string> ScanTypeList(Scanner& in, int depth) {
  constexpr int kMaxDepth = 16;
  if (depth > kMaxDepth) return Error(kStatementSyntax, "the type is nested too deeply");
  std::vector<std::string> types;
  while (!in.Accept(")")) {
    if (!types.empty() && !in.Accept(",")) return in.Expected("',' or ')'");
    ASSIGN_OR_RETURN(types.emplace_back(), ScanType(in, depth));
  }
  return "(" + absl::StrJoin(types, ", ") + ")";
}

// NAME [(TYPE, ...)]
absl::StatusOr<std::string> ScanOverload(Scanner& in) {
  ASSIGN_OR_RETURN(std::string name, in.Word("CATALOG.SCHEMA.FUNCTION", "."));
  if (!in.AcceptClause("(")) return name;
  ASSIGN_OR_RETURN(const std::string types, ScanTypeList(in));
  return name + types;
}

// Whether it returns null on null input; nothing if no such clause is next.
absl::StatusOr<std::optional<bool>> ScanNullClause(Scanner& in) {
  const bool returns_null = in.Accept("returns");
  if (!returns_null && !in.Accept("called")) return std::nullopt;
  if (returns_null) RETURN_IF_ERROR(in.Expect("null"));
  RETURN_IF_ERROR(ExpectWords(in, {"on", "null", "input"}));
  return returns_null;
}

absl::Status ScanSignature(Scanner& in, v1::Function& function) {
  ASSIGN_OR_RETURN(*function.mutable_name(), in.Word("CATALOG.SCHEMA.FUNCTION", "."));
  RETURN_IF_ERROR(in.Expect("("));
  while (!in.Accept(")")) {
    if (!function.parameters().empty() && !in.Accept(",")) return in.Expected("',' or ')'");
    v1::Parameter& parameter = *function.add_parameters();
    ASSIGN_OR_RETURN(*parameter.mutable_name(), in.Word("a parameter's name"));
    ASSIGN_OR_RETURN(*parameter.mutable_type(), ScanType(in));
  }
  RETURN_IF_ERROR(in.Expect("returns"));
  ASSIGN_OR_RETURN(*function.mutable_returns(), ScanType(in));
  return absl::OkStatus();
}

// Returns its name, or an empty one if none is next.
absl::StatusOr<std::string_view> ScanCharacteristic(Scanner& in, v1::Function& function) {
  if (in.Accept("comment")) {
    ASSIGN_OR_RETURN(*function.mutable_description(), in.String());
    return "comment";
  }
  if (in.Accept("language")) {
    ASSIGN_OR_RETURN(const std::string language, in.Word("LUA, JMESPATH or JDBC"));
    function.set_language(absl::AsciiStrToUpper(language));
    return "language";
  }
  if (in.Accept("on")) {
    RETURN_IF_ERROR(in.Expect("record"));
    function.set_record(true);
    return "on record";
  }
  if (const bool negated = in.Accept("not"); negated || in.Accept("deterministic")) {
    if (negated) RETURN_IF_ERROR(in.Expect("deterministic"));
    function.set_deterministic(!negated);
    return "determinism";
  }
  ASSIGN_OR_RETURN(const std::optional<bool> returns_null, ScanNullClause(in));
  if (!returns_null) return "";
  function.set_returns_null_on_null_input(*returns_null);
  return "the null clause";
}

absl::Status ScanBody(Scanner& in, v1::Function& function) {
  const std::string& language = function.language();
  const bool pushed_down = language == "JDBC" || language == "SQL";
  if (!pushed_down && !language.empty() && language != "LUA" && language != "JMESPATH") {
    return Error(kStatementSyntax, "unknown language {}; there are LUA, JMESPATH and JDBC (or SQL)",
                 Quote(language));
  }
  if (language != "JMESPATH" && in.Accept("external")) {
    std::string name;
    if (in.AcceptClause("name")) {
      ASSIGN_OR_RETURN(name, ScanName(in, "a name"));
    }
    *(language == "LUA" ? function.mutable_module_function() : function.mutable_external()) = name;
  } else if (pushed_down) {
    return in.Expected("external, since a data source runs it");
  } else if (in.Accept("as")) {
    ASSIGN_OR_RETURN(
        *(language == "JMESPATH" ? function.mutable_jmespath() : function.mutable_lua()),
        in.String(Scanner::Escapes::kOnlyQuotes));
  } else if (in.Accept("return")) {
    ASSIGN_OR_RETURN(const std::string expression, in.RawText("an expression"));
    language == "LUA" ? function.set_lua("return " + expression)
                      : function.set_jmespath(expression);
  } else {
    return in.Expected("the body: return EXPRESSION, as 'SOURCE' or external");
  }
  if (IsUtf8(function.lua() + function.jmespath()) && IsUtf8(function.description())) {
    return absl::OkStatus();
  }
  return Error(kStatementSyntax, "the body or the comment is not UTF-8");
}

std::string ParameterTypes(const v1::Function& function) {
  return absl::StrJoin(function.parameters(), ", ",
                       [](std::string* out, const v1::Parameter& one) { *out += one.type(); });
}

void ConfirmVersion(const v1::Function& function, const Session& session) {
  session.Confirm(fmt::format("function {}({}) is at version {}", function.name(),
                              ParameterTypes(function), function.version()));
}

template <bool replace>
absl::Status RunCreateFunction(Scanner& in, Session& session) {
  v1::CreateFunctionRequest request;
  request.set_replace(replace);
  v1::Function& function = *request.mutable_function();
  RETURN_IF_ERROR(ScanSignature(in, function));
  for (std::set<std::string_view> given;;) {
    ASSIGN_OR_RETURN(const std::string_view name, ScanCharacteristic(in, function));
    if (name.empty()) break;
    if (!given.insert(name).second) return Error(kStatementSyntax, "{} is given twice", name);
  }
  RETURN_IF_ERROR(ScanBody(in, function));
  RETURN_IF_ERROR(in.End());
  ASSIGN_OR_RETURN(const auto created, session.Call<v1::Function>("Functions.Create", request));
  ConfirmVersion(created, session);
  return absl::OkStatus();
}

absl::Status RunAlterFunction(Scanner& in, Session& session) {
  v1::AlterFunctionRequest request;
  ASSIGN_OR_RETURN(*request.mutable_name(), ScanOverload(in));
  ASSIGN_OR_RETURN(const std::optional<bool> returns_null, ScanNullClause(in));
  if (!returns_null) return in.Expected("returns null on null input, or called on null input");
  RETURN_IF_ERROR(in.End());
  request.set_returns_null_on_null_input(*returns_null);
  ASSIGN_OR_RETURN(const auto altered, session.Call<v1::Function>("Functions.Alter", request));
  ConfirmVersion(altered, session);
  return absl::OkStatus();
}

absl::Status RunDropFunction(Scanner& in, Session& session) {
  v1::DropFunctionRequest request;
  if (in.Accept("if")) {
    RETURN_IF_ERROR(in.Expect("exists"));
    request.set_if_exists(true);
  }
  ASSIGN_OR_RETURN(*request.mutable_name(), ScanOverload(in));
  RETURN_IF_ERROR(in.End());
  RETURN_IF_ERROR(session.Call<google::protobuf::Empty>("Functions.Drop", request).status());
  session.Confirm(fmt::format("function {} is gone", request.name()));
  return absl::OkStatus();
}

// Whether what follows `select` is a call on values alone, as far as its line shows.
bool AtLoneCall(Scanner& in) {
  std::istringstream line(in.RestOfLine());
  const std::unique_ptr<Input> input = ScriptInput(line);
  Scanner ahead(*input);
  if (!ahead.Word("", ".").ok() || ahead.Peek() != '(') return false;
  const bool closed = ScanValues(ahead).ok();
  return ahead.Peek() == '\0' || (closed && ahead.Peek() == ';');
}

absl::Status RunSelectCall(Scanner& in, Session& session) {
  ASSIGN_OR_RETURN(const FunctionCall call, ScanCall(in));
  RETURN_IF_ERROR(in.End());
  v1::InvokeRequest request;
  request.set_function(call.function);
  request.set_format(v1::FORMAT_MSGPACK);
  v1::List& row = *request.add_rows()->mutable_list();
  for (const Value& arg : call.args) WriteValue(arg, v1::FORMAT_MSGPACK, *row.add_values());
  ASSIGN_OR_RETURN(const auto reply, session.Call<v1::InvokeResponse>("Executor.Invoke", request));
  const v1::InvokeResult& result = reply.results().at(0);
  if (result.has_error()) return FromWire(result.error());
  ASSIGN_OR_RETURN(Value value, FromWire(result.result()));
  session.Show({{call.function.substr(call.function.rfind('.') + 1)}, {{std::move(value)}}});
  return absl::OkStatus();
}

absl::StatusOr<std::vector<v1::Function>> FunctionsLike(const std::string& pattern,
                                                        const Session& session) {
  v1::ListFunctionsRequest request;
  request.set_pattern(pattern);
  return session.AllPages("Functions.List", request, &v1::ListFunctionsResponse::functions);
}

Table FunctionTable(const std::vector<v1::Function>& functions) {
  Table table{.columns = {"function", "arguments", "returns", "kind", "language", "deterministic",
                          "on null", "version", "description"}};
  for (const v1::Function& function : functions) {
    table.rows.push_back({
        Value::String(function.name()),
        Value::String(ParameterTypes(function)),
        Value::String(function.returns()),
        Value::String(function.builtin()            ? "built-in"
                      : !function.package().empty() ? "transform"
                      : function.record()           ? "record"
                                                    : "scalar"),
        function.builtin() ? Value() : Value::String(function.language()),
        Value(ValueView::Bool(function.deterministic())),
        Value::String(function.returns_null_on_null_input() ? "null" : "called"),
        function.builtin() ? Value() : Value::Int(function.version()),
        Value::String(function.description()),
    });
  }
  return table;
}

absl::Status RunShowFunctions(Scanner& in, Session& session) {
  std::string pattern;
  if (in.AcceptClause("like")) {
    ASSIGN_OR_RETURN(pattern, in.String(Scanner::Escapes::kOnlyQuotes));
  }
  RETURN_IF_ERROR(in.End());
  ASSIGN_OR_RETURN(const auto functions, FunctionsLike(pattern, session));
  session.Show(FunctionTable(functions));
  return absl::OkStatus();
}

absl::Status RunDescribeFunction(Scanner& in, Session& session) {
  v1::GetFunctionRequest request;
  ASSIGN_OR_RETURN(*request.mutable_name(), ScanOverload(in));
  if (in.AcceptClause("version")) {
    ASSIGN_OR_RETURN(const int64_t version, ScanInteger(in, "a version", 1, UINT32_MAX));
    request.set_version(static_cast<uint32_t>(version));
  }
  RETURN_IF_ERROR(in.End());
  ASSIGN_OR_RETURN(const auto function, session.Call<v1::Function>("Functions.Get", request));
  session.ShowWithSource(FunctionTable({function}), function.lua() + function.module_function() +
                                                        function.jmespath() + function.external());
  return absl::OkStatus();
}

absl::Status RunShowCatalogs(Scanner& in, Session& session) {
  RETURN_IF_ERROR(in.End());
  ASSIGN_OR_RETURN(const auto reply, session.Call<v1::ListCatalogsResponse>(
                                         "Functions.ListCatalogs", v1::ListCatalogsRequest()));
  Table table{.columns = {"catalog", "manager", "languages"}};
  for (const v1::Catalog& catalog : reply.catalogs()) {
    table.rows.push_back({Value::String(catalog.name()), Value::String(catalog.manager()),
                          Value::String(absl::StrJoin(catalog.languages(), ", "))});
  }
  session.Show(table);
  return absl::OkStatus();
}

// The names of those that `wanted` picks, each followed by `ending`.
template <typename Wanted>
std::vector<std::string> FunctionNames(const Session& session, std::string_view ending,
                                       Wanted wanted) {
  std::vector<std::string> names;
  for (const v1::Function& one : FunctionsLike("", session).value_or(std::vector<v1::Function>())) {
    if (wanted(one)) names.push_back(one.name() + std::string(ending));
  }
  return names;
}

std::vector<std::string> NamespacedNames(const Session& session) {
  return FunctionNames(session, "", [](const v1::Function& function) {
    return !function.builtin() && function.package().empty();
  });
}

template <bool record>
std::vector<std::string> CallableNames(const Session& session) {
  return FunctionNames(session, "(",
                       [](const v1::Function& one) { return one.record() == record; });
}

}  // namespace

void AddFunctionStatements(Language& language) {
  constexpr std::string_view kDefinition =
      "CATALOG.SCHEMA.NAME(PARAMETER TYPE, ...) returns TYPE\n"
      "        [on record] [comment 'TEXT'] [language LUA|JMESPATH|JDBC] [[not] deterministic]\n"
      "        [returns null on null input | called on null input]\n"
      "        return EXPRESSION | as 'SOURCE' | external [name NAME]";
  constexpr std::string_view kVersion = "NAME[(TYPE, ...)] [version N]";
  language.statements.insert(
      language.statements.end(),
      {
          {"create function", kDefinition,
           "Creates a function; `create or replace function` also replaces one.",
           RunCreateFunction<false>},
          {"create or replace function", kDefinition, "", RunCreateFunction<true>},
          {"alter function", "NAME[(TYPE, ...)] returns null on null input | called on null input",
           "Changes what a null argument does.", RunAlterFunction},
          {"drop function", "[if exists] NAME[(TYPE, ...)]", "Drops one overload.",
           RunDropFunction},
          {"show functions", "[like 'PATTERN']",
           "Lists built-ins, transforms and namespaced functions.", RunShowFunctions},
          {"desc function", kVersion, "Shows a function's body.", RunDescribeFunction},
          {"describe function", kVersion, "", RunDescribeFunction},
          {"select", "FUNCTION(VALUE, ...)", "Calls a scalar function.", RunSelectCall, AtLoneCall},
          {"show catalogs", "", "Lists the catalogs of functions.", RunShowCatalogs},
      });
  language.names.push_back({"function", NamespacedNames});
  language.names.push_back({"exists", NamespacedNames});
  language.names.push_back({"select", CallableNames<false>});
  language.names.push_back({"execute", CallableNames<true>});
}

}  // namespace perigee::shell
