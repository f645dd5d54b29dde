#pragma once

#include <atomic>

namespace perigee {

// The state of a server, as its probes report it. Thread-safe.
struct Health {
  // Whether it should be sent calls.
  bool ready() const { return store_up && !stopping; }

  std::atomic<bool> store_up = true;
  std::atomic<bool> stopping = false;  // It still serves, until it drains.
  std::atomic<bool> draining = false;  // Streams that could go on for ever must end.
};

}  // namespace perigee
