// The address that a server is asked to listen on, as HOST:PORT.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "base/descriptors.h"

namespace perigee {

// Whether only this machine can reach it.
absl::StatusOr<bool> IsLoopback(const std::string& address);

// `address` with another port.
std::string WithPort(const std::string& address, int port);

// A non-blocking TCP socket for each of the host's addresses, all bound to one port and not yet
// listening. A wildcard stands for both IPv4 and IPv6. It does without an address family that the
// machine lacks, and otherwise fails with the system's reason, such as a port in use.
absl::StatusOr<std::vector<Descriptor>> BindSockets(const std::string& address);

int PortOf(const Descriptor& socket);

}  // namespace perigee
