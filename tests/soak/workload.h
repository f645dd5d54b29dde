// Clients that keep replicas busy with calls of every kind, and record what they see.
#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/soak/history.h"
#include "tests/soak/replicas.h"

namespace perigee::soak {

// They follow the retry policy of docs/reliability.md.
class Workload {
 public:
  static constexpr std::chrono::milliseconds kFirstDeadline{400};

  // Mistakes that the checker must notice.
  enum class Plant : uint8_t {
    kNothing,
    kNoIdempotencyKeys,
    kBinsPutOneByOne,
  };

  struct Outcome {
    History history;
    std::vector<std::string> failures;       // Of calls, after any retries.
    std::map<std::string, int64_t> retries;  // By cause.
    int64_t jobs = 0;
  };

  Workload(Replicas& replicas, uint64_t seed, Plant plant = Plant::kNothing);

  int64_t calls() const { return calls_; }
  // Waits until so many more calls have ended.
  void Await(int64_t calls) const;
  // Lets the calls and the job in progress end, and reads every record once more.
  Outcome Stop();

 private:
  class Caller;

  Replicas& replicas_;
  const uint64_t seed_;
  const Plant plant_;
  std::atomic<int64_t> calls_ = 0;
  std::mutex mutex_;
  Outcome outcome_;
  std::vector<std::jthread> threads_;
};

// Prints what was done, and fails the test if a call failed or the checker finds anything.
void ExpectNoHarm(const Workload& workload, const Workload::Outcome& outcome);

}  // namespace perigee::soak
