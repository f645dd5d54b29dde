#include "base/error.h"

#include <absl/strings/cord.h>

namespace perigee {
namespace {

// Facts are the status's other payloads, under their own names.
constexpr char kReasonPayload[] = "$reason";

absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

absl::Status FormatError(Reason reason, fmt::string_view format, fmt::format_args args) {
  absl::Status status(reason.code, fmt::vformat(format, args));
  status.SetPayload(kReasonPayload, absl::Cord(ToAbsl(reason.name)));
  return status;
}

absl::Status WithFact(absl::Status status, std::string_view name, std::string_view value) {
  status.SetPayload(ToAbsl(name), absl::Cord(ToAbsl(value)));
  return status;
}

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status result(status.code(), fmt::format("{}: {}", context, MessageOf(status)));
  status.ForEachPayload(
      [&](absl::string_view name, const absl::Cord& value) { result.SetPayload(name, value); });
  return result;
}

bool Is(const absl::Status& status, Reason reason) {
  return status.code() == reason.code && ReasonOf(status) == reason.name;
}

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonPayload).value_or(absl::Cord()));
}

std::map<std::string, std::string> FactsOf(const absl::Status& status) {
  std::map<std::string, std::string> facts;
  status.ForEachPayload([&](absl::string_view name, const absl::Cord& value) {
    if (name != kReasonPayload) facts.emplace(name, value);
  });
  return facts;
}

}  // namespace perigee
