#include "registry/properties.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace perigee {

absl::StatusOr<Properties> Properties::Parse(std::string path, std::string_view text) {
  Properties properties;
  properties.path_ = std::move(path);
  if (!IsUtf8(text) || text.find('\0') != std::string_view::npos) {
    return Error(kInvalidConfig, "{}: the file is not UTF-8 text", properties.path_);
  }
  const std::string content(WithoutBom(text));
  for (absl::string_view line : absl::StrSplit(content, absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#' || line[0] == '!') continue;
    const size_t separator = line.find_first_of("=:");
    if (separator == absl::string_view::npos) {
      // The line may be a password that has lost its key, so it is not shown.
      const auto number = 1 + std::count(content.data(), line.data(), '\n');
      return Error(kInvalidConfig, "{}:{}: expected key=value", properties.path_, number);
    }
    const std::string key =
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(line.substr(0, separator)));
    const absl::string_view value = absl::StripAsciiWhitespace(line.substr(separator + 1));
    // They would silently become part of a name or a prefix. Only a password may really have them.
    const bool quoted =
        value.size() > 1 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
    if (quoted && !key.ends_with("password")) {
      return properties.Invalid(key, "write the value without quotes");
    }
    if (!properties.values_.emplace(key, value).second) {
      return properties.Invalid(key, "it is given twice");
    }
  }
  return properties;
}

absl::StatusOr<std::vector<Properties>> Properties::ReadDirectory(const std::string& directory) {
  constexpr size_t kMaxPropertiesBytes = size_t{1} << 20;
  std::vector<Properties> files;
  std::error_code error;  // Any other than absence is for FilesIn to report.
  if (!std::filesystem::exists(directory, error) && !error) return files;
  ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesIn(directory, ".properties"));
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::string text, ReadUserText(path, kMaxPropertiesBytes));
    ASSIGN_OR_RETURN(files.emplace_back(), Parse(path, text));
  }
  return files;
}

std::string Properties::name() const { return std::filesystem::path(path_).stem(); }

std::optional<std::string> Properties::Take(std::string_view key) {
  const auto found = values_.find(key);
  if (found == values_.end()) return std::nullopt;
  return std::move(values_.extract(found).mapped());
}

absl::StatusOr<std::string> Properties::TakeRequired(std::string_view key) {
  std::optional<std::string> value = Take(key);
  if (!value || value->empty()) return Invalid(key, "it is required");
  return *std::move(value);
}

absl::Status Properties::CheckAllTaken() const {
  return values_.empty() ? absl::OkStatus() : Invalid(values_.begin()->first, "unknown key");
}

absl::Status Properties::Invalid(std::string_view key, std::string_view problem) const {
  return Error(kInvalidConfig, "{}: {}: {}", path_, Quote(key), problem);
}

}  // namespace perigee
