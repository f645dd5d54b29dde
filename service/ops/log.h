// The server's log. Whatever else writes to spdlog's default logger is in it too, without fields.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"

namespace perigee {

enum class Severity : uint8_t { kDebug, kInfo, kWarn, kError };
enum class LogFormat : uint8_t { kText, kJson };

struct LogField {
  std::string_view name;
  std::string value;  // Any bytes: it cannot break out of its line.
};

// Sends the log to standard error, a line an entry.
void ConfigureLog(Severity least, LogFormat format);

void Log(Severity severity, std::string_view message, const std::vector<LogField>& fields = {});

// For entries that users can cause at will. Thread-safe.
class RationedLog {
 public:
  explicit RationedLog(int per_second) : per_second_(per_second) {}

  // The first entry after some were dropped says how many, in the field `dropped`.
  void Write(Severity severity, std::string_view message, std::vector<LogField> fields);

 private:
  const int per_second_;
  Mutex mutex_;
  std::chrono::steady_clock::time_point second_ends_ ABSL_GUARDED_BY(mutex_);
  int written_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t dropped_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace perigee
