// What the tests of this folder ask of the real binary. Records are in test.demo.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/jobs/sets.h"
#include "tests/support/process.h"

namespace perigee {

// Why a server does not start on this store: its error output. Empty if it starts.
std::string RefusalOf(const std::string& store, std::vector<std::string> program = {"perigee"});

// It has the module `counter`, whose `add` increments the bin `n` and returns it.
class CountingServer {
 public:
  explicit CountingServer(const std::string& store, std::vector<std::string> flags = {});

  // These give the reply as CallJson does.
  std::string Call(std::string_view method, std::string_view request) const;
  std::string Add(int key, const std::string& idempotency_key = "") const;
  // The number in `n`, 0 for an absent record, or "REASON: message".
  std::string Number(int key) const;

  const Client& client() const { return client_; }
  ServerProcess& process() { return server_; }

 private:
  Scratch files_;
  ServerProcess server_;
  Client client_;
};

// `length` letters that do not compress, and that are the same for the same seed.
std::string RandomLetters(size_t length, uint64_t seed);

}  // namespace perigee
