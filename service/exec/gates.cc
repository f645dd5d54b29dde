#include "service/exec/gates.h"

#include <algorithm>

namespace perigee {

bool Gates::HasRoom(const std::string& name, size_t request_bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = gates_.find(name);
  if (found == gates_.end() || found->second.queued.calls == 0) return true;
  const Load left{room_.calls - std::min(room_.calls, waiting()),
                  room_.bytes - std::min(room_.bytes, waiting_bytes_)};
  if (found->second.queued.LeavesRoom(left, request_bytes)) return true;
  ++shed_;
  return false;
}

bool Gates::Enter(const std::string& name, size_t request_bytes, Task later) {
  const std::lock_guard lock(mutex_);
  Gate& gate = gates_[name];
  if (gate.inside == width_) {
    gate.waiting.emplace_back(std::move(later), request_bytes);
    AddQueued(gate, request_bytes);
    return false;
  }
  ++gate.inside;
  return true;
}

void Gates::Leave(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = gates_.find(name);
  Gate& gate = found->second;
  if (!gate.waiting.empty()) {
    auto& [task, request_bytes] = gate.waiting.front();
    RemoveQueued(gate, request_bytes);
    pool_.Post(std::move(task));
    gate.waiting.pop_front();
  } else {
    --gate.inside;
    EraseIfUnused(found);
  }
}

void Gates::Park(const std::string& name, size_t request_bytes) {
  const std::lock_guard lock(mutex_);
  AddQueued(gates_[name], request_bytes);
}

void Gates::Unpark(const std::string& name, size_t request_bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = gates_.find(name);
  RemoveQueued(found->second, request_bytes);
  EraseIfUnused(found);
}

void Gates::AddQueued(Gate& gate, size_t request_bytes) {
  ++gate.queued.calls;
  gate.queued.bytes += request_bytes;
  ++waiting_calls_;
  waiting_bytes_ += request_bytes;
}

void Gates::RemoveQueued(Gate& gate, size_t request_bytes) {
  --gate.queued.calls;
  gate.queued.bytes -= request_bytes;
  --waiting_calls_;
  waiting_bytes_ -= request_bytes;
}

void Gates::EraseIfUnused(GateMap::iterator gate) {
  if (gate->second.inside == 0 && gate->second.queued.calls == 0) gates_.erase(gate);
}

}  // namespace perigee
