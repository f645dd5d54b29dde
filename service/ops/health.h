#pragma once

#include <atomic>

namespace perigee {

// The state of a server, as its probes report it. Thread-safe.
struct Health {
  // Whether it can do without a restart. A restart would not bring a store back, nor help a drain.
  bool live() const { return deaf_listeners == 0; }
  // Whether it should be sent calls.
  bool ready() const { return live() && started && store_up && !stopping; }

  std::atomic<int> deaf_listeners = 0;  // Those that have been unable to accept for some seconds.
  std::atomic<bool> started = false;
  std::atomic<bool> store_up = true;
  std::atomic<bool> stopping = false;  // It still serves, until it drains.
};

}  // namespace perigee
