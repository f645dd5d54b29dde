// What loading data needs beyond JMESPath's own functions.

#include "base/text.h"
#include "record/json.h"
#include "runtime/jmespath/builtins/call.h"
#include "runtime/library/encoding.h"
#include "runtime/library/hash.h"
#include "runtime/library/regex.h"
#include "runtime/library/timestamp.h"

namespace perigee::jmespath {
namespace {

using library::Regex;

ValueView Now(const Call& call) { return call.space().Int(call.now()); }

ValueView ToTimestamp(const Call& call) {
  return call.space().Int(
      call.Checked(library::ParseTimestamp(call.text(0), call.text(1), call.text(2))));
}

ValueView FormatTimestamp(const Call& call) {
  std::string& out = call.space().NewText();
  call.Check(library::AppendTimestamp(*call.whole(0), call.text(1), call.text(2), out));
  return call.space().String(out);
}

absl::Status CheckRegex(std::string_view pattern) { return Regex::Get(pattern).status(); }

ValueView RegexMatch(const Call& call) {
  const auto regex = call.Checked(Regex::Get(call.text(1)));
  return ValueView::Bool(call.Checked(regex->Matches(call.text(0))));
}

// Gives `take` the chosen group of each match, until it returns false.
template <typename Take>
void ExtractGroups(const Call& call, Take take) {
  const auto regex = call.Checked(Regex::Get(call.text(1)));
  const size_t group = call.count(2).value_or(0);
  call.Check(
      regex->ForEachMatch(call.text(0), group, call.space().watch(), [&](Regex::Groups found) {
        return take(found[group].data() == nullptr ? ValueView()
                                                   : call.space().String(found[group]));
      }));
}

ValueView RegexExtract(const Call& call) {
  ValueView first;
  ExtractGroups(call, [&](ValueView group) {
    first = group;
    return false;
  });
  return first;
}

ValueView RegexExtractAll(const Call& call) {
  const size_t from = call.space().height();
  ExtractGroups(call, [&](ValueView group) {
    call.space().Push(group);
    return true;
  });
  return call.space().List(from);
}

ValueView RegexReplace(const Call& call) {
  Workspace& space = call.space();
  const auto regex = call.Checked(Regex::Get(call.text(1)));
  std::string& out = space.NewText();
  call.Check(regex->AppendReplaced(call.text(0), call.text(2), space.spare(), space.watch(), out));
  return space.String(out);
}

template <library::Digest kDigest>
ValueView HexDigest(const Call& call) {
  library::DigestBuffer buffer;
  std::string& out = call.space().NewText();
  library::AppendHex(call.Checked(library::DigestOf(kDigest, call.text(0), buffer)), out);
  return call.space().String(out);
}

ValueView Xxh3(const Call& call) {
  return call.space().Int(static_cast<int64_t>(library::Xxh3(call.text(0))));
}

template <void (*kAppend)(std::string_view, std::string&)>
ValueView Encode(const Call& call) {
  call.space().Require(call.text(0).size());
  std::string& out = call.space().NewText();
  kAppend(call.text(0), out);
  return call.space().String(out);
}

template <absl::Status (*kAppend)(std::string_view, std::string&)>
ValueView Decode(const Call& call) {
  std::string& out = call.space().NewText();
  call.Check(kAppend(call.text(0), out));
  return call.space().Bytes(out);
}

ValueView ToUtf8(const Call& call) { return call.space().Bytes(call.text(0)); }

ValueView FromUtf8(const Call& call) {
  if (!IsUtf8(call.text(0))) call.Fail(Error(kInvalidValue, "the bytes are not UTF-8"));
  return call.space().String(call.text(0));
}

ValueView FromJsonText(const Call& call) {
  call.Check(CheckValue(call[0]));  // The parser's own memory is several times the text.
  ValueWriter& writer = call.space().NewWriter();
  call.Check(ReadJson(WithoutBom(call.text(0)), writer));
  return call.space().Copy(writer.view());
}

ValueView ToJsonText(const Call& call) {
  call.Check(CheckValue(call[0]));
  std::string& out = call.space().NewText();
  AppendJson(call[0], out);
  return call.space().String(out);
}

constexpr std::string_view kContent = "string|bytes|null";

constexpr Definition kLoadingBuiltins[] = {
    {"now", "", "number", "The time, in milliseconds since 1970 UTC.", Now},
    {"to_timestamp", "string|null, string|null?, string?", "number|null",
     "The time that a text spells, by an optional pattern and time zone.", ToTimestamp,
     library::CheckTimestampPattern},
    {"format_timestamp", "number|null, string|null?, string?", "string|null",
     "A time as text, by an optional pattern and time zone.", FormatTimestamp,
     library::CheckTimestampPattern},

    {"regex_match", "string|null, string", "boolean|null",
     "Whether a regular expression matches anywhere.", RegexMatch, CheckRegex},
    {"regex_extract", "string|null, string, number?", "string|null",
     "The first match, or a group of it.", RegexExtract, CheckRegex},
    {"regex_extract_all", "string|null, string, number?", "array|null",
     "Every match, or a group of each.", RegexExtractAll, CheckRegex},
    {"regex_replace", "string|null, string, string", "string|null",
     "Replaces every match; $1 in the replacement is the first group.", RegexReplace, CheckRegex},

    {"md5", kContent, "string|null", "The MD5 digest, in hexadecimal.",
     HexDigest<library::Digest::kMd5>},
    {"sha1", kContent, "string|null", "The SHA-1 digest, in hexadecimal.",
     HexDigest<library::Digest::kSha1>},
    {"sha256", kContent, "string|null", "The SHA-256 digest, in hexadecimal.",
     HexDigest<library::Digest::kSha256>},
    {"sha512", kContent, "string|null", "The SHA-512 digest, in hexadecimal.",
     HexDigest<library::Digest::kSha512>},
    {"xxh3", kContent, "number|null", "The 64-bit XXH3 hash, as a signed integer.", Xxh3},

    {"to_base64", kContent, "string|null", "In base64, with padding.",
     Encode<library::AppendBase64>},
    {"from_base64", "string|null", "bytes|null", "The bytes of standard or URL-safe base64.",
     Decode<library::AppendFromBase64>},
    {"to_hex", kContent, "string|null", "In lower-case hexadecimal.", Encode<library::AppendHex>},
    {"from_hex", "string|null", "bytes|null", "The bytes of hexadecimal digit pairs.",
     Decode<library::AppendFromHex>},
    {"to_utf8", "string|null", "bytes|null", "A string's bytes.", ToUtf8},
    {"from_utf8", "bytes|null", "string|null", "The string that UTF-8 bytes spell.", FromUtf8},

    {"parse_json", "string|null", "any", "The value that JSON text spells.", FromJsonText},
    {"to_json", "any", "string", "A value as JSON text.", ToJsonText},
};

}  // namespace

std::span<const Definition> LoadingBuiltins() { return kLoadingBuiltins; }

}  // namespace perigee::jmespath
