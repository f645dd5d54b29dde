#include "service/jobs/checkpoints.h"

namespace perigee {
namespace {

const SetName kCheckpointsSet{std::string(kSystemNamespace), "job-checkpoints"};

}  // namespace

Checkpoints::Checkpoints(Store& store, const std::string& run, const stored::JobPlan& plan)
    : nonblocking_store_(store), store_(store) {
  for (const auto& lane : plan.lanes()) keys_.push_back(SideKey(lane.partition(), run));
}

absl::Status Checkpoints::Create() const {
  std::vector<Write> writes;
  writes.reserve(keys_.size());
  for (const Value& key : keys_) {
    writes.push_back({&kCheckpointsSet, {}, NextEntry({}, key, stored::Checkpoint())});
  }
  return store_.Commit(writes);
}

absl::StatusOr<std::vector<Checkpoint>> Checkpoints::Read(std::span<const size_t> lanes) const {
  std::vector<Checkpoint> checkpoints(lanes.size());
  if (lanes.empty()) return checkpoints;
  std::vector<ValueView> keys;
  for (const size_t lane : lanes) keys.push_back(keys_[lane]);
  ASSIGN_OR_RETURN(std::vector<Record> records, store_.Read(kCheckpointsSet, keys));
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i]) RETURN_IF_ERROR(ParseEntry(records[i], checkpoints[i].state));
    checkpoints[i].record = std::move(records[i]);
  }
  return checkpoints;
}

absl::Status Checkpoints::Remove() const {
  const std::vector<ValueView> keys(keys_.begin(), keys_.end());
  absl::Status status;
  do {
    ASSIGN_OR_RETURN(const std::vector<Record> records, store_.Read(kCheckpointsSet, keys));
    std::vector<Write> writes;
    for (const Record& record : records) {
      if (record) writes.push_back({&kCheckpointsSet, record, {}});
    }
    status = store_.Commit(writes);
  } while (Is(status, kConflict));
  return status;
}

Write Checkpoints::Check(const Record& checkpoint) { return CheckOf(kCheckpointsSet, checkpoint); }

Write Checkpoints::Replace(const Record& before, stored::Checkpoint& next) {
  next.set_sequence(next.sequence() + 1);
  return {&kCheckpointsSet, before, NextEntry(before, before.key(), next)};
}

}  // namespace perigee
