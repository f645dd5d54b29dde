#include "store/rocks/group_commit.h"

#include <spdlog/spdlog.h>

#include <future>
#include <utility>

namespace perigee {

bool GroupCommitter::EmptyJournal() {
  constexpr uint32_t kAtATime = 8;
  static_assert(kPartitions % kAtATime == 0);
  for (uint32_t done = 0; done < kPartitions; done += kAtATime) {
    std::packaged_task<bool()> step([this] { return Checkpoint(kAtATime); });
    std::future<bool> made = step.get_future();
    writer_.Post(std::move(step));
    if (!made.get()) return false;
  }
  return true;
}

bool GroupCommitter::Checkpoint(uint32_t partitions) {
  if (database_.disk().free < database_.reserve_bytes()) return false;
  const bool made = database_.Checkpoint(partitions).ok();
  cache_.Publish({}, database_.sequence());
  return made;
}

void GroupCommitter::Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) {
  MutexLock lock(mutex_);
  waiting_.push_back({writes, std::move(done)});
  if (waiting_.size() > 1) return;
  lock.Unlock();
  writer_.Post([this] { CommitWaiting(); });
}

void GroupCommitter::CommitWaiting() {
  std::vector<Request> requests;
  {
    const MutexLock lock(mutex_);
    requests.swap(waiting_);
  }

  free_bytes_ = database_.disk().free;
  NoteFullness();
  accepted_.clear();
  accepted_tags_.erase(accepted_tags_.begin(), accepted_tags_.end());  // Keeps its capacity.
  for (const Request& request : requests) Decide(request.writes, &request == &requests.back());
  const absl::Status outcome = accepted_.empty() ? absl::OkStatus() : WriteAccepted();

  for (Request& request : requests) {
    if (!outcome.ok()) {
      for (Write& write : request.writes) write.status.Update(outcome);
    }
    request.done();
  }
}

void GroupCommitter::Decide(std::span<Write> writes, bool last) {
  pending_.clear();
  const SetName* set = nullptr;
  uint64_t set_hash = 0;
  for (Write& write : writes) {
    if (std::exchange(set, write.set) != write.set) set_hash = HashSet(*set);
    pending_.push_back({&write, set_hash, TagOf(set_hash, write.key()), KeyPlace(write.key())});
  }
  cache_.Judge(pending_);

  for (size_t first = 0; first < writes.size();) {
    const std::span<Write> group = GroupAt(writes, first);
    const std::span<const PendingWrite> members(&pending_[first], group.size());
    first += group.size();
    const bool holds = CheckGroup(group, [&](size_t i) {
      const bool mixed = members[i].place.partition != members[0].place.partition;
      return mixed ? MixedGroupError() : Check(members[i]);
    });
    if (!holds) continue;
    for (const PendingWrite& member : members) {
      if (OnlyChecks(*member.write)) continue;
      accepted_.push_back(member);
      if (!last) accepted_tags_.insert(member.tag);
    }
  }
}

absl::Status GroupCommitter::Check(const PendingWrite& pending) {
  // Nobody can have read a write that is still waiting for this sync.
  if (!accepted_tags_.empty() && accepted_tags_.contains(pending.tag)) return ConflictError();

  bool holds = pending.verdict == PendingWrite::Verdict::kHolds;
  if (pending.verdict == PendingWrite::Verdict::kUnknown) {
    const ValueView key = pending.write->key();
    Record current;
    RETURN_IF_ERROR(database_.Read(*pending.write->set, {&key, 1}, {&current, 1}));
    Liveness live;
    holds = Unchanged(pending.write->before, current, live);
  }
  return holds ? TakeRoom(*pending.write) : ConflictError();
}

absl::Status GroupCommitter::TakeRoom(const Write& write) {
  if (OnlyChecks(write)) return absl::OkStatus();
  const uint64_t bytes =
      write.key().encoded().size() + (write.after ? write.after.stored().size() : 0);
  // Deleting, and stopping a job, must still work when records have filled the disk.
  const uint64_t reserve = database_.reserve_bytes();
  if (free_bytes_ >= bytes + reserve ||
      (free_bytes_ >= bytes + reserve / 2 && (!write.after || write.set->ns == kSystemNamespace))) {
    free_bytes_ -= bytes;
    return absl::OkStatus();
  }
  absl::Status refusal =
      Error(kStoreFull, "the store's disk is full: {} KiB are free, and writes must leave {} KiB",
            free_bytes_ >> 10, reserve >> 10);
  if (!std::exchange(full_, true)) spdlog::error("{}", MessageOf(refusal));
  return refusal;
}

void GroupCommitter::NoteFullness() {
  // With a margin, so that a disk at the limit does not flood the log.
  if (!full_ || free_bytes_ < 2 * database_.reserve_bytes()) return;
  full_ = false;
  spdlog::info("the store's disk has room again");
}

absl::Status GroupCommitter::WriteAccepted() {
  absl::Status outcome = database_.Apply(accepted_);
  if (!outcome.ok()) accepted_.clear();
  if (outcome != last_outcome_ && outcome.ok()) spdlog::info("the file: store writes again");
  if (outcome.code() != last_outcome_.code() && !outcome.ok()) {
    spdlog::error("the file: store cannot write: {}", MessageOf(outcome));
  }
  last_outcome_ = outcome;
  cache_.Publish(accepted_, database_.sequence());
  return outcome;
}

}  // namespace perigee
