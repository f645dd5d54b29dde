// Reading the files that users name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace perigee {

inline constexpr Reason kFileError{absl::StatusCode::kInvalidArgument, "FILE_ERROR"};

// Its bytes as they are; "-" is standard input. Refuses more than `max_bytes`.
absl::StatusOr<std::string> ReadUserFile(const std::string& path, size_t max_bytes);

// Text that a person wrote, without its byte-order mark. Refuses UTF-16 by name.
absl::StatusOr<std::string> ReadUserText(const std::string& path, size_t max_bytes);

// The parts of those two.
absl::Status CannotRead(const std::string& path, int error_number);
absl::Status RefuseUtf16(const std::string& path, std::string_view start);

// The paths of the files in `directory` that have this extension in any letter case, in order.
// Hidden files are left out.
absl::StatusOr<std::vector<std::string>> FilesIn(const std::string& directory,
                                                 const std::string& extension);

// Without their "\n", "\r\n" or "\r".
std::vector<std::string_view> LinesOf(std::string_view text);

}  // namespace perigee
