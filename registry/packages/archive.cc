#include "registry/packages/archive.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/ascii.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "base/text.h"
#include "registry/modules.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"

namespace perigee {
namespace {

struct DiscardZip {
  void operator()(zip_t* zip) const { zip_discard(zip); }
};
struct CloseZipEntry {
  void operator()(zip_file_t* entry) const { zip_fclose(entry); }
};
using Zip = std::unique_ptr<zip_t, DiscardZip>;

// Gathers files within the limits, trusting no size that an archive claims.
class FileCollector {
 public:
  // Reads at most that many bytes.
  using Reader = absl::FunctionRef<absl::StatusOr<std::string>(size_t most)>;

  absl::Status Add(std::string path, Reader read) {
    std::ranges::replace(path, '\\', '/');
    const auto both_slashes = [](char a, char b) { return a == '/' && b == '/'; };
    path.erase(std::unique(path.begin(), path.end(), both_slashes), path.end());
    if (path.starts_with("./")) path.erase(0, 2);
    const std::string rooted = "/" + absl::AsciiStrToLower(path);
    if (path.starts_with('/') || rooted.find("/../") != std::string::npos) {
      return Error(kInvalidPackage, "the path {} leads out of the package", Quote(path));
    }
    const bool manifest = rooted.ends_with(fmt::format("/{}", kManifestPath));
    const bool hidden = rooted.find("/.") != std::string::npos;
    const std::string_view ending = lua::ModuleFileSuffixOf(rooted);
    if (hidden || (!manifest && ending.empty())) return absl::OkStatus();
    if (path.size() > kMaxPackagePathBytes || !IsUtf8(path)) {
      return Error(kInvalidPackage, "the path {} is not UTF-8 of at most {} bytes", Quote(path),
                   kMaxPackagePathBytes);
    }
    const size_t caseless = manifest ? kManifestPath.size() : ending.size();
    path.replace(path.size() - caseless, caseless, rooted, rooted.size() - caseless);

    if (files_.size() == kMaxPackageFiles) {
      return Error(kLimitExceeded, "the package has more files than the limit of {}",
                   kMaxPackageFiles);
    }
    absl::StatusOr<std::string> content = read(kMaxModuleBytes + 1);
    if (!content.ok()) return WithContext(content.status(), Quote(path));
    if (content->size() > kMaxModuleBytes) {
      return Error(kLimitExceeded, "{} is over the limit of {} bytes", Quote(path),
                   kMaxModuleBytes);
    }
    bytes_ += content->size();
    if (bytes_ > kMaxPackageBytes) {
      return Error(kLimitExceeded, "unpacked, the package is over the limit of {} bytes",
                   kMaxPackageBytes);
    }
    if (files_.emplace(path, *std::move(content)).second) return absl::OkStatus();
    return Error(kInvalidPackage, "the package has {} twice", Quote(path));
  }

  PackageFiles Take() { return std::move(files_); }

 private:
  PackageFiles files_;
  size_t bytes_ = 0;
};

template <typename ReadBlock>
absl::StatusOr<std::string> ReadUpTo(size_t most, ReadBlock read_block) {
  std::string content;
  while (content.size() < most) {
    char block[1 << 14];
    ASSIGN_OR_RETURN(const size_t size, read_block(block, sizeof block));
    if (size == 0) break;
    content.append(block, size);
  }
  return content;
}

absl::StatusOr<std::string> ReadPlainFile(const std::string& path, size_t most) {
  std::ifstream file(path, std::ios::binary);
  return ReadUpTo(most, [&](char* block, size_t room) -> absl::StatusOr<size_t> {
    file.read(block, static_cast<std::streamsize>(room));
    if (file || file.eof()) return static_cast<size_t>(file.gcount());
    return Error(kInvalidPackage, "cannot read it: {}", std::strerror(errno));
  });
}

absl::StatusOr<std::string> ReadZipEntry(zip_t* zip, zip_uint64_t index, size_t most) {
  const std::unique_ptr<zip_file_t, CloseZipEntry> entry(zip_fopen_index(zip, index, 0));
  if (entry == nullptr) return Error(kInvalidPackage, "cannot unpack it: {}", zip_strerror(zip));
  return ReadUpTo(most, [&](char* block, size_t room) -> absl::StatusOr<size_t> {
    const zip_int64_t size = zip_fread(entry.get(), block, room);
    if (size >= 0) return static_cast<size_t>(size);
    return Error(kInvalidPackage, "cannot unpack it: {}", zip_file_strerror(entry.get()));
  });
}

// Takes the source. Messages start with `failure`.
absl::StatusOr<Zip> OpenZip(absl::FunctionRef<zip_source_t*(zip_error_t*)> new_source, int flags,
                            std::string_view failure) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* const source = new_source(&error);
  Zip zip(source != nullptr ? zip_open_from_source(source, flags, &error) : nullptr);
  const std::string problem = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (zip != nullptr) return zip;
  zip_source_free(source);
  return Error(kInvalidPackage, "{}: {}", failure, problem);
}

PackageFiles WithoutSharedFolder(PackageFiles files) {
  if (files.empty()) return files;
  const std::string& first = files.begin()->first;
  const std::string folder = first.substr(0, first.find('/') + 1);
  if (folder.empty() || !files.rbegin()->first.starts_with(folder)) return files;
  PackageFiles inside;
  for (auto& [path, content] : files) inside[path.substr(folder.size())] = std::move(content);
  return inside;
}

}  // namespace

