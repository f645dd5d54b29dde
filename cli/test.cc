// perigee test
#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "base/files.h"
#include "base/text.h"
#include "cli/cases/runner.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/native_modules.h"
#include "cli/print.h"

namespace perigee {
namespace {

constexpr size_t kMaxCaseFileBytes = size_t{1} << 30;
constexpr int64_t kCaseDefaultTtl = 30 * 24 * 60 * 60;

class TestCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({
        {.name = "FILE",
         .help = "Case files, with one JSON object a line",
         .set = Into(paths_),
         .repeated = true,
         .required = true},
        {"--filter", "TEXT", "Runs only the cases whose id contains this", Into(filter_)},
        {"--watch", "", "Runs again when a case file or its Lua changes", Into(watch_)},
        NativeModuleFlag(),
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const Client client, connection_.Open());
    // So that a server is cleaned up, also if the reader of the output goes away.
    CatchInterrupts({SIGINT, SIGTERM, SIGHUP, SIGPIPE});
    while (true) {
      CaseRunner runner(client);
      absl::Status status = RunFiles(runner);
      status.Update(WithContext(runner.CleanUp(), "cannot clean up"));
      if (status.ok()) Print(fmt::format("{} passed, {} failed\n", passed_, failed_));
      if (!watch_ || Interrupted()) {
        RETURN_IF_ERROR(status);
        return failed_ == 0 ? 0 : 1;
      }
      if (!status.ok()) PrintError(status, /*with_facts=*/false);
      if (!AwaitChange()) return 0;
    }
  }

 private:
  using Stamp = std::pair<std::filesystem::file_time_type, uintmax_t>;

  static Stamp StampOf(const std::string& path) {
    std::error_code missing;
    return {std::filesystem::last_write_time(path, missing),
            std::filesystem::file_size(path, missing)};
  }

  // False after Ctrl-C.
  bool AwaitChange() const {
    PrintAside("Waiting for changes. Ctrl-C stops.\n");
    for (bool changed = false; !Interrupted();) {
      // One more wait after a change lets an editor finish saving.
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      if (changed) return true;
      for (const auto& [path, stamp] : watched_) changed |= StampOf(path) != stamp;
    }
    return false;
  }

  absl::Status RunFiles(CaseRunner& runner) {
    passed_ = failed_ = 0;
    watched_.clear();
    for (const std::string& path : paths_) watched_.emplace(path, StampOf(path));
    for (const std::string& path : paths_) RETURN_IF_ERROR(RunFile(path, runner));
    if (passed_ + failed_ > 0) return absl::OkStatus();
    if (filter_.empty()) return Error(kInvalidCase, "there are no cases");
    return Error(kInvalidCase, "no case has an id that contains {}", Quote(filter_));
  }

  absl::Status RunFile(const std::string& path, CaseRunner& runner) {
    ASSIGN_OR_RETURN(const std::string text, ReadUserText(path, kMaxCaseFileBytes));
    const std::string directory = std::filesystem::path(path).parent_path();
    int number = 0;
    for (std::string_view line : LinesOf(text)) {
      ++number;
      line = WithoutBom(line);
      if (line.find_first_not_of(" \t") == line.npos) continue;
      if (Interrupted()) return Error(kCancelled, "interrupted");
      if (line.starts_with('[') || line == "{") {
        return Error(kInvalidCase, "{}:{}: write each case on one line, and no array around them",
                     path, number);
      }

      std::set<std::string> files;
      const absl::StatusOr<Case> test = ParseCase(line, directory, files);
      for (const std::string& file : files) watched_.emplace(file, StampOf(file));
      std::string report = LinesForTerminal(MessageOf(test.status()), "  ");
      if (test.ok()) {
        if (test->id.find(filter_) == std::string::npos) continue;
        ASSIGN_OR_RETURN(report, runner.Run(*test));
      }
      ++(report.empty() ? passed_ : failed_);
      if (report.empty()) continue;
      const std::string id = test.ok() && !test->id.empty() ? ": " + test->id : "";
      Print(LinesForTerminal(fmt::format("FAIL {}:{}{}", path, number, id)) + report);
      RETURN_IF_ERROR(FlushOutput());
    }
    return absl::OkStatus();
  }

  Connection connection_{ServerOptions{.namespaces = {{"test", kCaseDefaultTtl}}}};
  std::vector<std::string> paths_;
  std::string filter_;
  bool watch_ = false;

  int passed_ = 0;
  int failed_ = 0;
  std::map<std::string, Stamp> watched_;  // As each file was when it was read.
};

}  // namespace

std::unique_ptr<Command> MakeTestCommand() { return std::make_unique<TestCommand>(); }

}  // namespace perigee
