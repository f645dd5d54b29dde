// The words, symbols and strings of the shell's statements.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "base/error.h"
#include "cli/shell/input.h"

namespace perigee::shell {

inline constexpr Reason kStatementSyntax{absl::StatusCode::kInvalidArgument, "STATEMENT_SYNTAX"};

// Nothing is split into tokens ahead of the parser, so each statement says how its text is read,
// and where it ends: asking for more than a line holds reads the next line.
//
// A `token` is a keyword, in any letter case, or a symbol. Space and comments are skipped.
class Scanner {
 public:
  // With `openers`, the words that begin statements, End refuses any other text after a statement.
  explicit Scanner(Input& input, std::set<std::string> openers = {})
      : input_(input), openers_(std::move(openers)) {}

  // Moves to the next statement. False at the end of the input.
  bool Begin();
  // The line where the statement began, from 1.
  int statement_line() const { return statement_line_; }
  // Fails unless a ';' or the end of the line is next. A statement calls it before it acts.
  absl::Status End();
  // Drops the rest of a statement that failed, and lets an input that ended be read again.
  void Recover();

  // Takes `token` if it is next.
  bool Accept(std::string_view token);
  absl::Status Expect(std::string_view token);
  // As Accept, where the statement could also end. `token` must not be one that starts statements.
  bool AcceptClause(std::string_view token);
  // Whether the statement goes on within this line.
  bool MoreOnLine();

  // The next character, or '\0' at the end of the input.
  char Peek();
  bool AtString();
  // From the next character on. It takes nothing.
  std::string RestOfLine() { return Skip() ? std::string(rest()) : ""; }

  // Letters, digits, '_', '-' and whatever is in `also`. `what` names it in an error.
  absl::StatusOr<std::string> Word(std::string_view what, std::string_view also = "");

  enum class Escapes { kAll, kOnlyQuotes };
  // In single quotes, in double quotes, or between $$ and $$, where nothing is an escape.
  absl::StatusOr<std::string> String(Escapes escapes = Escapes::kAll);

  // Text in another language, as it was typed, up to a ';', a comment, the end of the line or one
  // of `keywords`. Within brackets or quotes, none of those ends it.
  absl::StatusOr<std::string> RawText(std::string_view what,
                                      std::initializer_list<std::string_view> keywords = {});

  // "expected `what`, found ...".
  absl::Status Expected(std::string_view what);

 private:
  std::string_view rest() const { return std::string_view(line_).substr(at_); }
  bool NextLine();
  absl::Status CheckWhatFollows();
  bool AtComment() const;
  // Whether anything is left: on this line, or on any.
  bool SkipOnLine();
  bool Skip();
  bool At(std::string_view token) const;
  size_t WordSize(std::string_view also) const;
  // The text up to `closer`, which is taken too, with its escapes as they were typed.
  absl::StatusOr<std::string> Until(std::string_view closer);

  Input& input_;
  const std::set<std::string> openers_;
  std::string line_;
  size_t at_ = 0;
  int line_number_ = 0;
  int statement_line_ = 0;
  bool in_statement_ = false;
  bool line_untouched_ = false;  // It was only looked at, so it may hold the next statement.
  bool ended_ = false;
};

}  // namespace perigee::shell
