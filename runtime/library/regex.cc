#include "runtime/library/regex.h"

#include <absl/container/inlined_vector.h>
#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "runtime/library/utf8.h"

namespace perigee::library {
namespace {

constexpr size_t kCachedPatterns = 32;
constexpr int64_t kMemoryPerPattern = int64_t{2} << 20;
constexpr size_t kUsualGroups = 10;
// A step may copy the places of all the groups that are wanted. This many cost as much as the step.
constexpr size_t kGroupsPerStep = 16;

RE2::Options RegexOptions() {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(kMemoryPerPattern);
  return options;
}

absl::StatusOr<size_t> LastGroupIn(std::string_view replacement) {
  size_t last = 0;
  for (size_t at = replacement.find('$'); at != std::string_view::npos;
       at = replacement.find('$', at + 2)) {
    const char next = at + 1 < replacement.size() ? replacement[at + 1] : '\0';
    if (absl::ascii_isdigit(next)) {
      last = std::max<size_t>(last, next - '0');
    } else if (next != '$') {
      return Error(kInvalidValue,
                   "in a replacement, write $1 for a group and $$ for a dollar sign");
    }
  }
  return last;
}

}  // namespace

Regex::Regex(std::string_view pattern)
    : compiled_(std::make_unique<RE2>(re2::StringPiece(pattern.data(), pattern.size()),
                                      RegexOptions())) {}

Regex::~Regex() = default;

absl::StatusOr<std::shared_ptr<const Regex>> Regex::Get(std::string_view pattern) {
  thread_local std::vector<std::shared_ptr<const Regex>> recent;  // The latest first.
  const auto found = std::ranges::find_if(
      recent, [pattern](const auto& regex) { return regex->compiled_->pattern() == pattern; });
  if (found != recent.end()) {
    std::rotate(recent.begin(), found, found + 1);
    return recent.front();
  }
  if (pattern.size() > kMaxRegexBytes) {
    return Error(kLimitExceeded, "the regular expression has {} bytes; the limit is {}",
                 pattern.size(), kMaxRegexBytes);
  }
  std::shared_ptr<const Regex> regex(new Regex(pattern));
  if (!regex->compiled_->ok()) {
    return Error(kInvalidValue, "invalid regular expression {}: {}", Quote(pattern),
                 Printable(regex->compiled_->error(), 200));
  }
  if (recent.size() == kCachedPatterns) recent.pop_back();
  recent.insert(recent.begin(), regex);
  return regex;
}

size_t Regex::group_count() const { return compiled_->NumberOfCapturingGroups(); }

absl::Status Regex::CheckSteps(std::string_view text, size_t groups) const {
  const uint64_t steps_per_byte =
      std::max(compiled_->ProgramSize(), 1) * (1 + groups / kGroupsPerStep);
  const uint64_t longest = kMaxRegexSteps / steps_per_byte;
  if (text.size() <= longest) return absl::OkStatus();
  return Error(kLimitExceeded, "the text has {} bytes; the limit for this regular expression is {}",
               text.size(), longest);
}

absl::StatusOr<bool> Regex::Matches(std::string_view text) const {
  RETURN_IF_ERROR(CheckSteps(text, 0));
  return compiled_->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, nullptr, 0);
}

absl::Status Regex::ForEachMatch(std::string_view text, size_t last_group, const Watch& watch,
                                 absl::FunctionRef<bool(Groups)> visit) const {
  if (last_group > group_count()) {
    return Error(kInvalidValue, "the regular expression has no group {}", last_group);
  }
  RETURN_IF_ERROR(CheckSteps(text, last_group));
  if (text.data() == nullptr) text = "";
  absl::InlinedVector<re2::StringPiece, kUsualGroups> pieces(last_group + 1);
  absl::InlinedVector<std::string_view, kUsualGroups> groups(last_group + 1);
  size_t from = 0;
  const char* last_end = nullptr;
  while (compiled_->Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED,
                          pieces.data(), static_cast<int>(pieces.size()))) {
    if (watch.stopped()) return watch.status();
    for (size_t i = 0; i <= last_group; ++i) groups[i] = {pieces[i].data(), pieces[i].size()};
    const char* end = groups[0].data() + groups[0].size();
    // As in RE2's own replacement, an empty match at the end of the one before does not count.
    if (end != last_end && !visit({groups.data(), groups.size()})) break;
    last_end = end;
    from = end - text.data();
    if (from == text.size()) break;
    if (groups[0].empty()) from += FirstCharacter(text.substr(from)).bytes;
  }
  return absl::OkStatus();
}

absl::Status Regex::AppendReplaced(std::string_view text, std::string_view replacement,
                                   size_t max_bytes, const Watch& watch, std::string& out) const {
  ASSIGN_OR_RETURN(const size_t last_group, LastGroupIn(replacement));
  if (text.data() == nullptr) text = "";
  const char* copied = text.data();
  RETURN_IF_ERROR(ForEachMatch(text, last_group, watch, [&](Groups groups) {
    out.append(copied, groups[0].data() - copied);
    copied = groups[0].data() + groups[0].size();
    for (size_t i = 0; i < replacement.size() && out.size() <= max_bytes; ++i) {
      const bool escaped = replacement[i] == '$';
      if (escaped) ++i;
      if (escaped && replacement[i] != '$') {
        out += groups[replacement[i] - '0'];
      } else {
        out += replacement[i];
      }
    }
    return out.size() <= max_bytes;
  }));
  if (out.size() > max_bytes) return Error(kMemoryLimit, "the result is past the memory limit");
  out.append(copied, text.data() + text.size() - copied);
  return absl::OkStatus();
}

}  // namespace perigee::library
