// perigee run
#include <filesystem>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/messages.h"
#include "cli/module_files.h"
#include "cli/native_modules.h"
#include "cli/print.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "registry/modules.h"

namespace perigee {
namespace {

// JSON, or else a string. Broken JSON and integers that are too large are errors, not strings.
absl::StatusOr<Value> ParseArgument(const std::string& text) {
  absl::StatusOr<Value> value = ParseJson(text);
  const std::string digits = text.substr(text.starts_with('-') ? 1 : 0);
  const bool integer = digits.find_first_of("123456789") == 0 &&
                       digits.find_first_not_of("0123456789") == std::string::npos;
  if (value.ok() || integer || text.find_first_of("[{\"") == 0) return value;
  return Value::String(text);
}

// As a diff does: "-" for what a bin was, "+" for what it is.
std::string FormatChanges(MapView before, MapView after) {
  std::map<std::string_view, std::string> changes;
  const auto add = [&](char sign, MapView these, MapView those) {
    for (const auto& [name, value] : these) {
      if (those[name.as_string()] == value) continue;
      changes[name.as_string()] += LinesForTerminal(
          fmt::format("{} {}: {}", sign, ForTerminal(name.as_string()), ToJson(value)), "  ");
    }
  };
  add('-', before, after);
  add('+', after, before);
  std::string text;
  for (const auto& [name, lines] : changes) text += lines;
  return text;
}

class RunCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {
        {.name = "FILE",
         .help = "A module, which may require those beside it",
         .set = Into(path_),
         .required = true},
        {.name = "FUNCTION",
         .help = "One of its functions",
         .set = Into(function_),
         .required = true},
        {.name = "ARG",
         .help = "The arguments after the record: JSON, or else strings",
         .set =
             [this](const std::string& text) {
               ASSIGN_OR_RETURN(args_.emplace_back(), ParseArgument(text));
               return absl::OkStatus();
             },
         .repeated = true},
        {"--record", "JSON", "The record's bins (default: there is no record)",
         [this](const std::string& text) {
           ASSIGN_OR_RETURN(bins_, ParseJson(text));
           if (bins_.view().is(Type::kMap)) return absl::OkStatus();
           return Error(kInvalidValue, "the bins must be a JSON object");
         }},
        {"--key", "KEY", "The record's key (default: k)",
         [this](const std::string& text) {
           ASSIGN_OR_RETURN(key_, ParseArgument(text));
           return CheckKey(key_);
         }},
        NativeModuleFlag(),
    };
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const Client client, connection_.Open());
    const absl::Status status = RunOn(client);
    if (status.ok()) return 0;
    PrintError(WithContext(status, "Error"), /*with_facts=*/true);
    // Each was left out after those that it requires.
    std::string messages(MessageOf(status));
    for (const auto& [name, failure] : std::views::reverse(left_out_)) {
      if (messages.find(Quote(name)) == std::string::npos) continue;
      PrintError(WithContext(failure, Quote(name) + " does not load"), /*with_facts=*/true);
      messages += MessageOf(failure);
    }
    return 1;
  }

 private:
  // The module first, then those beside it that can be read.
  absl::StatusOr<std::vector<ModuleSource>> ReadWithNeighbours() {
    std::vector<ModuleSource> modules;
    ASSIGN_OR_RETURN(modules.emplace_back(), ReadModuleFile(path_));
    const std::filesystem::path directory = std::filesystem::path(path_).parent_path();
    std::set<std::string> names = {modules[0].name};
    for (const std::string& path :
         ModulePathsIn(directory.empty() ? "." : directory).value_or(std::vector<std::string>())) {
      absl::StatusOr<ModuleSource> module = ReadModuleFile(path);
      if (!module.ok()) {
        left_out_.emplace_back(std::filesystem::path(path).stem(), module.status());
      } else if (ModuleName(module->name).ok() && names.insert(module->name).second) {
        modules.push_back(*std::move(module));
      }
    }
    return modules;
  }

  // Returns the module's name. A broken neighbour stops only what requires it.
  absl::StatusOr<std::string> Register(const Client& client) {
    ASSIGN_OR_RETURN(std::vector<ModuleSource> modules, ReadWithNeighbours());
    while (true) {
      const auto registered = RegisterModules(client, modules);
      if (registered.ok()) {
        PrintWarnings(modules[0], registered->front());
        return registered->front().name();
      }
      std::map<std::string, std::string> facts = FactsOf(registered.status());
      const std::string broken = facts[facts.contains("loading") ? "loading" : "module"];
      const auto neighbour = std::ranges::find(modules, broken, &ModuleSource::name);
      if (neighbour == modules.begin() || neighbour == modules.end()) return registered.status();
      left_out_.emplace_back(broken, registered.status());
      modules.erase(neighbour);
    }
  }

  absl::Status RunOn(const Client& client) {
    ASSIGN_OR_RETURN(const std::string module, Register(client));
    const SetName set{"test", "demo"};
    const MapView before = bins_.view().is_nil() ? MapView() : bins_.view().as_map();
    if (!before.empty()) {
      auto put = RequestFor<v1::PutRequest>(set);
      WriteKey(key_, *put.mutable_record()->mutable_key());
      WriteBins(before, v1::FORMAT_MSGPACK, *put.mutable_record());
      RETURN_IF_ERROR(
          WithContext(client.Call<v1::RecordResult>("Records.Put", put).status(), "--record"));
    }

    auto apply = RequestFor<v1::ApplyRequest>(set, key_);
    apply.set_function(module + "." + Printable(function_, function_.size()));
    for (const Value& arg : args_) WriteValue(arg, v1::FORMAT_MSGPACK, *apply.add_args());
    apply.mutable_options()->set_log(true);
    apply.mutable_options()->set_dry_run(true);  // So that the reply has the new bins.
    apply.mutable_options()->set_format(v1::FORMAT_MSGPACK);
    ASSIGN_OR_RETURN(const auto reply, client.Call<v1::ApplyResult>("Executor.Apply", apply));
    return Show(reply, before);
  }

  static absl::Status Show(const v1::ApplyResult& reply, MapView before) {
    for (const v1::LogLine& line : reply.log()) {
      Print(LinesForTerminal(line.level() + ": " + line.text()));
    }
    ASSIGN_OR_RETURN(const Value result, FromWire(reply.result()));
    Print(LinesForTerminal("result: " + ToJson(result)));
    if (reply.write() == v1::WRITE_UNSPECIFIED) {
      Print("record: not written\n");
    } else if (reply.write() == v1::WRITE_DELETED) {
      Print("record: deleted\n" + FormatChanges(before, {}));
    } else {
      ASSIGN_OR_RETURN(const Value after, BinsOf(reply.record()));
      Print(fmt::format("record: {}{}\n{}",
                        reply.write() == v1::WRITE_CREATED ? "created" : "updated",
                        reply.ttl() < 0 ? "" : fmt::format(", expires in {} s", reply.ttl()),
                        FormatChanges(before, after.view().as_map())));
    }
    return absl::OkStatus();
  }

  Connection connection_{ServerOptions()};
  std::string path_;
  std::string function_;
  std::vector<Value> args_;
  Value bins_;
  Value key_ = Value::String("k");

  std::vector<std::pair<std::string, absl::Status>> left_out_;  // Neighbours, by name.
};

}  // namespace

std::unique_ptr<Command> MakeRunCommand() { return std::make_unique<RunCommand>(); }

}  // namespace perigee
