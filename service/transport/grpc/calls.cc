#include "service/transport/grpc/calls.h"

#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>

#include <array>
#include <thread>

#include "service/access/audit.h"
#include "service/api/services.h"
#include "service/transport/grpc/forms.h"

namespace perigee {
namespace {

using google::protobuf::Message;

// One RPC, from awaiting a client until gRPC has finished with it. It deletes itself.
class GrpcCall : public Call {
 public:
  void Await() {
    Request(Then([this](bool ok) { OnArrival(ok); }));
  }

  size_t request_bytes() const override { return request_bytes_; }

  bool crowded() const override { return board_.backlog.piling_up(); }

  bool limited() const final { return principal_ != nullptr && principal_->limited(); }

  absl::Status CheckScope(const Message& message) const override {
    if (!limited()) return absl::OkStatus();
    return board_.middleware.reach.Check(*principal_, message);
  }

  void Finish(const absl::Status& status) override {
    method_.meter.Count(status.code(), started_);
    if ((method_.traits & Rule::kAudited) != 0) LogChange(status);
    Reply(status);
  }

  const Cancellation& cancellation() const override { return cancellation_; }
  void Block(Task task) override { board_.blocking.Post(std::move(task)); }

  void After(std::chrono::milliseconds delay, Task task) override {
    At(std::chrono::system_clock::now() + delay,
       [task = std::move(task)](bool /*ok*/) mutable { task(); });
  }

  void Send(const Message& /*response*/, absl::AnyInvocable<void(bool)> /*then*/) override {
    throw std::logic_error("Send on a method without a stream of replies");
  }

 protected:
  GrpcCall(Switchboard& board, MethodService& method) : board_(board), method_(method) {
    ++board_.calls;
    context_.AsyncNotifyWhenDone(&done_);
  }
  virtual ~GrpcCall() = default;

  // Asks gRPC for a call, with `tag` for when one has come.
  virtual void Request(void* tag) = 0;
  virtual void Begin() { Dispatch(); }
  virtual void Reply(const absl::Status& status) = 0;

  google::protobuf::Arena& arena() override { return arena_; }
  grpc::ServerCompletionQueue* queue() const { return board_.queue.get(); }

  // The tag for the one operation in progress.
  void* Then(Tag next) {
    next_ = std::move(next);
    return &next_;
  }
  // A time in the past puts `next` at the back of the queue.
  void At(std::chrono::system_clock::time_point time, Tag next) {
    // A new alarm each time: the last one may be the very one that is running this.
    alarm_ = std::make_unique<grpc::Alarm>();
    alarm_->Set(queue(), time, Then(std::move(next)));
  }
  void* ThenRelease() {
    return Then([this](bool /*ok*/) {
      GiveUpPlace();
      Release();
    });
  }

  // Asked anew for each message, so that a change to the auth file also binds open streams.
  absl::Status Authorize() {
    const bool open = board_.middleware.authenticator == nullptr;
    return open || (method_.traits & Rule::kPublic) != 0 ? absl::OkStatus() : CheckCredentials();
  }

  // Hands the request in `buffer_` to the handler.
  void Dispatch() {
    started_ = Meter::Clock::now();
    request_ = nullptr;
    if (board_.backlog.CountRequest()) board_.QueueMarker();
    if (const absl::Status status = Receive(); !status.ok()) return Finish(status);
    method_.route.handler(*this, *request_, *response_);
  }

  // Once the reply has left, so that a client that does not read cannot pile replies up.
  void GiveUpPlace() {
    if (std::exchange(admitted_, false)) board_.middleware.admission.Leave(request_bytes_);
  }

  // Once for the last operation, once for `done_` and once for each Retain, in any order.
  void Release() {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) Destroy();
  }
  void Retain() { ++references_; }

  // `message` in `buffer_`.
  const grpc::ByteBuffer& Serialized(const Message& message) {
    bool owned = false;
    buffer_.Clear();
    grpc::SerializationTraits<Message>::Serialize(message, &buffer_, &owned);
    return buffer_;
  }

  Switchboard& board_;
  MethodService& method_;
  grpc::ServerContext context_;
  grpc::ByteBuffer buffer_;
  const Message* request_ = nullptr;
  Message* response_ = nullptr;
  Meter::Clock::time_point started_;

 private:
  absl::Status Receive() {
    RETURN_IF_ERROR(Authorize());
    if ((method_.traits & Rule::kPublic) == 0) {
      request_bytes_ = buffer_.Length();
      admitted_ = board_.middleware.admission.Enter(request_bytes_);
      if (!admitted_) return Error(kOverloaded, "the server holds all the requests that it can");
    }
    Message* request = method_.request_type.New(&arena_);
    response_ = method_.response_type.New(&arena_);
    if (!grpc::SerializationTraits<Message>::Deserialize(&buffer_, request).ok()) {
      return Error(kInvalidRequest,
                   "the request is not a valid {}: it is malformed, has a string that is not "
                   "UTF-8, or nests more than 100 messages (send deep values as JSON)",
                   request->GetTypeName());
    }
    request_ = request;
    return GrpcCall::CheckScope(*request);
  }

