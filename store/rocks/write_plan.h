#pragma once

#include <span>
#include <vector>

#include "store/rocks/journal.h"
#include "store/rocks/packs.h"

namespace perigee {

// Chooses the way for each write of a commit. A job's page is packed, the scattered writes of a
// large commit are journaled, and the others are made loose.
class WritePlan {
 public:
  WritePlan(Journal& journal, Packs& packs) : journal_(journal), packs_(packs) {}

  // Adds all of the commit to `changes`. The step is valid until the next call.
  absl::StatusOr<Journal::Step> Make(std::span<const PendingWrite> writes, Changes& changes);

 private:
  // Packs what it can of `page`, and adds the rest to `loose_`.
  absl::Status Pack(std::span<const PendingWrite> page, Changes& changes);

  Journal& journal_;
  Packs& packs_;
  // Kept for their capacity.
  std::vector<const PendingWrite*> leaving_;
  std::vector<const PendingWrite*> scattered_;
  std::vector<const PendingWrite*> packed_;
  std::vector<const PendingWrite*> journaled_;
  std::vector<const PendingWrite*> loose_;
};

}  // namespace perigee
