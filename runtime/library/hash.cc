#include "runtime/library/hash.h"

#include <openssl/evp.h>
#include <xxhash.h>

#include <stdexcept>

#include "base/error.h"

namespace perigee::library {

absl::StatusOr<std::string_view> DigestOf(Digest digest, std::string_view content,
                                          DigestBuffer& buffer) {
  static_assert(DigestBuffer().size() >= EVP_MAX_MD_SIZE);
  static constexpr std::array kNames = {"MD5", "SHA1", "SHA256", "SHA512", "RIPEMD160"};
  // Fetched once, because each fetch takes a lock.
  static const auto kMethods = [] {
    std::array<const EVP_MD*, kNames.size()> methods{};
    for (size_t i = 0; i < kNames.size(); ++i) {
      methods[i] = EVP_MD_fetch(nullptr, kNames[i], nullptr);
    }
    return methods;
  }();
  const auto index = static_cast<size_t>(digest);
  unsigned size = 0;
  if (kMethods[index] == nullptr || EVP_Digest(content.data(), content.size(), buffer.data(), &size,
                                               kMethods[index], nullptr) != 1) {
    return Error(kInvalidConfig, "this system's OpenSSL does not offer {}", kNames[index]);
  }
  return std::string_view(reinterpret_cast<const char*>(buffer.data()), size);
}

std::array<char, 32> Sha256(std::string_view content) {
  DigestBuffer buffer;
  const absl::StatusOr<std::string_view> digest = DigestOf(Digest::kSha256, content, buffer);
  if (!digest.ok()) throw std::runtime_error(std::string(MessageOf(digest.status())));
  std::array<char, 32> bytes{};
  digest->copy(bytes.data(), bytes.size());
  return bytes;
}

uint64_t Xxh3(std::string_view content) { return XXH3_64bits(content.data(), content.size()); }

}  // namespace perigee::library
