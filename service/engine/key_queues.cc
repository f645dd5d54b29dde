#include "service/engine/key_queues.h"

namespace perigee {

void KeyQueues::Divert(Batch& batch) {
  if (size_.load(std::memory_order_relaxed) == 0) return;
  const MutexLock lock(mutex_);
  size_t kept = 0;
  for (const Batch::Item item : batch.items) {
    const auto queue = QueuesLike(item.key) == 0
                           ? queues_.end()
                           : queues_.find(NameOf(batch.target.name, item.key));
    if (queue == queues_.end()) {
      batch.items[kept++] = item;
    } else {
      queue->second.push_back({&batch, item.index, 0});
    }
  }
  batch.items.resize(kept);
}

bool KeyQueues::JoinOrOwn(const SetName& set, ValueView key, std::span<const Step> steps) {
  const MutexLock lock(mutex_);
  const auto [queue, created] = queues_.try_emplace(NameOf(set, key));
  size_ = queues_.size();
  if (created) ++QueuesLike(key);
  if (!created) queue->second.insert(queue->second.end(), steps.begin(), steps.end());
  return created;
}

void KeyQueues::TakeWaiting(const SetName& set, ValueView key, std::vector<Step>& steps) {
  const MutexLock lock(mutex_);
  const auto queue = queues_.find(NameOf(set, key));
  steps.insert(steps.end(), queue->second.begin(), queue->second.end());
  queue->second.clear();
  if (steps.empty()) {
    queues_.erase(queue);
    --QueuesLike(key);
  }
  size_ = queues_.size();
}

const std::string& KeyQueues::NameOf(const SetName& set, ValueView key) {
  name_.assign(set.ns).push_back('/');
  name_.append(set.set).push_back('/');
  return name_.append(key.encoded());
}

}  // namespace perigee
