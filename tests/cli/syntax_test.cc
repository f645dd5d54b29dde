// What people type, from flags' values to statements, and how values are shown.
#include "cli/shell/syntax.h"

#include <sstream>

#include "cli/flags.h"
#include "cli/shell/expression.h"
#include "cli/shell/statement.h"
#include "record/json.h"
#include "tests/support/values.h"

namespace perigee::shell {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;

struct Typed {
  explicit Typed(const std::string& text) : stream(text) { in.Begin(); }

  std::istringstream stream;
  std::unique_ptr<Input> input = ScriptInput(stream);
  Scanner in{*input};
};

TEST(FlagValues, DurationsSizesAndTtls) {
  for (const auto& [text, millis] :
       std::vector<std::pair<std::string, int64_t>>{{"500ms", 500},
                                                    {"1.5s", 1500},
                                                    {"1h30m", 5'400'000},
                                                    {"30d", 2'592'000'000},
                                                    {"1D 12H", 129'600'000},
                                                    {"1us", 1},
                                                    {"0", 0}}) {
    EXPECT_EQ(ParseDuration(text).value().count(), millis) << text;
  }
  for (const char* text : {"", "5", "-1s", "d", "fast", "1w", "inf", "nand", "99999d"}) {
    EXPECT_FAILS(ParseDuration(text), kInvalidConfig, text);
  }
  for (const char* text : {"64MiB", "64M", "64mb", "64 Mi", "65536k", "0.0625G", "67108864B"}) {
    EXPECT_EQ(ParseSize(text).value(), size_t{64} << 20) << text;
  }
  for (const char* text : {"", "b", "i", "MiB", "-1M", "nan", "1e30", "64X", "64iB", "1,5G"}) {
    EXPECT_FAILS(ParseSize(text), kInvalidConfig, "not a size");
  }
  EXPECT_EQ(ParseDefaultTtl("3600").value(), 3600);
  EXPECT_EQ(ParseDefaultTtl("30d").value(), 2'592'000);
  for (const char* text : {"never", "NEVER", "-1", "0"}) {
    EXPECT_EQ(ParseDefaultTtl(text).value(), kTtlNever);
  }
  EXPECT_FAILS(ParseDefaultTtl("500ms"), kInvalidConfig, "whole number of seconds");
}

TEST(ShellValues, AreReadAsTyped) {
  for (const auto& [text, json] : std::vector<std::pair<std::string, std::string>>{
           {"-9223372036854775808", "-9223372036854775808"},
           {"2.0", "2.0"},
           {"1E+3", "1000.0"},
           {"NULL", "null"},
           {"True", "true"},
           {R"('it''s "a" -- #;')", R"("it's \"a\" -- #;")"},
           {R"("a\"\n\u00e9\ud83d\ude00\\")", R"("a\"\né😀\\")"},
           {R"('%d\.\xff')", R"({"$s": "25645c2eff"})"},
           {"''", R"("")"},
           {"'two\r\nlines'", R"("two\nlines")"},
           {"$$ a\\n 'b';\n-- c$$", R"(" a\\n 'b';\n-- c")"},
           {"[1, 'a', # why\n [null], {},]", R"([1, "a", [null], {}])"},
           {"{'b': 1, 2: \"x\"}", R"({"$m": [[2, "x"], ["b", 1]]})"},
           {R"({"$b": "00ff", "type": 7})", R"({"$b": "00ff", "type": 7})"},
           {R"(JSON('{"a": "x\"y\\"}'))", R"({"a": "x\"y\\"})"},
           {R"(json("[\"a\"]"))", R"(["a"])"},
           {"LIST('[1, 2]')", "[1, 2]"},
           {"Map ( '{}' )", "{}"},
           {R"(GEOJSON('{"type": "Point"}'))", R"({"$geo": "{\"type\": \"Point\"}"})"},
           {"BYTES('00 FF')", R"({"$b": "00ff"})"}}) {
    Typed typed(text);
    const absl::StatusOr<Value> value = ScanValue(typed.in);
    ASSERT_OK(value) << text;
    EXPECT_EQ(*value, Json(json)) << text;
    EXPECT_OK(typed.in.End()) << text;
  }
}

TEST(ShellValues, AnyValueIsReadBackFromItsJson) {
  std::mt19937_64 random(7);
  for (int i = 0; i < 500; ++i) {
    const std::string json = ToJson(RandomValue(random));
    Typed typed(json);
    const absl::StatusOr<Value> value = ScanValue(typed.in);
    ASSERT_OK(value) << json;
    ASSERT_EQ(ToJson(*value), json);
  }
}

TEST(ShellValues, MistakesAreNamed) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"abc", "needs quotes"},
           {"'abc", "lacks its closing '"},
           {"‘abc’", "typographic quote"},
           {"[1 2]", "expected ',' or ']' at: 2]"},
           {"[1,", "found the end of the input"},
           {"{1.5: 1}", "a map's key"},
           {"LIST('{}')", "is not a list"},
           {"9223372036854775808", "9223372036854775808"},
           {std::string(100'000, '['), "nested"}}) {
    Typed typed(text);
    EXPECT_THAT(Describe(ScanValue(typed.in).status()), testing::HasSubstr(message));
  }
}

TEST(ShellScanner, RawTextEndsOnlyOutsideBracketsAndQuotes) {
  Typed typed("a[?b == ';'\n  && c] || \"x limit\".limit > `-1` LIMIT 5; rest -- why\nnext");
  EXPECT_EQ(typed.in.RawText("a filter", {"limit"}).value(),
            "a[?b == ';'\n  && c] || \"x limit\".limit > `-1`");
  EXPECT_TRUE(typed.in.AcceptClause("limit"));
  EXPECT_EQ(typed.in.RawText("a number").value(), "5");
  ASSERT_TRUE(typed.in.Begin());
  EXPECT_EQ(typed.in.RawText("a filter").value(), "rest");

  // Looking for a clause leaves the next statement whole.
  EXPECT_FALSE(typed.in.AcceptClause("limit"));
  EXPECT_OK(typed.in.End());
  ASSERT_TRUE(typed.in.Begin());
  EXPECT_EQ(typed.in.statement_line(), 3);
  EXPECT_TRUE(typed.in.Accept("next"));
  EXPECT_FALSE(typed.in.Begin());
}

TEST(ShellTable, ColumnsLineUpAndControlCharactersAreEscaped) {
  EXPECT_EQ(FormatBoxed({{"名前", "b\n"},
                         {{Json(R"("e\u0301😀")"), Json(R"({"$b": "007bff"})")},
                          {Value(), Json(R"("\u001b\u009b\u202e")")},
                          {Json("[2.0]"), Json(R"({"$s": "61ff"})")}}}),
            "+-------+----------------------+\n"
            "| 名前  | b\\n                  |\n"
            "+-------+----------------------+\n"
            "| \"e\u0301😀\" | 00 7B FF             |\n"
            "|       | \"\\u001b\\u009b\\u202e\" |\n"
            "| [2.0] | \"a\\xff\"              |\n"
            "+-------+----------------------+\n");
}

TEST(ShellExpressions, TakeAqlsSpellingsAndLeaveJmesPathsAlone) {
  for (const auto& [typed, plain] : std::vector<std::pair<std::string, std::string>>{
           {"a = 1 AND b <> -2.5e3 or c=TRUE", "a == `1` && b != -`2.5e3` || c==`true`"},
           {R"(a = "x`" and b = 'it''s 1')", R"(a == `"x\`"` && b == 'it\'s 1')"},
           {"x or f(a, 1) between 1 and 2 and y", "x || f(a, `1`) >= `1` && f(a, `1`) <= `2` && y"},
           {"pk > 5 and a.pk.true = null", "$key > `5` && a.pk.true == `null`"},
           {"l[?n = 1][0].m[-2:] == [1, 2]", "l[?n == `1`][0].m[-2:] == [`1`, `2`]"},
           {R"({"k": "v", n2: @."a b"})", R"({"k": `"v"`, n2: @."a b"})"},
           {"let $a = 1, $b = or in $a = $b", "let $a = `1`, $b = or in $a == $b"},
           {"a == `[1, \"and\"]` && matches(b, '\\d')",
            "a == `[1, \"and\"]` && matches(b, '\\d')"}}) {
    EXPECT_EQ(ToJmesPath(typed), plain);
  }
}

TEST(ShellExpression, NestedBetweensStopGrowingPastTheServersLimit) {
  std::string typed = "a";
  for (int i = 0; i < 40; ++i) typed.insert(0, "(").append(" between 1 and 2)");
  EXPECT_THAT(ToJmesPath(typed).size(),
              testing::AllOf(testing::Gt(64U << 10), testing::Lt(256U << 10)));
}

TEST(ShellCompletion, OffersKeywordsAndTheServersNames) {
  ServerOptions options{.listen = "", .store = "memory:"};
  const std::unique_ptr<Server> server = Server::Start(options).value();
  Session session{.client = server->Connect()};
  Typed typed("register module 'examples/util.lua'");
  ASSERT_OK(RunStatement(typed.in, session));

  EXPECT_THAT(Completions("", session), IsSupersetOf({"select", "execute", "help"}));
  EXPECT_THAT(Completions("exit; SHOW ", session), IsSupersetOf({"history", "modules"}));
  EXPECT_THAT(Completions("remove module ", session), ElementsAre("util"));
  EXPECT_THAT(Completions("dry run execute ", session), ElementsAre("util.slice("));
  Typed function("create function main.s.f() returns bigint as 'return 1'");
  ASSERT_OK(RunStatement(function.in, session));
  EXPECT_THAT(Completions("select ", session), IsSupersetOf({"main.s.f(", "abs("}));
  EXPECT_THAT(Completions("drop function ", session), ElementsAre("main.s.f"));
  EXPECT_THAT(Completions("select *\n", session), Contains("from"));

  Typed insert("insert into test.users (PK, a) values (1, 1)");
  ASSERT_OK(RunStatement(insert.in, session));
  EXPECT_THAT(Completions("select * from ", session), ElementsAre("test.users"));
  EXPECT_THAT(Completions("execute util.slice() on ", session), ElementsAre("test.users"));
}

}  // namespace
}  // namespace perigee::shell
