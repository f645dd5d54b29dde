#include <map>

#include "base/text.h"
#include "perigee/v1/functions.pb.h"
#include "registry/functions/catalog.h"
#include "registry/functions/functions.h"
#include "registry/functions/like.h"
#include "registry/packages/package.h"
#include "runtime/jmespath/builtins.h"
#include "service/api/paging.h"
#include "service/api/services.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

using BodyForm = Declaration::Form;

constexpr size_t kMaxPatternBytes = 1024;

// Starts a page token that lies among the namespaced functions. It sorts after every bare name.
constexpr char kNamespacedPage = '~';

absl::StatusOr<Declaration> ReadDeclaration(const v1::Function& function) {
  Declaration read{.description = function.description(),
                   .record = function.record(),
                   .deterministic = function.deterministic(),
                   .returns_null_on_null = function.returns_null_on_null_input()};
  ASSIGN_OR_RETURN(read.name, FullName(function.name()));
  for (const v1::Parameter& parameter : function.parameters()) {
    ASSIGN_OR_RETURN(DataType type, DataType::Parse(parameter.type()));
    read.parameters.push_back({parameter.name(), std::move(type)});
  }
  if (function.returns().empty()) return Error(kInvalidRequest, "the return type is missing");
  ASSIGN_OR_RETURN(read.returns, DataType::Parse(function.returns()));
  read.form = function.has_module_function() ? BodyForm::kModule
              : function.has_jmespath()      ? BodyForm::kJmespath
              : function.has_external()      ? BodyForm::kExternal
                                             : BodyForm::kLua;
  // All but one are empty.
  read.body =
      function.lua() + function.module_function() + function.jmespath() + function.external();
  return read;
}

absl::Status DescribeFunction(const Definition& function, bool with_body, v1::Function& out) {
  ASSIGN_OR_RETURN(Declaration declaration, DeclarationOf(function));
  out.set_name(declaration.name);
  for (const auto& [name, type] : declaration.parameters) {
    v1::Parameter& parameter = *out.add_parameters();
    parameter.set_name(name);
    parameter.set_type(type.ToString());
  }
  out.set_returns(declaration.returns.ToString());
  out.set_description(declaration.description);
  out.set_record(declaration.record);
  out.set_deterministic(declaration.deterministic);
  out.set_returns_null_on_null_input(declaration.returns_null_on_null);
  out.set_language(std::string(NameOf(declaration.language())));
  out.set_version(function.version);
  WriteTime(function.created, *out.mutable_create_time());
  if (!with_body) return absl::OkStatus();
  *(declaration.form == BodyForm::kModule     ? out.mutable_module_function()
    : declaration.form == BodyForm::kJmespath ? out.mutable_jmespath()
    : declaration.form == BodyForm::kExternal ? out.mutable_external()
                                              : out.mutable_lua()) = std::move(declaration.body);
  return absl::OkStatus();
}

// A built-in, or else a transform of `package`.
struct BareFunction {
  const jmespath::Builtin* builtin = nullptr;
  const Definition* package = nullptr;
};

absl::Status DescribeBare(std::string_view name, BareFunction function, v1::Function& out) {
  out.set_name(std::string(name));
  jmespath::Signature signature;
  if (function.builtin != nullptr) {
    signature = function.builtin->signature;
    out.set_returns(std::string(function.builtin->returns));
    out.set_description(std::string(function.builtin->description));
    out.set_deterministic(name != "now");
    out.set_builtin(true);
  } else {
    const Udt udt = *PackageView(*function.package).FindUdt(name);
    ASSIGN_OR_RETURN(signature, jmespath::Signature::Parse(udt.args));
    out.set_returns("any");
    out.set_description(std::string(udt.description));
    out.set_language(std::string(NameOf(Language::kLua)));
    out.set_version(function.package->version);
    out.set_package(function.package->name);
  }
  for (const jmespath::Constraint& constraint : signature.parameters()) {
    out.add_parameters()->set_type(constraint.ToString());
  }
  return absl::OkStatus();
}

std::map<std::string_view, BareFunction> BareFunctions(const Definitions& live) {
  std::map<std::string_view, BareFunction> all;
  for (const DefinitionPtr& package : live.OfKind(kPackageKind)) {
    for (const Udt& udt : PackageView(*package).udts()) all[udt.name].package = package.get();
  }
  for (const jmespath::Builtin& builtin : jmespath::Builtins()) all[builtin.name] = {&builtin};
  return all;
}

