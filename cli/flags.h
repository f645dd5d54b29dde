// Flags' values as people type them.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "cli/command.h"
#include "record/key.h"

namespace perigee {

// "500ms", "1.5s", "1h30m", "30d" or "0".
absl::StatusOr<std::chrono::milliseconds> ParseDuration(std::string_view text);
// Bytes, or a number of K, M, G or T, each 1,024 of the last, with or without "i" and "B".
absl::StatusOr<size_t> ParseSize(std::string_view text);
// Seconds, a duration, or "never", "-1" or "0", which give kTtlNever.
absl::StatusOr<int64_t> ParseDefaultTtl(std::string_view text);
// The TTL of a write, in lower case: also "default" or "0", and "keep" or "-2".
absl::StatusOr<int64_t> ParseRecordTtl(std::string_view text);

// Setters that parse a value of the target's type. The target must outlive them.
Flag::Setter Into(std::string& text);
Flag::Setter Into(std::vector<std::string>& texts);
Flag::Setter Into(bool& on);
Flag::Setter IntoSet(SetName& set);  // NAMESPACE.SET
Flag::Setter IntoCount(int& count, int most);
Flag::Setter IntoSize(size_t& bytes, size_t least);
Flag::Setter IntoDuration(std::chrono::milliseconds& duration, std::chrono::milliseconds least);

}  // namespace perigee
