#include "service/access/keyring.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <vector>

#include "base/text.h"
#include "record/key.h"
#include "runtime/library/hash.h"

namespace perigee {
namespace {

constexpr size_t kMinTokenBytes = 16;
constexpr size_t kMaxTokenBytes = 4096;

absl::StatusOr<Grant> ParseGrant(const std::string& key, const std::string& list) {
  if (list == "*") return Grant();
  Grant grant{.all = false, .names = {}};
  for (const absl::string_view name : absl::StrSplit(list, ',')) {
    if (!CheckName(key, std::string(name)).ok()) {
      return Error(kInvalidConfig, "{} takes * or names with commas and no spaces between", key);
    }
    grant.names.emplace(name);
  }
  return grant;
}

}  // namespace

absl::Status CheckTokenText(std::string_view token) {
  if (token.size() <= kMaxTokenBytes && std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::OkStatus();
  }
  return Error(kInvalidConfig, "a token is at most {} ASCII characters, without spaces",
               kMaxTokenBytes);
}

absl::StatusOr<Keyring> Keyring::Parse(std::string_view path, std::string_view text) {
  if (!IsUtf8(text) || text.find('\0') != std::string_view::npos) {
    return Error(kInvalidConfig, "{}: the file is not UTF-8 text", path);
  }
  const std::string lines = absl::StrReplaceAll(std::string(WithoutBom(text)),
                                                {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00a0", " "}});
  Keyring keyring;
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    RETURN_IF_ERROR(WithContext(keyring.AddLine({line.data(), line.size()}),
                                fmt::format("{}:{}", path, ++number)));
  }
  return keyring;
}

absl::Status Keyring::AddLine(std::string_view line) {
  std::vector<std::string> words =
      absl::StrSplit(std::string(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  words.erase(std::ranges::find_if(words, [](const auto& word) { return word[0] == '#'; }),
              words.end());
  if (words.empty()) return absl::OkStatus();
  if (words.size() < 3 || !CheckName("principal", words[0]).ok()) {
    return Error(kInvalidConfig,
                 "expected NAME ROLE CREDENTIAL, with a name of letters, digits, '_' and '-'");
  }
  const auto* role = std::ranges::find(kRoleNames, absl::AsciiStrToLower(words[1]));
  if (role == std::end(kRoleNames)) {
    return Error(kInvalidConfig, "the second word is the role: read, execute or admin");
  }

  std::optional<Grant> namespaces;
  std::optional<Grant> catalogs;
  std::vector<std::pair<std::string, std::string>> credentials;
  for (size_t i = 2; i < words.size(); ++i) {
    auto [key, value] =
        std::pair<std::string, std::string>(absl::StrSplit(words[i], absl::MaxSplits('=', 1)));
    absl::AsciiStrToLower(&key);
    if (value.empty()) return Error(kInvalidConfig, "word {} is not KEY=VALUE", i + 1);
    if (key == "namespaces" && !namespaces) {
      ASSIGN_OR_RETURN(namespaces, ParseGrant(key, value));
    } else if (key == "catalogs" && !catalogs) {
      ASSIGN_OR_RETURN(catalogs, ParseGrant(key, absl::AsciiStrToLower(value)));
    } else if (key == "token" || key == "token-sha256" || key == "certificate") {
      credentials.emplace_back(key, value);
    } else {
      return Error(kInvalidConfig,
                   "word {} has a key that is repeated, or is none of token, token-sha256, "
                   "certificate, namespaces and catalogs",
                   i + 1);
    }
  }
  if (credentials.empty()) return Error(kInvalidConfig, "the line has no token or certificate");

  // Code in any catalog can see other namespaces' records, so one limit implies the other.
  const Grant unlisted{.all = !namespaces && !catalogs, .names = {}};
  const auto principal = std::make_shared<const Principal>(
      Principal{words[0], static_cast<Role>(role - std::begin(kRoleNames)),
                namespaces.value_or(unlisted), catalogs.value_or(unlisted)});
  for (const auto& [kind, value] : credentials) {
    RETURN_IF_ERROR(AddCredential(kind, value, principal));
  }
  return absl::OkStatus();
}

absl::Status Keyring::AddCredential(const std::string& kind, const std::string& value,
                                    PrincipalPtr principal) {
  if (value.starts_with('"') || value.starts_with('\'')) {
    return Error(kInvalidConfig, "write the {} without quotes", kind);
  }
  if (kind == "token") return AddToken(value, std::move(principal));
  if (kind == "certificate") {
    if (certificates_.emplace(value, std::move(principal)).second) return absl::OkStatus();
    return Error(kInvalidConfig, "the certificate is given twice");
  }
  Digest digest{};
  if (value.size() != 2 * sizeof digest || !std::ranges::all_of(value, absl::ascii_isxdigit)) {
    return Error(kInvalidConfig, "token-sha256 takes 64 hexadecimal digits");
  }
  std::memcpy(digest.data(), absl::HexStringToBytes(value).data(), sizeof digest);
  // What `printf %s "$UNSET" | sha256sum` gives.
  if (digest == DigestOf("") || digest == DigestOf("\n")) {
    return Error(kInvalidConfig, "token-sha256 is that of an empty token");
  }
  return AddDigest(digest, std::move(principal));
}

absl::Status Keyring::AddToken(std::string_view token, PrincipalPtr principal) {
  RETURN_IF_ERROR(CheckTokenText(token));
  if (token.size() < kMinTokenBytes) {
    return Error(kInvalidConfig, "a token needs at least {} characters", kMinTokenBytes);
  }
  return AddDigest(DigestOf(token), std::move(principal));
}

absl::Status Keyring::AddDigest(const Digest& digest, PrincipalPtr principal) {
  if (tokens_.emplace(digest[0], TokenEntry{digest, std::move(principal)}).second) {
    return absl::OkStatus();
  }
  return Error(kInvalidConfig, "the token is given twice");
}

Keyring::PrincipalPtr Keyring::FindToken(std::string_view token) const {
  const Digest digest = DigestOf(token);
  const auto found = tokens_.find(digest[0]);
  const bool matches = found != tokens_.end() && CRYPTO_memcmp(found->second.digest.data(),
                                                               digest.data(), sizeof digest) == 0;
  return matches ? found->second.principal : nullptr;
}

Keyring::PrincipalPtr Keyring::FindCertificate(std::string_view name) const {
  const auto found = certificates_.find(name);
  return found == certificates_.end() ? nullptr : found->second;
}

Keyring::Digest Keyring::DigestOf(std::string_view token) {
  return std::bit_cast<Digest>(library::Sha256(token));
}

}  // namespace perigee
