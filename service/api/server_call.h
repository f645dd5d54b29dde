#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "service/api/middleware.h"

namespace perigee {

// The part of a call that is the same on every transport. It authenticates, admits and parses each
// request, hands it to its handler, and then counts and audits the outcome. A transport supplies
// the caller's credentials and the request's bytes, and sends the reply.
class ServerCall : public Call {
 public:
  size_t request_bytes() const final { return request_bytes_; }
  bool limited() const final { return principal_ != nullptr && principal_->limited(); }
  absl::Status CheckScope(const google::protobuf::Message& message) const final;
  const Cancellation& cancellation() const final { return cancellation_; }
  void Finish(const absl::Status& status) override;

 protected:
  ServerCall(Middleware& middleware, const ServedMethod& method)
      : middleware_(middleware), method_(method) {}
  ~ServerCall();

  virtual std::optional<std::string_view> AuthorizationHeader() const = 0;
  // Those of a client certificate that has been verified.
  virtual std::vector<std::string> CertificateNames() const = 0;
  virtual std::string Peer() const = 0;
  // Calls Parse on the request's bytes, and may then free them.
  virtual absl::Status ParseRequest(google::protobuf::Message& request) = 0;
  // Sends `response_`, or the error.
  virtual void Reply(const absl::Status& status) = 0;

  // Ask again for each message, so that a change to the auth file also binds open streams.
  absl::Status Authorize();
  // For a stream of requests, before the first. It counts as open until the call is destroyed.
  absl::Status OpenStream();
  // Deals with a request of this size, and ends with Reply.
  void Dispatch(size_t request_bytes);
  absl::Status Parse(google::protobuf::io::ZeroCopyInputStream& bytes,
                     google::protobuf::Message& request);
  // Call it once the reply has left, so that a client that does not read cannot pile replies up.
  void ReleaseRequest();

  google::protobuf::Arena& arena() final { return arena_; }

  Middleware& middleware_;
  const ServedMethod& method_;
  Cancellation cancellation_;
  const google::protobuf::Message* request_ = nullptr;
  google::protobuf::Message* response_ = nullptr;

 private:
  absl::Status Receive();
  absl::Status Admit();
  absl::Status CheckCredentials();
  google::protobuf::ArenaOptions ArenaOptions();

  Meter::Clock::time_point started_;
  size_t request_bytes_ = 0;
  MemoryLease request_memory_;
  Admission* admitted_by_ = nullptr;
  Admission* stream_admitted_by_ = nullptr;
  std::shared_ptr<const Principal> principal_;
  alignas(8) std::array<char, 2048> first_block_;  // Enough for a single call.
  google::protobuf::Arena arena_{ArenaOptions()};
};

}  // namespace perigee
