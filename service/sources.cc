#include "service/sources.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/text.h"
#include "registry/functions/functions.h"
#include "registry/properties.h"
#include "service/engine/pushdown/stock_functions.h"
#include "service/redis_connector.h"
#include "store/read_only.h"
#include "store/sql/source.h"

namespace perigee {
namespace {

constexpr std::string_view kOwnFunctionsKey = "connector.externalfunction.namespace";
constexpr std::string_view kRemoteFunctionsKey = "jdbc.pushdown.remotenamespace";

// The keys that every connector has.
struct SourceLogin {
  std::string url;
  std::optional<std::string> user;
  std::optional<std::string> password;
  bool read_only = false;
};

absl::StatusOr<std::unique_ptr<sql::Source>> OpenSql(const sql::Dialect& dialect,
                                                     const SourceLogin& login) {
  ASSIGN_OR_RETURN(sql::Address address, sql::Address::Parse(login.url));
  address.user = login.user.value_or(address.user);
  address.password = login.password.value_or(address.password);
  address.read_only = login.read_only;
  return sql::Source::Open(dialect, address);
}

// Each connector takes its own keys from `file`.
absl::StatusOr<std::unique_ptr<Store>> OpenConnector(const std::string& connector,
                                                     const SourceLogin& login, Properties& file) {
  if (const sql::Dialect* dialect = sql::FindDialect(connector)) {
    auto source = OpenSql(*dialect, login);
    if (!source.ok()) return file.Invalid("connection-url", MessageOf(source.status()));
    return *std::move(source);
  }
  if (connector == "redis") {
    return OpenRedisConnector(
        {login.url, login.user.value_or(""), login.password.value_or(""), login.read_only}, file);
  }
  return file.Invalid("connector.name", fmt::format("unknown connector {}", Quote(connector)));
}

// Function namespaces, with '|' between them.
absl::StatusOr<std::vector<std::string>> TakeFunctionSpaces(Properties& file,
                                                            std::string_view key) {
  const std::string list = absl::AsciiStrToLower(file.Take(key).value_or(""));
  std::vector<std::string> spaces = absl::StrSplit(list, '|', absl::SkipWhitespace());
  for (std::string& space : spaces) {
    absl::StripAsciiWhitespace(&space);
    if (FullName(space + ".f").ok()) continue;
    return file.Invalid(key, fmt::format("expected catalog.schema, not {}", Quote(space)));
  }
  return spaces;
}

absl::StatusOr<bool> TakeReadOnly(Properties& file) {
  const std::string value = absl::AsciiStrToLower(file.Take("read-only").value_or("false"));
  if (value != "true" && value != "false") return file.Invalid("read-only", "use true or false");
  return value == "true";
}

}  // namespace

absl::Status Sources::Mount(const std::string& config_dir, Namespaces& namespaces,
                            AllStoreMeters* meters) {
  if (config_dir.empty()) return absl::OkStatus();
  const std::string directory = config_dir + "/catalog";
  ASSIGN_OR_RETURN(std::vector<Properties> files, Properties::ReadDirectory(directory));
  for (Properties& file : files) {
    ASSIGN_OR_RETURN(const Namespace space, Open(file, meters));
    if (const absl::Status added = namespaces.Add(file.name(), space); !added.ok()) {
      return Error(kInvalidConfig, "{}/{}.properties: {}", directory, file.name(),
                   MessageOf(added));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Namespace> Sources::Open(Properties& file, AllStoreMeters* meters) {
  Namespace space{.mapped = true};
  SourceLogin login{.user = file.Take("connection-user"),
                    .password = file.Take("connection-password")};
  ASSIGN_OR_RETURN(std::string connector, file.TakeRequired("connector.name"));
  absl::AsciiStrToLower(&connector);
  ASSIGN_OR_RETURN(login.url, file.TakeRequired("connection-url"));
  ASSIGN_OR_RETURN(space.read_only, TakeReadOnly(file));
  login.read_only = space.read_only;
  ASSIGN_OR_RETURN(std::unique_ptr<Store> store, OpenConnector(connector, login, file));
  if (auto* const source = dynamic_cast<sql::Source*>(store.get())) {
    ASSIGN_OR_RETURN(space.sql, MountSql(connector, *source, file));
  }
  RETURN_IF_ERROR(file.CheckAllTaken());

  if (meters != nullptr) store = MakeMetered(std::move(store), (*meters)[file.name()]);
  if (space.read_only) store = MakeReadOnly(std::move(store), file.name());
  space.store = stores_.emplace_back(std::move(store)).get();
  return space;
}

absl::StatusOr<const SqlMount*> Sources::MountSql(const std::string& connector, sql::Source& source,
                                                  Properties& file) {
  SqlMount& mount = sql_mounts_.emplace_back(SqlMount{file.name(), &source});
  ASSIGN_OR_RETURN(const auto remote, TakeFunctionSpaces(file, kRemoteFunctionsKey));
  mount.remote_functions.insert(remote.begin(), remote.end());
  ASSIGN_OR_RETURN(const auto own, TakeFunctionSpaces(file, kOwnFunctionsKey));
  if (own.size() > 1) return file.Invalid(kOwnFunctionsKey, "it takes one namespace");
  if (own.empty()) return &mount;
  mount.own_functions = own[0];
  ASSIGN_OR_RETURN(std::vector<Declaration> functions, StockFunctions(connector, own[0]));
  stocks_.push_back({file.path(), std::move(functions)});
  return &mount;
}

absl::Status Sources::DeclareFunctions(Registry& registry) const {
  for (const auto& [file, functions] : stocks_) {
    const absl::Status status = DeclareExternalFunctions(registry, functions);
    if (status.ok()) continue;
    return Error(kInvalidConfig, "{}: {}: {}", file, Quote(kOwnFunctionsKey), MessageOf(status));
  }
  return absl::OkStatus();
}

}  // namespace perigee
