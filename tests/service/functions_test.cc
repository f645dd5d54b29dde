// Namespaced functions, Invoke, Transform and Apply's filter, through real gRPC.
#include <absl/strings/str_join.h>

#include <thread>

#include "perigee/v1/executor.pb.h"
#include "perigee/v1/functions.pb.h"
#include "record/json.h"
#include "service/wire/wire.h"
#include "tests/support/service.h"

namespace perigee {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class FunctionsTest : public ServiceTest {
 protected:
  // `parameters` are "name type" between semicolons, and `rest` is more fields of the function.
  // Returns the version, or the error.
  std::string Create(const std::string& name, const std::string& parameters,
                     const std::string& returns, const std::string& rest, bool replace = false) {
    v1::CreateFunctionRequest request;
    request.set_replace(replace);
    v1::Function& function = *request.mutable_function();
    ParseMessage("{" + rest + "}", function);
    function.set_name(name);
    function.set_returns(returns);
    std::istringstream list(parameters);
    for (std::string one; std::getline(list >> std::ws, one, ';');) {
      v1::Parameter& parameter = *function.add_parameters();
      parameter.set_name(one.substr(0, one.find(' ')));
      parameter.set_type(one.substr(one.find(' ') + 1));
    }
    const auto reply = client().Call<v1::Function>("Functions.Create", request);
    return reply.ok() ? std::to_string(reply->version()) : Describe(reply.status());
  }

  // The result of one call as JSON, or the error.
  std::string Invoke(const std::string& function, const std::string& args) {
    v1::InvokeRequest request;
    request.set_function(function);
    request.set_rows_json("[[" + args + "]]");
    request.set_format(v1::FORMAT_JSON);
    const auto reply = client().Call<v1::InvokeResponse>("Executor.Invoke", request);
    if (!reply.ok()) return Describe(reply.status());
    const v1::InvokeResult& result = reply->results(0);
    return result.has_error() ? Describe(FromWire(result.error())) : result.result().json();
  }

  std::string Evaluate(const std::string& expression, const std::string& input = "{}") {
    v1::TransformRequest request;
    request.mutable_transform()->set_expression(expression);
    request.add_values()->set_json(input);
    request.set_format(v1::FORMAT_JSON);
    const auto reply = client().Call<v1::TransformResponse>("Executor.Transform", request);
    if (!reply.ok()) return Describe(reply.status());
    const v1::TransformResult& result = reply->results(0);
    return result.has_error() ? Describe(FromWire(result.error())) : result.rows(0).json();
  }

