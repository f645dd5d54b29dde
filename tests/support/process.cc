#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "tests/support/eventually.h"

namespace perigee {
namespace {

std::vector<char*> NullTerminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

}  // namespace

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "perigee-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::Write(const std::string& name, std::string_view content) const {
  const std::filesystem::path file = std::filesystem::path(path_) / name;
  std::filesystem::create_directories(file.parent_path());
  if (!(std::ofstream(file, std::ios::binary) << content << std::flush)) {
    throw std::runtime_error("cannot write " + file.string());
  }
  return file;
}

std::string Scratch::Read(const std::string& name) const {
  std::ifstream file(path_ + "/" + name, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + name);
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

Process::Process(const Invocation& invocation) {
  std::vector<std::string> args = invocation.argv;
  if (args.at(0) == "perigee") args[0] = PerigeeProgram();
  std::vector<std::string> variables = invocation.environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("PERIGEE_")) variables.emplace_back(*variable);
  }
  const std::vector<char*> argv = NullTerminated(args);
  const std::vector<char*> envp = NullTerminated(variables);
  const std::string streams[] = {files_.Write("in", invocation.input), files_.Write("out", ""),
                                 files_.Write("err", "")};

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot start " + args[0]);
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int fd = 0; fd < 3; ++fd) {
    dup2(open(streams[fd].c_str(), (fd == 0 ? O_RDONLY : O_WRONLY) | O_CLOEXEC), fd);
  }
  execvpe(argv[0], argv.data(), envp.data());
  _exit(127);
}

Process::~Process() {
  if (Ended()) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::Ended() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_.has_value();
}

std::string Process::Await(std::string_view text) {
  std::optional<std::string> rest;
  Eventually([&] {
    const bool ended = Ended();
    for (const std::string& output : {out(), err()}) {
      const size_t at = output.find(text);
      const size_t end = output.find('\n', at);
      if (end != output.npos) rest = output.substr(at, end - at).erase(0, text.size());
    }
    return rest || ended;
  });
  if (!rest) throw std::runtime_error("no '" + std::string(text) + "' in:\n" + out() + err());
  return *rest;
}

Finished Process::Wait() {
  if (!Eventually([&] { return Ended(); })) throw std::runtime_error("it hangs:\n" + err());
  return {*status_, out(), err()};
}

Finished Process::Stop(int signal) {
  if (!Ended()) kill(pid_, signal);
  return Wait();
}

std::string PerigeeProgram() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("perigee");
}

Finished RunProgram(const Invocation& invocation) { return Process(invocation).Wait(); }

Finished RunPerigee(std::vector<std::string> args, std::string input) {
  args.insert(args.begin(), "perigee");
  return RunProgram({std::move(args), std::move(input)});
}

bool IsOnPath(const std::string& program) {
  return RunProgram({{"sh", "-c", R"(command -v "$0")", program}}).status == 0;
}

ServerProcess::ServerProcess(std::vector<std::string> flags, std::vector<std::string> environment,
                             std::vector<std::string> program)
    : invocation_{.argv = std::move(flags), .environment = std::move(environment)} {
  program.emplace_back("serve");
  invocation_.argv.insert(invocation_.argv.begin(), program.begin(), program.end());
  // As variables, which yield to flags and to the variables before them.
  invocation_.environment.insert(
      invocation_.environment.end(),
      {"PERIGEE_LISTEN=127.0.0.1:0", "PERIGEE_STORE=file:" + data_directory(),
       "PERIGEE_CONFIG_DIR=" + scratch_.path() + "/etc"});
  Start();
}

void ServerProcess::Start() {
  process_ = std::make_unique<Process>(invocation_);
  address_ = process_->Await("listening on ");
}

size_t ServerProcess::Metric(const std::string& name) const {
  const std::string url = "http://" + process_->Await("metrics on ") + "/metrics";
  std::istringstream lines(RunProgram({{"curl", "-sS", "--noproxy", "*", url}}).out);
  double sum = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.substr(0, line.find_first_of("{ ")) != name) continue;
    sum += std::stod(line.substr(line.rfind(' ')));
  }
  return static_cast<size_t>(sum);
}

Finished ServerProcess::Shell(std::string script, std::vector<std::string> flags) const {
  flags.insert(flags.begin(), {"shell", "--addr", address_});
  return RunPerigee(std::move(flags), std::move(script));
}

}  // namespace perigee