  [[gnu::noinline]] absl::Status CheckCredentials() {
    const Authenticator& authenticator = *board_.middleware.authenticator;
    const auto& headers = context_.client_metadata();
    principal_ = nullptr;
    if (const auto header = headers.find("authorization"); header != headers.end()) {
      principal_ = authenticator.FindBearer({header->second.data(), header->second.size()});
      if (principal_ == nullptr) return Error(kUnauthenticated, "the bearer token is not valid");
    } else if (const auto peer = context_.auth_context()) {
      for (const grpc::string_ref& name : peer->GetPeerIdentity()) {
        principal_ = authenticator.FindCertificate({name.data(), name.size()});
        if (principal_ != nullptr) break;
      }
    }
    if (principal_ != nullptr) return CheckRule(method_.rule, *principal_);
    return Error(kUnauthenticated, "send a bearer token, or a certificate that the server lists");
  }

  [[gnu::noinline]] void LogChange(const absl::Status& status) const {
    if (Is(status, kUnauthenticated)) return;  // Strangers must not be able to fill the log.
    Audit({*method_.rule, principal_.get(), context_.peer(), request_, response_}, status);
  }

  void OnArrival(bool ok) {
    if (!ok) return Destroy();  // The server is shutting down, and `done_` will never come.
    board_.Accept(method_);
    cancellation_.set_deadline(context_.deadline());
    Begin();
  }

  void Destroy() {
    Switchboard& board = board_;
    delete this;
    if (--board.calls == 0) board.calls.notify_all();
  }

  google::protobuf::ArenaOptions ArenaOptions() {
    google::protobuf::ArenaOptions options;
    options.initial_block = first_block_.data();
    options.initial_block_size = first_block_.size();
    options.start_block_size = size_t{16} << 10;
    options.max_block_size = size_t{128} << 10;
    return options;
  }

  size_t request_bytes_ = 0;
  bool admitted_ = false;
  std::shared_ptr<const Principal> principal_;
  Cancellation cancellation_;
  std::atomic<int> references_ = 2;
  Tag next_;
  Tag done_ = [this](bool /*ok*/) {
    if (context_.IsCancelled()) cancellation_.Cancel();
    Release();
  };
  std::unique_ptr<grpc::Alarm> alarm_;
  alignas(8) std::array<char, 2048> first_block_;  // Enough for a single call.
  google::protobuf::Arena arena_{ArenaOptions()};
};

class UnaryCall final : public GrpcCall {
 public:
  UnaryCall(Switchboard& board, MethodService& method) : GrpcCall(board, method) {}

 private:
  void Reply(const absl::Status& status) override {
    if (!status.ok()) return writer_.FinishWithError(ToGrpc(status), ThenRelease());
    Serialized(*response_);
    // Sending evicts the handlers' code from the processor's caches. In a burst of small calls it
    // is cheaper to handle all that have come, and then to send all the replies.
    constexpr size_t kBurstCalls = 8;
    constexpr size_t kSmallRequestBytes = 1024;
    if (handler_thread_ == std::this_thread::get_id() && request_bytes() <= kSmallRequestBytes &&
        board_.middleware.admission.held().calls >= kBurstCalls) {
      return At({}, [this](bool /*ok*/) { SendReply(); });
    }
    SendReply();
  }
  void SendReply() { writer_.Finish(buffer_, grpc::Status::OK, ThenRelease()); }

  void Begin() override {
    handler_thread_ = std::this_thread::get_id();
    Dispatch();
  }
  void Request(void* tag) override {
    method_.RequestAsyncUnary(0, &context_, &buffer_, &writer_, queue(), queue(), tag);
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer_{&context_};
  std::thread::id handler_thread_;
};

class ReplyStreamCall final : public GrpcCall {
 public:
  ReplyStreamCall(Switchboard& board, MethodService& method) : GrpcCall(board, method) {}

  void Send(const Message& response, absl::AnyInvocable<void(bool)> then) override {
    if (revoked_.ok()) revoked_ = Authorize();
    if (revoked_.ok()) revoked_ = CheckScope(*request_);
    if (revoked_.ok()) return writer_.Write(Serialized(response), Then(std::move(then)));
    After({}, [then = std::move(then)]() mutable { then(false); });
  }
  void Finish(const absl::Status& status) override {
    GrpcCall::Finish(revoked_.ok() ? status : revoked_);
  }

