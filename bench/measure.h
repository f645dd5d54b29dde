// Measuring Perigee beside a peer.
#pragma once

#include <sys/types.h>

#include <absl/status/statusor.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "tests/support/process.h"

namespace perigee::bench {

using Clock = std::chrono::steady_clock;

// Servers run on the first core that the benchmark may use, and the load on the second.
void PinLoad();

// Until it is destroyed, the processes that this thread starts inherit the servers' core, and
// with two `cores` the load's too.
class OnServerCore {
 public:
  explicit OnServerCore(int cores = 1);
  ~OnServerCore() { PinLoad(); }
};

Finished RunOnServerCore(const std::vector<std::string>& argv);
// This program as a server, with one of the flags that main.cc has for that.
std::unique_ptr<Process> StartOwnPeer(const std::string& flag);

// CPU time of all the threads of a process, in the kernel too.
double CpuSeconds(pid_t pid);
std::optional<double> CpuSecondsIfRunning(pid_t pid);
// Of all the commands that have run.
double EndedChildrenCpuSeconds();

// One timed run.
struct Run {
  int64_t records = 0;
  double seconds = 0;
  double cpu_seconds = 0;
  std::vector<double> latencies;  // Of each request or pipeline, in seconds.
};

// Times `work`, which fills in the records and latencies, and charges it the CPU of `servers`
// until they are idle again, so that the compaction that it has caused counts.
Run Timed(const std::vector<pid_t>& servers, const std::function<void(Run&)>& work);

// Sends one request or pipeline, checks the answers and returns how many records it covered.
using Request = std::function<int64_t()>;

// Each client repeats its request, on a thread of its own, for one run's time.
Run RunClients(const std::vector<pid_t>& servers, const std::vector<Request>& clients);
inline constexpr std::chrono::milliseconds kRunTime{1500};

struct Contestant {
  std::string name;
  std::function<Run()> run;
};

class Tally;

// RunClients, with the tally, if there is one, verified after each run.
Contestant ClientsContestant(std::string name, std::vector<pid_t> servers,
                             std::vector<Request> clients, std::shared_ptr<Tally> tally);

enum class Cost { kServerCpu, kWallTime };

// Warms each up, takes turns for three runs, and prints the medians. Ends with "NAME ratio=X": the
// cost per record of the best peer over that of Perigee, which comes first.
void Compare(std::string_view workload, const std::vector<Contestant>& contestants,
             Cost cost = Cost::kServerCpu);

// A wrong answer ends the benchmark.
inline void Check(bool condition, std::string_view what) {
  if (!condition) throw std::runtime_error("wrong answer: " + std::string(what));
}

template <typename T>
T Checked(absl::StatusOr<T> result) {
  Check(result.ok(), MessageOf(result.status()));
  return *std::move(result);
}

}  // namespace perigee::bench
