#include "service/transport/grpc/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "base/address.h"
#include "service/ops/log.h"

namespace perigee {
namespace {

// The work of a listener's thread.
class AcceptLoop {
 public:
  AcceptLoop(int ceiling, Health& health, Admissions& admissions, Listener::Serve serve)
      : ceiling_(ceiling), health_(health), admissions_(admissions), serve_(std::move(serve)) {}

  void Run(const std::vector<Descriptor>& sockets, const Descriptor& stop) {
    std::vector<pollfd> awaited = {{stop.number(), POLLIN}};
    for (const Descriptor& socket : sockets) awaited.push_back({socket.number(), POLLIN});
    while (true) {
      if (poll(awaited.data(), awaited.size(), -1) < 0) {
        NoteFailure(errno);
        continue;
      }
      if (awaited.front().revents != 0) return;
      for (const pollfd& socket : awaited) {
        if (socket.revents != 0) Accept(socket.fd);
      }
    }
  }

 private:
  static constexpr std::chrono::milliseconds kPauseAfterFailure{100};
  static constexpr int kFailuresWhenDeaf = 50;

  void Accept(int listening) {
    Descriptor connection(accept4(listening, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection.number() < 0) return NoteFailure(errno);
    if (failures_ >= kFailuresWhenDeaf) --health_.deaf_listeners;
    if (std::exchange(failures_, 0) > 0) Log(Severity::kInfo, "accepting connections again");
    if (connection.number() < ceiling_) return serve_(listening, std::move(connection));
    ++admissions_.refused_connections;
    refusals_.Write(Severity::kWarn, "refused a connection: too many are open",
                    {{"descriptors", std::to_string(ceiling_)}});
  }

  // Any other error than these is a signal, or one connection's own.
  void NoteFailure(int error) {
    if (error != EMFILE && error != ENFILE && error != ENOBUFS && error != ENOMEM) return;
    if (++failures_ == 1) {
      Log(Severity::kError, "cannot accept connections", {{"error", std::strerror(error)}});
    }
    if (failures_ == kFailuresWhenDeaf) ++health_.deaf_listeners;
    std::this_thread::sleep_for(kPauseAfterFailure);
  }

  const int ceiling_;
  Health& health_;
  Admissions& admissions_;
  const Listener::Serve serve_;
  int failures_ = 0;  // In a row.
  RationedLog refusals_{1};
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const std::string& address) {
  ASSIGN_OR_RETURN(std::vector<Descriptor> sockets, BindSockets(address));
  return std::unique_ptr<Listener>(new Listener(address, std::move(sockets)));
}

Listener::Listener(const std::string& address, std::vector<Descriptor> sockets)
    : sockets_(std::move(sockets)),
      address_(WithPort(address, PortOf(sockets_.front()))),
      stop_(eventfd(0, EFD_CLOEXEC)) {}

Listener::~Listener() { eventfd_write(stop_.number(), 1); }

absl::Status Listener::Start(int ceiling, Health& health, Admissions& admissions, Serve serve) {
  // Connections inherit these, which are what gRPC's own listener sets.
  const int no_delay = 1;
  const int unacknowledged_millis = 20'000;
  for (const Descriptor& socket : sockets_) {
    setsockopt(socket.number(), IPPROTO_TCP, TCP_NODELAY, &no_delay, sizeof(int));
    setsockopt(socket.number(), IPPROTO_TCP, TCP_USER_TIMEOUT, &unacknowledged_millis, sizeof(int));
    if (listen(socket.number(), INT_MAX) != 0) {
      return Error(kInvalidConfig, "cannot listen on {}: {}", address_, std::strerror(errno));
    }
  }
  thread_ = std::jthread([this, ceiling, &health, &admissions, serve = std::move(serve)] {
    AcceptLoop(ceiling, health, admissions, serve).Run(sockets_, stop_);
  });
  return absl::OkStatus();
}

}  // namespace perigee
