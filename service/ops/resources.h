// What the process may use, and how a server divides it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>

namespace perigee {

struct Resources {
  // The machine's, cut to the limits of the process's control groups, version 1 or 2, and to
  // its own limits on memory. `root` comes before the paths in /proc and /sys.
  static Resources Find(const std::string& root = "");

  // The rest is for parsed requests, records in flight, replies and the program itself.
  size_t lua_bytes() const { return memory_bytes / 3; }
  size_t cache_bytes() const { return std::min(memory_bytes / 4, size_t{256} << 20); }
  size_t memory_store_bytes() const { return memory_bytes / 2; }
  size_t request_bytes() const { return std::min(memory_bytes / 32, size_t{512} << 20); }

  int cores;
  size_t memory_bytes;
};

}  // namespace perigee
