#include "base/address.h"

#include <absl/strings/numbers.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace perigee {
namespace {

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

absl::StatusOr<AddressList> ResolveAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || colon == 0 ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Error(kInvalidConfig, "the address {} is not HOST:PORT", Quote(address));
  }
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list)) {
    return Error(kInvalidConfig, "cannot resolve {}: {}", Quote(host), gai_strerror(error));
  }
  return AddressList(list, freeaddrinfo);
}

bool IsLoopbackSocket(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 == 127;
}

// The port is at the same place in both families.
in_port_t& PortIn(sockaddr_in6& address) { return address.sin6_port; }

// Adds a socket to `bound`, on the port of the first that is there. Returns 0, or errno.
int Bind(const sockaddr* given, socklen_t length, std::vector<Descriptor>& bound) {
  sockaddr_in6 address{};
  std::memcpy(&address, given, length);
  if (!bound.empty()) PortIn(address) = htons(PortOf(bound.front()));
  Descriptor made(socket(given->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (made.number() < 0) return errno;
  const int on = 1;
  const int off = 0;
  setsockopt(made.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(made.number(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (bind(made.number(), reinterpret_cast<sockaddr*>(&address), length) != 0) return errno;
  bound.push_back(std::move(made));
  return 0;
}

// As Bind, but takes either family's wildcard for that of IPv6, which also accepts IPv4. On a
// machine without IPv6 it takes both for that of IPv4.
int BindAnyFamily(const addrinfo& address, std::vector<Descriptor>& bound) {
  const auto* v4 = reinterpret_cast<const sockaddr_in*>(address.ai_addr);
  const auto* v6 = reinterpret_cast<const sockaddr_in6*>(address.ai_addr);
  const bool wildcard = address.ai_family == AF_INET ? v4->sin_addr.s_addr == INADDR_ANY
                                                     : IN6_IS_ADDR_UNSPECIFIED(&v6->sin6_addr);
  if (!wildcard) return Bind(address.ai_addr, address.ai_addrlen, bound);
  const sockaddr_in6 any6{.sin6_family = AF_INET6, .sin6_port = v4->sin_port};
  const sockaddr_in any4{.sin_family = AF_INET, .sin_port = v4->sin_port};
  const int error = Bind(reinterpret_cast<const sockaddr*>(&any6), sizeof any6, bound);
  if (error == 0 || error == EADDRINUSE) return error;
  return Bind(reinterpret_cast<const sockaddr*>(&any4), sizeof any4, bound);
}

}  // namespace

absl::StatusOr<bool> IsLoopback(const std::string& address) {
  ASSIGN_OR_RETURN(const AddressList list, ResolveAddress(address));
  for (const addrinfo* one = list.get(); one != nullptr; one = one->ai_next) {
    if (!IsLoopbackSocket(one->ai_addr)) return false;
  }
  return true;
}

std::string WithPort(const std::string& address, int port) {
  return fmt::format("{}:{}", address.substr(0, address.rfind(':')), port);
}

absl::StatusOr<std::vector<Descriptor>> BindSockets(const std::string& address) {
  ASSIGN_OR_RETURN(const AddressList list, ResolveAddress(address));
  std::vector<Descriptor> bound;
  std::set<std::string_view> seen;  // A name may resolve to one address twice.
  int error = 0;
  for (const addrinfo* one = list.get(); one != nullptr && error != EADDRINUSE;
       one = one->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(one->ai_addr), one->ai_addrlen).second)
      continue;
    error = BindAnyFamily(*one, bound);
  }
  if (!bound.empty() && error != EADDRINUSE) return bound;
  return Error(kInvalidConfig, "cannot listen on {}: {}", address, std::strerror(error));
}

int PortOf(const Descriptor& socket) {
  sockaddr_in6 address{};
  socklen_t length = sizeof address;
  getsockname(socket.number(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(PortIn(address));
}

}  // namespace perigee
