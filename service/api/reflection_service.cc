// gRPC has a service for this, but it would bypass the access rules and hold up a drain.
#include <google/protobuf/descriptor.pb.h>

#include <set>

#include "grpc/reflection/v1/reflection.pb.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "service/api/services.h"

namespace perigee {
namespace {

using google::protobuf::FileDescriptor;

template <typename Response>
void AddWithImports(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
                    Response& response) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto proto;
  file.CopyTo(&proto);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(proto.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) {
    AddWithImports(*file.dependency(i), added, response);
  }
}

// The two versions of the protocol differ only in their names.
template <typename Request, typename Response>
absl::Status Reflect(Backend& backend, Call& call, const Request& request, Response& response) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  *response.mutable_original_request() = request;
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (file != nullptr) {
    std::set<const FileDescriptor*> added;
    AddWithImports(*file, added, response);
  } else if (request.has_list_services()) {
    for (const std::string& name : backend.services) {
      response.mutable_list_services_response()->add_service()->set_name(name);
    }
  } else if (pool.FindMessageTypeByName(request.all_extension_numbers_of_type()) != nullptr) {
    // The API has no extensions.
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());
  } else {
    response.mutable_error_response()->set_error_code(
        static_cast<int>(absl::StatusCode::kNotFound));
    response.mutable_error_response()->set_error_message("there is no such file or symbol");
  }
  call.Finish(absl::OkStatus());
  return absl::OkStatus();
}

}  // namespace

void AddReflectionService(Backend& backend, Router& router) {
  namespace current = grpc::reflection::v1;
  namespace alpha = grpc::reflection::v1alpha;
  router.Add("grpc.reflection.v1.ServerReflection.ServerReflectionInfo", backend,
             Reflect<current::ServerReflectionRequest, current::ServerReflectionResponse>);
  router.Add("grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo", backend,
             Reflect<alpha::ServerReflectionRequest, alpha::ServerReflectionResponse>);
  for (const Router::Route& route : router.routes()) {
    backend.services.insert(route.method->service()->full_name());
  }
}

}  // namespace perigee
