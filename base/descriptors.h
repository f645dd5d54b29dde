// The process's file descriptors, and how a server divides them.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace perigee {

// Owns a descriptor, or none if its number is negative.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// The system always gives out the lowest free number. So a server that refuses connections from
// some number on keeps all the higher ones for its stores.
struct DescriptorBudget {
  // Raises the process's soft limit as far as is allowed and of use.
  static void RaiseLimit();
  static DescriptorBudget Find();

  // The lowest number that a client's connection may not have.
  int connection_ceiling() const { return std::min(limit - reserve(), 32'768); }
  // The same for probes, which must get through while clients are being refused.
  int probe_ceiling() const { return connection_ceiling() + reserve() / 8; }
  // How many files a store may keep open.
  int store_files() const { return std::min(reserve() / 2, 512); }

  int limit;

 private:
  int reserve() const { return std::min(limit / 2, 2048); }
};

}  // namespace perigee
