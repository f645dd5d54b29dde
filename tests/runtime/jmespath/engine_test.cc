// Budgets, users' functions, predicates and pipelines.

#include "record/json.h"
#include "runtime/jmespath/function.h"
#include "runtime/jmespath/transform.h"
#include "tests/support/values.h"

namespace perigee::jmespath {
namespace {

using testing::StartsWith;

// A function whose body is an expression over $x.
class ExpressionFunction : public Function {
 public:
  ExpressionFunction(Expression body, int& starts) : body_(std::move(body)), starts_(starts) {}

  const Signature& signature() const override { return signature_; }
  std::unique_ptr<Callable> NewCallable() const override {
    ++starts_;
    return std::make_unique<Body>(body_);
  }

 private:
  struct Body : Callable {
    explicit Body(const Expression& body) : expression(body) {}
    absl::StatusOr<ValueView> Call(std::span<const ValueView> args, Watch& watch) override {
      return evaluator.Evaluate(expression, {}, watch, args);
    }
    const Expression& expression;
    Evaluator evaluator;
  };

  Signature signature_ = *Signature::Parse("number");
  Expression body_;
  int& starts_;
};

class JmespathEngine : public testing::Test, public Resolver {
 protected:
  bool HasCatalog(std::string_view name) const override { return name == "main"; }
  absl::StatusOr<std::shared_ptr<const Function>> Find(std::string_view name,
                                                       size_t /*argument_count*/) const override {
    const auto body = bodies_.find(name);
    if (body == bodies_.end()) return std::shared_ptr<const Function>();
    ASSIGN_OR_RETURN(Expression compiled, Expression::Compile(body->second, {this, {"x"}}));
    return std::shared_ptr<const Function>(new ExpressionFunction(std::move(compiled), starts_));
  }
  std::vector<std::string> FullNamesOf(std::string_view function) const override {
    const std::string name = fmt::format("main.math.{}", function);
    return bodies_.contains(name) ? std::vector{name} : std::vector<std::string>();
  }

  // The rows as JSON between spaces, or the error.
  template <typename Input>
  std::string RowsOf(const TransformSpec& spec, const Input& input) {
    const auto transform = Transform::Compile(spec, this);
    if (!transform.ok()) return Describe(status_ = transform.status());
    Watch watch(limits_, cancellation_);
    const auto rows = transform->Run(input, evaluator_, watch);
    if (!rows.ok()) return Describe(status_ = rows.status());
    std::string text;
    for (const ValueView row : *rows) text += (text.empty() ? "" : " ") + ToJson(row);
    return text;
  }
  std::string Outcome(const std::string& expression, std::string_view json = "null") {
    return RowsOf({.expression = expression}, Json(json).view());
  }

  static std::string Repeated(std::string_view text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i) all += text;
    return all;
  }
  static std::string Zeros(int count) { return "[" + Repeated("0,", count - 1) + "0]"; }

  std::map<std::string, std::string, std::less<>> bodies_ = {
      {"negate", "-$x"}, {"main.math.twice", "$x * `2`"}, {"main.math.abs", "'mine'"}};
  mutable int starts_ = 0;
  Limits limits_ = {.time = std::chrono::minutes(1)};
  Cancellation cancellation_;
  Evaluator evaluator_;
  absl::Status status_;
};

TEST_F(JmespathEngine, ConstraintsAcceptWhatTheySay) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"number|string", "1.5", true},
      {" Number | String ", "null", false},
      {"integer", "1.0", false},
      {"any...", "null", true},
      {"array[number]?", "[]", true},
      {"array[number|string]", R"([1,"a"])", true},
      {"array[number]|array[string]", R"([1,"a"])", false},
      {"array[array[boolean]]", "[[true],[1]]", false}};
  for (const auto& [text, json, accepts] : cases) {
    EXPECT_EQ(Constraint::Parse(text).value().Accepts(Json(json)), accepts) << text;
  }
  for (const char* text : {"numbr", "number|", "array[", "array[any?]", "any,", "any?, any",
                           "any..., any", "expression|null"}) {
    EXPECT_FAILS(Signature::Parse(text), kInvalidValue, "") << text;
  }
  const Signature signature = Signature::Parse("string,number? , any?...").value();
  EXPECT_EQ(signature.ToString(), "string, number?, any?...");
  EXPECT_OK(signature.CheckCount("f", 9));
  EXPECT_FAILS(signature.CheckCount("f", 0), kInvalidArity, "takes 1 or more arguments, not 0");
}

