// A package's files, in a zip archive or a directory. Nothing is ever unpacked to disk.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.h"

namespace perigee {

inline constexpr Reason kInvalidPackage{absl::StatusCode::kInvalidArgument, "INVALID_PACKAGE"};

inline constexpr std::string_view kManifestPath = "manifest.json";
inline constexpr size_t kMaxArchiveBytes = size_t{16} << 20;
inline constexpr size_t kMaxArchiveEntries = 10'000;
// Of the manifest and the Lua files. Each is also within kMaxModuleBytes.
inline constexpr size_t kMaxPackageBytes = size_t{6} << 20;
inline constexpr size_t kMaxPackageFiles = 1000;
inline constexpr size_t kMaxPackagePathBytes = 255;

// Contents by path, with "/" between folders. Only the manifest and Lua files that are not hidden
// count, and all else is passed over.
using PackageFiles = std::map<std::string, std::string, std::less<>>;

// The files may be inside one folder, as when a folder has been zipped whole.
absl::StatusOr<PackageFiles> ReadArchive(std::string_view zip);
absl::StatusOr<PackageFiles> ReadArchiveFile(const std::string& path);
absl::StatusOr<PackageFiles> ReadSourceDirectory(const std::string& directory);

// Replaces the file in one step. The same files always give the same bytes.
absl::Status WriteArchiveFile(const PackageFiles& files, const std::string& path);

}  // namespace perigee
