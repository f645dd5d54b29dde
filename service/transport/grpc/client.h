// Calling a Perigee server from C++, without gRPC's headers.
#pragma once

#include <google/protobuf/message.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace grpc {
class Channel;
}

namespace perigee {

// An open streaming call. One thread may Write while another Reads; Cancel is safe from any.
// Destroying it cancels the call if that has not finished.
class ClientStream {
 public:
  virtual ~ClientStream() = default;

  // False once the call has ended; Finish says why.
  virtual bool Write(const google::protobuf::Message& request) = 0;
  virtual bool Read(google::protobuf::Message& response) = 0;
  virtual void WritesDone() = 0;
  virtual void Cancel() = 0;
  // After Read has returned false.
  virtual absl::Status Finish() = 0;
};

struct ClientCredentials {
  std::string token = {};  // Has passed CheckTokenText.
  bool tls = false;
  // PEM text. With no `ca`, the system's authorities are trusted.
  std::string ca = {};
  std::string certificate = {};
  std::string key = {};
  std::string server_name = {};  // What its certificate must name, if not the address's host.
};

// Methods are named as "Executor.Apply", or in full if they are outside perigee.v1. Errors come
// back with their reason and facts. Thread-safe, and cheap to copy.
class Client {
 public:
  using Timeout = std::optional<std::chrono::milliseconds>;

  // Connects at the first call.
  explicit Client(const std::string& address, const ClientCredentials& credentials = {});
  Client(std::shared_ptr<grpc::Channel> channel, std::string token);

  template <typename Response>
  absl::StatusOr<Response> Call(std::string_view method, const google::protobuf::Message& request,
                                Timeout timeout = {}) const {
    Response response;
    RETURN_IF_ERROR(Call(method, request, response, timeout));
    return response;
  }
  absl::Status Call(std::string_view method, const google::protobuf::Message& request,
                    google::protobuf::Message& response, Timeout timeout = {}) const;

  // A two-way stream.
  std::unique_ptr<ClientStream> Open(std::string_view method) const;
  // A stream of replies to one request.
  std::unique_ptr<ClientStream> Open(std::string_view method,
                                     const google::protobuf::Message& request) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::string token_;
};

}  // namespace perigee
