// Reading a stream of replies.
#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <string_view>

#include "service/transport/grpc/client.h"

namespace perigee {

// Calls `take` each time that `reply` has been read. An interrupt ends it with kCancelled.
//
// Once there has been a reply, an unavailable server is called again with `request` as it is then,
// for up to `patience` after the last reply.
absl::Status ForEachReply(const Client& client, std::string_view method,
                          const google::protobuf::Message& request,
                          google::protobuf::Message& reply, std::chrono::milliseconds patience,
                          absl::FunctionRef<absl::Status()> take);

}  // namespace perigee
