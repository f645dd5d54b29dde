#include "base/text.h"

#include <absl/strings/escaping.h>
#include <simdjson.h>

namespace perigee {

bool IsUtf8(std::string_view text) {
  // Checking a few bytes for ASCII is cheaper than the call, which is made for long texts.
  if (constexpr size_t kFewBytes = 32; text.size() <= kFewBytes) {
    unsigned char bits = 0;
    for (const char byte : text) bits |= static_cast<unsigned char>(byte);
    if (bits < 0x80) return true;
  }
  return simdjson::validate_utf8(text);
}

std::string Printable(std::string_view text, size_t max_bytes) {
  if (text.size() > max_bytes) {
    const auto continues_character = [&](size_t at) { return (text[at] & 0xc0) == 0x80; };
    size_t cut = max_bytes;
    while (cut > 0 && max_bytes - cut < 3 && continues_character(cut)) --cut;
    return Printable(text.substr(0, cut), cut) + "...";
  }
  return IsUtf8(text) ? std::string(text) : absl::CHexEscape({text.data(), text.size()});
}

std::string Quote(std::string_view text) {
  constexpr size_t kMaxQuotedBytes = 128;
  return "'" + absl::Utf8SafeCHexEscape(Printable(text, kMaxQuotedBytes)) + "'";
}

std::string_view WithoutBom(std::string_view text) {
  constexpr std::string_view kBom = "\xef\xbb\xbf";
  return text.starts_with(kBom) ? text.substr(kBom.size()) : text;
}

}  // namespace perigee
