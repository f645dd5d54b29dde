#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <thread>

namespace perigee {

// Passes connections on to a port on loopback, and fails as networks and processes do. A trap
// springs once, on the first request that holds its text, so it needs a connection without TLS.
class Relay {
 public:
  enum class Fault : uint8_t {
    kLoseReply,     // The server gets the request, and its answer ends the connection.
    kFreezeClient,  // The server hears no more from that client, not even that it has gone.
  };

  explicit Relay(int server_port);

  int port() const { return port_; }

  // New connections go to this port instead.
  void Redirect(int server_port) { server_port_ = server_port; }
  // Connections are accepted meanwhile, but nothing moves.
  void Freeze(bool frozen) { frozen_ = frozen; }
  void SetTrap(std::string text, Fault fault);
  bool trap_is_set();
  // Each connection that is open now ends with the server's next answer on it.
  void LoseNextReplies() { loses_replies_ = true; }

 private:
  struct Link;

  void Serve(const std::stop_token& stop, int listener);
  bool Pump(Link& link);

  int port_ = 0;
  std::atomic<int> server_port_;
  std::atomic<bool> frozen_ = false;
  std::atomic<bool> loses_replies_ = false;
  std::mutex mutex_;
  std::string trap_;
  Fault fault_ = Fault::kLoseReply;
  std::jthread thread_;
};

}  // namespace perigee
