// The address that a server is asked to listen on, as HOST:PORT.
#pragma once

#include <absl/status/statusor.h>

#include <string>

namespace perigee {

// Whether only this machine can reach it.
absl::StatusOr<bool> IsLoopback(const std::string& address);

// `address` with another port.
std::string WithPort(const std::string& address, int port);

// Fails with the system's own reason, such as a port in use, which gRPC would only log.
absl::Status CheckCanListen(const std::string& address);

}  // namespace perigee
