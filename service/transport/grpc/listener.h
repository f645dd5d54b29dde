#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "base/descriptors.h"
#include "service/ops/admission.h"
#include "service/ops/health.h"

namespace perigee {

// Accepts TCP connections on a thread of its own, and closes at once those that it has no room for.
// gRPC's own listener sets no bound, and stops for good the first time that accept() fails.
class Listener {
 public:
  // Takes over a non-blocking connection, which came to that listening socket.
  using Serve = std::function<void(int listening, Descriptor connection)>;

  // Takes the port, but refuses connections until Start.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const std::string& address);
  ~Listener();

  // HOST:PORT, with the port that was picked.
  const std::string& address() const { return address_; }

  // `ceiling` is one of DescriptorBudget's. What it is given must outlive it.
  absl::Status Start(int ceiling, Health& health, Admissions& admissions, Serve serve);

 private:
  Listener(const std::string& address, std::vector<Descriptor> sockets);

  const std::vector<Descriptor> sockets_;
  const std::string address_;
  const Descriptor stop_;
  std::jthread thread_;
};

}  // namespace perigee
