#include "service/api/router.h"

#include <stdexcept>

namespace perigee {

const google::protobuf::MethodDescriptor& FindMethod(std::string_view name) {
  const bool is_full = name.find('.') != name.rfind('.');
  const std::string full_name = fmt::format("{}{}", is_full ? "" : "perigee.v1.", name);
  const auto* pool = google::protobuf::DescriptorPool::generated_pool();
  const auto* method = pool->FindMethodByName(full_name);
  if (method == nullptr) throw std::logic_error("no such method: " + full_name);
  return *method;
}

void Router::AddRoute(std::string_view method, const google::protobuf::Descriptor& request,
                      const google::protobuf::Descriptor& response, Handler handler) {
  const google::protobuf::MethodDescriptor& descriptor = FindMethod(method);
  if (descriptor.input_type() != &request || descriptor.output_type() != &response) {
    throw std::logic_error("the wrong message types for " + descriptor.full_name());
  }
  routes_.push_back({&descriptor, std::move(handler)});
}

}  // namespace perigee
