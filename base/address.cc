#include "base/address.h"

#include <absl/strings/numbers.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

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

// 0, or errno.
int TryBinding(const addrinfo& address) {
  const int probe = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (probe < 0) return errno;
  const int reuse = 1;
  setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
  const int error = bind(probe, address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
  close(probe);
  return error;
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

absl::Status CheckCanListen(const std::string& address) {
  ASSIGN_OR_RETURN(const AddressList list, ResolveAddress(address));
  // Like gRPC, it does without an address family that the machine lacks.
  int error = 0;
  bool usable = false;
  for (const addrinfo* one = list.get(); one != nullptr && error != EADDRINUSE;
       one = one->ai_next) {
    error = TryBinding(*one);
    usable = usable || error == 0;
  }
  if (usable && error != EADDRINUSE) return absl::OkStatus();
  return Error(kInvalidConfig, "cannot listen on {}: {}", address, std::strerror(error));
}

}  // namespace perigee
