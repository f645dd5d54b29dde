// The `.properties` files of the configuration directory.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perigee {

// `key=value` or `key: value` lines, with `#` and `!` comments. Keys ignore letter case. Values are
// trimmed and otherwise taken as they stand: a backslash is a backslash. A value in quotes is
// refused, unless it is a password.
class Properties {
 public:
  static absl::StatusOr<Properties> Parse(std::string path, std::string_view text);

  // Every `*.properties` in `directory`, in order; none if it does not exist.
  static absl::StatusOr<std::vector<Properties>> ReadDirectory(const std::string& directory);

  const std::string& path() const { return path_; }
  // The file's name without its ending.
  std::string name() const;

  // Removes and returns a value. `key` is in lower case.
  std::optional<std::string> Take(std::string_view key);
  absl::StatusOr<std::string> TakeRequired(std::string_view key);
  // Fails if a key is left, since nobody knows it.
  absl::Status CheckAllTaken() const;

  // A kInvalidConfig that names the file and the key.
  absl::Status Invalid(std::string_view key, std::string_view problem) const;

 private:
  std::string path_;
  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace perigee
