// The rules of Store::Commit, for stores that check conditions in this process.
#pragma once

#include <span>

#include "store/store.h"

namespace perigee {

// Tells live records from expired ones. By default it reads the clock once, and only if a record
// has a TTL.
class Liveness {
 public:
  Liveness() = default;
  explicit Liveness(UnixMillis now) : now_(now) {}

  bool operator()(const Record& record) {
    if (!record) return false;
    if (record.expires() == 0) return true;
    if (now_ == 0) now_ = NowMillis();
    return !record.ExpiredAt(now_);
  }

 private:
  UnixMillis now_ = 0;
};

// Whether a write that read `before` may replace `current`. Either may be absent.
inline bool Unchanged(const Record& before, const Record& current, Liveness& live) {
  if (!live(current)) return !before;
  return before && before.revision() == current.revision();
}

inline bool OnlyChecks(const Write& write) { return write.after.SameAs(write.before); }

// The atomic group that starts at `writes[first]`.
inline std::span<Write> GroupAt(std::span<Write> writes, size_t first) {
  size_t end = first + 1;
  while (end < writes.size() && writes[end].joins_previous) ++end;
  return writes.subspan(first, end - first);
}

absl::Status ConflictError();
absl::Status BadScanPositionError();
absl::Status MixedGroupError();  // For a group with keys of several partitions.

// Gives kGroupFailed to the writes of `group` that have no failure of their own.
void FailRestOf(std::span<Write> group);

// Sets each status of `group` from `check(index)`, and returns whether the group may commit.
template <typename Check>
bool CheckGroup(std::span<Write> group, Check check) {
  bool holds = true;
  for (size_t i = 0; i < group.size(); ++i) {
    group[i].status = check(i);
    holds &= group[i].status.ok();
  }
  if (!holds) FailRestOf(group);
  return holds;
}

}  // namespace perigee
