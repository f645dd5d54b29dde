// What both ends of a connection must agree on.
#pragma once

#include <google/protobuf/descriptor.h>
#include <grpcpp/support/status.h>

#include <string>

#include "base/error.h"

namespace perigee {

// "/perigee.v1.Executor/Apply".
std::string PathOf(const google::protobuf::MethodDescriptor& method);

// The reason and the facts travel as a google.rpc.ErrorInfo.
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromGrpc(const grpc::Status& status);

}  // namespace perigee
