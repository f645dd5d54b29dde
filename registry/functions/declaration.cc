#include "registry/functions/declaration.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "registry/modules.h"
#include "runtime/library/hash.h"

namespace perigee {
namespace {

absl::Status CheckParameters(const Declaration& declaration) {
  constexpr size_t kMaxParameterNameBytes = 100;
  if (declaration.parameters.size() > kMaxParameters) {
    return Error(kLimitExceeded, "the function has {} parameters; the limit is {}",
                 declaration.parameters.size(), kMaxParameters);
  }
  std::set<std::string_view> names;
  if (declaration.record && declaration.form == Declaration::Form::kLua) names.insert("rec");
  for (const Declaration::Parameter& parameter : declaration.parameters) {
    // Only a body that is written here calls them by name.
    if (parameter.name.empty() && (declaration.form == Declaration::Form::kModule ||
                                   declaration.form == Declaration::Form::kExternal)) {
      continue;
    }
    RETURN_IF_ERROR(CheckIdentifier("parameter", parameter.name, kMaxParameterNameBytes));
    if (!names.insert(parameter.name).second) {
      return Error(kInvalidRequest, "the parameter name {} is taken", Quote(parameter.name));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string_view NameOf(Language language) {
  static constexpr std::array<std::string_view, 3> kNames = {"LUA", "JMESPATH", "JDBC"};
  return kNames[static_cast<size_t>(language)];
}

Language Declaration::language() const {
  if (form == Form::kExternal) return Language::kJdbc;
  return form == Form::kJmespath ? Language::kJmespath : Language::kLua;
}

std::string Declaration::ToString() const {
  std::string types;
  for (const Parameter& parameter : parameters) {
    types.append(types.empty() ? "" : ", ").append(parameter.type.ToString());
  }
  return fmt::format("{}({})", name, types);
}

bool IsIdentifier(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

absl::Status CheckIdentifier(std::string_view what, std::string_view text, size_t max_bytes) {
  if (text.empty()) return Error(kInvalidRequest, "the {} name is missing", what);
  if (text.size() > max_bytes) {
    return Error(kLimitExceeded, "the {} name has {} bytes; the limit is {}", what, text.size(),
                 max_bytes);
  }
  if (IsIdentifier(text)) return absl::OkStatus();
  return Error(kInvalidRequest,
               "the {} name {} may hold only letters, digits and '_', and not start with a digit",
               what, Quote(text));
}

absl::StatusOr<std::string> FullName(std::string_view name) {
  if (std::ranges::count(name, '.') != 2) {
    return Error(kInvalidRequest, "a namespaced function is named as catalog.schema.{}, not {}",
                 Printable(name.substr(name.rfind('.') + 1), 256), Quote(name));
  }
  std::string lower = absl::AsciiStrToLower(std::string(name));
  const std::vector<std::string> parts = absl::StrSplit(lower, '.');
  RETURN_IF_ERROR(CheckIdentifier("catalog", parts[0], 128));
  RETURN_IF_ERROR(CheckIdentifier("schema", parts[1], 128));
  RETURN_IF_ERROR(CheckIdentifier("function", parts[2], 256));
  return lower;
}

absl::Status CheckDeclaration(const Declaration& declaration) {
  RETURN_IF_ERROR(CheckParameters(declaration));
  if (declaration.description.size() > kMaxDescriptionBytes) {
    return Error(kLimitExceeded, "the description has {} bytes; the limit is {}",
                 declaration.description.size(), kMaxDescriptionBytes);
  }
  if (declaration.body.size() > kMaxModuleBytes) {
    return Error(kLimitExceeded, "the function's body has {} bytes; the limit is {}",
                 declaration.body.size(), kMaxModuleBytes);
  }
  if (declaration.form != Declaration::Form::kExternal) {
    if (!declaration.body.empty()) return absl::OkStatus();
    return Error(kInvalidRequest, "the function's body is missing");
  }
  if (declaration.record) return Error(kInvalidRequest, "an external function is always scalar");
  // The name goes into a data source's queries as it is.
  return declaration.body.empty() ? absl::OkStatus()
                                  : CheckIdentifier("external", declaration.body, 256);
}

std::string DefinitionName(const Declaration& declaration) {
  constexpr size_t kMostToKeep = 800;  // It becomes part of a key.
  std::string whole = declaration.ToString();
  if (whole.size() <= kMostToKeep) return whole;
  return fmt::format("{}#{:016x}", whole.substr(0, kMostToKeep), library::Xxh3(whole));
}

Value DefinitionBody(const Declaration& declaration) {
  ValueWriter body;
  body.BeginMap();
  body.String("parameters");
  body.BeginList();
  for (const Declaration::Parameter& parameter : declaration.parameters) {
    body.String(parameter.name);
    body.String(parameter.type.ToString());
  }
  body.EndList();
  body.String("returns");
  body.String(declaration.returns.ToString());
  body.String("description");
  body.String(declaration.description);
  body.String("record");
  body.Bool(declaration.record);
  body.String("deterministic");
  body.Bool(declaration.deterministic);
  body.String("null_on_null");
  body.Bool(declaration.returns_null_on_null);
  body.String("form");
  body.Int(static_cast<int64_t>(declaration.form));
  body.String("body");
  body.String(declaration.body);
  body.EndMap();
  return Value(body.view());
}

absl::StatusOr<Declaration> DeclarationOf(const Definition& function) {
  const MapView body = function.body.view().as_map();
  if (body["form"].as_int() > static_cast<int64_t>(Declaration::Form::kExternal)) {
    return Error(kFormatTooNew, "{} has a kind of body that this release lacks", function.name);
  }
  Declaration declaration{.name = std::string(FullNameOf(function)),
                          .description = std::string(body["description"].as_string()),
                          .record = body["record"].as_bool(),
                          .deterministic = body["deterministic"].as_bool(),
                          .returns_null_on_null = body["null_on_null"].as_bool(),
                          .form = static_cast<Declaration::Form>(body["form"].as_int()),
                          .body = std::string(body["body"].as_string())};
  ASSIGN_OR_RETURN(declaration.returns, DataType::Parse(body["returns"].as_string()));
  const ListView parameters = body["parameters"].as_list();
  for (size_t i = 0; i < parameters.size(); i += 2) {
    ASSIGN_OR_RETURN(DataType type, DataType::Parse(parameters[i + 1].as_string()));
    declaration.parameters.push_back({std::string(parameters[i].as_string()), std::move(type)});
  }
  return declaration;
}

std::string_view FullNameOf(const Definition& function) {
  return std::string_view(function.name).substr(0, function.name.find('('));
}

std::span<const DefinitionPtr> OverloadsOf(const Definitions& definitions,
                                           std::string_view full_name) {
  return definitions.WithPrefix(kFunctionKind, fmt::format("{}(", full_name));
}

}  // namespace perigee
