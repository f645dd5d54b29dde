#pragma once

#include <absl/functional/function_ref.h>

#include <cstdio>
#include <filesystem>
#include <string>

#include "base/error.h"

namespace perigee {

// Has `write` fill the file at `path`; "-" is standard output. A regular file appears, or replaces
// the one that is there, only when it is complete and synced. A new one gets `permissions`, less
// the umask. Meanwhile a signal only sets Interrupted(), so that the draft can be removed.
absl::Status WriteOutputFile(const std::string& path, std::filesystem::perms permissions,
                             absl::FunctionRef<absl::Status(std::FILE*)> write);

// With the cause in errno.
absl::Status CannotWriteOutput(const std::string& path);

}  // namespace perigee
