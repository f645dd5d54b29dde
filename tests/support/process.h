// Running the real `perigee` and other programs. Whatever goes wrong in here throws.
//
// A suite that uses the binary needs add_dependencies(NAME_test perigee).
#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perigee {

// A new directory, which is removed with all that is in it.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  const std::string& path() const { return path_; }
  // Makes any directories on the way, and returns the file's path.
  std::string Write(const std::string& name, std::string_view content) const;
  std::string Read(const std::string& name) const;

 private:
  std::string path_;
};

struct Invocation {
  // "perigee" is the binary beside the test's own. Any other program is looked for on PATH.
  std::vector<std::string> argv;
  std::string input;
  // NAME=VALUE. No PERIGEE_* variable is inherited.
  std::vector<std::string> environment;
};

struct Finished {
  int status = 0;  // 128 + N after signal N.
  std::string out;
  std::string err;
};

// It is killed when this object is destroyed, or when the thread that started it ends.
class Process {
 public:
  explicit Process(const Invocation& invocation);
  ~Process();

  pid_t pid() const { return pid_; }
  // What it has written so far.
  std::string out() const { return files_.Read("out"); }
  std::string err() const { return files_.Read("err"); }

  // Waits for `text` in either output, and returns the rest of its line.
  std::string Await(std::string_view text);
  Finished Wait();
  Finished Stop(int signal = SIGTERM);

 private:
  bool Ended();

  Scratch files_;
  pid_t pid_;
  std::optional<int> status_;
};

std::string PerigeeProgram();
Finished RunProgram(const Invocation& invocation);
Finished RunPerigee(std::vector<std::string> args, std::string input = "");
bool IsOnPath(const std::string& program);

// `perigee serve` on a free port. Unless `flags` say otherwise, its store is `file:` in a scratch
// directory, and it has no configuration. `program` is what comes before `serve`.
class ServerProcess {
 public:
  explicit ServerProcess(std::vector<std::string> flags = {},
                         std::vector<std::string> environment = {},
                         std::vector<std::string> program = {"perigee"});

  // After Stop: the same store and flags, on another port.
  void Start();
  Finished Stop(int signal = SIGTERM) { return process_->Stop(signal); }

  const std::string& address() const { return address_; }
  std::string data_directory() const { return scratch_.path() + "/data"; }
  Process& process() { return *process_; }

  // The sum of the metric's series. It needs --metrics-listen.
  size_t Metric(const std::string& name) const;

  // Runs a script in `perigee shell`.
  Finished Shell(std::string script, std::vector<std::string> flags = {}) const;

 private:
  Scratch scratch_;
  Invocation invocation_;
  std::unique_ptr<Process> process_;
  std::string address_;
};

}  // namespace perigee
