// The kinds of error that JMESPath defines. Its invalid-value is kInvalidValue (base/error.h).
#pragma once

#include <cstdint>

#include "base/error.h"

namespace perigee::jmespath {

inline constexpr Reason kSyntax{absl::StatusCode::kInvalidArgument, "EXPRESSION_SYNTAX"};
inline constexpr Reason kUnknownFunction{absl::StatusCode::kInvalidArgument, "UNKNOWN_FUNCTION"};
inline constexpr Reason kUndefinedVariable{absl::StatusCode::kInvalidArgument,
                                           "UNDEFINED_VARIABLE"};
inline constexpr Reason kInvalidArity{absl::StatusCode::kInvalidArgument, "INVALID_ARITY"};
inline constexpr Reason kInvalidType{absl::StatusCode::kInvalidArgument, "INVALID_TYPE"};
inline constexpr Reason kNotANumber{absl::StatusCode::kInvalidArgument, "NOT_A_NUMBER"};

}  // namespace perigee::jmespath
