#include "registry/functions/catalog.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "registry/properties.h"
#include "runtime/jmespath/builtins.h"

namespace perigee {
namespace {

constexpr std::string_view kManagerKey = "function-namespace-manager.name";
constexpr std::string_view kLanguagesKey = "supported-function-languages";

absl::StatusOr<std::vector<Language>> ReadLanguages(const Properties& file,
                                                    const std::string& list) {
  const std::vector<Language> known = Catalog().languages;
  std::vector<Language> languages;
  for (const absl::string_view word : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    std::string name = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(word));
    if (name == "SQL") name = NameOf(Language::kJdbc);
    const auto language =
        std::ranges::find_if(known, [&](Language one) { return NameOf(one) == name; });
    if (language == known.end()) {
      return file.Invalid(
          kLanguagesKey,
          fmt::format("unknown language {}; there are LUA, JMESPATH and JDBC (or SQL)",
                      Quote(name)));
    }
    if (std::ranges::count(languages, *language) == 0) languages.push_back(*language);
  }
  if (languages.empty()) return file.Invalid(kLanguagesKey, "it lists no language");
  return languages;
}

absl::StatusOr<Catalog> ReadCatalog(Properties& file) {
  Catalog catalog{.name = absl::AsciiStrToLower(file.name())};
  if (const absl::Status status = CheckIdentifier("catalog", catalog.name, 128); !status.ok()) {
    return Error(kInvalidConfig, "{}: {}", file.path(), MessageOf(status));
  }
  if (catalog.name == jmespath::kBuiltinCatalog) {
    return Error(kInvalidConfig, "{}: the catalog {} holds the built-ins", file.path(),
                 catalog.name);
  }
  const std::string manager = absl::AsciiStrToLower(file.Take(kManagerKey).value_or(""));
  const std::optional<std::string> languages = file.Take(kLanguagesKey);
  RETURN_IF_ERROR(file.CheckAllTaken());
  if (manager == "memory") catalog.home = Home::kReplica;
  if (manager != catalog.manager()) {
    return file.Invalid(
        kManagerKey,
        fmt::format("{}; there are memory and store",
                    manager.empty() ? "it is required" : "unknown manager " + Quote(manager)));
  }
  if (languages) {
    ASSIGN_OR_RETURN(catalog.languages, ReadLanguages(file, *languages));
  }
  return catalog;
}

Value CatalogBody(const Catalog& catalog) {
  ValueWriter body;
  body.BeginMap();
  body.String("durable");
  body.Bool(catalog.home == Home::kStore);
  body.String("languages");
  body.BeginList();
  for (const Language language : catalog.languages) body.Int(static_cast<int64_t>(language));
  body.EndList();
  body.EndMap();
  return Value(body.view());
}

}  // namespace

absl::StatusOr<std::vector<Catalog>> ReadCatalogs(const std::string& config_dir) {
  std::vector<Properties> files;
  if (!config_dir.empty()) {
    ASSIGN_OR_RETURN(files, Properties::ReadDirectory(config_dir + "/function-namespace"));
  }
  std::vector<Catalog> catalogs;
  for (Properties& file : files) {
    ASSIGN_OR_RETURN(Catalog catalog, ReadCatalog(file));
    const auto twin = std::ranges::find(catalogs, catalog.name, &Catalog::name);
    if (twin != catalogs.end()) {
      return Error(kInvalidConfig, "{}: the catalog {} already has a manager, in {}", file.path(),
                   catalog.name, files[twin - catalogs.begin()].path());
    }
    catalogs.push_back(std::move(catalog));
  }
  if (catalogs.empty()) catalogs.push_back({.name = "main"});
  return catalogs;
}

absl::Status MountCatalogs(Registry& registry, const std::vector<Catalog>& catalogs) {
  const auto edit = [&](Ledger::Draft& draft) -> absl::Status {
    for (const Catalog& catalog : catalogs) {
      RETURN_IF_ERROR(draft.Put(kCatalogKind, catalog.name, CatalogBody(catalog)).status());
    }
    return absl::OkStatus();
  };
  return registry.Change(edit, Home::kReplica);
}

Catalog CatalogOf(const Definition& catalog) {
  const MapView body = catalog.body.view().as_map();
  Catalog read{catalog.name, body["durable"].as_bool() ? Home::kStore : Home::kReplica, {}};
  for (const ValueView language : body["languages"].as_list()) {
    read.languages.push_back(static_cast<Language>(language.as_int()));
  }
  return read;
}

absl::StatusOr<Catalog> FindCatalog(const Definitions& definitions, std::string_view name) {
  if (const DefinitionPtr found = definitions.Find(kCatalogKind, name)) return CatalogOf(*found);
  if (name == jmespath::kBuiltinCatalog) {
    return Error(kInvalidRequest,
                 "the catalog {} holds only the built-ins, which go by their bare names", name);
  }
  std::string known;
  for (const DefinitionPtr& catalog : definitions.OfKind(kCatalogKind)) {
    known.append(known.empty() ? "; this server has " : ", ").append(catalog->name);
  }
  return WithFact(Error(kCatalogNotFound, "there is no catalog {}{}", Quote(name), known),
                  "catalog", name);
}

void MountFunctions(const Definitions& replica, Definitions& live) {
  const auto stored_in = [&](const Definition& catalog) {
    const bool durable = CatalogOf(catalog).home == Home::kStore;
    return durable ? live.WithPrefix(kFunctionKind, catalog.name + ".")
                   : std::span<const DefinitionPtr>();
  };
  const std::span<const DefinitionPtr> catalogs = replica.OfKind(kCatalogKind);
  size_t stored = 0;
  for (const DefinitionPtr& catalog : catalogs) stored += stored_in(*catalog).size();
  if (stored == live.OfKind(kFunctionKind).size() && replica.OfKind(kFunctionKind).empty()) return;

  std::vector<DefinitionPtr> functions;
  // "." comes before every character of a name, so the catalogs' order is also their functions'.
  for (const DefinitionPtr& catalog : catalogs) {
    std::ranges::set_union(stored_in(*catalog),
                           replica.WithPrefix(kFunctionKind, catalog->name + "."),
                           std::back_inserter(functions), {}, &Definition::name, &Definition::name);
  }
  live.Assign(kFunctionKind, std::move(functions));
}

}  // namespace perigee
