#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/watch.h"

namespace re2 {
class RE2;
}

namespace perigee::library {

inline constexpr size_t kMaxRegexBytes = 8192;
// One search cannot be interrupted, and at worst takes a step for each byte of the text and each
// instruction of the compiled pattern, and more with many groups. A search that could take more
// steps fails with kLimitExceeded.
inline constexpr uint64_t kMaxRegexSteps = uint64_t{1} << 28;

// A regular expression in RE2's syntax. Thread-safe.
class Regex {
 public:
  // The whole match, then groups. One that took no part has a null data().
  using Groups = std::span<const std::string_view>;

  // Each thread keeps the patterns that it used last. Fails with kInvalidValue or kLimitExceeded.
  static absl::StatusOr<std::shared_ptr<const Regex>> Get(std::string_view pattern);

  ~Regex();

  size_t group_count() const;

  // Whether it matches anywhere.
  absl::StatusOr<bool> Matches(std::string_view text) const;

  // Gives `visit` each match, with the groups up to `last_group`, until it returns false.
  absl::Status ForEachMatch(std::string_view text, size_t last_group, const Watch& watch,
                            absl::FunctionRef<bool(Groups)> visit) const;

  // `text` with every match replaced. In `replacement`, $0 to $9 are groups and $$ is a dollar
  // sign. Fails with kMemoryLimit once `out` is past `max_bytes`.
  absl::Status AppendReplaced(std::string_view text, std::string_view replacement, size_t max_bytes,
                              const Watch& watch, std::string& out) const;

 private:
  explicit Regex(std::string_view pattern);

  absl::Status CheckSteps(std::string_view text, size_t groups) const;

  std::unique_ptr<const re2::RE2> compiled_;
};

}  // namespace perigee::library
