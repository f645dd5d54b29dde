#include "base/text.h"
#include "perigee/v1/packages.pb.h"
#include "registry/packages/packages.h"
#include "service/api/paging.h"
#include "service/api/services.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

void DescribePackage(const Definition& package, v1::Package& out) {
  const PackageView view(package);
  out.set_name(package.name);
  out.set_description(std::string(view.description()));
  out.set_version(package.version);
  WriteTime(package.created, *out.mutable_create_time());
  for (const Udt& udt : view.udts()) out.add_transforms(udt.ToString());
  out.set_file(Printable(view.origin(), view.origin().size()));
}

absl::Status HandleInstall(Backend& backend, Call& call, const v1::InstallPackageRequest& request,
                           v1::Package& response) {
  ASSIGN_OR_RETURN(const PackageFiles files, ReadArchive(request.zip()));
  ASSIGN_OR_RETURN(
      const DefinitionPtr built,
      BuildPackage(files, /*origin=*/"", backend.engine.limits(), call.cancellation()));
  ASSIGN_OR_RETURN(const DefinitionPtr installed, InstallPackage(backend.registry, *built));
  DescribePackage(*installed, response);
  return absl::OkStatus();
}

absl::Status HandleListPackages(Backend& backend, Call& /*call*/,
                                const v1::ListPackagesRequest& request,
                                v1::ListPackagesResponse& response) {
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
  const std::span<const DefinitionPtr> rest = snapshot->live().From(kPackageKind, page.first);
  for (const DefinitionPtr& package : rest.first(std::min(page.size, rest.size()))) {
    DescribePackage(*package, *response.add_packages());
  }
  if (rest.size() > page.size) response.set_next_page_token(PageToken(rest[page.size]->name));
  return absl::OkStatus();
}

absl::Status HandleDeletePackage(Backend& backend, Call& /*call*/,
                                 const v1::DeletePackageRequest& request,
                                 google::protobuf::Empty& /*response*/) {
  return DeletePackage(backend.registry, request.name());
}

}  // namespace

void AddPackagesService(Backend& backend, Router& router) {
  router.AddBlocking("Packages.Install", backend, HandleInstall);
  router.AddBlocking("Packages.List", backend, HandleListPackages);
  router.AddBlocking("Packages.Delete", backend, HandleDeletePackage);
}

}  // namespace perigee
