#include "cli/shell/expression.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <utility>
#include <vector>

#include "runtime/jmespath/expression.h"

namespace perigee::shell {
namespace {

// Each with the space before it.
struct Token {
  std::string space;
  std::string text;
};

std::vector<Token> TokensOf(std::string_view typed) {
  static const RE2 kToken(
      R"re((?s)(\s*)('(?:\\.|''|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`)re"
      R"re(|\[[-:\d\s]+\]|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|\$?\w+|[=!<>]=|<>|&&|\|\||\S))re",
      RE2::Latin1);
  std::vector<Token> tokens;
  re2::StringPiece rest(typed.data(), typed.size());
  for (Token token; RE2::Consume(&rest, kToken, &token.space, &token.text);) {
    tokens.push_back(token);
  }
  return tokens;
}

bool EndsOperand(const std::string& text) {
  return absl::ascii_isalnum(text.back()) ||
         std::string_view("_'\"`)]}@").find(text.back()) != std::string_view::npos;
}

std::string Literal(const std::string& json) {
  return "`" + absl::StrReplaceAll(json, {{"`", "\\`"}}) + "`";
}

// The text that is being made, and where its innermost comparison began.
class Translation {
 public:
  explicit Translation(std::string_view typed) : tokens_(TokensOf(typed)) {}

  std::string Run() && {
    // `between` writes its operand twice, so nested ones double. The server refuses what is cut
    // here.
    for (size_t i = 0; i < tokens_.size() && out_.size() <= jmespath::kMaxExpressionBytes; ++i) {
      out_ += tokens_[i].space;
      Add(tokens_[i].text, i > 0 ? tokens_[i - 1].text : "(",
          i + 1 < tokens_.size() ? tokens_[i + 1].text : "");
    }
    return std::move(out_);
  }

 private:
  struct Level {
    char bracket;
    size_t comparison_start;
    std::string between{};  // The X of a `between` whose `and` is yet to come.
  };

  void Add(const std::string& text, const std::string& before, const std::string& after) {
    const std::string word = absl::AsciiStrToLower(text);
    const bool follows_operand = std::exchange(after_operand_, EndsOperand(text));
    Level& level = levels_.back();
    const bool names_entry = level.bracket == '{' && (before == "{" || before == ",");
    if (before == "." || names_entry) {
      Copy(text);
    } else if (follows_operand && word == "between") {
      level.between = std::string(absl::StripAsciiWhitespace(out_.substr(level.comparison_start)));
      Operator(">=");
    } else if (follows_operand && word == "and" && !level.between.empty()) {
      Operator("&& " + std::exchange(level.between, "") + " <=");
    } else if (follows_operand && (word == "and" || word == "or")) {
      after_operand_ = false;
      Copy(word == "and" ? "&&" : "||");
    } else if (text == "<>" || (text == "=" && !binding_)) {
      Operator(text == "=" ? "==" : "!=");
    } else if (word == "true" || word == "false" || word == "null" ||
               absl::ascii_isdigit(text[0])) {
      out_ += Literal(word);
    } else if (text.size() > 1 && text[0] == '"') {
      out_ += Literal(text);
    } else if (text.size() > 1 && text[0] == '\'') {
      out_ += "'" +
              absl::StrReplaceAll(text.substr(1, text.size() - 2),
                                  {{"\\\\", "\\\\"}, {"\\'", "\\'"}, {"''", "\\'"}}) +
              "'";
    } else {
      Copy(word == "pk" && after != "(" ? "$key" : text);
    }
    binding_ = text[0] == '$' && (before == "let" || (before == "," && in_let_));
    in_let_ = text == "let" || (in_let_ && text != "in");
  }

  void Operator(const std::string& text) {
    out_ += text;
    after_operand_ = false;
  }

  void Copy(const std::string& text) {
    out_ += text;
    if (text == "(" || text == "[" || text == "{") {
      levels_.push_back({text[0], out_.size()});
    } else if ((text == ")" || text == "]" || text == "}") && levels_.size() > 1) {
      levels_.pop_back();
    } else if (text == "&&" || text == "||" || text == "|" || text == "," || text == "?" ||
               text == ":") {
      levels_.back().comparison_start = out_.size();
    }
  }

  const std::vector<Token> tokens_;
  std::string out_;
  std::vector<Level> levels_ = {{'(', 0}};
  bool after_operand_ = false;
  bool in_let_ = false;
  bool binding_ = false;  // After the `$name` of `let $name = ...`.
};

}  // namespace

std::string ToJmesPath(std::string_view typed) { return Translation(typed).Run(); }

}  // namespace perigee::shell
