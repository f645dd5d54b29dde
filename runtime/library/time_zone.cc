#include "runtime/library/time_zone.h"

#include <absl/strings/ascii.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace perigee::library {
namespace {

std::optional<int> TakeTwoDigits(std::string_view& text) {
  if (text.size() < 2 || !absl::ascii_isdigit(text[0]) || !absl::ascii_isdigit(text[1])) {
    return std::nullopt;
  }
  const int number = (text[0] - '0') * 10 + (text[1] - '0');
  text.remove_prefix(2);
  return number;
}

// Abseil takes a name for a path, and remembers for good every name that it fails to load, so it
// is given only plain names of files that are in the zone database.
bool IsInZoneDatabase(std::string_view name) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '/' || c == '_' || c == '-' || c == '+';
  };
  if (!absl::ascii_isupper(name[0]) || !std::ranges::all_of(name, plain) ||
      name.find("//") != std::string_view::npos) {
    return false;
  }
  const char* folder = std::getenv("TZDIR");
  if (folder == nullptr || *folder == '\0') folder = "/usr/share/zoneinfo";
  struct stat file = {};
  return stat(fmt::format("{}/{}", folder, name).c_str(), &file) == 0 && S_ISREG(file.st_mode);
}

}  // namespace

std::optional<int> TakeUtcOffset(std::string_view& text) {
  if (text.starts_with('Z') || text.starts_with('z')) {
    text.remove_prefix(1);
    return 0;
  }
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  std::string_view rest = text.substr(1);
  const std::optional<int> hours = TakeTwoDigits(rest);
  std::string_view after = rest.substr(rest.starts_with(':') ? 1 : 0);
  const std::optional<int> minutes = TakeTwoDigits(after);
  if (!hours || *hours > 18 || minutes.value_or(0) > 59) return std::nullopt;
  const int seconds = (*hours * 60 + minutes.value_or(0)) * 60 * (text[0] == '-' ? -1 : 1);
  text = minutes ? after : rest;
  return seconds;
}

absl::StatusOr<absl::TimeZone> FindTimeZone(std::string_view name) {
  if (name.empty() || name == "UTC") return absl::UTCTimeZone();
  // Spares each call abseil's lock. There are only so many zones and offsets.
  thread_local std::map<std::string, absl::TimeZone, std::less<>> known;
  if (const auto found = known.find(name); found != known.end()) return found->second;

  absl::TimeZone zone;
  std::string_view rest = name;
  if (const std::optional<int> offset = TakeUtcOffset(rest); offset && rest.empty()) {
    zone = absl::FixedTimeZone(*offset);
  } else if (!IsInZoneDatabase(name) || !absl::LoadTimeZone(std::string(name), &zone)) {
    return Error(kInvalidValue, "unknown time zone {}: write it as Europe/Paris or +01:00",
                 Quote(name));
  }
  known.emplace(name, zone);
  return zone;
}

}  // namespace perigee::library
