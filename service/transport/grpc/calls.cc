#include "service/transport/grpc/calls.h"

#include <absl/cleanup/cleanup.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <thread>

#include "service/api/server_call.h"
#include "service/transport/grpc/forms.h"

namespace perigee {
namespace {

using google::protobuf::Message;

// One RPC, from awaiting a client until gRPC has finished with it. It deletes itself.
class GrpcCall : public ServerCall {
 public:
  void Await() {
    Request(Then([this](bool ok) { OnArrival(ok); }));
  }

  bool crowded() const override { return shared_.backlog.piling_up(); }

  absl::Status CheckMayGoOn() const override {
    constexpr char kAdvice[] = "open the stream again; requests without a reply did not run";
    if (shared_.draining) return Error(kShuttingDown, "the server is shutting down: {}", kAdvice);
    const std::chrono::milliseconds limit = shared_.max_stream_age;
    if (limit.count() == 0 || Meter::Clock::now() < arrived_ + limit) return absl::OkStatus();
    return Error(kShuttingDown, "the connection has reached its greatest age: {}", kAdvice);
  }

  void Block(Task task) override {
    (method_.is(Rule::kControl) ? shared_.control : shared_.blocking).Post(std::move(task));
  }

  void After(std::chrono::milliseconds delay, Task task) override {
    At(std::chrono::system_clock::now() + delay,
       [task = std::move(task)](bool /*ok*/) mutable { task(); });
  }

  void Send(const Message& /*response*/, absl::AnyInvocable<void(bool)> /*then*/) override {
    throw std::logic_error("Send on a method without a stream of replies");
  }

 protected:
  GrpcCall(CallQueue& shared, MethodService& service)
      : ServerCall(shared.middleware, service.method), shared_(shared), service_(service) {
    ++shared_.calls;
    context_.AsyncNotifyWhenDone(&done_);
  }
  virtual ~GrpcCall() = default;

  // Asks gRPC for a call, with `tag` for when one has come.
  virtual void Request(void* tag) = 0;
  virtual void Begin() = 0;

  grpc::ServerCompletionQueue* queue() const { return shared_.events.get(); }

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
      ReleaseRequest();
      Release();
    });
  }

  // Hands the request in `buffer_` to the handler.
  void DispatchBuffer() {
    if (shared_.backlog.CountRequest()) shared_.QueueMarker();
    Dispatch(buffer_.Length());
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

  // What to end the call with. It also sets the trailer for clients that cannot read the details.
  grpc::Status Ending(const absl::Status& status) {
    if (!status.ok()) context_.AddTrailingMetadata("perigee-reason", ReasonOf(status));
    return ToGrpc(status);
  }

  CallQueue& shared_;
  MethodService& service_;
  grpc::ServerContext context_;
  grpc::ByteBuffer buffer_;
  Meter::Clock::time_point arrived_;  // Only streams set it.

 private:
  std::optional<std::string_view> AuthorizationHeader() const override {
    const auto& headers = context_.client_metadata();
    const auto header = headers.find("authorization");
    if (header == headers.end()) return std::nullopt;
    return std::string_view(header->second.data(), header->second.size());
  }

  std::vector<std::string> CertificateNames() const override {
    std::vector<std::string> names;
    if (const auto peer = context_.auth_context()) {
      for (const grpc::string_ref& name : peer->GetPeerIdentity()) {
        names.emplace_back(name.data(), name.size());
      }
    }
    return names;
  }

  std::string Peer() const override { return context_.peer(); }

  absl::Status ParseRequest(Message& request) override {
    if (!buffer_.Valid()) return Error(kInvalidRequest, "the call has no request");
    const absl::Cleanup free_bytes = [this] { buffer_.Clear(); };
    grpc::ProtoBufferReader bytes(&buffer_);
    if (!bytes.status().ok()) return Error(kInvalidRequest, "the request cannot be decompressed");
    return Parse(bytes, request);
  }

  void OnArrival(bool ok) {
    if (!ok) return Destroy();  // The server is shutting down, and `done_` will never come.
    shared_.Accept(service_);
    cancellation_.set_deadline(context_.deadline());
    Begin();
  }

  void Destroy() {
    CallQueue& shared = shared_;
    delete this;
    if (--shared.calls == 0) shared.calls.notify_all();
  }

  std::atomic<int> references_ = 2;
  Tag next_;
  Tag done_ = [this](bool /*ok*/) {
    if (context_.IsCancelled()) cancellation_.Cancel();
    Release();
  };
  std::unique_ptr<grpc::Alarm> alarm_;
};

class UnaryCall final : public GrpcCall {
 public:
  UnaryCall(CallQueue& shared, MethodService& service) : GrpcCall(shared, service) {}

 private:
  void Reply(const absl::Status& status) override {
    if (!status.ok()) return writer_.FinishWithError(Ending(status), ThenRelease());
    Serialized(*response_);
    // Sending evicts the handlers' code from the processor's caches. In a burst of small calls it
    // is cheaper to handle all that have come, and then to send all the replies.
    constexpr size_t kBurstCalls = 8;
    constexpr size_t kSmallRequestBytes = 1024;
    if (handler_thread_ == std::this_thread::get_id() && request_bytes() <= kSmallRequestBytes &&
        middleware_.admissions.calls.held().calls >= kBurstCalls) {
      return At({}, [this](bool /*ok*/) { SendReply(); });
    }
    SendReply();
  }
  void SendReply() { writer_.Finish(buffer_, grpc::Status::OK, ThenRelease()); }

