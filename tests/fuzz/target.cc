#include "tests/fuzz/target.h"

#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <fstream>
#include <sstream>
#include <stdexcept>

#include "base/text.h"
#include "record/json.h"
#include "record/value_writer.h"
#include "runtime/watch.h"

namespace perigee::fuzz {
namespace {

void Rewrite(ValueView value, ValueWriter& out) {
  switch (value.type()) {
    case Type::kNil:
      return out.Nil();
    case Type::kBool:
      return out.Bool(value.as_bool());
    case Type::kInt:
      return out.Int(value.as_int());
    case Type::kDouble:
      return out.Double(value.as_double());
    case Type::kString:
      return out.String(value.as_string());
    case Type::kBytes:
      return out.Bytes(value.as_string(), value.bytes_subtype());
    case Type::kGeoJson:
      return out.GeoJson(value.as_string());
    case Type::kList:
    case Type::kMap:
      value.is(Type::kList) ? out.BeginList() : out.BeginMap();
      for (const ValueView item : ListView(value)) Rewrite(item, out);
      return value.is(Type::kList) ? out.EndList() : out.EndMap();
  }
}

}  // namespace

void Require(bool holds, std::string_view property, std::string_view detail) {
  if (!holds) throw std::logic_error(fmt::format("it should hold that {}\n{}", property, detail));
}

void RequireOk(const absl::Status& status, std::string_view property) {
  Require(status.ok(), property, MessageOf(status));
}

void RequireSame(ValueView actual, ValueView expected, std::string_view property) {
  if (actual == expected) return;
  Require(false, property,
          fmt::format("  actual: {}\nexpected: {}", ToJson(actual), ToJson(expected)));
}

void RequireCanonical(ValueView value) {
  Require(IsWellFormed(value.encoded()), "a value is well formed");
  RequireSame(value, Rewritten(value), "a value has one encoding");
}

void RequireClear(const absl::Status& failure) {
  const std::string_view message = MessageOf(failure);
  Require(!ReasonOf(failure).empty() && failure.code() != absl::StatusCode::kInternal,
          "a failure has a reason", message);
  Require(IsUtf8(message), "a failure's message is UTF-8", message);
}

bool ReachedLimit(const absl::Status& status) {
  return Is(status, kTimeLimit) || Is(status, kMemoryLimit) || Is(status, kLimitExceeded);
}

Value Rewritten(ValueView value) {
  ValueWriter out;
  Rewrite(value, out);
  return Value(out.view());
}

std::pair<std::string_view, std::string_view> SplitAtNul(std::string_view input) {
  const size_t at = input.find('\0');
  return {input.substr(0, at), at == std::string_view::npos ? "" : input.substr(at + 1)};
}

std::string FileText(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  Require(file.good(), "the file can be read from the working directory", path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

Texts FoundIn(const std::string& path, const std::string& pattern) {
  const std::string text = FileText(path);
  const RE2 expression(pattern);
  re2::StringPiece rest(text);
  Texts found;
  for (std::string one; RE2::FindAndConsume(&rest, expression, &one);) found.push_back(one);
  Require(!found.empty(), "the file has what is looked for", path);
  return found;
}

std::vector<Value> UdfCases() {
  std::vector<Value> cases;
  for (const char* path : {"tests/cases/udf-same.jsonl", "tests/cases/udf-differs.jsonl"}) {
    for (const std::string& line : FoundIn(path, "(.+)")) cases.push_back(ParseJson(line).value());
  }
  return cases;
}

Texts Words(std::string_view text) { return absl::StrSplit(std::string(text), ' '); }

}  // namespace perigee::fuzz
