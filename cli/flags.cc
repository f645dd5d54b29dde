#include "cli/flags.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <cmath>

#include "base/text.h"
#include "record/limits.h"
#include "record/ttl.h"

namespace perigee {
namespace {

std::string LowerWithoutSpaces(std::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(std::string(text)), {{" ", ""}});
}

// abseil knows every unit but the day.
bool ParseWithDays(const std::string& text, absl::Duration& duration) {
  const size_t unit = text.find('d');
  if (unit == std::string::npos) return absl::ParseDuration(text, &duration);
  double days = 0;
  const std::string rest = text.substr(unit + 1);
  if (!absl::SimpleAtod(text.substr(0, unit), &days) ||
      !absl::ParseDuration(rest.empty() ? "0" : rest, &duration)) {
    return false;
  }
  duration += absl::Hours(24) * days;
  return true;
}

}  // namespace

absl::StatusOr<std::chrono::milliseconds> ParseDuration(std::string_view text) {
  absl::Duration duration;
  if (!ParseWithDays(LowerWithoutSpaces(text), duration) || duration < absl::ZeroDuration()) {
    return Error(kInvalidConfig, "{} is not a duration, such as 500ms, 10s, 1h30m or 30d",
                 Quote(text));
  }
  if (duration > absl::Seconds(kMaxTtlSeconds)) {
    return Error(kInvalidConfig, "{} is more than ten years", Quote(text));
  }
  return absl::ToChronoMilliseconds(absl::Ceil(duration, absl::Milliseconds(1)));
}

absl::StatusOr<size_t> ParseSize(std::string_view text) {
  constexpr std::string_view kUnits = "kmgt";
  std::string number = LowerWithoutSpaces(text);
  if (number.ends_with('b')) number.pop_back();
  const size_t unit_at = number.size() - (number.ends_with('i') ? 2 : 1);
  const size_t unit = unit_at < number.size() ? kUnits.find(number[unit_at]) : kUnits.npos;
  double bytes = 0;
  if (absl::SimpleAtod(unit == kUnits.npos ? number : number.substr(0, unit_at), &bytes)) {
    if (unit != kUnits.npos) bytes = std::ldexp(bytes, 10 * static_cast<int>(unit + 1));
    if (bytes >= 0 && bytes < 0x1p60) return static_cast<size_t>(bytes);
  }
  return Error(kInvalidConfig, "{} is not a size, such as 512KiB, 64MiB or 1.5GiB", Quote(text));
}

absl::StatusOr<int64_t> ParseDefaultTtl(std::string_view text) {
  const std::string plain = LowerWithoutSpaces(text);
  if (plain == "never" || plain == "-1") return kTtlNever;
  double bare = 0;
  ASSIGN_OR_RETURN(const auto duration,
                   ParseDuration(absl::SimpleAtod(plain, &bare) ? plain + "s" : std::string(text)));
  if (duration.count() % 1000 != 0) {
    return Error(kInvalidConfig, "{} is not a whole number of seconds", Quote(text));
  }
  return duration.count() == 0 ? kTtlNever : duration.count() / 1000;
}

absl::StatusOr<int64_t> ParseRecordTtl(std::string_view text) {
  if (text == "keep" || text == "-2") return kTtlKeep;
  if (text == "default") return kTtlDefault;
  ASSIGN_OR_RETURN(const int64_t ttl, ParseDefaultTtl(text));
  // "0s" must not come to mean never.
  return ttl == kTtlNever && text != "never" && text != "-1" ? kTtlDefault : ttl;
}

Flag::Setter Into(std::string& text) {
  return [&text](const std::string& value) {
    text = value;
    return absl::OkStatus();
  };
}

Flag::Setter Into(std::vector<std::string>& texts) {
  return [&texts](const std::string& value) {
    texts.push_back(value);
    return absl::OkStatus();
  };
}

Flag::Setter Into(bool& on) {
  return [&on](const std::string& value) {
    if (absl::SimpleAtob(value, &on)) return absl::OkStatus();
    return Error(kInvalidConfig, "{} is neither true nor false", Quote(value));
  };
}

Flag::Setter IntoSet(SetName& set) {
  return [&set](const std::string& text) {
    const size_t dot = text.find('.');
    set = {text.substr(0, dot), dot == text.npos ? "" : text.substr(dot + 1)};
    RETURN_IF_ERROR(CheckName("namespace", set.ns));
    return CheckName("set", set.set);
  };
}

Flag::Setter IntoCount(int& count, int most) {
  return [&count, most](const std::string& value) {
    if (absl::SimpleAtoi(value, &count) && count >= 0 && count <= most) return absl::OkStatus();
    return Error(kInvalidConfig, "{} is not a number from 0 to {}", Quote(value), most);
  };
}

Flag::Setter IntoSize(size_t& bytes, size_t least) {
  return [&bytes, least](const std::string& value) -> absl::Status {
    ASSIGN_OR_RETURN(bytes, ParseSize(value));
    if (bytes >= least) return absl::OkStatus();
    return Error(kInvalidConfig, "{} is {} bytes, and the least is {}KiB", Quote(value), bytes,
                 least >> 10);
  };
}

Flag::Setter IntoDuration(std::chrono::milliseconds& duration, std::chrono::milliseconds least) {
  return [&duration, least](const std::string& value) -> absl::Status {
    ASSIGN_OR_RETURN(duration, ParseDuration(value));
    if (duration >= least) return absl::OkStatus();
    return Error(kInvalidConfig, "{} is less than {}ms", Quote(value), least.count());
  };
}

}  // namespace perigee
