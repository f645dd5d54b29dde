#include "service/api/server_call.h"

#include <absl/functional/function_ref.h>

#include "service/access/audit.h"

namespace perigee {
namespace {

// Hands a parser its input in small pieces, and ends it early once a check fails. Two bytes of a
// request can become a message of two hundred, so its size cannot be known before it is parsed.
class CheckedInput final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  CheckedInput(ZeroCopyInputStream& input, absl::FunctionRef<absl::Status()> check)
      : input_(input), check_(check) {}

  const absl::Status& status() const { return status_; }

  bool Next(const void** data, int* size) override {
    constexpr int kPieceBytes = 32 << 10;
    if (status_.ok()) status_ = check_();
    if (!status_.ok() || !input_.Next(data, size)) return false;
    if (*size > kPieceBytes) input_.BackUp(std::exchange(*size, kPieceBytes) - kPieceBytes);
    return true;
  }
  // Parsing a whole message never backs up or skips.
  void BackUp(int count) override { input_.BackUp(count); }
  bool Skip(int count) override { return input_.Skip(count); }
  int64_t ByteCount() const override { return input_.ByteCount(); }

 private:
  ZeroCopyInputStream& input_;
  const absl::FunctionRef<absl::Status()> check_;
  absl::Status status_;
};

absl::Status TooManyStreams(const Admission& streams) {
  return Error(kOverloaded, "the server has {} streams open, which is its limit",
               streams.limit().calls);
}

}  // namespace

ServerCall::~ServerCall() {
  if (stream_admitted_by_ != nullptr) stream_admitted_by_->Leave(0);
}

absl::Status ServerCall::CheckScope(const google::protobuf::Message& message) const {
  return limited() ? middleware_.scopes.Check(*principal_, message) : absl::OkStatus();
}

void ServerCall::Finish(const absl::Status& status) {
  method_.meter.Count(status.code(), started_);
  // Strangers must not be able to fill the log.
  if (method_.is(Rule::kAudited) && !Is(status, kUnauthenticated)) {
    Audit({*method_.rule, principal_.get(), Peer(), request_, response_}, status);
  }
  Reply(status);
}

absl::Status ServerCall::Authorize() {
  if (middleware_.authenticator == nullptr || method_.is(Rule::kPublic)) return absl::OkStatus();
  return CheckCredentials();
}

absl::Status ServerCall::CheckCredentials() {
  const Authenticator& authenticator = *middleware_.authenticator;
  principal_ = nullptr;
  if (const std::optional<std::string_view> header = AuthorizationHeader()) {
    principal_ = authenticator.FindBearer(*header);
    if (principal_ == nullptr) return Error(kUnauthenticated, "the bearer token is not valid");
  } else {
    for (const std::string& name : CertificateNames()) {
      principal_ = authenticator.FindCertificate(name);
      if (principal_ != nullptr) break;
    }
  }
  if (principal_ != nullptr) return CheckRule(method_.rule, *principal_);
  return Error(kUnauthenticated, "send a bearer token, or a certificate that the server lists");
}

absl::Status ServerCall::OpenStream() {
  started_ = Meter::Clock::now();
  RETURN_IF_ERROR(Authorize());
  Admissions& all = middleware_.admissions;
  if (all.streams.Enter(0)) {
    stream_admitted_by_ = &all.streams;
  } else if (method_.is(Rule::kControl) && all.control_streams.Enter(0)) {
    stream_admitted_by_ = &all.control_streams;
  }
  return stream_admitted_by_ != nullptr ? absl::OkStatus() : TooManyStreams(all.streams);
}

void ServerCall::Dispatch(size_t request_bytes) {
  started_ = Meter::Clock::now();
  request_ = nullptr;
  request_bytes_ = request_bytes;
  if (const absl::Status status = Receive(); !status.ok()) return Finish(status);
  method_.route.handler(*this, *request_, *response_);
}

absl::Status ServerCall::Receive() {
  RETURN_IF_ERROR(Authorize());
  RETURN_IF_ERROR(Admit());
  google::protobuf::Message* request = method_.request_type.New(&arena_);
  response_ = method_.response_type.New(&arena_);
  RETURN_IF_ERROR(ParseRequest(*request));
  request_ = request;
  return CheckScope(*request);
}

absl::Status ServerCall::Parse(google::protobuf::io::ZeroCopyInputStream& bytes,
                               google::protobuf::Message& request) {
  // Strings are held outside the arena, and handlers copy some.
  const auto find_room = [this] {
    return request_memory_.GrowTo(2 * request_bytes_ + arena_.SpaceAllocated());
  };
  CheckedInput input(bytes, find_room);
  const bool parsed = request.ParseFromZeroCopyStream(&input);
  RETURN_IF_ERROR(input.status());
  if (parsed) return find_room();
  return Error(kInvalidRequest,
               "the request is not a valid {}: it is malformed, has a string that is not "
               "UTF-8, or nests more than 100 messages (send deep values as JSON)",
               request.GetTypeName());
}

absl::Status ServerCall::Admit() {
  Admissions& all = middleware_.admissions;
  const bool is_public = method_.is(Rule::kPublic);
  const bool watches = method_.is(Rule::kWatch);
  if (is_public && !watches) return absl::OkStatus();
  Admission& admission = watches ? (is_public ? all.public_streams : all.streams)
                         : method_.is(Rule::kControl) ? all.control
                                                      : all.calls;
  if (admission.Enter(request_bytes_)) {
    admitted_by_ = &admission;
    return absl::OkStatus();
  }
  return watches ? TooManyStreams(admission)
                 : Error(kOverloaded, "the server holds all the requests that it can");
}

void ServerCall::ReleaseRequest() {
  if (admitted_by_ != nullptr) std::exchange(admitted_by_, nullptr)->Leave(request_bytes_);
  request_memory_.ShrinkTo(0);
}

google::protobuf::ArenaOptions ServerCall::ArenaOptions() {
  google::protobuf::ArenaOptions options;
  options.initial_block = first_block_.data();
  options.initial_block_size = first_block_.size();
  options.start_block_size = size_t{16} << 10;
  options.max_block_size = size_t{128} << 10;
  return options;
}

}  // namespace perigee
