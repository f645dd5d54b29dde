#include "registry/packages/package.h"

#include <algorithm>
#include <initializer_list>
#include <set>

#include "base/text.h"
#include "record/json.h"
#include "record/key.h"
#include "record/limits.h"
#include "registry/functions/declaration.h"
#include "registry/packages/udt.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"

namespace perigee {
namespace {

absl::StatusOr<MapView> ManifestObject(ValueView value,
                                       std::initializer_list<std::string_view> keys) {
  if (!value.is(Type::kMap)) {
    return Error(kInvalidPackage, "expected an object, not {}", jmespath::TypeOf(value));
  }
  for (const auto [key, item] : value.as_map()) {
    if (key.is(Type::kString) && std::ranges::count(keys, key.as_string()) > 0) continue;
    std::string known;
    for (const std::string_view one : keys) known.append(known.empty() ? "" : ", ").append(one);
    return Error(kInvalidPackage, "unknown key {}; there are {}", Printable(ToJson(key), 100),
                 known);
  }
  return value.as_map();
}

// Without a `fallback`, it is required.
absl::StatusOr<std::string_view> ManifestText(const MapView& object, std::string_view key,
                                              std::optional<std::string_view> fallback = {}) {
  const ValueView value = object[key];
  if (value.is_nil() && fallback) return *fallback;
  if (value.is_nil()) return Error(kInvalidPackage, "\"{}\" is missing", key);
  if (!value.is(Type::kString) || !IsUtf8(value.as_string())) {
    return Error(kInvalidPackage, "\"{}\" must be a string", key);
  }
  if (value.as_string().size() <= kMaxDescriptionBytes) return value.as_string();
  return Error(kLimitExceeded, "\"{}\" is over the limit of {} bytes", key, kMaxDescriptionBytes);
}

absl::StatusOr<std::string> ManifestSignature(ValueView args) {
  absl::Status usage =
      Error(kInvalidPackage, R"("args" must be an array of constraints, such as ["number"])");
  if (!args.is(Type::kList) || args.as_list().size() > kMaxParameters) return usage;
  std::string text;
  for (const ValueView arg : args.as_list()) {
    if (!arg.is(Type::kString)) return usage;
    ASSIGN_OR_RETURN(const auto constraint, jmespath::Constraint::Parse(arg.as_string()));
    if (constraint.is_expression()) {
      return Error(kInvalidPackage, "only built-ins take an expression");
    }
    text.append(text.empty() ? "" : ", ").append(constraint.ToString());
  }
  RETURN_IF_ERROR(jmespath::Signature::Parse(text).status());
  return text;
}

// Writes one entry of the body's `transforms`.
absl::Status WriteUdt(ValueView entry, const PackageFiles& files, std::set<std::string_view>& names,
                      ValueWriter& body) {
  ASSIGN_OR_RETURN(const MapView udt,
                   ManifestObject(entry, {"name", "args", "file", "function", "description"}));
  ASSIGN_OR_RETURN(const std::string_view name, ManifestText(udt, "name"));
  RETURN_IF_ERROR(CheckIdentifier("transform", name, kMaxNameBytes));
  if (!names.insert(name).second) return Error(kInvalidPackage, "{} is listed twice", Quote(name));
  ASSIGN_OR_RETURN(const std::string args, ManifestSignature(udt["args"]));
  ASSIGN_OR_RETURN(std::string_view file, ManifestText(udt, "file"));
  if (file.starts_with("./")) file.remove_prefix(2);
  if (!file.ends_with(".lua") || !files.contains(file)) {
    return Error(kInvalidPackage, "the package has no Lua file {}", Quote(file));
  }
  ASSIGN_OR_RETURN(const std::string_view function, ManifestText(udt, "function", name));
  ASSIGN_OR_RETURN(const std::string_view description, ManifestText(udt, "description", ""));
  body.String(name);
  body.BeginList();
  for (const std::string_view text : {std::string_view(args), description, file, function}) {
    body.String(text);
  }
  body.EndList();
  return absl::OkStatus();
}

Udt UdtIn(std::string_view name, ValueView entry) {
  const ListView texts = entry.as_list();
  return {name, texts[0].as_string(), texts[1].as_string(), texts[2].as_string(),
          texts[3].as_string()};
}

absl::StatusOr<Definition> ReadManifest(std::string_view text, const PackageFiles& files,
                                        std::string_view origin) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return Error(kInvalidPackage, "it is UTF-16: save it as UTF-8");
  }
  ASSIGN_OR_RETURN(const Value parsed, ParseJson(WithoutBom(text)));
  ASSIGN_OR_RETURN(const MapView manifest,
                   ManifestObject(parsed, {"name", "description", "transforms"}));
  ASSIGN_OR_RETURN(const std::string_view name, ManifestText(manifest, "name"));
  RETURN_IF_ERROR(CheckName("package", name));
  ASSIGN_OR_RETURN(const std::string_view description, ManifestText(manifest, "description", ""));
  const ValueView udts = manifest["transforms"];
  if (!udts.is(Type::kList) || udts.as_list().empty() || udts.as_list().size() > kMaxPackageUdts) {
    return Error(kInvalidPackage, "\"transforms\" must be an array of 1 to {} objects",
                 kMaxPackageUdts);
  }