TEST_F(JmespathEngine, TellsFullNamesFromPaths) {
  const std::pair<const char*, const char*> cases[] = {
      {"[negate(n), negate(`1`), main.math.twice(n)]", "[3,-1,-6]"},
      {"[a.b.abs(@), a.b.negate(@), a.b.main.math.twice(@)]", "[2,2,-4]"},
      {"[n][*].main.math.twice(@)", "[-6]"},
      {R"([main.math.abs(n), "main".math.abs(@), main.math.abs])", R"(["mine",5,null])"},
      {"negate('x')", "argument 1 of negate() must be number, not string"},
      {"negate()", "INVALID_ARITY"},
      {"negate(`-9223372036854775808`)", "NOT_A_NUMBER: at position 1: negate(): "},
      {"perigee.default.abs(n)", "by its bare name, as abs(...)"},
      {"main.other.length(@)", R"(if main is a field, write "main")"},
      {"main.math.negate(n)", "by its bare name, as negate(...)"},
      {"twice(n)", "as main.math.twice(...)"},
      {"math.twice(n)", "'math.twice': call it by its full name, as main.math.twice(...)"},
      {"math.nope(n)", "as catalog.schema.nope(...)"},
      {"mian.math.nope(n)", "there is no catalog 'mian'"}};
  for (const auto& [text, outcome] : cases) {
    EXPECT_THAT(Outcome(text, R"({"n": -3, "a": {"b": -2}, "main": {"math": -5}})"),
                testing::HasSubstr(outcome));
  }
}

TEST_F(JmespathEngine, KeepsAFunctionWarmUntilReleased) {
  const auto expression = Expression::Compile("negate(negate(@))", {this});
  Watch watch(limits_, cancellation_);
  for (const int starts : {1, 2}) {
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(evaluator_.Evaluate(*expression, Value::Int(i), watch)->as_int(), i);
    }
    EXPECT_EQ(starts_, starts);
    evaluator_.Release();
  }
}

TEST_F(JmespathEngine, BoundsLengthAndDepth) {
  for (const std::string& text :
       {Repeated("(", 9000), Repeated("!", 9000) + "a", Repeated("[", 9000), Repeated("{a:", 9000),
        "a" + Repeated("[*]", 9000), "a" + Repeated("+a", 9000), Repeated("abs(", 9000),
        Repeated("a?a:", 9000), Repeated("let $a=", 9000),
        "`" + Repeated("[", 2000) + Repeated("]", 2000) + "`", "a" + Repeated(" ", 70000),
        "@" + Repeated("|[@]", 101), "@" + Repeated("|[@]", 9000) + "|length(@)"}) {
    EXPECT_THAT(Outcome(text), StartsWith("LIMIT_EXCEEDED")) << text.substr(0, 20);
  }
  EXPECT_EQ(Outcome(Repeated("a.b||", 2000) + "`1`"), "1");
  EXPECT_EQ(Outcome(Repeated("abs(", 250) + "`-1`" + Repeated(")", 250)), "1");
}

TEST_F(JmespathEngine, BoundsFunctionsThatCallEachOther) {
  bodies_["loop"] = "loop($x)";
  EXPECT_THAT(Outcome("loop(`1`)"), StartsWith("LIMIT_EXCEEDED"));
  for (int i = 0; i < 150; ++i) bodies_[fmt::format("f{}", i)] = fmt::format("f{}($x)", i + 1);
  bodies_["f150"] = "$x";
  EXPECT_EQ(Outcome("f130(`1`)"), "1");
  EXPECT_THAT(Outcome("f0(`1`)"), testing::HasSubstr("functions call each other too deeply"));
}

TEST_F(JmespathEngine, BoundsMemoryAndResults) {
  EXPECT_THAT(Outcome("pad_left('', `3000000`) | [@, @, @]"), StartsWith("LIMIT_EXCEEDED"));
  limits_.memory_bytes = 100'000;
  for (const std::string& text :
       {"@" + Repeated("|[@,@]", 60), "'ab'" + Repeated("|concat(@,@)", 60),
        "'aa'" + Repeated("|replace(@,'a',@)", 9), "'aa'" + Repeated("|regex_replace(@,'a',@)", 9),
        "'ab'" + Repeated("|to_hex(@)", 60), std::string("pad_left('', `1e30`, '€')"),
        std::string("split(pad_left('', `20000`), '')")}) {
    EXPECT_THAT(Outcome(text), StartsWith("MEMORY_LIMIT")) << text.substr(0, 30);
  }
  // What a loop no longer needs does not count.
  EXPECT_EQ(Outcome("sum([?pad_left('', `9000`)].length(pad_left('', `9000`)))", Zeros(200)),
            "1800000");
  EXPECT_THAT(RowsOf({.explode = "@", .expression = "@"}, Json(Zeros(1000)).view()),
              StartsWith("MEMORY_LIMIT"));
}

