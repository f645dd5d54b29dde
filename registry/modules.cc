#include "registry/modules.h"

#include <map>
#include <ranges>

#include "base/text.h"
#include "record/value_writer.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"

namespace perigee {
namespace {

Value ModuleBody(std::string_view source, const std::vector<std::string>& functions) {
  ValueWriter body;
  body.BeginMap();
  body.String("functions");
  body.BeginList();
  for (const std::string& function : functions) body.String(function);
  body.EndList();
  body.String("source");
  body.String(source);
  body.EndMap();
  return Value(body.view());
}

// Loads modules as if they were live, in a state of the registry that need not exist yet.
class Trial {
 public:
  struct Outcome {
    std::vector<std::string> functions;
    std::vector<lua::Warning> warnings;
  };

  Trial(Definitions live, const Limits& limits, const Cancellation& cancellation)
      : finder_(Snapshot(std::move(live)).finder()), limits_(limits), cancellation_(cancellation) {}

  // Adds the modules that it asked for to `required`.
  absl::StatusOr<Outcome> Load(std::string_view name, std::vector<std::string>& required) const {
    lua::Program program(finder_(name), [&](std::string_view other) {
      std::shared_ptr<const lua::Module> found = finder_(other);
      if (found != nullptr) required.emplace_back(other);
      return found;
    });
    Watch watch(limits_, cancellation_);
    absl::StatusOr<std::vector<std::string>> functions = program.Load(watch);
    if (!functions.ok()) {
      if (FactsOf(functions.status())["module"] == name) return functions.status();
      return WithFact(functions.status(), "loading", name);
    }
    watch.NextRecord();
    absl::StatusOr<std::vector<lua::Warning>> warnings = program.Check(watch);
    RETURN_IF_ERROR(cancellation_.status());
    if (warnings.ok()) return Outcome{*std::move(functions), *std::move(warnings)};
    return Outcome{
        *std::move(functions),
        {{1, fmt::format("not checked for mistakes: {}", MessageOf(warnings.status()))}}};
  }

