// perigee shell
#include <unistd.h>

#include <iostream>
#include <sstream>

#include "base/files.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/shell/statement.h"

namespace perigee {
namespace {

constexpr size_t kMaxScriptBytes = size_t{1} << 30;

void ReportFailure(const absl::Status& status, const std::string& place) {
  // A mistake in the statement has no facts to add.
  PrintError(WithContext(status, place.empty() ? "Error" : "Error at " + place),
             /*with_facts=*/!Is(status, shell::kStatementSyntax));
}

// Stops at the first failure. `name` is empty if lines need no naming.
bool RunScript(std::istream& stream, const std::string& name, shell::Session& session) {
  const bool piped = &stream == &std::cin && lseek(STDIN_FILENO, 0, SEEK_CUR) < 0;
  const std::unique_ptr<shell::Input> input = shell::ScriptInput(stream, /*live=*/piped);
  shell::Scanner in(*input, shell::FirstKeywords());
  while (!session.exiting && in.Begin()) {
    absl::Status status = shell::RunStatement(in, session);
    status.Update(FlushOutput());
    if (!status.ok()) {
      ReportFailure(status, name.empty() ? "" : fmt::format("{}:{}", name, in.statement_line()));
      return false;
    }
  }
  return true;
}

void RunInteractively(shell::Session& session) {
  const std::unique_ptr<shell::Input> input = shell::TerminalInput(
      [&](std::string_view before) { return shell::Completions(before, session); });
  shell::Scanner in(*input);
  while (!session.exiting) {
    if (in.Begin()) {
      const absl::Status status = shell::RunStatement(in, session);
      if (status.ok()) continue;
      const bool abandoned = Interrupted() && Is(status, shell::kStatementSyntax);
      if (!abandoned) ReportFailure(status, "");
    } else if (!Interrupted()) {
      return;
    }
    in.Recover();
  }
}

class ShellCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({
        {.name = "-c,--command",
         .value = "STATEMENT",
         .help = "Runs these statements, and exits",
         .set = Into(statements_),
         .repeated = true},
        {.name = "-f,--file",
         .value = "FILE",
         .help = "Runs this script, before any -c, and exits",
         .set = Into(files_),
         .repeated = true},
        {"--json", "", "Prints a JSON object for each row, in place of tables", Into(json_)},
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(Client client, connection_.Open());
    shell::Session session{.client = std::move(client), .json = json_};
    if (files_.empty() && statements_.empty()) {
      if (isatty(STDIN_FILENO) == 0) return RunScript(std::cin, "stdin", session) ? 0 : 1;
      PrintAside(fmt::format("Perigee at {}. Type help for the statements.\n",
                             ForTerminal(connection_.address())));
      RunInteractively(session);
    }
    for (const std::string& path : files_) {
      ASSIGN_OR_RETURN(const std::string text, ReadUserText(path, kMaxScriptBytes));
      std::istringstream stream(text);
      if (!RunScript(stream, path, session)) return 1;
    }
    for (const std::string& text : statements_) {
      std::istringstream stream(text);
      if (!RunScript(stream, "", session)) return 1;
    }
    return 0;
  }

 private:
  Connection connection_;
  std::vector<std::string> statements_;
  std::vector<std::string> files_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> MakeShellCommand() { return std::make_unique<ShellCommand>(); }

}  // namespace perigee
