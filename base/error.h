// Errors with a status code, a stable reason and named facts.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <fmt/core.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace perigee {

// Why something failed. Clients match on `name`, so it never changes. docs/errors.md lists them.
struct Reason {
  absl::StatusCode code;
  std::string_view name;
};

inline constexpr Reason kInvalidRequest{absl::StatusCode::kInvalidArgument, "INVALID_REQUEST"};
inline constexpr Reason kInvalidValue{absl::StatusCode::kInvalidArgument, "INVALID_VALUE"};
inline constexpr Reason kInvalidConfig{absl::StatusCode::kInvalidArgument, "INVALID_CONFIG"};
inline constexpr Reason kLimitExceeded{absl::StatusCode::kInvalidArgument, "LIMIT_EXCEEDED"};
inline constexpr Reason kDataCorrupt{absl::StatusCode::kDataLoss, "DATA_CORRUPT"};
inline constexpr Reason kFormatTooNew{absl::StatusCode::kFailedPrecondition, "FORMAT_TOO_NEW"};

absl::Status FormatError(Reason reason, fmt::string_view format, fmt::format_args args);

template <typename... Args>
absl::Status Error(Reason reason, fmt::format_string<Args...> format, Args&&... args) {
  return FormatError(reason, format, fmt::make_format_args(args...));
}

// `status` with one more fact, such as "module" or "line".
absl::Status WithFact(absl::Status status, std::string_view name, std::string_view value);

// `status` with "`context`: " before its message.
absl::Status WithContext(const absl::Status& status, std::string_view context);

bool Is(const absl::Status& status, Reason reason);
std::string ReasonOf(const absl::Status& status);  // Empty if it has none.
std::map<std::string, std::string> FactsOf(const absl::Status& status);

inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

}  // namespace perigee

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

#define PERIGEE_JOIN_TOKENS(a, b) a##b
#define PERIGEE_JOIN(a, b) PERIGEE_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define ASSIGN_OR_RETURN(target, expression)                    \
  auto PERIGEE_JOIN(result_, __LINE__) = (expression);          \
  if (!PERIGEE_JOIN(result_, __LINE__).ok()) {                  \
    return std::move(PERIGEE_JOIN(result_, __LINE__)).status(); \
  }                                                             \
  target = *std::move(PERIGEE_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