  ValueWriter body;
  body.BeginMap();
  body.String("description");
  body.String(description);
  body.String("origin");
  body.String(origin);
  body.String("transforms");
  body.BeginMap();
  std::set<std::string_view> names;
  for (size_t i = 0; i < udts.as_list().size(); ++i) {
    RETURN_IF_ERROR(WithContext(WriteUdt(udts.as_list()[i], files, names, body),
                                fmt::format("transform {}", i + 1)));
  }
  body.EndMap();
  body.String("files");
  body.BeginMap();
  for (const auto& [path, content] : files) {
    if (lua::ModuleFileSuffixOf(path).empty()) continue;
    body.String(path);
    body.String(content);
  }
  body.EndMap();
  body.EndMap();
  return Definition{
      .kind = std::string(kPackageKind), .name = std::string(name), .body = Value(body.view())};
}

absl::Status TryPackage(const DefinitionPtr& package, const PackageFiles& files, Watch& watch) {
  const std::vector<Udt> udts = PackageView(*package).udts();
  for (const auto& [path, content] : files) {
    if (!path.ends_with(".lua")) continue;
    watch.NextRecord();
    const auto functions = NewPackageProgram(package, path)->Load(watch);
    // A dependency may well load only when it is required in its proper place.
    const bool exposed = std::ranges::count(udts, path, &Udt::file) > 0;
    if (exposed || !Is(functions.status(), lua::kModuleLoadFailed)) {
      RETURN_IF_ERROR(functions.status());
    }
    for (const Udt& udt : udts) {
      if (udt.file != path || std::ranges::count(*functions, udt.function) > 0) continue;
      return Error(kInvalidPackage, "{} has no function {}", Quote(path), Quote(udt.function));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string PackageView::Owner() const {
  return fmt::format("package {} ({})", Quote(name_),
                     origin().empty() ? "in the store" : Printable(origin(), 1024));
}

std::vector<Udt> PackageView::udts() const {
  std::vector<Udt> all;
  for (const auto [name, entry] : body_["transforms"].as_map()) {
    all.push_back(UdtIn(name.as_string(), entry));
  }
  return all;
}

std::optional<Udt> PackageView::FindUdt(std::string_view name) const {
  const MapView udts = body_["transforms"].as_map();
  const auto [index, found] = udts.Locate(name);
  if (!found) return std::nullopt;
  return UdtIn(udts.key_at(index).as_string(), udts.value_at(index));
}

std::optional<std::string_view> PackageView::FindFile(std::string_view path) const {
  const ValueView content = body_["files"].as_map()[path];
  if (content.is_nil()) return std::nullopt;
  return content.as_string();
}

absl::StatusOr<DefinitionPtr> BuildPackage(const PackageFiles& files, std::string_view origin,
                                           const Limits& limits, const Cancellation& cancellation) {
  const auto manifest = files.find(kManifestPath);
  if (manifest == files.end()) return Error(kInvalidPackage, "there is no {}", kManifestPath);
  absl::StatusOr<Definition> read = ReadManifest(manifest->second, files, origin);
  if (!read.ok()) {
    return Error(Is(read.status(), kLimitExceeded) ? kLimitExceeded : kInvalidPackage, "{}: {}",
                 kManifestPath, MessageOf(read.status()));
  }
  RETURN_IF_ERROR(CheckValue(read->body));
  auto package = std::make_shared<const Definition>(*std::move(read));
  Watch watch(limits, cancellation);
  RETURN_IF_ERROR(TryPackage(package, files, watch));
  return package;
}

}  // namespace perigee
