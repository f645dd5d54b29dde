// An input is a JMESPath expression and, after a NUL, a JSON document in place of the usual one.

#include "base/text.h"
#include "record/json.h"
#include "runtime/jmespath/builtins.h"
#include "runtime/jmespath/evaluator.h"
#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

constexpr char kLanguageTest[] = "tests/runtime/jmespath/language_test.cc";

absl::StatusOr<Value> Evaluated(const jmespath::Expression& expression, ValueView document,
                                jmespath::Evaluator& evaluator) {
  const Cancellation never;
  Watch watch({.time = std::chrono::milliseconds(50), .memory_bytes = 1 << 20}, never);
  ASSIGN_OR_RETURN(const ValueView result, evaluator.Evaluate(expression, document, watch));
  return Value(result);
}

void RequireSameOutcome(const absl::StatusOr<Value>& actual, const absl::StatusOr<Value>& expected,
                        std::string_view property) {
  if (ReachedLimit(actual.status())) return;
  Require(ReasonOf(actual.status()) == ReasonOf(expected.status()), property,
          fmt::format("{} / {}", MessageOf(actual.status()), MessageOf(expected.status())));
  if (actual.ok()) RequireSame(*actual, *expected, property);
}

void FuzzJmesPath(std::string_view input) {
  static const Value usual =
      ParseJson(FoundIn(kLanguageTest, R"re((?s)kDocument = R"\((.*?)\)";)re").front()).value();
  const auto [text, json] = SplitAtNul(input);
  const auto expression = jmespath::Expression::Compile(text);
  if (!expression.ok()) return RequireClear(expression.status());

  const Value document = ParseJson(json).value_or(usual);
  jmespath::Evaluator evaluator;
  const absl::StatusOr<Value> result = Evaluated(*expression, document, evaluator);
  result.ok() ? RequireCanonical(*result) : RequireClear(result.status());
  if (ReachedLimit(result.status()) || text.find("now") != std::string_view::npos) return;

  if (!expression->reads_document()) {
    RequireSameOutcome(Evaluated(*expression, ValueView(), evaluator), result,
                       "an expression that reads no document gives the same on any");
  }
  // Each takes the result through another part of the engine.
  for (const auto& [before, after] : {std::pair("@ | (", ") | @"),
                                      {"let $fuzzed = (", ") in $fuzzed"},
                                      {"[`0`, (", ")] | [1]"},
                                      {"{z: `0`, a: (", ")} | a"},
                                      {"map(&(", "), [@, @]) | [-1]"}}) {
    const auto same = jmespath::Expression::Compile(before + std::string(WithoutBom(text)) + after);
    if (ReachedLimit(same.status())) continue;
    RequireOk(same.status(), "an expression compiles in parentheses");
    RequireSameOutcome(Evaluated(*same, document, evaluator), result,
                       fmt::format("{}e{} is e", before, after));
  }
}

Texts JmesPathSeeds() {
  Texts seeds = FoundIn(kLanguageTest, R"re((?m)^ *\{"([^"]+)",)re");
  for (std::string& raw : FoundIn(kLanguageTest, R"re((?m)^ *\{R"\((.+?)\)",)re")) {
    seeds.push_back(std::move(raw));
  }
  for (const Value& one : UdfCases()) {
    const ValueView before = one.view().as_map()["before"];
    if (before.is_nil() || seeds.size() > 400) continue;
    seeds.push_back(std::string("bins.*.[@, type(@), to_string(@)]") + '\0' + ToJson(before));
  }
  return seeds;
}

Texts JmesPathWords() {
  Texts words = Words(
      "[*] [] [? [::-1] .* || && == != <= // `0` `-1` `2.5` `null` `[]` `{}` '' $x "
      "let in people nested blob raw geo byid nan max min 'Europe/Paris' "
      "'yyyy-MM-dd' `9223372036854775807` `1e308`");
  for (const jmespath::Builtin& builtin : jmespath::Builtins()) {
    words.push_back(std::string(builtin.name) + "(");
  }
  return words;
}

}  // namespace

const Target kJmesPathTarget = {"jmespath", FuzzJmesPath, JmesPathSeeds, JmesPathWords};

}  // namespace perigee::fuzz
