#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "record/json.h"
#include "record/json_keys.h"
#include "record/json_text.h"
#include "record/limits.h"

namespace perigee {
namespace {

void AppendHex(std::string_view key, std::string_view content, JsonText& out) {
  out += fmt::format(R"({{"{}":")", key);
  out += absl::BytesToHexString({content.data(), content.size()});
  out += '"';
}

void AppendEscape(unsigned char c, JsonText& out) {
  constexpr std::string_view kRaw = "\"\\\b\f\n\r\t";
  constexpr std::string_view kEscaped = "\"\\bfnrt";
  if (const size_t at = kRaw.find(static_cast<char>(c)); at != std::string_view::npos) {
    out += '\\';
    out += kEscaped[at];
  } else {
    out += fmt::format("\\u{:04x}", c);
  }
}

// Whether the map reads back as itself when it is written as a plain object.
bool IsPlainObject(const MapView& map) {
  if (map.empty()) return true;
  if (!map.key_at(0).is(Type::kString) || !map.key_at(map.size() - 1).is(Type::kString)) {
    return false;
  }
  if (map.size() <= 2 && IsReservedKey(map.key_at(0).as_string())) return false;
  for (size_t i = 0; i < map.size(); ++i) {
    if (!IsUtf8(map.key_at(i).as_string())) return false;
  }
  return true;
}

void AppendValue(ValueView value, JsonText& out);

void AppendMap(const MapView& map, JsonText& out) {
  const bool plain = IsPlainObject(map);
  plain ? out += '{' : out += R"({"$m":[)";
  for (size_t i = 0; i < map.size(); ++i) {
    if (i > 0) out += ',';
    if (!plain) out += '[';
    AppendValue(map.key_at(i), out);
    out += plain ? ':' : ',';
    AppendValue(map.value_at(i), out);
    if (!plain) out += ']';
  }
  if (!plain) out += ']';
  out += '}';
}

void AppendValue(ValueView value, JsonText& out) {
  switch (value.type()) {
    case Type::kNil:
      out += "null";
      return;
    case Type::kBool:
      out += value.as_bool() ? "true" : "false";
      return;
    case Type::kInt:
      AppendDigits(value.as_int(), out);
      return;
    case Type::kDouble:
      AppendJsonDouble(value.as_double(), out);
      return;
    case Type::kString:
      if (AppendJsonString(value.as_string(), out)) return;
      AppendHex("$s", value.as_string(), out);
      out += '}';
      return;
    case Type::kBytes:
      AppendHex("$b", value.as_string(), out);
      if (value.bytes_subtype() != kPlainBytes) {
        out += fmt::format(",\"type\":{}", value.bytes_subtype());
      }
      out += '}';
      return;
    case Type::kGeoJson:
      out += R"({"$geo":)";
      // Every way in refuses GeoJSON that is not UTF-8; damaged data must still give valid JSON.
      if (!AppendJsonString(value.as_string(), out)) {
        AppendJsonString(Printable(value.as_string(), kMaxRecordBytes), out);
      }
      out += '}';
      return;
    case Type::kList: {
      const ListView list = value.as_list();
      out += '[';
      for (size_t i = 0; i < list.size(); ++i) {
        if (i > 0) out += ',';
        AppendValue(list[i], out);
      }
      out += ']';
      return;
    }
    case Type::kMap:
      AppendMap(value.as_map(), out);
      return;
  }
}

}  // namespace

bool AppendJsonString(std::string_view text, JsonText& out) {
  const auto needs_escape = [](unsigned char c) { return c < 0x20 || c == '"' || c == '\\'; };
  if (constexpr size_t kShortText = 24; text.size() <= kShortText) {
    char* quoted = out.Room(kShortText + 2);
    size_t end = 0;
    quoted[end++] = '"';
    for (const char c : text) {
      if (needs_escape(c) || !absl::ascii_isascii(c)) break;
      quoted[end++] = c;
    }
    quoted[end++] = '"';
    if (end == text.size() + 2) {
      out.Advance(end);
      return true;
    }
  }
  unsigned char bits = 0;
  unsigned char escapes = 0;
  for (const char c : text) {  // No early exit, so that it vectorises.
    bits |= static_cast<unsigned char>(c);
    escapes |= static_cast<unsigned char>(needs_escape(static_cast<unsigned char>(c)));
  }
  if (bits >= 0x80 && !IsUtf8(text)) return false;
  out += '"';
  while (escapes != 0) {
    const auto plain = static_cast<size_t>(std::ranges::find_if(text, needs_escape) - text.begin());
    if (plain == text.size()) break;
    out += text.substr(0, plain);
    AppendEscape(static_cast<unsigned char>(text[plain]), out);
    text.remove_prefix(plain + 1);
  }
  out += text;
  out += '"';
  return true;
}

void AppendJsonDouble(double number, JsonText& out) {
  if (std::isnan(number)) {
    out += R"({"$f":"nan"})";
  } else if (std::isinf(number)) {
    out += number > 0 ? R"({"$f":"inf"})" : R"({"$f":"-inf"})";
  } else if (AppendDigits(number, out).find_first_of(".e") == std::string_view::npos) {
    out += ".0";
  }
}

void AppendJson(ValueView value, std::string& out) {
  JsonText text(out);
  AppendValue(value, text);
  text.Flush();
}

std::string ToJson(ValueView value) {
  std::string text;
  AppendJson(value, text);
  return text;
}

}  // namespace perigee
