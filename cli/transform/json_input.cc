#include "cli/transform/json_input.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "cli/transform/text_window.h"
#include "record/json.h"
#include "record/limits.h"
#include "record/record.h"

namespace perigee {
namespace {

bool IsJsonSpace(char byte) { return byte == ' ' || byte == '\n' || byte == '\t'; }

class RecordSplitter {
 public:
  RecordSplitter(TextWindow& in, JsonSink& sink) : in_(in), sink_(sink) {}

  absl::Status Read(InputForm form) {
    if (in_.Has(1) && (in_.text().starts_with("\xff\xfe") || in_.text().starts_with("\xfe\xff"))) {
      return Error(kFileError, "it is UTF-16: save it as UTF-8");
    }
    if (!SkipSpace()) return absl::OkStatus();
    if (form == InputForm::kArray || (form == InputForm::kAuto && AtArrayOfRecords())) {
      return ReadArray();
    }
    while (SkipSpace()) RETURN_IF_ERROR(ReadValue());
    return absl::OkStatus();
  }

 private:
  // False at the end of the input. Files that were joined have byte-order marks in between.
  bool SkipSpace() {
    while (in_.Has(0)) {
      if (IsJsonSpace(in_.text()[0])) {
        in_.Skip(1);
      } else if (in_.text()[0] == '\xef' && in_.Has(2) && WithoutBom(in_.text()) != in_.text()) {
        in_.Skip(3);
      } else {
        return true;
      }
    }
    return false;
  }

  // The first byte from `offset` on that is no space; '\0' if none comes soon.
  char NextFrom(size_t offset) {
    for (; offset <= kMaxInputTextBytes && in_.Has(offset); ++offset) {
      if (!IsJsonSpace(in_.text()[offset])) return in_.text()[offset];
    }
    return '\0';
  }

  bool AtArrayOfRecords() {
    constexpr size_t kLongestLineToJudge = size_t{1} << 20;
    if (in_.text()[0] != '[' || (NextFrom(1) != '{' && NextFrom(1) != ']')) return false;
    // It may be the first of many lines that each hold an array.
    const size_t line = in_.LineSize(kLongestLineToJudge);
    return line > kLongestLineToJudge || NextFrom(line) == '\0' || !Parse(line).ok();
  }

  // The size of the value that is next, going by its brackets and quotes alone. Nothing if those
  // show it to be broken, or if it is too long.
  std::optional<size_t> MeasureValue() {
    int depth = 0;
    char previous = ',';  // Outside strings, and not a space.
    bool in_string = false;
    for (size_t at = 0; at <= kMaxInputTextBytes && in_.Has(at); ++at) {
      const char byte = in_.text()[at];
      if (in_string) {
        if (byte == '\n') return std::nullopt;
        if (byte == '\\') ++at;
        in_string = byte != '"';
        continue;
      }
      const bool closes = byte == ']' || byte == '}';
      if (depth == 0 && at > 0 && (closes || byte == ',' || IsJsonSpace(byte))) return at;
      if (closes && --depth <= 0) return at + 1;
      if (byte == '[' || byte == '{') {
        const bool in_place = previous == ',' || previous == ':' || previous == '[';
        if (!in_place || ++depth > 2 * kMaxValueDepth) return std::nullopt;
      }
      in_string = byte == '"';
      if (!IsJsonSpace(byte)) previous = byte;
    }
    return std::nullopt;
  }

  absl::Status Parse(size_t size) {
    if (size > kMaxInputTextBytes) {
      return Error(kLimitExceeded, "the line is over the limit of {} bytes", kMaxInputTextBytes);
    }
    record_.Clear();
    RETURN_IF_ERROR(ReadJson(in_.text().substr(0, size), record_));
    return CheckValue(record_.view());
  }

  absl::Status ReadValue() {
    const size_t line = in_.line();
    const size_t line_size = in_.LineSize(kMaxInputTextBytes);
    absl::Status status = Parse(line_size);
    if (status.ok()) {
      in_.SkipLine(line_size);
      return sink_.Take(record_.view(), line);
    }

    const bool opens_document =
        in_.text().substr(0, line_size).find_first_not_of("[{ \t") == std::string_view::npos;
    const size_t size = Is(status, kLimitExceeded) ? 0 : MeasureValue().value_or(0);
    if (size > line_size) {
      const absl::Status whole = Parse(size);
      if (whole.ok() || opens_document) {
        in_.Skip(size);
        return whole.ok() ? sink_.Take(record_.view(), line) : sink_.Reject(whole, line);
      }
    }
    in_.SkipLine(line_size);
    if (opens_document) {
      status = Error(kInvalidValue,
                     "invalid JSON: the document's brackets or quotes do not match, or it is over "
                     "the limit of {} bytes",
                     kMaxInputTextBytes);
      while (in_.Has(0) && std::strchr(" \t\n]}", in_.text()[0]) != nullptr) in_.SkipLine(0);
    }
    return sink_.Reject(status, line);
  }

  bool TakeByte(char byte) {
    if (!SkipSpace() || in_.text()[0] != byte) return false;
    in_.Skip(1);
    return true;
  }

  absl::Status GiveUp(std::string_view problem) {
    return sink_.Reject(Error(kInvalidValue, "{}; the rest is not read", problem), in_.line());
  }

  absl::Status ReadArray() {
    if (!TakeByte('[')) return GiveUp("expected an array");
    for (bool first = true; !TakeByte(']'); first = false) {
      if (!first && !TakeByte(',')) return GiveUp("expected ',' or ']' in the array");
      const std::optional<size_t> size = SkipSpace() ? MeasureValue() : std::nullopt;
      if (!size) return GiveUp("the array's element is broken or too long");
      if (in_.text()[0] == ']') return GiveUp("a ',' follows the array's last element");
      const size_t line = in_.line();
      const absl::Status status = Parse(*size);
      in_.Skip(*size);
      RETURN_IF_ERROR(status.ok() ? sink_.Take(record_.view(), line) : sink_.Reject(status, line));
    }
    if (!SkipSpace()) return absl::OkStatus();
    return GiveUp("more follows the array (--input values takes each array as one record)");
  }

  TextWindow& in_;
  JsonSink& sink_;
  ValueWriter record_;
};

}  // namespace

absl::Status ReadJsonRecords(const std::string& path, InputForm form, JsonSink& sink) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY);
  if (descriptor < 0) return Error(kFileError, "cannot read it: {}", std::strerror(errno));
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  const auto flush = [&sink] { return sink.Flush(); };
  TextWindow in(descriptor, flush);
  RETURN_IF_ERROR(RecordSplitter(in, sink).Read(form));
  RETURN_IF_ERROR(in.status());
  return sink.Flush();
}

}  // namespace perigee
