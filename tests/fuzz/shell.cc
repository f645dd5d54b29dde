// An input is a script for the shell. The statements themselves act on files and a server, so this
// reads the phrases that they are made of, each after the keyword that introduces it there.

#include <absl/strings/str_replace.h>

#include <sstream>

#include "base/text.h"
#include "cli/shell/syntax.h"
#include "record/json.h"
#include "record/record.h"
#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

absl::StatusOr<Value> Scanned(const std::string& text) {
  std::istringstream stream(text);
  const auto input = shell::ScriptInput(stream);
  shell::Scanner in(*input);
  in.Begin();
  return shell::ScanValue(in);
}

void NoteValue(ValueView value, std::string& transcript) {
  RequireCanonical(value);
  const std::string json = ToJson(value);
  transcript += json;
  if (!CheckValue(value).ok()) return;
  const absl::StatusOr<Value> again = Scanned(json);
  RequireOk(again.status(), "a value can be typed as the shell prints it");
  RequireSame(*again, value, "a value survives being printed and typed");
}

absl::Status ReadPhrase(shell::Scanner& in, std::string& transcript) {
  std::vector<Value> values;
  std::string text;
  if (in.Accept("values")) {
    ASSIGN_OR_RETURN(values, shell::ScanValues(in));
  } else if (in.Accept("execute") || in.Accept("aggregate")) {
    ASSIGN_OR_RETURN(const shell::FunctionCall call, shell::ScanCall(in));
    values = call.args;
    text = call.function;
  } else if (in.Accept("on") || in.Accept("from") || in.Accept("into")) {
    ASSIGN_OR_RETURN(const SetName set, shell::ScanSet(in));
    ASSIGN_OR_RETURN(const shell::Where where, shell::ScanWhere(in));
    if (where.key) values.push_back(*where.key);
    text = set.ns + " " + set.set + " " + where.filter;
    Require(IsUtf8(text), "a set and a filter can go in a request", text);
    Require(where.filter.size() < 1 << 18, "a filter does not grow without bound");
  } else if (in.Accept("limit")) {
    ASSIGN_OR_RETURN(const int64_t limit, shell::ScanInteger(in, "a limit", 1, 1000));
    Require(limit >= 1 && limit <= 1000, "an integer is within its bounds");
  } else if (in.Accept("module")) {
    ASSIGN_OR_RETURN(text, shell::ScanPath(in));
  } else if (in.Accept("select")) {
    ASSIGN_OR_RETURN(text, in.RawText("columns", {"from"}));
  } else if (!in.Accept("(") && !in.Accept(",") && !in.Accept(")")) {
    ASSIGN_OR_RETURN(text, shell::ScanName(in, "a name"));
  }
  for (const Value& value : values) NoteValue(value, transcript);
  transcript += text + " ";
  return absl::OkStatus();
}

// All that the script was understood to say.
std::string TranscriptOf(const std::string& script) {
  std::istringstream stream(script);
  const auto input = shell::ScriptInput(stream);
  shell::Scanner in(*input, {"aggregate", "delete", "execute", "insert", "register", "select"});
  std::string transcript;
  for (size_t statements = 1; in.Begin(); ++statements) {
    Require(statements <= script.size(), "each statement takes some of the script");
    transcript += fmt::format("\n{}: ", in.statement_line());
    absl::Status status = ReadPhrase(in, transcript);
    while (status.ok() && in.MoreOnLine()) status = ReadPhrase(in, transcript);
    if (status.ok()) status = in.End();
    if (status.ok()) continue;
    RequireClear(status);
    transcript += MessageOf(status);
    in.Recover();
  }
  return transcript;
}

void FuzzShell(std::string_view input) {
  const std::string script = absl::StrReplaceAll(std::string(input), {{"\r", "\n"}});
  const std::string transcript = TranscriptOf(script);
  if (WithoutBom(script) == script) {
    const std::string from_windows = "\xef\xbb\xbf" + absl::StrReplaceAll(script, {{"\n", "\r\n"}});
    Require(TranscriptOf(from_windows) == transcript, "line ends do not matter", transcript);
  }

  if (const absl::StatusOr<Value> json = ParseJson(script); json.ok() && CheckValue(*json).ok()) {
    const absl::StatusOr<Value> typed = Scanned(script);
    RequireOk(typed.status(), "any JSON can be typed");
    RequireSame(*typed, *json, "typed JSON means what JSON does");
  }
}

Texts ShellSeeds() {
  Texts seeds;
  for (const char* page : {"README.md", "docs/shell.md", "docs/tutorial.md", "docs/queries.md"}) {
    for (std::string& statement :
         FoundIn(page, R"(\b((?:select|insert|execute|aggregate|delete|register) [^`\n]+))")) {
      seeds.push_back(std::move(statement));
    }
  }
  for (const Value& one : UdfCases()) {
    const ValueView args = one.view().as_map()["args"];
    if (!args.is(Type::kList) || args.as_list().empty()) continue;
    seeds.push_back(ToJson(args));
    seeds.push_back("execute m.f(" + ToJson(args) + ")\n  on test.foo where PK = 1;");
  }
  return seeds;
}

Texts ShellWords() {
  return Words(R"(where between and or limit with let in PK <> $$ -- '' \x41 \u00e9 \ud83d JSON(' )"
               R"(LIST(' MAP(' GEOJSON(' BYTES(' nil TRUE {"$m":[[ {"$b": {"$f": "type": module)");
}

}  // namespace

const Target kShellTarget = {"shell", FuzzShell, ShellSeeds, ShellWords};

}  // namespace perigee::fuzz
