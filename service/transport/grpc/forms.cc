#include "service/transport/grpc/forms.h"

#include "base/text.h"
#include "internal/status_details.pb.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

// Clients drop a reply whose trailers pass 8 KiB. The message is there twice, once with up to three
// bytes for each of its own, and the details grow by a third.
constexpr size_t kMaxStatusMessageBytes = 900;
constexpr size_t kMaxStatusFactsBytes = 2400;

}  // namespace

std::string PathOf(const google::protobuf::MethodDescriptor& method) {
  return "/" + method.service()->full_name() + "/" + method.name();
}

grpc::Status ToGrpc(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  v1::Error error;
  WriteError(status, error);

  google::rpc::ErrorInfo info;
  info.set_reason(error.reason());
  info.set_domain("perigee");
  *info.mutable_metadata() = error.metadata();
  for (size_t limit = kMaxStatusFactsBytes / 2;
       limit > 0 && info.ByteSizeLong() > kMaxStatusFactsBytes; limit /= 2) {
    for (auto& [name, value] : *info.mutable_metadata()) value = Printable(value, limit);
  }

  google::rpc::Status details;
  details.set_code(error.code());
  details.set_message(Printable(error.message(), kMaxStatusMessageBytes));
  details.add_details()->PackFrom(info);
  return {static_cast<grpc::StatusCode>(error.code()), details.message(),
          details.SerializeAsString()};
}

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  v1::Error error;
  error.set_code(status.error_code());
  error.set_message(status.error_message());
  google::rpc::Status details;
  google::rpc::ErrorInfo info;
  if (details.ParseFromString(status.error_details()) && details.details_size() > 0 &&
      details.details(0).UnpackTo(&info)) {
    error.set_reason(info.reason());
    *error.mutable_metadata() = info.metadata();
  }
  return FromWire(error);
}

}  // namespace perigee
