// A server's memory, as the kernel counts and caps it.
#pragma once

#include <sys/types.h>

#include <cstddef>

namespace perigee::soak {

inline constexpr size_t kMiB = size_t{1} << 20;

size_t ResidentBytes(pid_t pid);
size_t PeakResidentBytes(pid_t pid);

// From now on the kernel refuses the process more private memory than this, touched or not.
void CapMemory(pid_t pid, size_t bytes);

}  // namespace perigee::soak
