// How hard the suite tries. `./dev test` runs the short form, and `./dev soak` the long one.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace perigee::soak {

inline int64_t Setting(const char* variable, int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : otherwise;
}

inline bool IsLongForm() { return Setting("SOAK_LONG", 0) != 0; }

// Chooses the calls and the order of the faults.
inline uint64_t Seed() { return Setting("SOAK_SEED", 1); }

// How long a run goes on, at least.
inline std::chrono::seconds Length(int short_seconds, int long_seconds) {
  return std::chrono::seconds(Setting("SOAK_SECONDS", IsLongForm() ? long_seconds : short_seconds));
}

}  // namespace perigee::soak
