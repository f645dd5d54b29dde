// Turning an input into Lua, so that the fuzzer spends its time in the API and not on syntax.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "record/value.h"

namespace perigee::fuzz {

// An input as a series of decisions. Once it is used up, each is 0.
class Choices {
 public:
  explicit Choices(std::string_view input) : rest_(input) {}

  bool empty() const { return rest_.empty(); }

  size_t Below(size_t bound) {
    size_t number = 0;
    for (const uint8_t byte : Take(bound > 256 ? 2 : 1)) number = number << 8 | byte;
    return number % bound;
  }
  std::string_view Take(size_t most) {
    const std::string_view taken = rest_.substr(0, most);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <typename List>
  const auto& Among(const List& list) {
    return list[Below(std::size(list))];
  }

 private:
  std::string_view rest_;
};

// A string in Lua's syntax.
std::string LuaText(std::string_view text);

// Makes valid calls on lists, maps, bytes and a record that starts with `bins`, and the same on a
// model made of the standard containers. Each result and each saved record must agree with it.
void CheckAgainstModel(ValueView bins, Choices choices);

}  // namespace perigee::fuzz
