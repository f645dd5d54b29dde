#pragma once

#include <cstddef>
#include <string>

#include "tests/support/process.h"

namespace perigee {

// A real file system that is soon full: a tmpfs, in a mount namespace that ends with this object.
class SmallDisk {
 public:
  explicit SmallDisk(size_t mebibytes);

  // Empty if it is mounted. Otherwise why this user may not mount, and the test should skip.
  const std::string& refusal() const { return refusal_; }
  // Good in this process and in those that it starts.
  std::string path() const;

  // As another program would: writes a file, by default until no byte is left.
  void Occupy(size_t mebibytes = SIZE_MAX) const;
  void Vacate() const;

 private:
  Scratch mount_point_;
  Process holder_;
  std::string refusal_;
};

}  // namespace perigee
