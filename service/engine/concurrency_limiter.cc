#include "service/engine/concurrency_limiter.h"

#include <algorithm>

namespace perigee {

bool ConcurrencyLimiter::HasRoom(const std::string& key, size_t request_bytes) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end() || found->second.queued.calls == 0) return true;
  const Load left{room_.calls - std::min(room_.calls, waiting()),
                  room_.bytes - std::min(room_.bytes, waiting_bytes_)};
  if (found->second.queued.LeavesRoom(left, request_bytes)) return true;
  ++shed_;
  return false;
}

bool ConcurrencyLimiter::Enter(const std::string& key, size_t request_bytes, Task later) {
  const MutexLock lock(mutex_);
  Entry& entry = entries_[key];
  if (entry.inside == width_) {
    entry.waiting.emplace_back(std::move(later), request_bytes);
    AddQueued(entry, request_bytes);
    return false;
  }
  ++entry.inside;
  return true;
}

void ConcurrencyLimiter::Leave(const std::string& key) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(key);
  Entry& entry = found->second;
  if (!entry.waiting.empty()) {
    auto& [task, request_bytes] = entry.waiting.front();
    RemoveQueued(entry, request_bytes);
    tasks_.Post(std::move(task));
    entry.waiting.pop_front();
  } else {
    --entry.inside;
    EraseIfUnused(found);
  }
}

void ConcurrencyLimiter::Park(const std::string& key, size_t request_bytes) {
  const MutexLock lock(mutex_);
  AddQueued(entries_[key], request_bytes);
}

void ConcurrencyLimiter::Unpark(const std::string& key, size_t request_bytes) {
  const MutexLock lock(mutex_);
  const auto found = entries_.find(key);
  RemoveQueued(found->second, request_bytes);
  EraseIfUnused(found);
}

void ConcurrencyLimiter::AddQueued(Entry& entry, size_t request_bytes) {
  ++entry.queued.calls;
  entry.queued.bytes += request_bytes;
  ++waiting_calls_;
  waiting_bytes_ += request_bytes;
}

void ConcurrencyLimiter::RemoveQueued(Entry& entry, size_t request_bytes) {
  --entry.queued.calls;
  entry.queued.bytes -= request_bytes;
  --waiting_calls_;
  waiting_bytes_ -= request_bytes;
}

void ConcurrencyLimiter::EraseIfUnused(EntryMap::iterator entry) {
  if (entry->second.inside == 0 && entry->second.queued.calls == 0) entries_.erase(entry);
}

}  // namespace perigee
