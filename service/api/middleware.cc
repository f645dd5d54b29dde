#include "service/api/middleware.h"

namespace perigee {
namespace {

const google::protobuf::Message& Prototype(const google::protobuf::Descriptor* type) {
  return *google::protobuf::MessageFactory::generated_factory()->GetPrototype(type);
}

}  // namespace

ServedMethod::ServedMethod(const Router::Route& method_route, Middleware& middleware)
    : route(method_route),
      request_type(Prototype(route.method->input_type())),
      response_type(Prototype(route.method->output_type())),
      rule(RuleFor(*route.method)),
      meter(middleware.meters[route.method->service()->name() + "." + route.method->name()]) {
  middleware.scopes.Learn(*route.method->input_type());
  middleware.scopes.Learn(*route.method->output_type());
}

}  // namespace perigee
