// Runs the commands in the documentation against a real server.
//
//   ```console     "$ " begins a command and "perigee> " a statement; the rest is what they print.
//                  Space does not count there, and "..." stands for any text.
//   ```sql         A script for the shell, which must succeed.
//   ```sh          Those of its commands that are clients must succeed.
//   ```X title=F   Saved as the file F.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <re2/re2.h>

#include <filesystem>
#include <map>
#include <set>

#include "base/files.h"
#include "tests/support/process.h"

namespace perigee {
namespace {

namespace fs = std::filesystem;

struct PageStep {
  int line;
  std::string command;  // For bash.
  std::string input;
  std::optional<std::string> shown;
};

bool IsUnfinished(const std::string& command) {
  return command.ends_with("\\\n") || command.ends_with("|\n") ||
         std::ranges::count(command, '\'') % 2 == 1;
}

bool IsClient(std::string_view command) {
  if (command.starts_with("build/")) command.remove_prefix(6);
  return command.starts_with("grpcurl ") ||
         (command.starts_with("perigee ") && !command.starts_with("perigee serve"));
}

std::vector<PageStep> StepsOf(const std::string& page) {
  std::vector<PageStep> steps;
  std::optional<std::string> block;  // What follows the fence that opened it.
  bool whole = false;                // The block is one step's input.
  bool open = false;                 // The last step's command goes on.
  int number = 0;
  for (const std::string_view view : LinesOf(page)) {
    const std::string line = std::string(view) + "\n";
    ++number;
    if (line.starts_with("```")) {
      block = block ? std::nullopt : std::optional(std::string(view.substr(3)));
      const size_t title = view.find(" title=");
      whole = block == "sql" || title != view.npos;
      if (block == "sql") steps.push_back({number, "perigee shell"});
      if (title != view.npos) steps.push_back({number, "cat >" + line.substr(title + 7)});
    } else if (whole) {
      steps.back().input += line;
    } else if (open) {
      open = IsUnfinished(steps.back().command += line);
    } else if (block == "sh" && IsClient(line)) {
      open = IsUnfinished(steps.emplace_back(PageStep{number, line}).command);
    } else if (block == "console" && line.starts_with("$ ")) {
      open = IsUnfinished(steps.emplace_back(PageStep{number, line.substr(2), "", ""}).command);
    } else if (block == "console" && line.starts_with("perigee> ")) {
      steps.push_back({number, "perigee shell", line.substr(9), ""});
    } else if (block == "console") {
      steps.at(steps.size() - 1).shown.value() += line;
    }
  }
  return steps;
}

bool PrintsAsShown(std::string printed, std::string shown) {
  std::erase_if(printed, absl::ascii_isspace);
  std::erase_if(shown, absl::ascii_isspace);
  // The marks tie the first and the last part to the ends.
  printed = '\1' + printed + '\2';
  size_t at = 0;
  for (const absl::string_view part : absl::StrSplit('\1' + shown + '\2', "...")) {
    at = printed.find(std::string(part), at);
    if (at == std::string::npos) return false;
    at += part.size();
  }
  return true;
}

std::string ReadPageText(const std::string& path) { return ReadUserText(path, 1 << 20).value(); }

// In a directory that looks like the project's root, with a server as `./dev run` starts it.
// Returns all that was printed.
std::string RunPage(const std::string& path) {
  const ServerProcess server({"--register", "examples"});
  const Scratch root;
  const fs::path here(root.path());
  root.Write("build/variables", "");
  fs::create_symlink(fs::read_symlink("/proc/self/exe").parent_path() / "perigee",
                     here / "build/perigee");
  for (const char* name : {"examples", "proto"})
    fs::create_symlink(fs::absolute(name), here / name);

  const std::vector<PageStep> steps = StepsOf(ReadPageText(path));
  EXPECT_FALSE(steps.empty()) << path;
  std::string printed;
  for (const PageStep& step : steps) {
    const std::string script =
        "cd \"$0\"; set -a -o pipefail; PATH=$0/build:$PATH; . build/variables; exec 2>&1\n"
        "trap 'unset PERIGEE_ADDR; export -p >\"$0/build/variables\"' EXIT\n" +
        absl::StrReplaceAll(step.command, {{"127.0.0.1:50051", server.address()}});
    // The variable stands in for the default address, which these two do not have.
    const bool local = step.command.find("perigee test") != std::string::npos ||
                       step.command.find("perigee transform") != std::string::npos;
    const Finished run = RunProgram({{"bash", "-c", script, root.path()},
                                     step.input,
                                     {"PERIGEE_ADDR=" + (local ? "" : server.address())}});
    const std::string shown = step.shown.value_or("...");
    const bool shows_failure = testing::Matches(testing::ContainsRegex("Error|ERROR|FAIL "))(shown);
    if (!PrintsAsShown(run.out, shown) || (run.status != 0) != shows_failure) {
      ADD_FAILURE_AT(path.c_str(), step.line)
          << step.command << step.input << "exited with " << run.status << " and printed\n"
          << run.out << run.err << "but the page shows\n"
          << shown;
    }
    printed += run.out;
  }
  return printed;
}

TEST(Docs, OutputIsComparedWhole) {
  EXPECT_TRUE(PrintsAsShown("{\n  \"a\": 1, \"b\": 2\n}", "{\"a\": 1, ...}"));
  for (const char* shown : {"", "a b", "b c", "a ... b", "... c ... a ..."}) {
    EXPECT_FALSE(PrintsAsShown("a b c", shown)) << shown;
  }
}

TEST(Docs, TheReadmeRuns) {
  if (!IsOnPath("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  EXPECT_THAT(RunPage("README.md"), testing::HasSubstr("\"I like the beat\""));
}

TEST(Docs, TheTutorialRuns) {
  if (!IsOnPath("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  RunPage("docs/tutorial.md");
}

TEST(Docs, TheApiPageRuns) {
  if (!IsOnPath("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  RunPage("docs/api.md");
}

TEST(Docs, TheApiPageCallsEveryRpc) {
  std::set<std::string> words;
  for (const PageStep& step : StepsOf(ReadPageText("docs/api.md"))) {
    for (const absl::string_view word : absl::StrSplit(step.command, absl::ByAnyChar(" \n"))) {
      words.emplace(word);
    }
  }
  int rpcs = 0;
  const std::vector<std::string> protos = FilesIn("proto/perigee/v1", ".proto").value();
  for (const std::string& path : protos) {
    const std::string text = ReadPageText(path);
    std::string service;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      const std::vector<std::string> parts =
          absl::StrSplit(line, absl::ByAnyChar(" ("), absl::SkipEmpty());
      if (parts.size() < 2) continue;
      if (parts[0] == "service") service = "perigee.v1." + parts[1];
      if (parts[0] != "rpc") continue;
      EXPECT_TRUE(words.contains(service + "/" + parts[1])) << service << "/" << parts[1];
      ++rpcs;
    }
  }
  EXPECT_GT(rpcs, 0);
}

TEST(Docs, TheConfigurationPageHasJustTheServersFlagsAndVariables) {
  const auto found_in = [](const std::string& text, const RE2& flag_and_variable) {
    std::map<std::string, std::string> variables;
    re2::StringPiece rest(text);
    for (std::string flag, variable;
         RE2::FindAndConsume(&rest, flag_and_variable, &flag, &variable);) {
      variables[flag] = variable;
    }
    return variables;
  };
  const auto offered =
      found_in(RunPerigee({"serve", "--help"}).out, R"((?s)\n +(--[a-z-]+)\s.*?\[(PERIGEE_\w+)\])");
  EXPECT_GT(offered.size(), 30U);
  EXPECT_EQ(found_in(ReadPageText("docs/configuration.md"),
                     R"(\n\| `(--[a-z-]+)[^`]*` \| `(PERIGEE_\w+)`)"),
            offered);
}

TEST(Docs, TheAuthoringPageRuns) { RunPage("docs/authoring.md"); }

TEST(Docs, TheFunctionsPageRuns) {
  if (!IsOnPath("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  EXPECT_THAT(RunPage("docs/functions.md"), testing::HasSubstr("150"));
}

TEST(Docs, TheTransformsPageRuns) {
  if (!IsOnPath("grpcurl")) GTEST_SKIP() << "grpcurl is not installed";
  EXPECT_THAT(RunPage("docs/transforms.md"), testing::HasSubstr("A1"));
}

TEST(Docs, ThePackagesPageRuns) { RunPage("docs/packages.md"); }

TEST(Docs, ThePythonClientRuns) { RunPage("examples/clients/python/README.md"); }

TEST(Docs, TheNodeClientRuns) {
  if (!IsOnPath("node") || !IsOnPath("npm")) GTEST_SKIP() << "node or npm is not installed";
  if (std::getenv("NODE_PATH") == nullptr) GTEST_SKIP() << "./dev test installs its packages";
  RunPage("examples/clients/node/README.md");
}

}  // namespace
}  // namespace perigee
