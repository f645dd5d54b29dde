// The server's log.
#pragma once

#include <absl/status/status.h>

#include <string>

namespace perigee {

// Sends it to standard error, from `level` up: "debug", "info", "warn" or "error". `format` is
// "text" or "json".
absl::Status StartLogging(const std::string& level, const std::string& format = "text");

// Puts what functions log into the server's log, up to this many lines a second. Call it once.
void LogFunctionsLines(int per_second);

void LogInfo(const std::string& message);

// From now on, an allocation that fails is logged before it ends the process.
void LogIfOutOfMemory();

}  // namespace perigee