  // An overload that returns its own parameters.
  void Overload(const std::string& name, const std::string& parameters) {
    ASSERT_EQ(Create(name, parameters, "varchar", "'lua': 'return [[" + parameters + "]]'"), "1");
  }
};

TEST_F(FunctionsTest, RunsEveryKindOfBody) {
  Register("m", "function add(a, b) return a + b end");
  const std::pair<std::string, std::string> bodies[] = {
      {"statements", "'lua': 'return a + b -- the sum'"},
      {"chunk", R"('lua': 'local zero = 0\r\nfunction Chunk(x, y) return x + y + zero end')"},
      {"requires", R"('lua': 'require([[m]]) return add(a, b)')"},
      {"module", "'module_function': 'm.add'"},
      {"variables", "'jmespath': '$a + $b'"},
      {"fields", "'jmespath': 'a + b'"},
      {"nested", "'jmespath': 'main.s.module($a, abs($b))'"},
  };
  for (const auto& [name, body] : bodies) {
    ASSERT_EQ(Create("main.s." + name, "a bigint; b bigint", "bigint", body), "1") << name;
    EXPECT_EQ(Invoke("Main.S." + name, "9007199254740993, 2"), "9007199254740995") << name;
    EXPECT_EQ(Evaluate("xs[*].main.s." + name + "(@, `1`)", R"({"xs": [1, 2]})"), "[2,3]") << name;
  }
  Register("m", "function add(a, b) return a - b end");
  EXPECT_EQ(Invoke("main.s.nested", "5, 3"), "2");
  Call("Modules.Delete", "{'name': 'm'}");
  EXPECT_THAT(Invoke("main.s.nested", "5, 3"), StartsWith("MODULE_NOT_FOUND"));
}

TEST_F(FunctionsTest, RefusesWhatCannotWorkAndKeepsTheOld) {
  Register("m", "function f() end");
  ASSERT_EQ(Create("main.s.f", "x bigint", "bigint", "'lua': 'return x'"), "1");
  ASSERT_EQ(Create("main.s.g", "x bigint", "bigint", "'jmespath': 'main.s.f($x)'"), "1");
  const std::pair<std::string, std::string> bodies[] = {
      {R"('lua': 'local y\nreturn +')", "MODULE_SYNTAX: main.s.f.lua:2:"},
      {"'module_function': 'm.g'", "FUNCTION_NOT_FOUND"},
      {"'module_function': 'n.f'", "MODULE_NOT_FOUND"},
      {"'jmespath': '$y'", "UNDEFINED_VARIABLE"},
      {"'jmespath': 'main.s.g($x)'", "main.s.f calls itself"},
      {"'external': 'f(); drop table t'", "the external name"},
      {"'external': '', 'record': true", "always scalar"},
      {"", "body is missing"},
  };
  for (const auto& [body, cause] : bodies) {
    EXPECT_THAT(Create("main.s.f", "x bigint", "bigint", body, true), HasSubstr(cause));
  }
  EXPECT_EQ(Invoke("main.s.g", "4"), "4");

  const std::string body = "'lua': 'return 1'";
  EXPECT_THAT(Create("main.s.f", "y BIGINT", "double", body), StartsWith("FUNCTION_EXISTS"));
  EXPECT_THAT(Create("f", "", "int", body), HasSubstr("as catalog.schema.f, not"));
  EXPECT_THAT(Create("other.s.f", "", "int", body), HasSubstr("this server has main"));
  EXPECT_THAT(Create("perigee.default.f", "", "int", body), HasSubstr("only the built-ins"));
  EXPECT_THAT(Create("main.s.f", "x int; x int", "int", body), HasSubstr("'x' is taken"));
  EXPECT_THAT(Create("main.s.f", "x) int", "int", body), HasSubstr("the parameter name"));
  for (const char* type : {"widget", "array(", "map(int)", "int(3)", "array(int))"}) {
    EXPECT_THAT(Create("main.s.f", "", type, body), HasSubstr("is not a type")) << type;
  }
}

TEST_F(FunctionsTest, ShowsTheRightFormOfAName) {
  Overload("main.s.f", "");
  ASSERT_EQ(Create("main.s.r", "", "any", "'record': true, 'lua': 'return 1'"), "1");
  EXPECT_THAT(Invoke("f", ""), HasSubstr("by its full name, as main.s.f"));
  EXPECT_THAT(Invoke("s.f", ""), HasSubstr("by its full name, as main.s.f"));
  EXPECT_THAT(Evaluate("f()"), HasSubstr("by its full name, as main.s.f"));
  EXPECT_THAT(Invoke("perigee.default.abs", "1"), HasSubstr("by its bare name, as abs"));
  EXPECT_EQ(Invoke("abs", "-1"), "1");
  EXPECT_THAT(Invoke("abs", "1, 2"), StartsWith("INVALID_ARITY"));
  EXPECT_THAT(Invoke("nowhere.s.g", ""), StartsWith("CATALOG_NOT_FOUND"));
  EXPECT_THAT(Invoke("main.s.r", ""), HasSubstr("call it by Apply"));
  EXPECT_THAT(Apply("main.s.f", "k"), HasSubstr("call it by Invoke"));
  EXPECT_THAT(Apply("s.r", "k"), HasSubstr("call main.s.r by its full name"));
  EXPECT_THAT(Evaluate("@ | main.s.f(@)"), StartsWith("INVALID_ARITY"));
}

TEST_F(FunctionsTest, ChoosesOverloadsAsPrestoDoes) {
  for (const char* parameters : {"x bigint", "x double", "x varchar", "x array(bigint)",
                                 "x array(double)", "x bigint; y double", "x double; y bigint"}) {
    Overload("main.s.f", parameters);
  }
  for (const char* parameters : {"x integer", "x any", "x double; y varchar", "x bigint; y date"}) {
    Overload("main.s.g", parameters);
  }
  const std::tuple<const char*, const char*, const char*> calls[] = {
      {"f", "1", "\"x bigint\""},
      {"f", "1.0", "\"x double\""},
      {"f", "\"1\"", "\"x varchar\""},
      {"f", "[1, null]", "\"x array(bigint)\""},
      {"f", "[1, 2.5]", "\"x array(double)\""},
      {"f", "1, 2.0", "\"x bigint; y double\""},
      {"f", "1, 2", "AMBIGUOUS_FUNCTION_CALL: the arguments (integer, integer) fit main.s.f(b"},
      {"f", "null", "AMBIGUOUS_FUNCTION_CALL"},
      {"f", "true", "INVALID_TYPE: the arguments (boolean) do not fit main.s.f(array(bigint)) or"},
      {"f", "[\"a\", 1]", "INVALID_TYPE: the arguments (array(integer|varchar))"},
      {"f", "1, 2, 3", "INVALID_ARITY"},
      {"g", "1", "\"x integer\""},
      {"g", "2147483648", "\"x any\""},
      {"g", "null, \"a\"", "\"x double; y varchar\""},
  };
  for (const auto& [name, args, expected] : calls) {
    EXPECT_THAT(Invoke(std::string("main.s.") + name, args), StartsWith(expected)) << args;
  }

  const std::string null_on_null = "'lua': 'error([[ran]])', 'returns_null_on_null_input': true";
  Create("main.s.n", "x bigint", "bigint", null_on_null);
  Create("main.s.n", "x varchar", "bigint", null_on_null);
  EXPECT_EQ(Invoke("main.s.n", "null"), "null");
}

TEST_F(FunctionsTest, CoercesAndChecksArgumentsAndResults) {
  const std::tuple<const char*, const char*, const char*, const char*> calls[] = {
      {"double", "any", "2", "2.0"},
      {"any", "Double  Precision", "2", "2.0"},
      {"map(varchar(9), array(real))", "any", R"({"a": [1, null]})", R"({"a":[1.0,null]})"},
      {"decimal(10, 2)", "any", "2", "2"},
      {"tinyint", "any", "127", "127"},
      {"tinyint", "any", "128", "INVALID_TYPE"},
      {"bigint", "any", "2.0", "INVALID_TYPE"},
      {"varchar", "any", "2", "INVALID_TYPE"},
      {"varbinary", "bytes", R"({"$b": "00ff"})", R"({"$b":"00ff"})"},
      {"any", "bigint", "2.5", "INVALID_RESULT: main.s.f9(any) must return bigint, not double"},
      {"any", "bigint", "null", "null"},
      {"any", "map", "[]", "{}"},
  };
  int number = 0;
  for (const auto& [type, returns, arg, expected] : calls) {
    const std::string name = fmt::format("main.s.f{}", number++);
    ASSERT_EQ(Create(name, std::string("x ") + type, returns, "'lua': 'return x'"), "1");
    EXPECT_THAT(Invoke(name, arg), StartsWith(expected)) << type;
  }
}

TEST_F(FunctionsTest, VersionsFollowPresto) {
  const auto create = [&](const std::string& result) {
    return Create("main.s.f", "x int", "any", "'lua': 'return " + result + "'", /*replace=*/true);
  };
  EXPECT_EQ(create("1"), "1");
  EXPECT_EQ(create("1"), "1");
  EXPECT_EQ(create("2"), "2");
  EXPECT_EQ(Invoke("main.s.f", "null"), "2");
  EXPECT_THAT(Call("Functions.Alter", "{'name': 'main.s.f', 'returns_null_on_null_input': true}"),
              HasSubstr("'version':3"));
  EXPECT_EQ(Invoke("main.s.f", "null"), "null");
  EXPECT_EQ(create("2"), "4");
  EXPECT_EQ(Call("Functions.Drop", "{'name': 'main.s.f'}"), "{}");
  EXPECT_THAT(Invoke("main.s.f", "1"), StartsWith("FUNCTION_NOT_FOUND"));
  EXPECT_THAT(Call("Functions.Drop", "{'name': 'main.s.f'}"), StartsWith("FUNCTION_NOT_FOUND"));
  EXPECT_EQ(Call("Functions.Drop", "{'name': 'main.s.f', 'if_exists': true}"), "{}");
  EXPECT_THAT(Call("Functions.Get", "{'name': 'main.s.f(integer)', 'version': 1}"),
              HasSubstr("'lua':'return 1'"));
  EXPECT_EQ(create("2"), "4");

  Overload("main.s.f", "");
  EXPECT_THAT(Call("Functions.Drop", "{'name': 'main.s.f'}"),
              HasSubstr("among main.s.f() and main.s.f(integer)"));
  EXPECT_EQ(Call("Functions.Drop", "{'name': 'main.s.f ( )'}"), "{}");
  EXPECT_EQ(Invoke("main.s.f", "1"), "2");
}

TEST_F(FunctionsTest, ListsByPatternInPages) {
  for (const char* name : {"main.a.sum_up", "main.a.sumxup", "main.b.g"}) Overload(name, "");
  Overload("main.b.g", "x int");
  const auto list = [&](const std::string& pattern) {
    v1::ListFunctionsRequest request;
    request.set_pattern(pattern);
    request.set_page_size(1);
    std::vector<std::string> names;
    do {
      const auto page = client().Call<v1::ListFunctionsResponse>("Functions.List", request).value();
      for (const v1::Function& function : page.functions()) names.push_back(function.name());
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return absl::StrJoin(names, " ");
  };
  EXPECT_EQ(list("SUM%"), "sum main.a.sum_up main.a.sumxup");
  EXPECT_EQ(list("sum\\_up"), "main.a.sum_up");
  EXPECT_EQ(list("main._.g"), "main.b.g main.b.g");
  EXPECT_EQ(list("perigee.default.a%"), "abs avg");
  EXPECT_EQ(list("*"), "");
}

TEST_F(FunctionsTest, ExternalFunctionsAreDeclaredButNotRun) {
  ASSERT_EQ(Create("main.mysql.format", "x double; d integer", "varchar", "'external': ''"), "1");
  EXPECT_THAT(Invoke("main.mysql.format", "1.5, 2"), StartsWith("EXTERNAL_FUNCTION"));
  EXPECT_THAT(Evaluate("main.mysql.format(`1`, `2`)"), HasSubstr("pushed down to a data source"));
}

TEST_F(FunctionsTest, LimitsHowFunctionsNest) {
  Overload("main.s.f0", "");
  for (int i = 1; i <= 16; ++i) {
    const std::string body = fmt::format("'jmespath': 'main.s.f{}()'", i - 1);
    EXPECT_THAT(Create(fmt::format("main.s.f{}", i), "", "any", body),
                i < 16 ? StartsWith("1") : StartsWith("LIMIT_EXCEEDED"));
  }
  EXPECT_EQ(Invoke("main.s.f15", ""), "\"\"");

  // Each level doubles the interpreters that one call keeps warm.
  Overload("main.s.a0", "");
  Overload("main.s.b0", "");
  std::string outcome = "1";
  for (int i = 1; i < 12 && outcome == "1"; ++i) {
    const std::string body = fmt::format("'jmespath': '[main.s.a{0}(), main.s.b{0}()]'", i - 1);
    Create(fmt::format("main.s.a{}", i), "", "any", body);
    outcome = Create(fmt::format("main.s.b{}", i), "", "any", body);
  }
  EXPECT_THAT(outcome, HasSubstr("more functions than the limit"));
}

TEST_F(FunctionsTest, InvokeGivesEachRowItsOwnOutcome) {
  Create("main.s.half", "x bigint", "bigint", "'lua': 'leak = (leak or 0) + x return 8 // leak'");
  const std::string reply = Call("Executor.Invoke", R"({'function': 'main.s.half', 'rows': [
      {'list': {'values': [{'int': 2}]}}, {'json': '[0]'}, {'int': 1}, {'json': '[4]'}]})");
  EXPECT_THAT(reply, testing::MatchesRegex(
                         ".*'int':'4'.*'UDF_RAISED'.*'INVALID_VALUE'.*'result':.'int':'2'.*"));
  EXPECT_EQ(Call("Executor.Invoke", "{'function': 'main.s.half'}"), "{}");
  EXPECT_THAT(Call("Executor.Invoke", "{'function': 'abs', 'rows_json': '7'}"),
              StartsWith("INVALID_VALUE"));
}

