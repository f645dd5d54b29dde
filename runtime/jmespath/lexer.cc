#include "runtime/jmespath/lexer.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/text.h"
#include "record/json.h"
#include "runtime/jmespath/failure.h"
#include "runtime/library/utf8.h"

namespace perigee::jmespath {
namespace {

// A spelling comes before those that it starts with.
constexpr std::pair<std::string_view, Symbol> kPunctuation[] = {
    {"[?", Symbol::kOpenFilter},  {"[]", Symbol::kFlatten},
    {"||", Symbol::kOr},          {"&&", Symbol::kAnd},
    {"==", Symbol::kEqual},       {"!=", Symbol::kNotEqual},
    {"<=", Symbol::kLessOrEqual}, {">=", Symbol::kGreaterOrEqual},
    {"//", Symbol::kFloorDivide}, {"@", Symbol::kCurrent},
    {"$", Symbol::kRoot},         {".", Symbol::kDot},
    {",", Symbol::kComma},        {":", Symbol::kColon},
    {"?", Symbol::kQuestion},     {"=", Symbol::kAssign},
    {"&", Symbol::kAmpersand},    {"(", Symbol::kOpenParen},
    {")", Symbol::kCloseParen},   {"[", Symbol::kOpenBracket},
    {"]", Symbol::kCloseBracket}, {"{", Symbol::kOpenBrace},
    {"}", Symbol::kCloseBrace},   {"|", Symbol::kPipe},
    {"!", Symbol::kNot},          {"<", Symbol::kLess},
    {">", Symbol::kGreater},      {"+", Symbol::kPlus},
    {"-", Symbol::kMinus},        {"\u2212", Symbol::kMinus},
    {"*", Symbol::kStar},         {"\u00d7", Symbol::kTimes},
    {"/", Symbol::kDivide},       {"\u00f7", Symbol::kDivide},
    {"%", Symbol::kModulo},
};

bool StartsName(std::string_view text) {
  return !text.empty() && (absl::ascii_isalpha(text[0]) || text[0] == '_');
}

size_t EndOfName(std::string_view text, size_t at) {
  while (at < text.size() && (absl::ascii_isalnum(text[at]) || text[at] == '_')) ++at;
  return at;
}

// Drops the backslash before each of `escaped`.
std::string Unescape(std::string_view text, std::string_view escaped) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
      if (escaped.find(text[i]) == std::string_view::npos) plain += '\\';
    }
    plain += text[i];
  }
  return plain;
}

Token QuotedToken(std::string_view rest, uint32_t position) {
  const char quote = rest[0];
  size_t end = 1;
  while (end < rest.size() && rest[end] != quote) end += rest[end] == '\\' ? 2 : 1;
  if (end >= rest.size()) RaiseAt(position, Error(kSyntax, "this {} is never closed", quote));
  const std::string_view text = rest.substr(0, end + 1);
  const std::string_view body = rest.substr(1, end - 1);
  if (quote == '\'')
    return {Symbol::kLiteral, position, text, Value::String(Unescape(body, "'\\"))};

  absl::StatusOr<Value> value = quote == '"' ? ParseJson(text) : ParseJson(Unescape(body, "`"));
  if (!value.ok()) {
    const Reason reason = Is(value.status(), kLimitExceeded) ? kLimitExceeded : kSyntax;
    RaiseAt(position, Error(reason, "in {}: {}", Quote(text), MessageOf(value.status())));
  }
  return {quote == '"' ? Symbol::kQuotedName : Symbol::kLiteral, position, text, *std::move(value)};
}

Token NumberToken(std::string_view rest, uint32_t position) {
  // Past the length of any value, and small enough to compute with.
  constexpr int64_t kLargestIndex = int64_t{1} << 40;
  const bool negative = rest[0] == '-';
  int64_t number = 0;
  size_t end = negative ? 1 : 0;
  for (; end < rest.size() && absl::ascii_isdigit(rest[end]); ++end) {
    number = std::min(number * 10 + (rest[end] - '0'), kLargestIndex);
  }
  return {Symbol::kNumber, position, rest.substr(0, end), Value::Int(negative ? -number : number)};
}

Token FirstToken(std::string_view rest, uint32_t position) {
  const char first = rest[0];
  if (StartsName(rest)) {
    const std::string_view name = rest.substr(0, EndOfName(rest, 0));
    return {Symbol::kName, position, name, Value::String(name)};
  }
  if (first == '$' && StartsName(rest.substr(1))) {
    return {Symbol::kVariable, position, rest.substr(0, EndOfName(rest, 1))};
  }
  if (first == '"' || first == '\'' || first == '`') return QuotedToken(rest, position);
  if (absl::ascii_isdigit(first == '-' && rest.size() > 1 ? rest[1] : first)) {
    return NumberToken(rest, position);
  }
  for (const auto& [spelling, symbol] : kPunctuation) {
    if (rest.starts_with(spelling)) return {symbol, position, spelling};
  }
  RaiseAt(position, Error(kSyntax, "unexpected character {}",
                          Quote(rest.substr(0, library::FirstCharacter(rest).bytes))));
}

}  // namespace

std::vector<Token> Tokenize(std::string_view text) {
  std::vector<Token> tokens;
  uint32_t position = 1;
  while (true) {
    const size_t space = std::min(text.find_first_not_of(" \t\r\n"), text.size());
    text.remove_prefix(space);
    position += space;
    if (text.empty()) break;
    const Token& token = tokens.emplace_back(FirstToken(text, position));
    text.remove_prefix(token.text.size());
    position += library::CountCharacters(token.text);
  }
  tokens.push_back({Symbol::kEnd, position});
  return tokens;
}

}  // namespace perigee::jmespath
