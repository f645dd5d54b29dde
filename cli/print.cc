#include "cli/print.h"

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cstring>
#include <cwchar>

#include "base/error.h"
#include "base/files.h"

namespace perigee {
namespace {

// Each byte of such text is a character that shows as itself, in one column.
bool IsPlainAscii(std::string_view text) {
  unsigned char others = 0;
  for (const char c : text) {  // No early exit, so that it vectorises.
    others |= static_cast<unsigned char>(static_cast<unsigned char>(c - ' ') > '~' - ' ');
  }
  return others == 0;
}

// Calls visit(bytes, code point, columns) for each character. The code point is -1 for a stray
// byte, and the columns are -1 for whatever cannot be shown.
template <typename Visit>
void ForEachCharacter(std::string_view text, Visit visit) {
  // For this thread only: Lua, which may run in the same process, needs the "C" locale.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  while (!text.empty()) {
    wchar_t code = static_cast<unsigned char>(text[0]);
    std::mbstate_t state{};
    size_t size = code < 0x80 ? 1 : std::mbrtowc(&code, text.data(), text.size(), &state);
    if (size > text.size() || code > 0x10ffff) {
      size = 1;
      code = -1;
    }
    // These have no width, but reorder the rest of the line.
    const bool turns_text =
        (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    visit(text.substr(0, size), static_cast<int>(code),
          code <= 0 || turns_text ? -1 : wcwidth(code));
    text.remove_prefix(size);
  }
  uselocale(before);
}

void AppendEscaped(std::string_view text, bool keep_tabs, std::string& out) {
  if (IsPlainAscii(text)) {
    out += text;
    return;
  }
  ForEachCharacter(text, [&](std::string_view bytes, int code, int columns) {
    if (columns >= 0 || (keep_tabs && code == '\t') || code > 0xffff) {
      out += bytes;
    } else if (code == '\n' || code == '\r' || code == '\t') {
      out += code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t";
    } else if (code < 0) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    } else {
      out += fmt::format("\\u{:04x}", code);
    }
  });
}

}  // namespace

std::string ForTerminal(std::string_view text) {
  std::string out;
  AppendEscaped(text, /*keep_tabs=*/false, out);
  return out;
}

std::string LinesForTerminal(std::string_view text, std::string_view indent) {
  std::string out;
  for (const std::string_view line : LinesOf(text)) {
    out += indent;
    AppendEscaped(line, /*keep_tabs=*/true, out);
    out += '\n';
  }
  return out;
}

size_t ColumnsOf(std::string_view text) {
  if (IsPlainAscii(text)) return text.size();
  size_t total = 0;
  // What is left without a width is newer than the C library: in practice, emoji.
  ForEachCharacter(text,
                   [&](std::string_view, int, int columns) { total += columns < 0 ? 2 : columns; });
  return total;
}

void Print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

absl::Status FlushOutput() {
  if (std::fflush(stdout) != 0) {
    return Error(kFileError, "cannot write the output: {}", std::strerror(errno));
  }
  return std::ferror(stdout) ? Error(kFileError, "cannot write the output") : absl::OkStatus();
}

void PrintAside(std::string_view text) {
  std::fflush(stdout);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void PrintError(const absl::Status& status, bool with_facts) {
  PrintAside(LinesForTerminal(MessageOf(status)) + (with_facts ? FormatFacts(status, "  ") : ""));
}

std::string FormatFacts(const absl::Status& status, std::string_view indent) {
  std::string brief = ReasonOf(status);
  std::string blocks;
  for (const auto& [name, text] : FactsOf(status)) {
    if (name == "source" || name == "traceback" || name == "log" ||
        text.find('\n') != std::string::npos) {
      if (text.empty()) continue;
      blocks += LinesForTerminal(name + ":", indent);
      blocks += LinesForTerminal(text, fmt::format("{}  ", indent));
    } else {
      brief += fmt::format("{}{} {}", brief.empty() ? "" : ", ", name, text);
    }
  }
  return LinesForTerminal(brief, indent) + blocks;
}

}  // namespace perigee