TEST_F(FunctionsTest, ApplyCallsRecordUdfsByFullName) {
  const std::string add =
      "'record': true, 'lua': 'rec.n = rec.n + by aerospike:update(rec) return ";
  Put("k", R"({"n": 1})");
  ASSERT_EQ(Create("main.s.add", "by bigint", "bigint", add + "rec.n'"), "1");
  EXPECT_EQ(Apply("main.s.add", "k", "[2]"), "3");
  EXPECT_THAT(Apply("main.s.add", "k", "[\"2\"]"), StartsWith("INVALID_TYPE"));
  ASSERT_EQ(Create("main.s.add", "by bigint", "bigint", add + "[[text]]'", true), "2");
  EXPECT_THAT(Apply("main.s.add", "k", "[2]"), StartsWith("INVALID_RESULT"));
  EXPECT_EQ(Get("k"), R"({"n":3})");
  for (const std::string expected : {"'int':'4'", "'int':'5'"}) {
    EXPECT_THAT(Call("Executor.Apply", R"({'function': 'main.s.add', 'namespace': 'test',
        'set': 'demo', 'key': {'string': 'k'}, 'args_json': '[1]', 'options': {'version': 1}})"),
                HasSubstr(expected));
  }
  Create("main.s.add", "a bigint; b bigint", "any", "'record': true, 'jmespath': 'n + $a + $b'");
  EXPECT_EQ(Apply("main.s.add", "k", "[10, 100]"), "115");
}

