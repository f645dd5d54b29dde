#include "tests/support/small_disk.h"

#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace perigee {

SmallDisk::SmallDisk(size_t mebibytes)
    : holder_({{"unshare", "--map-root-user", "--mount", "sh", "-c",
                R"(mount -t tmpfs -o "size=$1m" tmpfs "$0" && echo mounted. && exec sleep 1h)",
                mount_point_.path(), std::to_string(mebibytes)}}) {
  try {
    holder_.Await("mounted.");
  } catch (const std::runtime_error&) {
    refusal_ = "a tmpfs cannot be mounted here: " + holder_.err();
  }
}

std::string SmallDisk::path() const {
  return "/proc/" + std::to_string(holder_.pid()) + "/root" + mount_point_.path();
}

void SmallDisk::Occupy(size_t mebibytes) const {
  std::ofstream file(path() + "/ballast", std::ios::app);
  const std::string mebibyte(size_t{1} << 20, 'x');
  for (; mebibytes > 0 && file; --mebibytes) file << mebibyte << std::flush;
}

void SmallDisk::Vacate() const { std::filesystem::remove(path() + "/ballast"); }

}  // namespace perigee
