#include "cli/shell/syntax.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>

#include <cstdlib>

#include "base/text.h"
#include "cli/shell/expression.h"
#include "record/json.h"
#include "record/limits.h"
#include "record/value_writer.h"

namespace perigee::shell {
namespace {

absl::StatusOr<Value> ScanNested(Scanner& in, int depth);

// Items with commas between them, and `closer`.
template <typename ScanItem>
absl::Status ScanItems(Scanner& in, std::string_view closer, ScanItem scan_item) {
  while (!in.Accept(closer)) {
    RETURN_IF_ERROR(scan_item());
    if (in.Accept(closer)) break;
    if (!in.Accept(",")) return in.Expected(fmt::format("',' or '{}'", closer));
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> ScanList(Scanner& in, int depth) {
  ValueWriter list;
  list.BeginList();
  RETURN_IF_ERROR(ScanItems(in, "]", [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Value item, ScanNested(in, depth + 1));
    list.Append(item);
    return absl::OkStatus();
  }));
  list.EndList();
  return Value(list.view());
}

absl::StatusOr<Value> ScanMap(Scanner& in, int depth) {
  ValueWriter map;
  map.BeginMap();
  const auto scan_entry = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Value key, ScanNested(in, depth + 1));
    if (!IsKey(key)) return Error(kInvalidValue, "a map's key is an integer, a string or bytes");
    RETURN_IF_ERROR(in.Expect(":"));
    ASSIGN_OR_RETURN(const Value value, ScanNested(in, depth + 1));
    map.Append(key);
    map.Append(value);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ScanItems(in, "}", scan_entry));
  map.EndMap();

  // JSON gives objects such as {"$b": "00ff"} another meaning, and is the judge of which.
  const MapView entries = map.view().as_map();
  const auto is_string = [](ValueView key) { return key.is(Type::kString); };
  if (entries.empty() || entries.size() > 2 || !is_string(entries.key_at(0)) ||
      !is_string(entries.key_at(entries.size() - 1)) ||
      !entries.key_at(0).as_string().starts_with('$')) {
    return Value(map.view());
  }
  std::string json;
  for (const auto [key, value] : entries) {
    json += fmt::format("{}{}:{}", json.empty() ? '{' : ',', ToJson(key), ToJson(value));
  }
  return ParseJson(json + "}");
}

// What stands between the parentheses of JSON(...) and its like.
absl::StatusOr<Value> ScanTyped(Scanner& in, const std::string& type) {
  // In single quotes, the backslashes are the JSON's own.
  ASSIGN_OR_RETURN(
      const std::string text,
      in.String(in.Peek() == '\'' ? Scanner::Escapes::kOnlyQuotes : Scanner::Escapes::kAll));
  if (type == "bytes" || type == "geojson") {
    const bool bytes = type == "bytes";
    const Value content = Value::String(bytes ? absl::StrReplaceAll(text, {{" ", ""}}) : text);
    if (!bytes) RETURN_IF_ERROR(ParseJson(text).status());
    return ParseJson(fmt::format(R"({{"{}": {}}})", bytes ? "$b" : "$geo", ToJson(content)));
  }
  ASSIGN_OR_RETURN(Value value, ParseJson(text));
  if (type != "json" && !value.view().is(type == "list" ? Type::kList : Type::kMap)) {
    return Error(kInvalidValue, "{} is not a {}", Quote(text), type);
  }
  return value;
}

absl::StatusOr<Value> ScanNested(Scanner& in, int depth) {
  // A map in its {"$m": [[key, value]]} form takes three levels. The server has the last word.
  if (depth > 3 * kMaxValueDepth) {
    return Error(kLimitExceeded, "a value is nested more than {} levels deep", kMaxValueDepth);
  }
  if (in.Accept("[")) return ScanList(in, depth);
  if (in.Accept("{")) return ScanMap(in, depth);
  if (in.AtString()) {
    ASSIGN_OR_RETURN(const std::string text, in.String());
    return Value::String(text);
  }

  ASSIGN_OR_RETURN(const std::string typed, in.Word("a value", ".+"));
  const std::string word = absl::AsciiStrToLower(typed);
  if (word == "null" || word == "nil") return Value();
  if (word == "true" || word == "false" || word[0] == '-' || absl::ascii_isdigit(word[0])) {
    absl::StatusOr<Value> value = ParseJson(word);
    if (!value.ok()) return WithContext(value.status(), Quote(typed));
    return value;
  }
  if (word != "json" && word != "list" && word != "map" && word != "geojson" && word != "bytes") {
    return Error(kStatementSyntax, "{} is not a value: a string needs quotes", typed);
  }
  RETURN_IF_ERROR(in.Expect("("));
  ASSIGN_OR_RETURN(Value value, ScanTyped(in, word));
  RETURN_IF_ERROR(in.Expect(")"));
  return value;
}

}  // namespace