 private:
  const lua::ModuleFinder finder_;
  const Limits& limits_;
  const Cancellation& cancellation_;
};

// Each module's place among those given. In order of name, in which Definitions takes them fastest.
using ModulePlaces = std::map<std::string_view, size_t>;

absl::StatusOr<ModulePlaces> CheckModules(std::span<const ModuleText> modules) {
  if (modules.size() > kMaxModulesAtOnce) {
    return Error(kLimitExceeded, "{} modules are registered at once; the limit is {}",
                 modules.size(), kMaxModulesAtOnce);
  }
  ModulePlaces places;
  for (const auto& [name, source] : modules) {
    if (source.size() > kMaxModuleBytes) {
      return WithFact(Error(kLimitExceeded, "module {} has {} bytes; the limit is {}", Quote(name),
                            source.size(), kMaxModuleBytes),
                      "module", name);
    }
    if (!places.emplace(name, places.size()).second) {
      return WithFact(Error(kInvalidRequest, "module {} is given twice", Quote(name)), "module",
                      name);
    }
  }
  return places;
}

// If it fails and so does one of `given` that it requires, the latter's failure is the cause.
absl::StatusOr<Trial::Outcome> LoadOrFindCause(const Trial& trial, std::string_view name,
                                               const ModulePlaces& given) {
  std::vector<std::string> required;
  absl::StatusOr<Trial::Outcome> outcome = trial.Load(name, required);
  if (outcome.ok()) return outcome;
  for (const std::string& other : std::views::reverse(required)) {
    std::vector<std::string> unused;
    if (given.contains(other)) RETURN_IF_ERROR(trial.Load(other, unused).status());
  }
  return outcome;
}

absl::StatusOr<DefinitionPtr> ReadModuleVersion(const Ledger& ledger, std::string_view name,
                                                uint32_t version) {
  ASSIGN_OR_RETURN(DefinitionPtr module, ledger.ReadVersion(kModuleKind, name, version));
  if (module != nullptr) return module;
  return WithFact(Error(kModuleNotFound, "module {} has no version {}", Quote(name), version),
                  "module", name);
}

}  // namespace

std::string_view SourceOf(const Definition& module) {
  return module.body.view().as_map()["source"].as_string();
}

std::vector<std::string_view> FunctionsOf(const Definition& module) {
  std::vector<std::string_view> names;
  for (const ValueView name : module.body.view().as_map()["functions"].as_list()) {
    names.push_back(name.as_string());
  }
  return names;
}

absl::StatusOr<std::string_view> ModuleName(std::string_view name) {
  constexpr std::string_view kSuffix = ".lua";
  const size_t schema_suffix = lua::SchemaSuffixOf(name).size();
  if (name.ends_with(kSuffix)) name.remove_suffix(kSuffix.size());
  RETURN_IF_ERROR(CheckName("module", name.substr(0, name.size() - schema_suffix)));
  return name;
}

absl::Status ModuleNotFound(std::string_view name) {
  return WithFact(Error(kModuleNotFound, "module {} is not registered", Quote(name)), "module",
                  name);
}

absl::StatusOr<std::vector<RegisteredModule>> RegisterModules(Registry& registry,
                                                              std::span<const ModuleText> modules,
                                                              const Limits& limits,
                                                              const Cancellation& cancellation) {
  ASSIGN_OR_RETURN(const ModulePlaces places, CheckModules(modules));
  std::vector<RegisteredModule> registered(modules.size());
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    Definitions candidates = draft.live();
    for (const auto& [name, place] : places) {
      candidates.Put(std::make_shared<const Definition>(
          Definition{.kind = std::string(kModuleKind),
                     .name = std::string(name),
                     .body = ModuleBody(modules[place].source, {})}));
    }
    const Trial trial(std::move(candidates), limits, cancellation);
    for (const auto& [name, place] : places) {
      ASSIGN_OR_RETURN(Trial::Outcome outcome, LoadOrFindCause(trial, name, places));
      const std::string_view source = modules[place].source;
      DefinitionPtr module = draft.live().Find(kModuleKind, name);
      if (module == nullptr || SourceOf(*module) != source) {
        ASSIGN_OR_RETURN(module,
                         draft.Put(kModuleKind, name, ModuleBody(source, outcome.functions)));
      }
      registered[place] = {std::move(module), std::move(outcome.warnings)};
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(registry.Change(edit));
  return registered;
}

absl::StatusOr<DefinitionPtr> GetModule(const Registry& registry, std::string_view name,
                                        uint32_t version) {
  if (version != 0) return ReadModuleVersion(registry.ledger(), name, version);
  DefinitionPtr module = registry.snapshot()->live().Find(kModuleKind, name);
  if (module == nullptr) return ModuleNotFound(name);
  return module;
}

absl::Status DeleteModule(Registry& registry, std::string_view name) {
  return registry.Change([&](Ledger::Draft& draft) {
    if (draft.live().Find(kModuleKind, name) == nullptr) return ModuleNotFound(name);
    return draft.Remove(kModuleKind, name);
  });
}

absl::StatusOr<DefinitionPtr> RollBackModule(Registry& registry, std::string_view name,
                                             uint32_t version, const Limits& limits,
                                             const Cancellation& cancellation) {
  DefinitionPtr module;
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    ASSIGN_OR_RETURN(const NameStatus status, draft.ledger().StatusOf(kModuleKind, name));
    if (status.latest == 0) return ModuleNotFound(name);
    const uint32_t previous = status.live ? status.version - 1 : status.version;
    if (version == 0 && previous == 0) {
      return Error(kModuleNotFound, "module {} has no version before 1", Quote(name));
    }
    ASSIGN_OR_RETURN(module,
                     ReadModuleVersion(draft.ledger(), name, version != 0 ? version : previous));
    RETURN_IF_ERROR(draft.MakeLive(module));
    return LoadOrFindCause(Trial(draft.live(), limits, cancellation), name, {}).status();
  };
  RETURN_IF_ERROR(registry.Change(edit));
  return module;
}

}  // namespace perigee
