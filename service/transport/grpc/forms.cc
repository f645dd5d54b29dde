#include "service/transport/grpc/forms.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "internal/status_details.pb.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

// By default nginx answers 502 if the trailers pass 4 KiB. This leaves room for the others.
constexpr size_t kMaxStatusBytes = 3600;
constexpr size_t kMaxStatusMessageBytes = 900;

// As the trailer grpc-message, in which other bytes than printable ASCII take three.
size_t EscapedBytes(std::string_view message) {
  const auto is_escaped = [](char byte) { return !absl::ascii_isprint(byte) || byte == '%'; };
  return message.size() + 2 * std::ranges::count_if(message, is_escaped);
}

std::string ShortMessage(const std::string& whole) {
  std::string message = Printable(whole, kMaxStatusMessageBytes);
  for (size_t limit = kMaxStatusMessageBytes; EscapedBytes(message) > kMaxStatusBytes / 3;) {
    limit -= limit / 8;
    message = Printable(whole, limit);
  }
  return message;
}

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

  google::rpc::Status details;
  details.set_code(error.code());
  details.set_message(ShortMessage(error.message()));
  google::protobuf::Any& packed = *details.add_details();
  // The details are sent in Base64.
  const size_t room = (kMaxStatusBytes - EscapedBytes(details.message())) / 4 * 3;
  packed.PackFrom(info);
  for (size_t limit = 1200; limit > 0 && details.ByteSizeLong() > room; limit /= 2) {
    for (auto& [name, value] : *info.mutable_metadata()) value = Printable(value, limit);
    packed.PackFrom(info);
  }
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
