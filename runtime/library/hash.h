#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace perigee::library {

enum class Digest : uint8_t { kMd5, kSha1, kSha256, kSha512, kRipemd160 };

using DigestBuffer = std::array<unsigned char, 64>;

// The digest's bytes, in `buffer`. Fails with kInvalidConfig where OpenSSL is set to refuse it.
absl::StatusOr<std::string_view> DigestOf(Digest digest, std::string_view content,
                                          DigestBuffer& buffer);

// For Perigee's own use, which cannot do without it: throws where DigestOf would fail.
std::array<char, 32> Sha256(std::string_view content);

// The 64-bit form, with no seed.
uint64_t Xxh3(std::string_view content);

}  // namespace perigee::library