 private:
  void Reply(const absl::Status& status) override { writer_.Finish(ToGrpc(status), ThenRelease()); }
  void Request(void* tag) override {
    method_.RequestAsyncServerStreaming(0, &context_, &buffer_, &writer_, queue(), queue(), tag);
  }

  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer_{&context_};
  absl::Status revoked_;
};

// Reads, handles and replies in turn, so a client that does not read soon cannot write.
class TwoWayCall final : public GrpcCall {
 public:
  TwoWayCall(Switchboard& board, MethodService& method) : GrpcCall(board, method) {}

 private:
  ~TwoWayCall() override {
    const std::lock_guard lock(board_.streams_mutex);
    board_.streams.erase(this);
  }

  void Request(void* tag) override {
    method_.RequestAsyncBidiStreaming(0, &context_, &stream_, queue(), queue(), tag);
  }

  void Begin() override {
    started_ = Meter::Clock::now();
    if (const absl::Status status = Authorize(); !status.ok()) return Finish(status);
    {
      const std::lock_guard lock(board_.streams_mutex);
      board_.streams.emplace(this, [this] { EndIfIdle(); });
    }
    Read();
  }

  void Read() {
    std::unique_lock lock(mutex_);
    if (board_.draining) {
      lock.unlock();
      return End(ShuttingDown());
    }
    idle_ = true;
    buffer_.Clear();
    stream_.Read(&buffer_, Then([this](bool ok) {
      if (!StopIdling()) return Release();
      ok ? Dispatch() : End(absl::OkStatus());
    }));
  }

  // The read's end and the drain both ask, and the first goes on with the stream.
  bool StopIdling() {
    const std::lock_guard lock(mutex_);
    return std::exchange(idle_, false);
  }

  void EndIfIdle() {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(idle_, false)) return;
    Retain();
    stream_.Finish(ToGrpc(ShuttingDown()), &drained_);
  }

  void Reply(const absl::Status& status) override {
    if (!status.ok()) return End(status);
    stream_.Write(Serialized(*response_), Then([this](bool ok) {
                    arena().Reset();
                    GiveUpPlace();
                    ok ? Read() : End(absl::OkStatus());
                  }));
  }

  void End(const absl::Status& status) { stream_.Finish(ToGrpc(status), ThenRelease()); }

  static absl::Status ShuttingDown() {
    return Error(kShuttingDown,
                 "the server is shutting down: requests without a reply did not run");
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
  std::mutex mutex_;
  bool idle_ = false;  // Awaiting a request.
  Tag drained_ = [this](bool /*ok*/) { Release(); };
};

const Message& Prototype(const google::protobuf::Descriptor* type) {
  return *google::protobuf::MessageFactory::generated_factory()->GetPrototype(type);
}

}  // namespace

MethodService::MethodService(const Router::Route& method_route, Middleware& middleware)
    : route(method_route),
      request_type(Prototype(route.method->input_type())),
      response_type(Prototype(route.method->output_type())),
      rule(RuleFor(*route.method)),
      traits(rule != nullptr ? rule->traits : 0),
      meter(middleware.meters[route.method->service()->name() + "." + route.method->name()]),
      path_(PathOf(*route.method)) {
  middleware.reach.Learn(*route.method->input_type());
  middleware.reach.Learn(*route.method->output_type());
  using grpc::internal::RpcMethod;
  const RpcMethod::RpcType type = route.method->client_streaming()   ? RpcMethod::BIDI_STREAMING
                                  : route.method->server_streaming() ? RpcMethod::SERVER_STREAMING
                                                                     : RpcMethod::NORMAL_RPC;
  AddMethod(new grpc::internal::RpcServiceMethod(path_.c_str(), type, nullptr));
  MarkMethodAsync(0);
}

void Switchboard::Accept(MethodService& method) {
  if (method.route.method->client_streaming()) {
    (new TwoWayCall(*this, method))->Await();
  } else if (method.route.method->server_streaming()) {
    (new ReplyStreamCall(*this, method))->Await();
  } else {
    (new UnaryCall(*this, method))->Await();
  }
}

// Only during a call, so the queue is still open. It gives the marker out before it closes.
void Switchboard::QueueMarker() {
  // Shared, since another thread may replace it before Set has returned.
  const auto alarm = std::make_shared<grpc::Alarm>();
  marker = alarm;
  marker_tag = [this](bool /*ok*/) { backlog.MarkerCame(); };
  alarm->Set(queue.get(), std::chrono::system_clock::time_point(), &marker_tag);
}

void Switchboard::Drain() {
  draining = true;
  const std::lock_guard lock(streams_mutex);
  for (auto& [call, end_if_idle] : streams) end_if_idle();
}

}  // namespace perigee
