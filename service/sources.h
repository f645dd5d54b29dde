// Users' existing databases, mounted as namespaces. docs/sources.md describes the files.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "registry/functions/declaration.h"
#include "service/engine/namespaces.h"
#include "service/engine/pushdown/sql_mount.h"
#include "service/ops/store_meters.h"

namespace perigee {

class Properties;
class Registry;

// Owns the stores behind the mounted namespaces.
class Sources {
 public:
  // Adds a namespace for each `catalog/<name>.properties` of `config_dir`, which may be empty or
  // missing. A wrong file is an error. A database that is down is not: it is used once it is up.
  absl::Status Mount(const std::string& config_dir, Namespaces& namespaces,
                     AllStoreMeters* meters = nullptr);

  // Declares the SQL sources' stock functions, once the registry has its catalogs.
  absl::Status DeclareFunctions(Registry& registry) const;

 private:
  struct Stock {
    std::string file;
    std::vector<Declaration> functions;
  };

  absl::StatusOr<Namespace> Open(Properties& file, AllStoreMeters* meters);
  absl::StatusOr<const SqlMount*> MountSql(const std::string& connector, sql::Source& source,
                                           Properties& file);

  std::vector<std::unique_ptr<Store>> stores_;
  std::deque<SqlMount> sql_mounts_;
  std::vector<Stock> stocks_;
};

}  // namespace perigee
