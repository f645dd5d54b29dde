#include "runtime/lua/usage.h"

#include <map>

#include "base/mutex.h"
#include "base/text.h"

namespace perigee::lua {
namespace {

struct UsageTable {
  Mutex mutex;
  std::map<std::string, Usage> functions ABSL_GUARDED_BY(mutex);
};

UsageTable& TheUsageTable() {
  static auto* const table = new UsageTable;  // Interpreters may outlive static destructors.
  return *table;
}

}  // namespace

Usage& Usage::Of(const std::string& function) {
  constexpr size_t kMaxLabelBytes = 512;
  UsageTable& table = TheUsageTable();
  std::string name = Printable(function, kMaxLabelBytes);
  const MutexLock lock(table.mutex);
  if (table.functions.size() >= kMaxFunctions && !table.functions.contains(name)) name = kOthers;
  return table.functions.try_emplace(name, name).first->second;
}

std::vector<const Usage*> Usage::All() {
  UsageTable& table = TheUsageTable();
  const MutexLock lock(table.mutex);
  std::vector<const Usage*> all;
  all.reserve(table.functions.size());
  for (const auto& [name, usage] : table.functions) all.push_back(&usage);
  return all;
}

void Usage::Add(uint64_t more_calls, uint64_t more_errors, std::chrono::nanoseconds time,
                size_t bytes) {
  calls.fetch_add(more_calls, std::memory_order_relaxed);
  if (more_errors > 0) errors.fetch_add(more_errors, std::memory_order_relaxed);
  nanos.fetch_add(static_cast<uint64_t>(time.count()), std::memory_order_relaxed);
  uint64_t peak = peak_bytes.load(std::memory_order_relaxed);
  while (bytes > peak && !peak_bytes.compare_exchange_weak(peak, bytes)) {
  }
}

}  // namespace perigee::lua