  void Begin() override {
    handler_thread_ = std::this_thread::get_id();
    DispatchBuffer();
  }
  void Request(void* tag) override {
    service_.RequestAsyncUnary(0, &context_, &buffer_, &writer_, queue(), queue(), tag);
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> writer_{&context_};
  std::thread::id handler_thread_;
};

class ReplyStreamCall final : public GrpcCall {
 public:
  ReplyStreamCall(CallQueue& shared, MethodService& service) : GrpcCall(shared, service) {}

  void Send(const Message& response, absl::AnyInvocable<void(bool)> then) override {
    if (revoked_.ok()) revoked_ = Authorize();
    if (revoked_.ok()) revoked_ = CheckScope(*request_);
    if (revoked_.ok())
      return writer_.Write(Serialized(response),
                           Then([this, then = std::move(then)](bool ok) mutable {
                             buffer_.Clear();
                             then(ok);
                           }));
    After({}, [then = std::move(then)]() mutable { then(false); });
  }
  void Finish(const absl::Status& status) override {
    GrpcCall::Finish(revoked_.ok() ? status : revoked_);
  }

 private:
  void Reply(const absl::Status& status) override { writer_.Finish(Ending(status), ThenRelease()); }
  void Begin() override {
    arrived_ = Meter::Clock::now();
    DispatchBuffer();
  }
  void Request(void* tag) override {
    service_.RequestAsyncServerStreaming(0, &context_, &buffer_, &writer_, queue(), queue(), tag);
  }

  grpc::ServerAsyncWriter<grpc::ByteBuffer> writer_{&context_};
  absl::Status revoked_;
};

// Reads, handles and replies in turn, so a client that does not read soon cannot write.
class TwoWayCall final : public GrpcCall {
 public:
  TwoWayCall(CallQueue& shared, MethodService& service) : GrpcCall(shared, service) {}

 private:
  ~TwoWayCall() override {
    const MutexLock lock(shared_.streams_mutex);
    shared_.streams.erase(this);
  }

  void Request(void* tag) override {
    service_.RequestAsyncBidiStreaming(0, &context_, &stream_, queue(), queue(), tag);
  }

  void Begin() override {
    arrived_ = Meter::Clock::now();
    if (const absl::Status status = OpenStream(); !status.ok()) return Finish(status);
    {
      const MutexLock lock(shared_.streams_mutex);
      shared_.streams.emplace(this, [this] { EndIfIdleAndDue(); });
    }
    Read();
  }

  void Read() {
    MutexLock lock(mutex_);
    if (const absl::Status status = CheckMayGoOn(); !status.ok()) {
      lock.Unlock();
      return End(status);
    }
    idle_ = true;
    buffer_.Clear();
    stream_.Read(&buffer_, Then([this](bool ok) {
      if (!StopIdling()) return Release();
      ok ? DispatchBuffer() : End(absl::OkStatus());
    }));
  }

  // This and EndIfIdleAndDue race, and the first goes on with the stream.
  bool StopIdling() {
    const MutexLock lock(mutex_);
    return std::exchange(idle_, false);
  }

  void EndIfIdleAndDue() {
    const MutexLock lock(mutex_);
    const absl::Status status = CheckMayGoOn();
    if (status.ok() || !std::exchange(idle_, false)) return;
    Retain();
    stream_.Finish(Ending(status), &ended_while_idle_);
  }

  void Reply(const absl::Status& status) override {
    if (!status.ok()) return End(status);
    stream_.Write(Serialized(*response_), Then([this](bool ok) {
                    buffer_.Clear();
                    arena().Reset();
                    ReleaseRequest();
                    ok ? Read() : End(absl::OkStatus());
                  }));
  }

  void End(const absl::Status& status) { stream_.Finish(Ending(status), ThenRelease()); }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context_};
  Mutex mutex_;
  bool idle_ ABSL_GUARDED_BY(mutex_) = false;  // Awaiting a request.
  Tag ended_while_idle_ = [this](bool /*ok*/) { Release(); };
};

}  // namespace

MethodService::MethodService(const Router::Route& route, Middleware& middleware)
    : method(route, middleware), path_(PathOf(*route.method)) {
  using grpc::internal::RpcMethod;
  const RpcMethod::RpcType type = route.method->client_streaming()   ? RpcMethod::BIDI_STREAMING
                                  : route.method->server_streaming() ? RpcMethod::SERVER_STREAMING
                                                                     : RpcMethod::NORMAL_RPC;
  AddMethod(new grpc::internal::RpcServiceMethod(path_.c_str(), type, nullptr));
  MarkMethodAsync(0);
}

void CallQueue::Accept(MethodService& service) {
  const google::protobuf::MethodDescriptor& method = *service.method.route.method;
  if (method.client_streaming()) {
    (new TwoWayCall(*this, service))->Await();
  } else if (method.server_streaming()) {
    (new ReplyStreamCall(*this, service))->Await();
  } else {
    (new UnaryCall(*this, service))->Await();
  }
}

// Only during a call, so the queue is still open. It gives the marker out before it closes.
void CallQueue::QueueMarker() {
  // Shared, since another thread may replace it before Set has returned.
  const auto alarm = std::make_shared<grpc::Alarm>();
  marker = alarm;
  marker_tag = [this](bool /*ok*/) { backlog.MarkerCame(); };
  alarm->Set(events.get(), std::chrono::system_clock::time_point(), &marker_tag);
}

void CallQueue::EndIdleStreams() {
  const MutexLock lock(streams_mutex);
  for (auto& [call, end_if_idle_and_due] : streams) end_if_idle_and_due();
}

}  // namespace perigee