TEST_F(FunctionsTest, AFilterDecidesWhetherTheUdfRuns) {
  Register("m", "function bump(r) r.n = (r.n or 0) + 1 aerospike:update(r) return r.n end");
  Create("main.s.odd", "x bigint", "boolean", "'lua': 'return x % 2 == 1'");
  Put("a", R"({"n": 1})", 1000);
  Put("b", R"({"n": 2})");
  Put("c", R"({"n": "x"})");
  const auto apply = [&](const std::string& filter) {
    auto request = MessageFrom<v1::BatchApplyRequest>(R"({'function': 'm.bump', 'namespace': 'test',
        'set': 'demo', 'keys': [{'string': 'a'}, {'string': 'b'}, {'string': 'c'}, {'string': 'a'}]})");
    request.mutable_options()->set_filter(filter);
    const auto reply = client().Call<v1::BatchApplyResponse>("Executor.BatchApply", request);
    if (!reply.ok()) return Describe(reply.status());
    return absl::StrJoin(reply->results(), " ", [](std::string* out, const v1::ApplyResult& one) {
      *out += one.filtered()    ? "-"
              : one.has_error() ? one.error().reason()
                                : std::to_string(one.result().int_());
    });
  };
  EXPECT_EQ(apply("main.s.odd(n)"), "2 - INVALID_TYPE -");
  EXPECT_EQ(apply("$ttl == `-1` && $key != 'c' && $generation == `1`"), "- 3 - -");
  EXPECT_EQ(apply("missing > `1`"), "- - - -");
  EXPECT_THAT(apply("odd(n)"), StartsWith("UNKNOWN_FUNCTION: filter: "));
  EXPECT_EQ(Get("a") + Get("b"), R"({"n":2}{"n":3})");
  EXPECT_EQ(Call("Executor.Apply", R"({'function': 'm.bump', 'record': {'bins': {'n': {'int': 1}}},
      'options': {'filter': 'n > `1`'}})"),
            "{'filtered':true}");
}

