// Store::Commit as calls of the commit script.
#pragma once

#include <span>
#include <string>

#include "store/redis/client/client.h"
#include "store/redis/layout.h"
#include "store/store.h"

namespace perigee::redis {

// A write to an application's hash instead of a record of Perigee's.
struct HashWrite {
  std::string name;      // Empty for a write that is not to a hash.
  std::string change{};  // As the commit script takes it.
};

// Commits the groups in which no write has a failure as its `status` yet, and fails the others.
// `hashes` is empty, or has an entry for each write; it need not outlive the call. `store_name`
// tells this store's reservations from others'.
void SendCommit(Client& client, const Layout& layout, std::string_view store_name,
                std::span<Write> writes, std::span<const HashWrite> hashes,
                absl::AnyInvocable<void()> done);

}  // namespace perigee::redis
