#include "bench/measure.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <future>
#include <thread>
#include <utility>

#include "bench/data.h"

namespace perigee::bench {
namespace {

void PinToCores(size_t first, size_t count) {
  static const std::vector<int> kCores = [] {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<int> cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &allowed)) cores.push_back(core);
    }
    if (cores.size() < 2) throw std::runtime_error("the benchmark needs two cores");
    return cores;
  }();
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (size_t i = first; i < first + count; ++i) CPU_SET(kCores[i], &chosen);
  sched_setaffinity(0, sizeof chosen, &chosen);
}

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double CpuSecondsOnceIdle(pid_t pid) {
  constexpr double kIdleSeconds = 0.005;
  double now = CpuSeconds(pid);
  for (double before = 0; now - before > kIdleSeconds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    before = std::exchange(now, CpuSeconds(pid));
  }
  return now;
}

double MicrosPerRecord(const Run& run, Cost cost) {
  return 1e6 * (cost == Cost::kServerCpu ? run.cpu_seconds : run.seconds) /
         static_cast<double>(run.records);
}

void Print(std::string_view name, Run run, Cost cost) {
  std::ranges::sort(run.latencies);
  const auto millis = [&](size_t percent) {
    return 1e3 * run.latencies.at(run.latencies.size() * percent / 100);
  };
  const bool also_cpu = cost == Cost::kWallTime && run.cpu_seconds > 0;
  fmt::print(
      "  {:<22} {:>9.0f} records/s  p50 {:>8.2f} ms  p99 {:>8.2f} ms  {:>7.2f} µs {}/record{}\n",
      name, static_cast<double>(run.records) / run.seconds, millis(50), millis(99),
      MicrosPerRecord(run, cost), cost == Cost::kServerCpu ? "CPU" : "wall",
      also_cpu ? fmt::format("  {:.2f} cores busy", run.cpu_seconds / run.seconds) : "");
}

}  // namespace

void PinLoad() { PinToCores(1, 1); }

OnServerCore::OnServerCore(int cores) { PinToCores(0, cores); }

Finished RunOnServerCore(const std::vector<std::string>& argv) {
  Process process = [&] {
    const OnServerCore pinned;
    return Process({argv});
  }();
  return process.Wait();
}

std::unique_ptr<Process> StartOwnPeer(const std::string& flag) {
  const OnServerCore pinned;
  return std::make_unique<Process>(
      Invocation{{std::filesystem::read_symlink("/proc/self/exe"), flag}});
}

std::optional<double> CpuSecondsIfRunning(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return {};
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double CpuSeconds(pid_t pid) {
  if (const std::optional<double> seconds = CpuSecondsIfRunning(pid)) return *seconds;
  throw std::runtime_error("a server has ended");
}

double EndedChildrenCpuSeconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

Run Timed(const std::vector<pid_t>& servers, const std::function<void(Run&)>& work) {
  Run run;
  for (const pid_t server : servers) run.cpu_seconds -= CpuSeconds(server);
  const Clock::time_point start = Clock::now();
  work(run);
  run.seconds = SecondsSince(start);
  for (const pid_t server : servers) run.cpu_seconds += CpuSecondsOnceIdle(server);
  if (run.latencies.empty()) run.latencies.push_back(run.seconds);
  return run;
}

Run RunClients(const std::vector<pid_t>& servers, const std::vector<Request>& clients) {
  return Timed(servers, [&](Run& total) {
    const Clock::time_point end = Clock::now() + kRunTime;
    std::vector<std::future<Run>> parts;
    parts.reserve(clients.size());
    for (const Request& request : clients) {
      parts.push_back(std::async(std::launch::async, [&request, end] {
        Run part;
        for (Clock::time_point start = Clock::now(); start < end; start = Clock::now()) {
          part.records += request();
          part.latencies.push_back(SecondsSince(start));
        }
        return part;
      }));
    }
    for (std::future<Run>& future : parts) {
      const Run part = future.get();
      total.records += part.records;
      total.latencies.insert(total.latencies.end(), part.latencies.begin(), part.latencies.end());
    }
  });
}

Contestant ClientsContestant(std::string name, std::vector<pid_t> servers,
                             std::vector<Request> clients, std::shared_ptr<Tally> tally) {
  return {std::move(name),
          [servers = std::move(servers), clients = std::move(clients), tally = std::move(tally)] {
            Run run = RunClients(servers, clients);
            if (tally) tally->Verify();
            return run;
          }};
}

void Compare(std::string_view workload, const std::vector<Contestant>& contestants, Cost cost) {
  std::vector<std::vector<Run>> runs(contestants.size());
  for (const Contestant& contestant : contestants) contestant.run();
  for (int round = 0; round < 3; ++round) {
    for (size_t i = 0; i < contestants.size(); ++i) runs[i].push_back(contestants[i].run());
  }
  std::vector<double> costs;
  for (size_t i = 0; i < contestants.size(); ++i) {
    std::ranges::sort(runs[i], {}, [cost](const Run& run) { return MicrosPerRecord(run, cost); });
    Print(contestants[i].name, runs[i][1], cost);
    costs.push_back(MicrosPerRecord(runs[i][1], cost));
  }
  fmt::print("{} ratio={:.2f}\n", workload,
             *std::min_element(costs.begin() + 1, costs.end()) / costs[0]);
  std::fflush(stdout);
}

}  // namespace perigee::bench
