#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "service/engine/batch.h"

namespace perigee {

// The writes of a round in the form that a store takes, and what their statuses mean for its steps.
// A slot's write and its steps' side writes are one atomic group.
class WriteSet {
 public:
  // What a commit did to each step.
  class Outcomes {
   public:
    // OK if its writes were made, or it had none. kConflict if its record had changed, and
    // kSideConflict if that of its side write had. kGroupFailed if it was not at fault. Anything
    // else is the store's refusal.
    const absl::Status& Of(const Step& step) const;

   private:
    friend class WriteSet;

    std::vector<absl::Status> by_slot_;
    std::map<std::pair<const Batch*, uint32_t>, absl::Status> of_side_writes_;
  };

  // Takes the records that changed, and the side writes. `read` and `changes` are by slot.
  void Collect(const SetName& set, std::span<Record> read, std::span<Pass::Change> changes,
               std::vector<SideWrite> side_writes);
  // Makes all the writes one atomic group, led by `checkpoint` in place of any earlier one.
  void LeadWith(Write checkpoint);
  // Takes out the writes of some slots, so that the rest can be committed again.
  void Remove(absl::FunctionRef<bool(uint32_t slot)> leaves);

  // With the checkpoint, if there is one.
  std::span<Write> all() { return std::span(writes_).subspan(has_checkpoint_ ? 0 : 1); }
  std::span<const Write> of_steps() const { return std::span(writes_).subspan(1); }
  const Write& checkpoint() const { return writes_.front(); }

  // These two are for after a commit.
  bool all_made() const;
  Outcomes outcomes() const;

 private:
  // The first is kept for the checkpoint.
  std::vector<Write> writes_;
  // For each of of_steps(). A record's own write has only its slot, since steps may share it.
  std::vector<Step> origins_;
  size_t slots_ = 0;
  bool has_checkpoint_ = false;
};

}  // namespace perigee
