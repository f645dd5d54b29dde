// Parses the command line and runs a subcommand.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>

#include "base/error.h"
#include "cli/command.h"
#include "cli/print.h"

namespace perigee {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

// CLI11 takes "[a,b]" for two values, which would break JSON arrays. No real argument holds a NUL,
// so one at the end protects it.
constexpr char kShield = '\0';

std::string LongName(const Flag& flag) { return flag.name.substr(flag.name.rfind(',') + 1); }

std::string VariableOf(const Flag& flag) {
  return "PERIGEE_" +
         absl::AsciiStrToUpper(absl::StrReplaceAll(LongName(flag).substr(2), {{"-", "_"}}));
}

void Declare(const Flag& flag, CLI::App& parser) {
  const std::string help =
      flag.environment ? fmt::format("{} [{}]", flag.help, VariableOf(flag)) : flag.help;
  const bool positional = !flag.name.starts_with('-');
  if (!positional && flag.value.empty()) {
    parser.add_flag(flag.name, help)->disable_flag_override();
    return;
  }
  parser.add_option(flag.name, CLI::callback_t(), help)
      ->type_name(flag.value)
      ->required(flag.required)
      ->allow_extra_args(flag.repeated && positional)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

absl::Status Assign(const Flag& flag, const CLI::App& parser) {
  std::string origin = LongName(flag);
  std::vector<std::string> values = parser.get_option(origin)->results();
  if (values.empty() && flag.environment) {
    origin = VariableOf(flag);
    const char* text = std::getenv(origin.c_str());
    if (text == nullptr || *text == '\0') return absl::OkStatus();
    if (flag.repeated) {
      values = absl::StrSplit(text, ',', absl::SkipEmpty());
    } else {
      values = {text};
    }
  }
  for (std::string& value : values) {
    if (value.ends_with(kShield)) value.pop_back();
    RETURN_IF_ERROR(WithContext(flag.set(value), origin));
  }
  return absl::OkStatus();
}

int Fail(const absl::Status& status, int exit_status) {
  PrintError(WithContext(status, "perigee"), /*with_facts=*/false);
  return exit_status;
}

int Run(Command& command, const CLI::App& parser) {
  for (const Flag& flag : command.Flags()) {
    if (const absl::Status status = Assign(flag, parser); !status.ok()) {
      return Fail(status, kExitUsage);
    }
  }
  const absl::StatusOr<int> outcome = command.Run();
  if (!outcome.ok()) return Fail(outcome.status(), kExitFailure);
  const absl::Status flushed = FlushOutput();
  return flushed.ok() ? *outcome : Fail(flushed, kExitFailure);
}

int Main(int argc, char** argv) {
  CLI::App app("Runs Lua functions on records.", "perigee");
  app.set_version_flag("--version", "perigee " PERIGEE_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  for (const Subcommand& subcommand : Subcommands()) {
    CLI::App* parser = app.add_subcommand(subcommand.name, subcommand.help);
    for (const Flag& flag : subcommand.make()->Flags()) Declare(flag, *parser);
  }

  std::vector<std::string> reversed;
  for (int i = argc - 1; i > 0; --i) {
    std::string& argument = reversed.emplace_back(argv[i]);
    if (argument.starts_with('[') && argument.ends_with(']')) argument += kShield;
  }
  try {
    app.parse(reversed);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }

  for (const Subcommand& subcommand : Subcommands()) {
    const CLI::App* parser = app.get_subcommand(subcommand.name);
    if (parser->parsed()) return Run(*subcommand.make(), *parser);
  }
  fmt::print(stderr, "{}", app.help());
  return kExitUsage;
}

}  // namespace
}  // namespace perigee

int main(int argc, char** argv) { return perigee::Main(argc, argv); }
