// Statements on packages of transforms.
#include <absl/strings/str_join.h>

#include "base/files.h"
#include "cli/shell/statement.h"
#include "cli/shell/syntax.h"
#include "perigee/v1/packages.pb.h"
#include "registry/packages/archive.h"

namespace perigee::shell {
namespace {

absl::StatusOr<std::vector<v1::Package>> AllPackages(const Session& session) {
  return session.AllPages("Packages.List", v1::ListPackagesRequest(),
                          &v1::ListPackagesResponse::packages);
}

absl::Status RunRegisterPackage(Scanner& in, Session& session) {
  ASSIGN_OR_RETURN(const std::string path, ScanPath(in));
  RETURN_IF_ERROR(in.End());
  v1::InstallPackageRequest request;
  ASSIGN_OR_RETURN(*request.mutable_zip(), ReadUserFile(path, kMaxArchiveBytes));
  ASSIGN_OR_RETURN(const auto package, session.Call<v1::Package>("Packages.Install", request));
  session.Confirm(fmt::format("package {} is at version {}", package.name(), package.version()));
  return absl::OkStatus();
}

absl::Status RunShowPackages(Scanner& in, Session& session) {
  RETURN_IF_ERROR(in.End());
  ASSIGN_OR_RETURN(const auto packages, AllPackages(session));
  Table table{.columns = {"package", "version", "file", "transforms"}};
  for (const v1::Package& package : packages) {
    table.rows.push_back({Value::String(package.name()), Value::Int(package.version()),
                          package.file().empty() ? Value() : Value::String(package.file()),
                          Value::String(absl::StrJoin(package.transforms(), ", "))});
  }
  session.Show(table);
  return absl::OkStatus();
}

absl::Status RunRemovePackage(Scanner& in, Session& session) {
  v1::DeletePackageRequest request;
  ASSIGN_OR_RETURN(*request.mutable_name(), ScanName(in, "a package's name"));
  RETURN_IF_ERROR(in.End());
  RETURN_IF_ERROR(session.Call<google::protobuf::Empty>("Packages.Delete", request).status());
  session.Confirm("1 package removed");
  return absl::OkStatus();
}

std::vector<std::string> PackageNames(const Session& session) {
  std::vector<std::string> names;
  for (const v1::Package& package : AllPackages(session).value_or(std::vector<v1::Package>())) {
    names.push_back(package.name());
  }
  return names;
}

}  // namespace

void AddPackageStatements(Language& language) {
  language.statements.insert(
      language.statements.end(),
      {
          {"register package", "'FILE'", "Puts a package of transforms into the store.",
           RunRegisterPackage},
          {"show packages", "", "Lists the packages and their transforms.", RunShowPackages},
          {"remove package", "NAME", "Removes a package from the store.", RunRemovePackage},
      });
  language.names.push_back({"package", PackageNames});
}

}  // namespace perigee::shell
