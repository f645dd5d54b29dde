#include "base/descriptors.h"

#include <sys/resource.h>

namespace perigee {
namespace {

constexpr rlim_t kUsefulDescriptors = 65'536;

}  // namespace

void DescriptorBudget::RaiseLimit() {
  rlimit limits{};
  getrlimit(RLIMIT_NOFILE, &limits);
  limits.rlim_cur = std::max(limits.rlim_cur, std::min(limits.rlim_max, kUsefulDescriptors));
  setrlimit(RLIMIT_NOFILE, &limits);
}

DescriptorBudget DescriptorBudget::Find() {
  rlimit limits{};
  getrlimit(RLIMIT_NOFILE, &limits);
  return {static_cast<int>(std::min(limits.rlim_cur, kUsefulDescriptors))};
}

}  // namespace perigee
