#include "runtime/library/utf8.h"

#include <absl/strings/ascii.h>

#include <clocale>
#include <cstring>
#include <cwctype>

#include "base/error.h"

namespace perigee::library {
namespace {

constexpr char32_t kPastUnicode = 0x110000;

bool Continues(char byte) { return (byte & 0xc0) == 0x80; }

bool IsAscii(std::string_view text) {
  unsigned char bits = 0;
  for (const char c : text) bits |= static_cast<unsigned char>(c);  // So that it vectorises.
  return bits < 0x80;
}

size_t EncodedSize(char32_t code) {
  return code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
}

void AppendCharacter(char32_t code, std::string& out) {
  size_t rest = EncodedSize(code) - 1;
  out += static_cast<char>(rest == 0 ? code : 0xff80 >> rest | code >> 6 * rest);
  while (rest-- > 0) out += static_cast<char>(0x80 | (code >> 6 * rest & 0x3f));
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1};
  const Character stray = {kPastUnicode + lead, 1};
  const size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return stray;
  char32_t code = lead & 0x7f >> bytes;
  for (size_t i = 1; i < bytes; ++i) {
    if (!Continues(text[i])) return stray;
    code = code << 6 | (text[i] & 0x3f);
  }
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (EncodedSize(code) != bytes || surrogate || code >= kPastUnicode) return stray;
  return {code, bytes};
}

Character LastCharacter(std::string_view text) {
  size_t bytes = 1;
  while (bytes < 4 && bytes < text.size() && Continues(text[text.size() - bytes])) ++bytes;
  const Character last = FirstCharacter(text.substr(text.size() - bytes));
  return last.bytes == bytes ? last : FirstCharacter(text.substr(text.size() - 1));
}

char32_t TakeCharacter(std::string_view& text) {
  const Character first = FirstCharacter(text);
  text.remove_prefix(first.bytes);
  return first.code;
}

size_t CountCharacters(std::string_view text) {
  if (IsAscii(text)) return text.size();
  size_t count = 0;
  for (; !text.empty(); ++count) TakeCharacter(text);
  return count;
}

size_t BytesOfCharacters(std::string_view text, size_t count) {
  if (const std::string_view start = text.substr(0, count); IsAscii(start)) return start.size();
  std::string_view rest = text;
  for (; count > 0 && !rest.empty(); --count) TakeCharacter(rest);
  return text.size() - rest.size();
}

std::string_view Characters(std::string_view text, size_t first, size_t count) {
  text.remove_prefix(BytesOfCharacters(text, first));
  return text.substr(0, BytesOfCharacters(text, count));
}

size_t FindText(std::string_view text, std::string_view part) {
  if (part.size() <= 1 || text.empty()) return text.find(part);
  const void* found = memmem(text.data(), text.size(), part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

bool IsWhiteSpace(char32_t code) {
  constexpr std::u32string_view kOthers = U" \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000";
  return (code >= '\t' && code <= '\r') || (code >= 0x2000 && code <= 0x200a) ||
         kOthers.find(code) != std::u32string_view::npos;
}

absl::Status AppendInCase(std::string_view text, Case wanted, std::string& out) {
  const bool lower = wanted == Case::kLower;
  if (IsAscii(text)) {
    for (const char c : text) out += lower ? absl::ascii_tolower(c) : absl::ascii_toupper(c);
    return absl::OkStatus();
  }
  static const locale_t kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (kUnicode == nullptr) return Error(kInvalidConfig, "the system lacks the C.UTF-8 locale");
  while (!text.empty()) {
    const char32_t code = TakeCharacter(text);
    if (code >= kPastUnicode) {
      out += static_cast<char>(code - kPastUnicode);
    } else {
      AppendCharacter(lower ? towlower_l(code, kUnicode) : towupper_l(code, kUnicode), out);
    }
  }
  return absl::OkStatus();
}

}  // namespace perigee::library