absl::StatusOr<std::string> ScanName(Scanner& in, std::string_view what) {
  if (!in.AtString()) return in.Word(what, ".");
  ASSIGN_OR_RETURN(std::string name, in.String());
  if (!IsUtf8(name)) return Error(kStatementSyntax, "{} is not UTF-8", Quote(name));
  return name;
}

absl::StatusOr<std::string> ScanPath(Scanner& in) {
  ASSIGN_OR_RETURN(std::string path, in.AtString() ? in.String(Scanner::Escapes::kOnlyQuotes)
                                                   : in.Word("a file's path", "./~"));
  if (const char* home = std::getenv("HOME"); home != nullptr && path.starts_with("~/")) {
    path.replace(0, 1, home);
  }
  return path;
}

absl::StatusOr<int64_t> ScanInteger(Scanner& in, std::string_view what, int64_t least,
                                    int64_t most) {
  ASSIGN_OR_RETURN(const std::string word, in.Word(what, "."));
  int64_t number = 0;
  if (absl::SimpleAtoi(word, &number) && number >= least && number <= most) return number;
  return Error(kStatementSyntax, "expected {} from {} to {}, found {}", what, least, most,
               Quote(word));
}

absl::StatusOr<Value> ScanValue(Scanner& in) { return ScanNested(in, 0); }

absl::StatusOr<std::vector<Value>> ScanValues(Scanner& in) {
  RETURN_IF_ERROR(in.Expect("("));
  std::vector<Value> values;
  RETURN_IF_ERROR(ScanItems(in, ")", [&]() -> absl::Status {
    ASSIGN_OR_RETURN(values.emplace_back(), ScanValue(in));
    return absl::OkStatus();
  }));
  return values;
}

absl::StatusOr<SetName> ScanSet(Scanner& in) {
  ASSIGN_OR_RETURN(const std::string name, ScanName(in, "NAMESPACE.SET"));
  const size_t dot = name.find('.');
  return SetName{name.substr(0, dot), dot == name.npos ? "" : name.substr(dot + 1)};
}

absl::StatusOr<Value> ScanKey(Scanner& in) {
  RETURN_IF_ERROR(in.Expect("="));
  ASSIGN_OR_RETURN(Value key, ScanValue(in));
  RETURN_IF_ERROR(CheckKey(key));
  return key;
}

absl::StatusOr<Where> ScanWhere(Scanner& in) {
  Where where;
  if (!in.AcceptClause("where")) return where;
  std::string typed = in.Accept("pk") ? "PK " : "";
  if (!typed.empty() && in.Peek() == '=') {
    ASSIGN_OR_RETURN(where.key, ScanKey(in));
    return where;
  }
  // A condition may go on over lines, with `and` or `or` on either side of the break.
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(const std::string part, in.RawText("a condition", {"limit", "with"}));
    typed += part + " ";
    const std::string last = absl::AsciiStrToLower(part.substr(part.rfind(' ') + 1));
    const char* next = in.AcceptClause("and") ? "and " : in.AcceptClause("or") ? "or " : "";
    typed += next;
    more = *next != '\0' || last == "and" || last == "or" || last == "&&" || last == "||";
  }
  if (!IsUtf8(typed)) return Error(kStatementSyntax, "the condition is not UTF-8");
  where.filter = ToJmesPath(typed);
  return where;
}

absl::StatusOr<FunctionCall> ScanCall(Scanner& in) {
  FunctionCall call;
  ASSIGN_OR_RETURN(call.function, in.Word("MODULE.FUNCTION", "."));
  ASSIGN_OR_RETURN(call.args, ScanValues(in));
  return call;
}

}  // namespace perigee::shell
