#include "service/transport/grpc/transport.h"

#include <absl/synchronization/mutex.h>
#include <grpc/support/log.h>
#include <grpcpp/grpcpp.h>

#include <climits>
#include <deque>
#include <future>
#include <optional>

#include "base/periodic_task.h"
#include "service/ops/log.h"
#include "service/transport/grpc/calls.h"
#include "service/transport/grpc/listener.h"
#include "service/transport/grpc/polling_threads.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

// Rationed, since every failed handshake makes an entry.
void LogForGrpc(gpr_log_func_args* entry) {
  static auto* const log = new RationedLog(5);
  if (entry->severity != GPR_LOG_SEVERITY_ERROR) return Log(Severity::kDebug, entry->message);
  log->Write(Severity::kWarn, "grpc", {{"text", entry->message}});
}

// gRPC asks a client to leave within 10% of the connection's age. A stream ends only after that, so
// that the client opens the next one on a new connection.
std::chrono::milliseconds MaxStreamAge(std::chrono::milliseconds max_connection_age) {
  return max_connection_age + max_connection_age / 5;
}

class GrpcTransport final : public Transport {
 public:
  GrpcTransport(Router router, Middleware& middleware, TransportOptions options)
      : router_(std::move(router)),
        options_(std::move(options)),
        queue_{middleware, MaxStreamAge(options_.max_connection_age)} {}

  ~GrpcTransport() override {
    if (server_ == nullptr) return;
    listener_.reset();
    stream_sweeper_.reset();
    auto shutdown = std::async(std::launch::async, [this] {
      server_->Shutdown(std::chrono::system_clock::now() + options_.drain_timeout);
    });
    queue_.draining = true;
    queue_.EndIdleStreams();
    while (const int64_t calls = queue_.calls) queue_.calls.wait(calls);
    // gRPC would go on waiting for idle clients to acknowledge that it is going away.
    constexpr std::chrono::seconds kLinger{1};
    if (shutdown.wait_for(kLinger) == std::future_status::timeout) {
      grpc_server_cancel_all_calls(server_->c_server());
    }
    shutdown.get();
    queue_.events->Shutdown();
    pollers_.reset();
    server_.reset();
  }

  absl::Status Start() {
    // Debian's abseil otherwise tracks the order of every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    gpr_set_log_function(LogForGrpc);
    grpc::ServerBuilder builder;
    Configure(builder);
    if (!options_.listen.empty()) {
      ASSIGN_OR_RETURN(listener_, Listener::Bind(options_.listen));
      address_ = listener_->address();
      ASSIGN_OR_RETURN(credentials_, LoadTls(options_.tls));
      acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials_);
    }
    for (const Router::Route& route : router_.routes()) {
      builder.RegisterService(&methods_.emplace_back(route, queue_.middleware));
    }
    queue_.events = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return Error(kInvalidConfig, "cannot listen on {}", options_.listen);

    // With enough calls awaited, gRPC matches a whole burst of requests while its code is in cache.
    constexpr int kAwaitedCalls = 64;
    for (MethodService& method : methods_) {
      for (int i = 0; i < kAwaitedCalls; ++i) queue_.Accept(method);
    }
    pollers_.emplace(options_.pollers, [this] { return NextEvent(); });
    if (queue_.max_stream_age.count() > 0) {
      stream_sweeper_.emplace([this] {
        queue_.EndIdleStreams();
        return absl::Milliseconds(500);
      });
    }
    return absl::OkStatus();
  }

  absl::Status Listen(Health& health) override {
    if (listener_ == nullptr) return absl::OkStatus();
    const DescriptorBudget budget = DescriptorBudget::Find();
    return listener_->Start(
        options_.for_probes ? budget.probe_ceiling() : budget.connection_ceiling(), health,
        queue_.middleware.admissions, [this](int listening, Descriptor connection) {
          grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
          parameters.listener_fd = listening;
          parameters.fd = connection.Release();
          acceptor_->HandleNewConnection(&parameters);
        });
  }

  const std::string& address() const override { return address_; }

  Client Connect() const override {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    const Authenticator* authenticator = queue_.middleware.authenticator;
    return Client(server_->InProcessChannel(arguments),
                  authenticator != nullptr ? authenticator->own_token() : "");
  }

 private:
  void Configure(grpc::ServerBuilder& builder) const {
    constexpr int kMaxProbeBytes = 4096;
    builder.SetMaxReceiveMessageSize(options_.for_probes ? kMaxProbeBytes : kMaxRequestBytes);
    // A connection that never speaks would otherwise hold its descriptor for two minutes.
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
    // By default gRPC cuts off a client that pings more often than every five minutes. Clients in
    // Go and Java ping at most every ten seconds.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    // Above all that is admitted together. At this limit clients would queue their control calls
    // too.
    const Admissions& bounds = queue_.middleware.admissions;
    builder.AddChannelArgument(
        GRPC_ARG_MAX_CONCURRENT_STREAMS,
        static_cast<int>(bounds.calls.limit().calls + bounds.streams.limit().calls +
                         bounds.public_streams.limit().calls + 3 * bounds.control.limit().calls));
    if (const int64_t age = options_.max_connection_age.count(); age > 0) {
      builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                                 static_cast<int>(std::min<int64_t>(age, INT_MAX)));
    }
    // Bounds the requests that are still arriving, which admission has yet to see.
    grpc::ResourceQuota quota;
    builder.SetResourceQuota(quota.Resize(
        4 * std::max(queue_.middleware.admissions.calls.limit().bytes, kMaxRequestBytes)));
  }

  Task NextEvent() {
    void* tag = nullptr;
    bool ok = false;
    if (!(options_.for_probes ? NextWithoutPolling(tag, ok) : queue_.events->Next(&tag, &ok))) {
      return nullptr;
    }
    // Moved out first, since running it may set the call's next tag or delete the call.
    return [tag, ok] { std::exchange(*static_cast<Tag*>(tag), nullptr)(ok); };
  }

  // A thread that waits within gRPC reads the sockets of every server in the process, and would
  // have to hand each of the main one's requests over.
  bool NextWithoutPolling(void*& tag, bool& ok) const {
    while (true) {
      const auto outcome = queue_.events->AsyncNext(&tag, &ok, gpr_time_0(GPR_CLOCK_MONOTONIC));
      if (outcome != grpc::CompletionQueue::TIMEOUT) {
        return outcome == grpc::CompletionQueue::GOT_EVENT;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  const Router router_;
  const TransportOptions options_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::deque<MethodService> methods_;
  CallQueue queue_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<PollingThreads> pollers_;
  std::optional<PeriodicTask> stream_sweeper_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<Listener> listener_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Transport>> Transport::Start(Router router, Middleware& middleware,
                                                            const TransportOptions& options) {
  auto transport = std::make_unique<GrpcTransport>(std::move(router), middleware, options);
  RETURN_IF_ERROR(transport->Start());
  return transport;
}

}  // namespace perigee