TEST_F(JmespathEngine, StopsWhenWatchedTo) {
  EXPECT_THAT(Outcome("regex_extract(pad_left('', `30000`, 'a'), '" + Repeated("(a*)", 2000) +
                      "', `2000`)"),
              testing::HasSubstr("LIMIT_EXCEEDED"));
  EXPECT_THAT(Outcome(R"(regex_match(pad_left('', `300000`), '.{500}x'))"),
              StartsWith("LIMIT_EXCEEDED"));
  limits_.time = std::chrono::milliseconds(10);
  EXPECT_THAT(Outcome(Repeated("$[?", 8) + "a" + Repeated("]", 8), Zeros(100)),
              StartsWith("TIME_LIMIT"));
  cancellation_.Cancel();
  EXPECT_THAT(Outcome("a"), StartsWith("CANCELLED"));
}

TEST_F(JmespathEngine, PipelinesMakeRows) {
  const Value order = Json(R"({"id": 7, "lines": [{"q": 1}, {"q": 2}], "none": []})");
  const std::vector<TransformSpec::Column> columns = {
      {"q", "$item.q"}, {"id", "id"}, {"at", "$index"}};
  const std::pair<TransformSpec, std::string> cases[] = {
      {{.filter = "id == `7`", .explode = "lines", .columns = columns},
       R"({"at":0,"id":7,"q":1} {"at":1,"id":7,"q":2})"},
      {{.explode = "none", .columns = columns}, R"({"at":null,"id":7,"q":null})"},
      {{.explode = "missing", .expression = "id"}, "7"},
      {{.explode = "lines"}, R"({"q":1} {"q":2})"},
      {{.filter = "id == `8`"}, ""},
      {{.filter = "`true`"}, ToJson(order)},
      {{.filter = "missing"},
       "INVALID_TYPE: filter: the condition must give true or false, not null"},
      {{.explode = "id"}, "INVALID_TYPE: explode: it must give an array or null, not number"},
      {{.explode = "`" + Zeros(8193) + "`"},
       "LIMIT_EXCEEDED: explode: the array has 8193 elements; the limit is 8192"},
      {{.expression = "$key"}, "UNDEFINED_VARIABLE: at position 1: undefined variable $key"},
      {{.expression = "a", .columns = columns},
       "INVALID_REQUEST: a transform has an expression or columns, not both"},
      {{.columns = {{"a", "a"}, {"a", "b"}}}, "INVALID_REQUEST: there are two columns named 'a'"},
      {{.columns = {{"a", "id / `0`"}}},
       "NOT_A_NUMBER: column 'a': at position 4: division by zero"}};
  for (const auto& [spec, rows] : cases) EXPECT_EQ(RowsOf(spec, order.view()), rows);
  EXPECT_THAT(FactsOf(status_),
              testing::ElementsAre(testing::Pair("column", "a"), testing::Pair("position", "4")));
}

TEST_F(JmespathEngine, SeesARecordsBinsAndMetadata) {
  const SetName set = {"test", "demo"};
  const Value key = Value::String("k");
  const Value bins = Json(R"({"age": 30})");
  const Record record(key, {.generation = 3, .updated = 500, .expires = 61'000},
                      bins.view().as_map());
  const RecordInput input = {set, key, record, 1000};
  const TransformSpec spec = {
      .expression = "[@, $key, $namespace, $set, $ttl, $generation, $updated, $size, now()]",
      .on_records = true};
  EXPECT_EQ(RowsOf(spec, input), R"([{"age":30},"k","test","demo",60,3,500,11,1000])");
  EXPECT_EQ(RowsOf(spec, RecordInput{set, key, Record(), 1000}),
            R"([{},"k","test","demo",null,0,null,0,1000])");

  const std::tuple<const char*, bool, bool> cases[] = {
      {"negate(age) < `0` && $generation == `3`", true, true},
      {"height > `1`", false, true},
      {"$key | $.age == `30`", true, true},
      {"$ttl == `-1`", false, false},
      {"$set[:2] == 'de' && map(&@, [$key])[0] == 'k'", true, false}};
  Watch watch(limits_, cancellation_);
  for (const auto& [text, matches, reads_bins] : cases) {
    const Predicate predicate = Predicate::Compile(text, this).value();
    EXPECT_EQ(predicate.Matches(input, evaluator_, watch).value(), matches) << text;
    EXPECT_EQ(predicate.expression().reads_document(), reads_bins) << text;
  }
  EXPECT_FAILS(Predicate::Compile("age")->Matches(input, evaluator_, watch), kInvalidType,
               "true or false, not number");
}

}  // namespace
}  // namespace perigee::jmespath
