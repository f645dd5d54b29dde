#include "cli/logging.h"

#include <absl/strings/ascii.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "runtime/lua/usage.h"
#include "service/ops/log.h"

namespace perigee {

absl::Status StartLogging(const std::string& level, const std::string& format) {
  const std::map<std::string, Severity> levels = {
      {"debug", Severity::kDebug},  {"info", Severity::kInfo},   {"warn", Severity::kWarn},
      {"warning", Severity::kWarn}, {"error", Severity::kError},
  };
  const auto least = levels.find(absl::AsciiStrToLower(level));
  if (least == levels.end()) {
    return Error(kInvalidConfig, "{} is not a log level: use debug, info, warn or error",
                 Quote(level));
  }
  const std::string form = absl::AsciiStrToLower(format);
  if (form != "text" && form != "json") {
    return Error(kInvalidConfig, "{} is not a log format: use text or json", Quote(format));
  }
  ConfigureLog(least->second, form == "json" ? LogFormat::kJson : LogFormat::kText);
  return absl::OkStatus();
}

void LogFunctionsLines(int per_second) {
  static auto* const log = new RationedLog(per_second);
  lua::log_listener = [](const std::string& function, std::span<const LogLine> lines) {
    for (const auto& [level, text] : lines) {
      const Severity severity = level == LogLevel::kWarn   ? Severity::kWarn
                                : level == LogLevel::kInfo ? Severity::kInfo
                                                           : Severity::kDebug;
      log->Write(severity, "udf", {{"function", function}, {"text", text}});
    }
  };
}

void LogInfo(const std::string& message) { Log(Severity::kInfo, message); }

void LogIfOutOfMemory() {
  std::set_new_handler([] {
    std::set_new_handler(nullptr);  // Logging may need memory too.
    Log(Severity::kError,
        "out of memory: raise the process's limit, or lower the server's budgets");
    std::abort();
  });
}

}  // namespace perigee