TEST_F(FunctionsTest, TransformsRecordsValuesAndStoredRecords) {
  Put("a", R"({"id": 7, "lines": [1, 2]})");
  Put("b", R"({"id": 0})");
  Put("c", R"({"id": 1, "lines": 5})");
  const std::string reply = Call("Executor.Transform", R"({'namespace': 'test', 'set': 'demo',
      'transform': {'filter': 'id > `0`', 'explode': 'lines', 'columns': {'k': '$key', 'q': '$item'}},
      'keys': [{'string': 'a'}, {'string': 'b'}, {'string': 'c'}, {'string': 'd'}],
      'format': 'FORMAT_JSON'})");
  EXPECT_THAT(reply,
              StartsWith(R"({'results':[{'rows':[{'json':'{\'k\':\'a\',\'q\':1}'},)"
                         R"({'json':'{\'k\':\'a\',\'q\':2}'}]},{'filtered':true},{'error')"));
  EXPECT_THAT(reply, testing::ContainsRegex("'INVALID_TYPE'.*'RECORD_NOT_FOUND'"));

  EXPECT_EQ(Call("Executor.Transform", R"({'transform': {'expression': 'a'},
      'records': [{'bins': {'a': {'double': 2}}}, {'json': '{}'}]})"),
            "{'results':[{'rows':[{'double':2}]},{'rows':[{}]}]}");
  EXPECT_EQ(Evaluate("[1]", "[0, null]"), "null");
  EXPECT_THAT(Evaluate("@", "{"), StartsWith("INVALID_VALUE"));
  EXPECT_THAT(Evaluate("$key"), StartsWith("UNDEFINED_VARIABLE"));
  EXPECT_THAT(Call("Executor.Transform", "{'values': [{}], 'records': [{}]}"),
              StartsWith("INVALID_REQUEST"));

  const std::unique_ptr<ClientStream> stream = client().Open("Executor.StreamTransform");
  for (const int n : {1, 2}) {
    ASSERT_TRUE(stream->Write(MessageFrom<v1::TransformRequest>(
        fmt::format("{{'transform': {{'expression': '-@'}}, 'values': [{{'int': {}}}]}}", n))));
    v1::TransformResponse response;
    ASSERT_TRUE(stream->Read(response));
    EXPECT_EQ(response.results(0).rows(0).int_(), -n);
  }
}

