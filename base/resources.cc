#include "base/resources.h"

#include <absl/strings/str_split.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>
#include <vector>

namespace perigee {
namespace {

int AvailableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::thread::hardware_concurrency());
}

// The numbers that a file starts with; none for "max", for -1 or if there is no file.
std::vector<double> LimitsIn(const std::filesystem::path& path) {
  std::vector<double> numbers;
  std::ifstream file(path);
  for (double number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

// The directories of the process's control groups and of all above them, whose limits bind it too.
// A container may see its own group at the top, under the host's name for it or under none.
std::set<std::filesystem::path> ControlGroups(const std::string& root) {
  std::set<std::filesystem::path> directories;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // NUMBER:CONTROLLERS:PATH, where version 2 has no controllers.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    for (const absl::string_view controller : absl::StrSplit(parts[1], ',')) {
      std::filesystem::path directory = root + "/sys/fs/cgroup/" + std::string(controller);
      directories.insert(directory);
      for (const auto& step : std::filesystem::path(parts[2]).relative_path()) {
        directories.insert(directory /= step);
      }
    }
  }
  return directories;
}

rlim_t SoftLimitOf(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

size_t MappableBytes() {
  // These limits also count the threads' stacks and what the allocator sets aside for each thread.
  constexpr rlim_t kUntouchedBytes = rlim_t{512} << 20;
  const rlim_t least = std::min(SoftLimitOf(RLIMIT_DATA), SoftLimitOf(RLIMIT_AS));
  return least - std::min(kUntouchedBytes, least / 8 * 7);
}

}  // namespace

Resources Resources::Find(const std::string& root) {
  double cores = AvailableCores();
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  for (const std::filesystem::path& group : ControlGroups(root)) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      for (const double limit : LimitsIn(group / name)) bytes = std::min(bytes, limit);
    }
    std::vector<double> share;  // A quota, and its period.
    for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      for (const double number : LimitsIn(group / name)) share.push_back(number);
    }
    if (share.size() == 2) cores = std::min(cores, std::ceil(share[0] / share[1]));
  }
  return {static_cast<int>(cores), static_cast<size_t>(bytes), MappableBytes()};
}

double Resources::ShareInUse() const {
  // In pages: all mappings, those in memory, three others, and data with stacks.
  std::array<double, 6> pages{};
  std::ifstream file("/proc/self/statm");
  for (double& count : pages) file >> count;
  return getpagesize() * std::max({pages[0] / static_cast<double>(SoftLimitOf(RLIMIT_AS)),
                                   pages[1] / static_cast<double>(memory_bytes),
                                   pages[5] / static_cast<double>(SoftLimitOf(RLIMIT_DATA))});
}

}  // namespace perigee
