// Catalogs: where namespaced functions are kept, and in which languages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "registry/functions/declaration.h"
#include "registry/registry.h"

namespace perigee {

inline constexpr std::string_view kCatalogKind = "catalog";

inline constexpr Reason kCatalogNotFound{absl::StatusCode::kNotFound, "CATALOG_NOT_FOUND"};

struct Catalog {
  // Its `function-namespace-manager.name`.
  std::string_view manager() const { return home == Home::kStore ? "store" : "memory"; }

  std::string name;
  Home home = Home::kStore;
  std::vector<Language> languages = {Language::kLua, Language::kJmespath, Language::kJdbc};
};

// One for each file in `config_dir`/function-namespace; without any, the durable catalog `main`.
absl::StatusOr<std::vector<Catalog>> ReadCatalogs(const std::string& config_dir);

// Adds catalogs to this replica.
absl::Status MountCatalogs(Registry& registry, const std::vector<Catalog>& catalogs);

Catalog CatalogOf(const Definition& catalog);
absl::StatusOr<Catalog> FindCatalog(const Definitions& definitions, std::string_view name);

// Leaves in `live`, which has the store's functions, those of the catalogs in `replica`, and adds
// the replica's own. Where both have one, the store's counts.
void MountFunctions(const Definitions& replica, Definitions& live);

}  // namespace perigee
