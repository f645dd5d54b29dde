#include "bench/wide/meter.h"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>

#include "bench/measure.h"

namespace perigee::bench {
namespace {

std::vector<pid_t> Descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    std::string stat;
    if (pid == 0 || !std::getline(std::ifstream(entry.path() / "stat"), stat)) continue;
    char state = 0;
    pid_t parent = 0;
    std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
    children.emplace(parent, pid);
  }
  std::vector<pid_t> found = {getpid()};
  for (size_t i = 0; i < found.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  found.erase(found.begin());
  return found;
}

// Counts from its construction, for the processes that there are then and for commands that end.
class CpuMeter {
 public:
  explicit CpuMeter(Worker worker) {
    for (const pid_t pid : Descendants()) processes_.push_back({pid});
    if (worker == Worker::kThisProcess) processes_.push_back({getpid()});
    start_ = Total();
  }

  double SecondsOnceIdle() {
    constexpr std::chrono::milliseconds kPause{20};
    constexpr double kIdleSeconds = 0.001;
    double now = Total();
    for (double before = 0; now - before > kIdleSeconds;) {
      std::this_thread::sleep_for(kPause);
      before = std::exchange(now, Total());
    }
    return now - start_;
  }

 private:
  struct Charged {
    pid_t pid;
    double seconds = 0;
  };

  double Total() {
    double total = EndedChildrenCpuSeconds();
    for (Charged& process : processes_) {
      // A database's helper may end at any time.
      process.seconds = CpuSecondsIfRunning(process.pid).value_or(process.seconds);
      total += process.seconds;
    }
    return total;
  }

  std::vector<Charged> processes_;
  double start_ = 0;
};

}  // namespace

double MicrosOf(const std::function<void()>& call, Worker worker) {
  constexpr std::chrono::milliseconds kRepeatFor{120};
  call();
  CpuMeter(worker).SecondsOnceIdle();
  CpuMeter meter(worker);
  int calls = 0;
  for (const auto end = Clock::now() + kRepeatFor; calls < 2 || Clock::now() < end; ++calls) call();
  return 1e6 * meter.SecondsOnceIdle() / calls;
}

Finished RunChecked(const std::vector<std::string>& argv) {
  Finished finished = RunOnServerCore(argv);
  Check(finished.status == 0, argv[0] + ": " + finished.err);
  return finished;
}

}  // namespace perigee::bench
