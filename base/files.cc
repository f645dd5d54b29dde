#include "base/files.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/text.h"

namespace perigee {

absl::StatusOr<std::string> ReadUserFile(const std::string& path, size_t max_bytes) {
  const auto too_large = [&] {
    return Error(kLimitExceeded, "{} is over the limit of {} bytes", Quote(path), max_bytes);
  };
  std::string content;
  std::error_code no_size;
  if (const uintmax_t size = std::filesystem::file_size(path, no_size); !no_size && path != "-") {
    if (size > max_bytes) return too_large();
    content.reserve(size);
  }
  std::FILE* file = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  int error = file == nullptr ? errno : 0;
  while (error == 0 && !std::feof(file) && content.size() <= max_bytes) {
    char block[1 << 16];
    content.append(block, std::fread(block, 1, sizeof block, file));
    if (std::ferror(file)) error = errno;
  }
  if (file != nullptr && file != stdin) std::fclose(file);
  if (error != 0) return CannotRead(path, error);
  if (content.size() > max_bytes) return too_large();
  return content;
}

absl::StatusOr<std::string> ReadUserText(const std::string& path, size_t max_bytes) {
  ASSIGN_OR_RETURN(std::string content, ReadUserFile(path, max_bytes));
  RETURN_IF_ERROR(RefuseUtf16(path, content));
  content.erase(0, content.size() - WithoutBom(content).size());
  return content;
}

absl::Status CannotRead(const std::string& path, int error_number) {
  return Error(kFileError, "cannot read {}: {}", Quote(path), std::strerror(error_number));
}

absl::Status RefuseUtf16(const std::string& path, std::string_view start) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    return Error(kFileError, "{} is UTF-16: save it as UTF-8", Quote(path));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> FilesIn(const std::string& directory,
                                                 const std::string& extension) {
  std::vector<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;  // Reading the file will say what is wrong with it.
    if (!name.starts_with('.') && absl::EndsWithIgnoreCase(name, extension) &&
        !entry->is_directory(ignored)) {
      paths.push_back(entry->path());
    }
  }
  if (error) return Error(kFileError, "cannot read {}: {}", Quote(directory), error.message());
  std::sort(paths.begin(), paths.end());
  return paths;
}

std::vector<std::string_view> LinesOf(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find_first_of("\r\n")));
    text.remove_prefix(lines.back().size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

}  // namespace perigee
