#pragma once

#include <span>
#include <vector>

#include "store/rocks/journal.h"

namespace perigee {

// Chooses the way for each write of a commit. RocksDB inserts neighbouring keys much faster than
// scattered ones. So the scattered writes of a large commit are journaled, and the others, such as
// a job's page, go under their own keys.
class WritePlan {
 public:
  explicit WritePlan(Journal& journal) : journal_(journal) {}

  // Adds all of the commit to `changes`. The step is valid until the next call.
  Journal::Step Make(std::span<const PendingWrite> writes, Changes& changes);

 private:
  Journal& journal_;
  // Kept for their capacity.
  std::vector<const PendingWrite*> scattered_;
  std::vector<const PendingWrite*> journaled_;
  std::vector<const PendingWrite*> direct_;
};

}  // namespace perigee
