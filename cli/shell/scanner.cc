#include "cli/shell/scanner.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "base/text.h"
#include "cli/interrupt.h"
#include "record/json.h"

namespace perigee::shell {
namespace {

bool IsWordByte(char byte) {
  return absl::ascii_isalnum(byte) || byte == '_' || byte == '-' || (byte & 0x80) != 0;
}

// Takes the escape at the start of `text`. One that means nothing stays as it is, as in a path.
absl::Status TakeEscape(std::string_view& text, std::string& out) {
  constexpr std::string_view kLetters = "\"'\\/bfnrt";
  constexpr std::string_view kMeanings = "\"'\\/\b\f\n\r\t";
  const auto hex_follows = [&](size_t at, size_t digits) {
    return text.size() >= at + digits &&
           std::ranges::all_of(text.substr(at, digits), absl::ascii_isxdigit);
  };
  // A run of \uXXXX, which may hold surrogate pairs.
  size_t size = 0;
  while (text.substr(size).starts_with("\\u") && hex_follows(size + 2, 4)) size += 6;
  if (size > 0) {
    ASSIGN_OR_RETURN(const Value decoded, ParseJson(fmt::format("\"{}\"", text.substr(0, size))));
    out += decoded.view().as_string();
  } else if (const size_t letter = kLetters.find(text[1]); letter != kLetters.npos) {
    out += kMeanings[letter];
    size = 2;
  } else if (text[1] == 'x' && hex_follows(2, 2)) {
    out += absl::HexStringToBytes({text.data() + 2, 2});
    size = 4;
  } else {
    out += '\\';
    size = 1;
  }
  text.remove_prefix(size);
  return absl::OkStatus();
}

}  // namespace

bool Scanner::NextLine() {
  std::optional<std::string> line = ended_ ? std::nullopt : input_.ReadLine(in_statement_);
  ended_ = !line;
  line_ = std::move(line).value_or("");
  at_ = 0;
  ++line_number_;
  return !ended_;
}

bool Scanner::AtComment() const { return rest().starts_with("--") || rest().starts_with('#'); }

bool Scanner::SkipOnLine() {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";  // In text that is copied from web pages.
  while (at_ < line_.size()) {
    if (AtComment()) {
      at_ = line_.size();
    } else if (absl::ascii_isspace(line_[at_])) {
      ++at_;
    } else if (rest().starts_with(kNoBreakSpace)) {
      at_ += kNoBreakSpace.size();
    } else {
      return true;
    }
  }
  return false;
}

bool Scanner::Skip() {
  line_untouched_ = false;
  while (!SkipOnLine()) {
    if (!NextLine()) return false;
  }
  return true;
}

bool Scanner::Begin() {
  in_statement_ = false;
  while (Accept(";")) continue;
  in_statement_ = true;
  statement_line_ = line_number_;
  return !ended_;
}

bool Scanner::MoreOnLine() { return !line_untouched_ && SkipOnLine() && !At(";"); }

absl::Status Scanner::End() {
  if (MoreOnLine()) return Expected("the end of the statement");
  // Ctrl-C while a clause was awaited must not run the statement without it.
  if (ended_ && Interrupted()) return Error(kStatementSyntax, "the statement was abandoned");
  return openers_.empty() ? absl::OkStatus() : CheckWhatFollows();
}

// Text that begins no statement was meant as part of this one, perhaps to narrow it.
absl::Status Scanner::CheckWhatFollows() {
  for (bool closed = false; !SkipOnLine() || At(";");) {
    if (At(";")) {
      ++at_;
      closed = true;
    } else if ((closed && input_.live()) || !NextLine()) {
      return absl::OkStatus();
    }
  }
  line_untouched_ = true;
  if (std::ranges::any_of(openers_, [&](const std::string& word) { return At(word); })) {
    return absl::OkStatus();
  }
  return Error(kStatementSyntax,
               "the statement was not run: what follows on line {} is neither part of it nor the "
               "start of another: {}",
               line_number_, Printable(rest(), 40));
}

void Scanner::Recover() {
  if (!line_untouched_) at_ = line_.size();
  ended_ = false;
}

size_t Scanner::WordSize(std::string_view also) const {
  const std::string_view text = rest();
  size_t size = 0;
  while (size < text.size() && (IsWordByte(text[size]) || also.find(text[size]) != also.npos) &&
         !text.substr(size).starts_with("--") && !text.substr(size).starts_with("\xc2\xa0")) {
    ++size;
  }
  return size;
}

bool Scanner::At(std::string_view token) const {
  if (!IsWordByte(token[0]) && token.size() == 1) return rest().starts_with(token[0]);
  const std::string_view next =
      rest().substr(0, IsWordByte(token[0]) ? WordSize("") : token.size());
  return absl::EqualsIgnoreCase({next.data(), next.size()}, {token.data(), token.size()});
}

bool Scanner::Accept(std::string_view token) {
  if (!Skip() || !At(token)) return false;
  at_ += token.size();
  return true;
}

absl::Status Scanner::Expect(std::string_view token) {
  return Accept(token) ? absl::OkStatus() : Expected(Quote(token));
}

bool Scanner::AcceptClause(std::string_view token) {
  while (!SkipOnLine()) {
    if (!input_.MayLookAhead() || !NextLine()) return false;
    line_untouched_ = true;
  }
  return At(token) && Accept(token);
}

char Scanner::Peek() { return Skip() ? line_[at_] : '\0'; }

bool Scanner::AtString() { return Skip() && (At("'") || At("\"") || At("$$")); }

absl::StatusOr<std::string> Scanner::Word(std::string_view what, std::string_view also) {
  const size_t size = Skip() ? WordSize(also) : 0;
  if (size == 0) return Expected(what);
  const std::string_view word = rest().substr(0, size);
  if (!IsUtf8(word)) return Error(kStatementSyntax, "{} is not UTF-8", Quote(word));
  for (const std::string_view quote : {"‘", "’", "“", "”"}) {
    if (word.starts_with(quote)) {
      return Error(kStatementSyntax, "{} is a typographic quote: use ' or \"", quote);
    }
  }
  at_ += size;
  return std::string(word);
}

absl::StatusOr<std::string> Scanner::Until(std::string_view closer) {
  const bool has_escapes = closer.size() == 1;
  std::string text;
  do {
    const size_t start = at_;
    for (; at_ < line_.size(); ++at_) {
      if (has_escapes && (line_[at_] == '\\' || (closer == "'" && rest().starts_with("''")))) {
        ++at_;
      } else if (line_[at_] == closer[0] && rest().starts_with(closer)) {
        text.append(line_, start, at_ - start);
        at_ += closer.size();
        return text;
      }
    }
    text.append(line_, start).push_back('\n');
  } while (NextLine());
  return Error(kStatementSyntax, "a string lacks its closing {}", closer);
}

absl::StatusOr<std::string> Scanner::String(Escapes escapes) {
  if (!AtString()) return Expected("a string in quotes");
  if (Accept("$$")) return Until("$$");
  const std::string quote(1, line_[at_++]);
  ASSIGN_OR_RETURN(std::string typed, Until(quote));
  if (typed.find('\\') == typed.npos && typed.find(quote[0]) == typed.npos) return typed;

  std::string text;
  for (std::string_view left = typed; !left.empty();) {
    if (left.starts_with(quote + quote) || left.starts_with("\\" + quote)) {
      text += quote;
      left.remove_prefix(2);
    } else if (left[0] == '\\' && escapes == Escapes::kAll) {
      RETURN_IF_ERROR(TakeEscape(left, text));
    } else {
      const size_t size = left[0] == '\\' ? 2 : 1;
      text += left.substr(0, size);
      left.remove_prefix(size);
    }
  }
  return text;
}

absl::StatusOr<std::string> Scanner::RawText(std::string_view what,
                                             std::initializer_list<std::string_view> keywords) {
  Skip();
  std::string text;
  const auto at_keyword = [&] {
    const bool after_space = !text.empty() && absl::ascii_isspace(text.back());
    return std::ranges::any_of(keywords, [&](std::string_view keyword) {
      return (after_space || !IsWordByte(keyword[0])) && At(keyword);
    });
  };
  for (int depth = 0; depth > 0 || !(rest().empty() || At(";") || AtComment() || at_keyword());) {
    if (rest().empty()) {
      if (!NextLine()) return Expected("a closing bracket");
      text += '\n';
      continue;
    }
    const char next = line_[at_++];
    text += next;
    if (next == '\'' || next == '"' || next == '`') {
      ASSIGN_OR_RETURN(const std::string quoted, Until(std::string(1, next)));
      text += quoted + next;
    }
    if (next == '(' || next == '[' || next == '{') ++depth;
    if (next == ')' || next == ']' || next == '}') --depth;
  }
  absl::StripTrailingAsciiWhitespace(&text);
  if (text.empty()) return Expected(what);
  return text;
}

absl::Status Scanner::Expected(std::string_view what) {
  if (line_untouched_ || !SkipOnLine()) {
    return Error(kStatementSyntax, "expected {}, found the end of the {}", what,
                 ended_ ? "input" : "line");
  }
  return Error(kStatementSyntax, "expected {} at: {}", what, Printable(rest(), 40));
}

}  // namespace perigee::shell
