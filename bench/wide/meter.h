// The CPU that a piece of work costs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace perigee::bench {

// Every process that the benchmark has started is charged, with those that it starts in turn: an
// idle one costs nothing. The benchmark itself is charged only if it does the work.
enum class Worker { kOthers, kThisProcess };

// Warms up with one call, repeats it for a moment, waits until the processes are idle again, and
// returns the microseconds for each call.
double MicrosOf(const std::function<void()>& call, Worker worker = Worker::kOthers);

// Runs a program on the servers' core. It must succeed.
Finished RunChecked(const std::vector<std::string>& argv);

}  // namespace perigee::bench
