#include "tests/soak/memory.h"

#include <sys/resource.h>

#include <fstream>
#include <stdexcept>
#include <string>

namespace perigee::soak {
namespace {

size_t StatusBytes(pid_t pid, const std::string& field) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stoull(line.substr(field.size())) << 10;
  }
  throw std::runtime_error("the process has ended");
}

}  // namespace

size_t ResidentBytes(pid_t pid) { return StatusBytes(pid, "VmRSS:"); }
size_t PeakResidentBytes(pid_t pid) { return StatusBytes(pid, "VmHWM:"); }

void CapMemory(pid_t pid, size_t bytes) {
  const rlimit limit{bytes, bytes};
  if (prlimit(pid, RLIMIT_DATA, &limit, nullptr) != 0) throw std::runtime_error("cannot cap it");
}

}  // namespace perigee::soak