TEST_F(FunctionsTest, LimitsStopLuaWhereverItIsCalled) {
  options_.limits = {.time = std::chrono::milliseconds(200), .memory_bytes = size_t{2} << 20};
  Register("m", "function f() return 1 end");
  Create("main.s.spin", "", "any",
         "'lua': 'while true do pcall(function() for _ = 1, 1e9 do end end) end'");
  Create("main.s.hog", "", "any", "'lua': 'return string.rep([[x]], 1 << 22)'");
  EXPECT_THAT(Invoke("main.s.spin", ""), StartsWith("TIME_LIMIT"));
  EXPECT_THAT(Invoke("main.s.hog", ""), StartsWith("MEMORY_LIMIT"));
  EXPECT_THAT(Evaluate("main.s.spin()"), StartsWith("TIME_LIMIT"));
  EXPECT_THAT(Evaluate("main.s.hog()"), StartsWith("MEMORY_LIMIT"));
  EXPECT_THAT(Call("Executor.Apply",
                   "{'function': 'm.f', 'record': {}, 'options': {'filter': 'main.s.spin()'}}"),
              StartsWith("TIME_LIMIT"));
}

TEST_F(FunctionsTest, ARunawayFunctionHoldsOnlyItsOwnGateAndOnlyWhileItsCallerWaits) {
  options_.limits.time = std::chrono::minutes(10);
  options_.module_concurrency = 1;
  Create("main.s.f", "spin boolean", "any", "'lua': 'while spin do end return 1'");
  Overload("main.s.g", "");
  const std::unique_ptr<ClientStream> runaway = client().Open("Executor.StreamTransform");
  ASSERT_TRUE(runaway->Write(MessageFrom<v1::TransformRequest>(
      "{'transform': {'expression': 'main.s.f(@)'}, 'values': [{'bool': true}]}")));

  const auto quick = [&] {
    return CallJson(client(), "Executor.Invoke",
                    "{'function': 'main.s.f', 'rows_json': '[[false]]'}",
                    std::chrono::milliseconds(300));
  };
  int tries = 0;
  while (quick().starts_with("{") && ++tries < 10'000) std::this_thread::yield();
  EXPECT_THAT(quick(), HasSubstr("eadline"));
  EXPECT_EQ(Invoke("main.s.g", ""), "\"\"");
  runaway->Cancel();
  EXPECT_EQ(Invoke("main.s.f", "false"), "1");
}

}  // namespace
}  // namespace perigee
