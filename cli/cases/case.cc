#include "cli/cases/case.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "record/json.h"
#include "record/value_writer.h"

namespace perigee {
namespace {

struct CaseField {
  std::string_view name;
  std::optional<Type> type;  // Absent for any. Null stands in for every type.
};

// A misspelt field would be a check that is silently not made.
absl::StatusOr<MapView> CheckObject(ValueView value, std::string_view what,
                                    std::initializer_list<CaseField> fields) {
  if (!value.is(Type::kMap)) return Error(kInvalidCase, "{} must be an object", what);
  const MapView object = value.as_map();
  for (const auto [key, content] : object) {
    const std::string_view name = key.is(Type::kString) ? key.as_string() : "";
    if (name == "why" || name == "comment") continue;
    const auto* field = std::ranges::find(fields, name, &CaseField::name);
    if (field == fields.end()) {
      std::vector<std::string_view> names;
      for (const CaseField& known : fields) names.push_back(known.name);
      return Error(kInvalidCase, "{} has no field {}: use {}", what, Quote(name),
                   fmt::join(names, ", "));
    }
    if (field->type && !content.is_nil() && !content.is(*field->type)) {
      return Error(kInvalidCase, "{} must be of type {}, not {}", Quote(name),
                   TypeName(*field->type), TypeName(content.type()));
    }
  }
  return object;
}

std::string TextOr(ValueView value, std::string_view fallback) {
  return std::string(value.is_nil() ? fallback : value.as_string());
}

std::optional<int64_t> NumberIfAny(ValueView value) {
  return value.is_nil() ? std::nullopt : std::optional(value.as_int());
}

Value WithoutNilBins(const MapView& bins) {
  ValueWriter kept;
  kept.BeginMap();
  for (size_t i = 0; i < bins.size(); ++i) {
    if (!bins.value_at(i).is_nil()) kept.AppendRange(bins, i, i + 1);
  }
  kept.EndSortedMap();
  return Value(kept.view());
}

absl::StatusOr<std::optional<CaseRecord>> ParseCaseRecord(ValueView value, std::string_view what) {
  if (value.is_nil()) return std::nullopt;
  ASSIGN_OR_RETURN(
      const MapView object,
      CheckObject(value, what,
                  {{"bins", Type::kMap}, {"generation", Type::kInt}, {"ttl", Type::kInt}}));
  CaseRecord record{.generation = NumberIfAny(object["generation"]),
                    .ttl = NumberIfAny(object["ttl"])};
  if (!object["bins"].is_nil()) record.bins = WithoutNilBins(object["bins"].as_map());
  return record;
}

absl::StatusOr<CaseError> ParseCaseError(ValueView value) {
  ASSIGN_OR_RETURN(const MapView object, CheckObject(value, "'error'",
                                                     {{"contains", Type::kString},
                                                      {"reason", Type::kString},
                                                      {"stage", Type::kString}}));
  const std::string stage = TextOr(object["stage"], "call");
  if (stage != "call" && stage != "register") {
    return Error(kInvalidCase, "'stage' is call or register, not {}", Quote(stage));
  }
  return CaseError{stage == "register", TextOr(object["contains"], ""),
                   TextOr(object["reason"], "")};
}

absl::Status ParseCaseModules(const MapView& object, const std::string& directory,
                              std::set<std::string>& files_read, Case& parsed) {
  const auto read = [&](ValueView file) {
    const std::string path = std::filesystem::path(directory) / file.as_string();
    files_read.insert(path);
    return ReadModuleFile(path);
  };
  if (object["lua"].is_nil() == object["file"].is_nil()) {
    return Error(kInvalidCase, "a case needs either 'lua' or 'file'");
  }
  if (object["lua"].is_nil()) {
    ASSIGN_OR_RETURN(parsed.module, read(object["file"]));
  } else {
    parsed.module = {"module", std::string(object["lua"].as_string())};
  }

  for (const auto [name, code] :
       object["modules"].is_nil() ? MapView() : object["modules"].as_map()) {
    if (!name.is(Type::kString)) return Error(kInvalidCase, "a module's name must be a string");
    ModuleSource module;
    if (code.is(Type::kString)) {
      module.source = code.as_string();
    } else if (code.is(Type::kMap) && code.as_map().size() == 1 &&
               code.as_map()["file"].is(Type::kString)) {
      ASSIGN_OR_RETURN(module, read(code.as_map()["file"]));
    } else {
      return Error(kInvalidCase, R"(module {} must be its source or {{"file": PATH}})",
                   Quote(name.as_string()));
    }
    module.name = name.as_string();
    if (module.name.ends_with(".lua")) module.name.resize(module.name.size() - 4);
    if (module.name == parsed.module.name) {
      return Error(kInvalidCase, "module {} is given twice", Quote(module.name));
    }
    parsed.dependencies.push_back(std::move(module));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Case> ParseCase(std::string_view line, const std::string& directory,
                               std::set<std::string>& files_read) {
  ASSIGN_OR_RETURN(const Value json, ParseJson(line));
  ASSIGN_OR_RETURN(const MapView object, CheckObject(json, "a case",
                                                     {{"id", Type::kString},
                                                      {"lua", Type::kString},
                                                      {"file", Type::kString},
                                                      {"function", Type::kString},
                                                      {"modules", Type::kMap},
                                                      {"before"},
                                                      {"args", Type::kList},
                                                      {"policy_ttl", Type::kInt},
                                                      {"result"},
                                                      {"error"},
                                                      {"after"}}));
  Case parsed{.id = TextOr(object["id"], ""),
              .function = TextOr(object["function"], "f"),
              .policy_ttl = NumberIfAny(object["policy_ttl"]).value_or(0),
              .checks_after = object.Locate("after").found};
  RETURN_IF_ERROR(ParseCaseModules(object, directory, files_read, parsed));

  ASSIGN_OR_RETURN(parsed.before, ParseCaseRecord(object["before"], "'before'"));
  if (parsed.before && (!parsed.before->bins || parsed.before->bins->view().as_map().empty() ||
                        parsed.before->generation.value_or(1) != 1)) {
    return Error(kInvalidCase, "'before' is null, or has bins and generation 1");
  }
  if (!object["args"].is_nil()) {
    for (const ValueView arg : object["args"].as_list()) parsed.args.emplace_back(arg);
  }

  ASSIGN_OR_RETURN(parsed.after, ParseCaseRecord(object["after"], "'after'"));
  if (object.Locate("result").found) parsed.result.emplace(object["result"]);
  if (!object["error"].is_nil()) {
    ASSIGN_OR_RETURN(parsed.error, ParseCaseError(object["error"]));
  }
  if (parsed.result && parsed.error) {
    return Error(kInvalidCase, "a case cannot have both 'result' and 'error'");
  }
  if (!parsed.result && !parsed.error && !parsed.checks_after) {
    return Error(kInvalidCase, "the case checks nothing: give 'result', 'error' or 'after'");
  }
  return parsed;
}

}  // namespace perigee
