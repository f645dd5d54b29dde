#include "runtime/library/encoding.h"

#include <absl/strings/escaping.h>

#include <charconv>

#include "base/error.h"

namespace perigee::library {

void AppendHex(std::string_view bytes, std::string& out) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const unsigned char byte : bytes) {
    out += kDigits[byte >> 4];
    out += kDigits[byte & 0xf];
  }
}

absl::Status AppendFromHex(std::string_view text, std::string& out) {
  for (; !text.empty(); text.remove_prefix(2)) {
    const char* pair = text.data();
    unsigned char byte = 0;
    if (text.size() < 2 || std::from_chars(pair, pair + 2, byte, 16).ptr != pair + 2) {
      return Error(kInvalidValue, "the text is not pairs of hexadecimal digits");
    }
    out += static_cast<char>(byte);
  }
  return absl::OkStatus();
}

// Abseil replaces its output, so an empty one is written in place, in the room that it has.
void AppendBase64(std::string_view bytes, std::string& out) {
  const std::string before = out;
  absl::Base64Escape({bytes.data(), bytes.size()}, &out);
  out.insert(0, before);
}

absl::Status AppendFromBase64(std::string_view text, std::string& out) {
  const std::string before = out;
  const absl::string_view source(text.data(), text.size());
  const bool read = absl::Base64Unescape(source, &out) || absl::WebSafeBase64Unescape(source, &out);
  out.insert(0, before);
  return read ? absl::OkStatus() : Error(kInvalidValue, "the text is not base64");
}

}  // namespace perigee::library
