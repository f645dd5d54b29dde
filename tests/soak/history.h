// What clients did and saw, and the check that no write in it was lost, doubled or torn.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace perigee::soak {

// One call's dealings with one key, from the first attempt to the last.
//
// A key is a counter, which starts at 0 and which anybody increments; or a register, which starts
// absent and which one client puts and deletes, one call at a time.
struct Event {
  enum class Kind : uint8_t { kRead, kIncrement, kPut, kDelete };
  // The `end` of a write that may or may not have been made.
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  Kind kind = Kind::kRead;
  std::string key;
  // By any clock that all clients share.
  int64_t start = 0;
  int64_t end = 0;
  // What was read, with 0 for an absent record; what a counter became, if the caller was told; or
  // what was put, which is above 0 and which no other put of the key has.
  std::optional<int64_t> value = {};
  // What other bins said of `value`. Every write sets them all.
  std::vector<int64_t> copies = {};
  // From the reply to a put, the generation. To a delete, whether there was a record.
  int64_t generation = 0;
  bool existed = false;
  // A read that may have seen writes which were not acknowledged, and which a failover then took
  // back. It is checked like any other, but later reads need not be as new.
  bool provisional = false;
};

using History = std::vector<Event>;

// By the clock of the events.
int64_t Now();

// Each finding starts with "lost", "doubled" or "torn", and names its key.
std::vector<std::string> Check(const History& history);

}  // namespace perigee::soak