absl::Status HandleListFunctions(Backend& backend, Call& call,
                                 const v1::ListFunctionsRequest& request,
                                 v1::ListFunctionsResponse& response) {
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  const std::string& pattern = request.pattern();
  if (pattern.size() > kMaxPatternBytes) {
    return Error(kLimitExceeded, "the pattern is over the limit of {} bytes", kMaxPatternBytes);
  }
  const auto matches = [&](std::string_view full_name) {
    return pattern.empty() || MatchesLike(full_name, pattern) ||
           MatchesLike(full_name.substr(full_name.rfind('.') + 1), pattern);
  };
  const auto ends_page = [&](const std::string& place) {
    if (std::cmp_less(response.functions_size(), page.size)) return false;
    response.set_next_page_token(PageToken(place));
    return true;
  };

  const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
  for (const auto& [name, function] : BareFunctions(snapshot->live())) {
    const std::string full_name =
        function.builtin == nullptr
            ? std::string(name)
            : fmt::format("{}.{}.{}", jmespath::kBuiltinCatalog, jmespath::kBuiltinSchema, name);
    if (name < page.first || !matches(full_name)) continue;
    if (ends_page(std::string(name))) return absl::OkStatus();
    RETURN_IF_ERROR(DescribeBare(name, function, *response.add_functions()));
  }
  const std::string first = page.first.starts_with(kNamespacedPage) ? page.first.substr(1) : "";
  for (const DefinitionPtr& function : snapshot->live().From(kFunctionKind, first)) {
    v1::Function named;
    named.set_name(std::string(FullNameOf(*function)));
    if (!matches(named.name()) || !call.CheckScope(named).ok()) continue;
    if (ends_page(kNamespacedPage + function->name)) break;
    RETURN_IF_ERROR(DescribeFunction(*function, /*with_body=*/false, *response.add_functions()));
  }
  return absl::OkStatus();
}

absl::Status HandleCreateFunction(Backend& backend, Call& call,
                                  const v1::CreateFunctionRequest& request,
                                  v1::Function& response) {
  ASSIGN_OR_RETURN(const Declaration declaration, ReadDeclaration(request.function()));
  ASSIGN_OR_RETURN(const DefinitionPtr function,
                   CreateFunction(backend.registry, declaration, request.replace(),
                                  backend.engine.limits(), call.cancellation()));
  return DescribeFunction(*function, /*with_body=*/true, response);
}

absl::Status HandleAlterFunction(Backend& backend, Call& /*call*/,
                                 const v1::AlterFunctionRequest& request, v1::Function& response) {
  ASSIGN_OR_RETURN(const FunctionId id, FunctionId::Parse(request.name()));
  ASSIGN_OR_RETURN(const DefinitionPtr function,
                   AlterFunction(backend.registry, id, request.returns_null_on_null_input()));
  return DescribeFunction(*function, /*with_body=*/true, response);
}

absl::Status HandleDropFunction(Backend& backend, Call& /*call*/,
                                const v1::DropFunctionRequest& request,
                                google::protobuf::Empty& /*response*/) {
  ASSIGN_OR_RETURN(const FunctionId id, FunctionId::Parse(request.name()));
  const absl::Status status = DropFunction(backend.registry, id);
  return request.if_exists() && Is(status, kFunctionNotFound) ? absl::OkStatus() : status;
}

absl::Status HandleGetFunction(Backend& backend, Call& /*call*/,
                               const v1::GetFunctionRequest& request, v1::Function& response) {
  ASSIGN_OR_RETURN(const FunctionId id, FunctionId::Parse(request.name()));
  ASSIGN_OR_RETURN(const DefinitionPtr function,
                   GetFunction(backend.registry, id, request.version()));
  return DescribeFunction(*function, /*with_body=*/true, response);
}

absl::Status HandleListCatalogs(Backend& backend, Call& call,
                                const v1::ListCatalogsRequest& /*request*/,
                                v1::ListCatalogsResponse& response) {
  const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
  for (const DefinitionPtr& definition : snapshot->live().OfKind(kCatalogKind)) {
    const Catalog catalog = CatalogOf(*definition);
    v1::Catalog& out = *response.add_catalogs();
    out.set_name(catalog.name);
    out.set_manager(std::string(catalog.manager()));
    for (const Language one : catalog.languages) out.add_languages(std::string(NameOf(one)));
    if (!call.CheckScope(out).ok()) response.mutable_catalogs()->RemoveLast();
  }
  return absl::OkStatus();
}

}  // namespace

void AddFunctionsService(Backend& backend, Router& router) {
  router.AddBlocking("Functions.Create", backend, HandleCreateFunction);
  router.AddBlocking("Functions.Alter", backend, HandleAlterFunction);
  router.AddBlocking("Functions.Drop", backend, HandleDropFunction);
  router.AddBlocking("Functions.Get", backend, HandleGetFunction);
  router.AddBlocking("Functions.List", backend, HandleListFunctions);
  router.AddBlocking("Functions.ListCatalogs", backend, HandleListCatalogs);
}

}  // namespace perigee
