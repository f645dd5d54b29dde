#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>

#include "base/text.h"
#include "perigee/v1/modules.pb.h"
#include "record/limits.h"
#include "registry/modules.h"
#include "runtime/library/hash.h"
#include "service/api/paging.h"
#include "service/api/services.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

void DescribeModule(const Definition& module, bool live, v1::Module& out) {
  out.set_name(module.name);
  out.set_version(module.version);
  out.set_live(live);
  WriteTime(module.created, *out.mutable_create_time());
  const auto digest = library::Sha256(SourceOf(module));
  out.set_sha256(absl::BytesToHexString({digest.data(), digest.size()}));
  for (const std::string_view function : FunctionsOf(module)) {
    out.add_functions(Printable(function, kMaxNameBytes));
  }
}

absl::StatusOr<ModuleText> ReadModuleText(const v1::RegisterRequest& request) {
  ASSIGN_OR_RETURN(const std::string_view name, ModuleName(request.name()));
  if (request.code_case() == v1::RegisterRequest::CODE_NOT_SET) {
    return Error(kInvalidRequest, "module {}: the source is missing", Quote(name));
  }
  return ModuleText{name, request.has_source() ? request.source() : request.raw_source()};
}

void DescribeRegistered(const RegisteredModule& registered, v1::Module& out) {
  DescribeModule(*registered.module, /*live=*/true, out);
  for (const lua::Warning& warning : registered.warnings) {
    v1::Warning& added = *out.add_warnings();
    added.set_line(warning.line);
    added.set_message(warning.message);
  }
}

absl::Status HandleRegister(Backend& backend, Call& call, const v1::RegisterRequest& request,
                            v1::Module& response) {
  ASSIGN_OR_RETURN(const ModuleText module, ReadModuleText(request));
  ASSIGN_OR_RETURN(const std::vector<RegisteredModule> registered,
                   RegisterModules(backend.registry, {&module, 1}, backend.engine.limits(),
                                   call.cancellation()));
  DescribeRegistered(registered[0], response);
  return absl::OkStatus();
}

absl::Status HandleBatchRegister(Backend& backend, Call& call,
                                 const v1::BatchRegisterRequest& request,
                                 v1::BatchRegisterResponse& response) {
  std::vector<ModuleText> modules;
  for (const v1::RegisterRequest& module : request.modules()) {
    ASSIGN_OR_RETURN(modules.emplace_back(), ReadModuleText(module));
  }
  ASSIGN_OR_RETURN(
      const std::vector<RegisteredModule> registered,
      RegisterModules(backend.registry, modules, backend.engine.limits(), call.cancellation()));
  for (const RegisteredModule& one : registered) DescribeRegistered(one, *response.add_modules());
  return absl::OkStatus();
}

absl::Status HandleGetModule(Backend& backend, Call& /*call*/, const v1::GetModuleRequest& request,
                             v1::Module& response) {
  ASSIGN_OR_RETURN(const std::string_view name, ModuleName(request.name()));
  ASSIGN_OR_RETURN(const DefinitionPtr module,
                   GetModule(backend.registry, name, request.version()));
  const DefinitionPtr live = backend.registry.snapshot()->live().Find(kModuleKind, name);
  DescribeModule(*module, live != nullptr && live->version == module->version, response);
  const std::string_view source = SourceOf(*module);
  (IsUtf8(source) ? response.mutable_source() : response.mutable_raw_source())->assign(source);
  return absl::OkStatus();
}

absl::Status HandleListModules(Backend& backend, Call& /*call*/,
                               const v1::ListModulesRequest& request,
                               v1::ListModulesResponse& response) {
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
  const std::span<const DefinitionPtr> rest = snapshot->live().From(kModuleKind, page.first);
  for (const DefinitionPtr& module : rest.first(std::min(page.size, rest.size()))) {
    DescribeModule(*module, /*live=*/true, *response.add_modules());
  }
  if (rest.size() > page.size) response.set_next_page_token(PageToken(rest[page.size]->name));
  return absl::OkStatus();
}

absl::Status HandleDeleteModule(Backend& backend, Call& /*call*/,
                                const v1::DeleteModuleRequest& request,
                                google::protobuf::Empty& /*response*/) {
  ASSIGN_OR_RETURN(const std::string_view name, ModuleName(request.name()));
  return DeleteModule(backend.registry, name);
}

absl::Status HandleHistory(Backend& backend, Call& /*call*/, const v1::HistoryRequest& request,
                           v1::ListModulesResponse& response) {
  ASSIGN_OR_RETURN(const std::string_view name, ModuleName(request.name()));
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  ASSIGN_OR_RETURN(const NameStatus status, backend.registry.ledger().StatusOf(kModuleKind, name));
  if (status.latest == 0) return ModuleNotFound(name);
  uint32_t version = status.latest;
  if (!page.first.empty() && !absl::SimpleAtoi(page.first, &version)) {
    return Error(kInvalidRequest, "page_token is not one that History gave");
  }
  for (size_t listed = 0; version > 0 && listed < page.size; --version, ++listed) {
    ASSIGN_OR_RETURN(const DefinitionPtr module, GetModule(backend.registry, name, version));
    DescribeModule(*module, status.live && status.version == version, *response.add_modules());
  }
  if (version > 0) response.set_next_page_token(PageToken(std::to_string(version)));
  return absl::OkStatus();
}

absl::Status HandleRollback(Backend& backend, Call& call, const v1::RollbackRequest& request,
                            v1::Module& response) {
  ASSIGN_OR_RETURN(const std::string_view name, ModuleName(request.name()));
  ASSIGN_OR_RETURN(const DefinitionPtr module,
                   RollBackModule(backend.registry, name, request.version(),
                                  backend.engine.limits(), call.cancellation()));
  DescribeModule(*module, /*live=*/true, response);
  return absl::OkStatus();
}

}  // namespace

void AddModulesService(Backend& backend, Router& router) {
  router.AddBlocking("Modules.Register", backend, HandleRegister);
  router.AddBlocking("Modules.BatchRegister", backend, HandleBatchRegister);
  router.AddBlocking("Modules.Get", backend, HandleGetModule);
  router.AddBlocking("Modules.List", backend, HandleListModules);
  router.AddBlocking("Modules.Delete", backend, HandleDeleteModule);
  router.AddBlocking("Modules.History", backend, HandleHistory);
  router.AddBlocking("Modules.Rollback", backend, HandleRollback);
}

}  // namespace perigee
