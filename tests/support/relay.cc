#include "tests/support/relay.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <optional>
#include <stdexcept>
#include <vector>

namespace perigee {
namespace {

sockaddr_in LoopbackAt(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// What has arrived, which may be nothing. Absent once the peer has gone.
std::optional<std::string> Arrived(int socket) {
  char buffer[65536];
  const ssize_t size = recv(socket, buffer, sizeof buffer, MSG_DONTWAIT);
  if (size > 0) return std::string(buffer, size);
  if (size < 0 && errno == EAGAIN) return "";
  return std::nullopt;
}

void PassOn(int socket, const std::string& bytes) {
  if (!bytes.empty()) send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

}  // namespace

struct Relay::Link {
  Link(int accepted, int server_port) : client(accepted) {
    const sockaddr_in address = LoopbackAt(server_port);
    if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      shutdown(client, SHUT_RDWR);
    }
    const int on = 1;
    for (const int end : {client, server})
      setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  ~Link() {
    close(client);
    close(server);
  }

  int client;
  int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::optional<Fault> fault;
};

Relay::Relay(int server_port) : server_port_(server_port) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  sockaddr_in address = LoopbackAt(0);
  socklen_t size = sizeof address;
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener, 64) != 0 ||
      getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    throw std::runtime_error("the relay cannot listen");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([=, this](const std::stop_token& stop) { Serve(stop, listener); });
}

void Relay::SetTrap(std::string text, Fault fault) {
  const std::lock_guard lock(mutex_);
  trap_ = std::move(text);
  fault_ = fault;
}

bool Relay::trap_is_set() {
  const std::lock_guard lock(mutex_);
  return !trap_.empty();
}

void Relay::Serve(const std::stop_token& stop, int listener) {
  std::list<Link> links;
  while (!stop.stop_requested()) {
    std::vector<pollfd> sockets = {{listener, POLLIN}};
    for (const Link& link : links) {
      if (link.fault == Fault::kFreezeClient) continue;
      sockets.insert(sockets.end(), {{link.client, POLLIN}, {link.server, POLLIN}});
    }
    poll(sockets.data(), frozen_ ? 0 : sockets.size(), /*timeout=*/10);
    if (frozen_) continue;
    if (loses_replies_.exchange(false)) {
      for (Link& link : links) link.fault = link.fault.value_or(Fault::kLoseReply);
    }
    const int client = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (client >= 0) links.emplace_back(client, server_port_);
    links.remove_if([&](Link& link) { return !Pump(link); });
  }
  close(listener);
}

bool Relay::Pump(Link& link) {
  if (link.fault == Fault::kFreezeClient) return true;
  const std::optional<std::string> reply = Arrived(link.server);
  if (!reply || (link.fault == Fault::kLoseReply && !reply->empty())) return false;
  PassOn(link.client, *reply);

  const std::optional<std::string> request = Arrived(link.client);
  if (!request) return false;
  const std::lock_guard lock(mutex_);
  if (!trap_.empty() && request->find(trap_) != std::string::npos) {
    link.fault = fault_;
    trap_.clear();
  }
  if (link.fault != Fault::kFreezeClient) PassOn(link.server, *request);
  return true;
}

}  // namespace perigee
