// Checks that a Redis server can be trusted with data. docs/redis.md says what each promise needs.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <vector>

#include "store/redis/client/client.h"
#include "store/redis/layout.h"

namespace perigee::redis {

// What a server is wanted for.
struct Use {
  // It is an application's server, whose owner decides how durable it is.
  bool is_source = false;
  std::vector<std::string> hash_prefixes{};  // Of the application's hashes that are written.
};

// The inspector looks at the stored format, the user's rights, the clock, eviction and durability.
Inspector MakeInspector(Options options, Layout layout, Use use);

// Records the format's version if there is none yet, and refuses a later one. Blocks.
absl::Status MarkFormat(Client& client, const Layout& layout);

}  // namespace perigee::redis
