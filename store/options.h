#pragma once

#include <absl/time/time.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace perigee {

// What a store is told besides its URL.
struct StoreOptions {
  // For `file:`: hot records, blocks and write buffers together.
  size_t cache_bytes = size_t{256} << 20;
  // For `file:`: how often it empties its journal and looks for space to free and values to erase.
  absl::Duration tidy_period = absl::Minutes(1);
  // For `memory:`: the most that its records may take.
  size_t memory_store_bytes = SIZE_MAX;
  // For `memory:`: how much of its memory the whole process uses now, from 0 to 1. May be null.
  std::function<double()> memory_share_in_use = nullptr;
};

}  // namespace perigee