absl::StatusOr<PackageFiles> ReadArchive(std::string_view zip) {
  if (zip.size() > kMaxArchiveBytes) {
    return Error(kLimitExceeded, "the archive is over the limit of {} bytes", kMaxArchiveBytes);
  }
  if (zip.empty()) return Error(kInvalidPackage, "the archive is empty");
  const auto source = [&](zip_error_t* error) {
    return zip_source_buffer_create(zip.data(), zip.size(), 0, error);
  };
  ASSIGN_OR_RETURN(const Zip archive, OpenZip(source, ZIP_RDONLY, "cannot open the archive"));
  const auto entries = static_cast<zip_uint64_t>(zip_get_num_entries(archive.get(), 0));
  if (entries > kMaxArchiveEntries) {
    return Error(kLimitExceeded, "the archive has {} entries; the limit is {}", entries,
                 kMaxArchiveEntries);
  }
  FileCollector files;
  for (zip_uint64_t i = 0; i < entries; ++i) {
    const char* const path = zip_get_name(archive.get(), i, 0);
    if (path == nullptr) return Error(kInvalidPackage, "{}", zip_strerror(archive.get()));
    RETURN_IF_ERROR(
        files.Add(path, [&](size_t most) { return ReadZipEntry(archive.get(), i, most); }));
  }
  return WithoutSharedFolder(files.Take());
}

absl::StatusOr<PackageFiles> ReadArchiveFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string zip, ReadPlainFile(path, kMaxArchiveBytes + 1));
  return ReadArchive(zip);
}

absl::StatusOr<PackageFiles> ReadSourceDirectory(const std::string& directory) {
  namespace fs = std::filesystem;
  FileCollector files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(
           directory, fs::directory_options::follow_directory_symlink, error);
       !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) entry.disable_recursion_pending();
    if (std::error_code ignored; entry->is_directory(ignored)) continue;
    RETURN_IF_ERROR(files.Add(entry->path().lexically_relative(directory),
                              [&](size_t most) { return ReadPlainFile(entry->path(), most); }));
  }
  if (error) return Error(kInvalidPackage, "cannot read the directory: {}", error.message());
  return files.Take();
}

absl::Status WriteArchiveFile(const PackageFiles& files, const std::string& path) {
  constexpr zip_uint16_t kFirstOfJanuary1980 = 1 << 5 | 1;
  const std::string failure = "cannot write " + Quote(path);
  const auto target = [&](zip_error_t* error) {
    return zip_source_file_create(path.c_str(), 0, -1, error);
  };
  ASSIGN_OR_RETURN(Zip archive, OpenZip(target, ZIP_CREATE | ZIP_TRUNCATE, failure));
  const auto failed = [&] {
    return Error(kInvalidPackage, "{}: {}", failure, zip_strerror(archive.get()));
  };
  for (const auto& [name, content] : files) {
    zip_source_t* const source =
        zip_source_buffer(archive.get(), content.data(), content.size(), 0);
    if (source == nullptr) return failed();
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      zip_source_free(source);
      return failed();
    }
    zip_file_set_dostime(archive.get(), index, 0, kFirstOfJanuary1980, 0);
  }
  if (zip_close(archive.get()) != 0) return failed();
  std::ignore = archive.release();  // Closing has freed it.
  return absl::OkStatus();
}

}  // namespace perigee
