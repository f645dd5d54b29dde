#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "service/engine/batch.h"

namespace perigee {

// The queues of contended keys. A key gets one at its first conflict, and keeps it until nobody is
// waiting. Meanwhile it has one owner, who runs everything that waits as one read and one commit.
// Thread-safe.
class KeyQueues {
 public:
  // Moves the items whose keys have a queue from the batch into those queues.
  void Divert(Batch& batch);

  // Queues `steps`, which are on one key. If the key had no queue, it leaves them with the caller,
  // who is now its owner, and returns true.
  bool JoinOrOwn(const SetName& set, ValueView key, std::span<const Step> steps);

  // For the owner: moves those who wait to the end of `steps`. If that leaves `steps` empty, the
  // queue is gone and the key has no owner.
  void TakeWaiting(const SetName& set, ValueView key, std::vector<Step>& steps);

 private:
  uint32_t& QueuesLike(ValueView key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return kinds_[HashKey(key) % kinds_.size()];
  }
  // A text that names the key, in a buffer that the next call reuses.
  const std::string& NameOf(const SetName& set, ValueView key)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::atomic<size_t> size_ = 0;  // Lets a call pass without the lock while nothing is contended.
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::vector<Step>> queues_ ABSL_GUARDED_BY(mutex_);
  std::string name_ ABSL_GUARDED_BY(mutex_);
  // How many queues there are for each kind of key, which spares most keys the look-up.
  std::array<uint32_t, 1024> kinds_ ABSL_GUARDED_BY(mutex_) = {};
};

}  // namespace perigee
