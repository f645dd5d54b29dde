// What the process may use, and how a server divides it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

namespace perigee {

struct Resources {
  // The machine's, cut to the limits of the process's control groups, version 1 or 2. `root` comes
  // before the paths in /proc and /sys.
  static Resources Find(const std::string& root = "");

  // The MemoryBudget, beside a store that may take `store_bytes`. The rest is for the program
  // itself, requests that are still arriving, and what the allocator has yet to give back.
  size_t work_bytes(size_t store_bytes) const {
    constexpr size_t kProgramBytes = size_t{64} << 20;
    constexpr size_t kLeastBytes = size_t{96} << 20;
    const size_t share = (memory_bytes - std::min(store_bytes, memory_bytes)) / 4 * 3;
    return std::max(share, kProgramBytes + kLeastBytes) - kProgramBytes;
  }

  // These are defaults.
  size_t lua_bytes() const { return memory_bytes / 3; }
  size_t cache_bytes() const { return std::min(memory_bytes / 4, size_t{256} << 20); }
  size_t memory_store_bytes() const { return std::min(memory_bytes, mappable_bytes) / 2; }
  size_t request_bytes() const { return std::min(memory_bytes / 32, size_t{512} << 20); }

  // How much of its memory the process uses now, from 0 to 1, by whichever limit is nearest.
  double ShareInUse() const;

  int cores;
  size_t memory_bytes;
  // What `ulimit -d` and `ulimit -v` leave for data.
  size_t mappable_bytes = SIZE_MAX;
};

}  // namespace perigee
