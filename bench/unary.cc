#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/support/async_unary_call.h>

#include <cstdio>

#include "bench/data.h"
#include "bench/perigee_server.h"
#include "bench/workloads.h"
#include "perigee/v1/executor.pb.h"

namespace perigee::bench {
namespace {

constexpr char kApplyPath[] = "/perigee.v1.Executor/Apply";
constexpr int kInFlight = 64;

// It does not even parse the request.
class EmptyService final : public grpc::Service {
 public:
  EmptyService() {
    AddMethod(new grpc::internal::RpcServiceMethod(kApplyPath,
                                                   grpc::internal::RpcMethod::NORMAL_RPC, nullptr));
    MarkMethodAsync(0);
  }
  using grpc::Service::RequestAsyncUnary;
};

template <typename Reply>
struct EmptyCall {
  grpc::ServerContext context;
  grpc::ByteBuffer request;
  grpc::ServerAsyncResponseWriter<Reply> writer{&context};
  bool answered = false;
};

struct PendingCall {
  int key;
  Clock::time_point start = Clock::now();
  grpc::ClientContext context;
  v1::ApplyResult result;
  grpc::Status status;
  std::unique_ptr<grpc::ClientAsyncResponseReader<v1::ApplyResult>> reader;
};

// Keeps kInFlight increments going for one run's time. Without a tally the answers are empty.
void KeepCalling(const std::string& address, RandomKeys& random, Tally* tally, Run& run) {
  grpc::TemplatedGenericStub<v1::ApplyRequest, v1::ApplyResult> stub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  grpc::CompletionQueue queue;
  auto request = InBenchSet<v1::ApplyRequest>();
  request.set_function("bench.increment");
  request.add_args()->set_string("n");
  const auto start_call = [&] {
    auto* call = new PendingCall{random.Below(kKeys)};
    request.mutable_key()->set_string(KeyName(call->key));
    call->reader = stub.PrepareUnaryCall(&call->context, kApplyPath, request, &queue);
    call->reader->StartCall();
    call->reader->Finish(&call->result, &call->status, call);
  };

  const Clock::time_point end = Clock::now() + kRunTime;
  for (int i = 0; i < kInFlight; ++i) start_call();
  void* tag = nullptr;
  bool ok = false;
  for (int in_flight = kInFlight; in_flight > 0 && queue.Next(&tag, &ok);) {
    const std::unique_ptr<PendingCall> call(static_cast<PendingCall*>(tag));
    Check(call->status.ok(), call->status.error_message());
    if (tally != nullptr) tally->Saw(call->key, call->result.result().int_());
    const Clock::time_point now = Clock::now();
    run.latencies.push_back(std::chrono::duration<double>(now - call->start).count());
    ++run.records;
    now < end ? start_call() : void(--in_flight);
  }
  if (tally != nullptr) tally->Verify();
}

template <typename Reply>
void Serve(const Reply& (*answer)(const grpc::ByteBuffer& request)) {
  EmptyService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.SetMaxReceiveMessageSize(-1);
  builder.RegisterService(&service);
  const std::unique_ptr<grpc::ServerCompletionQueue> queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  fmt::print("listening on 127.0.0.1:{}\n", port);
  std::fflush(stdout);

  const auto accept = [&] {
    auto* call = new EmptyCall<Reply>;
    service.RequestAsyncUnary(0, &call->context, &call->request, &call->writer, queue.get(),
                              queue.get(), call);
  };
  for (int i = 0; i < kInFlight; ++i) accept();
  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) {
    auto* call = static_cast<EmptyCall<Reply>*>(tag);
    if (std::exchange(call->answered, true)) {
      delete call;
    } else {
      accept();
      call->writer.Finish(answer(call->request), grpc::Status::OK, call);
    }
  }
}

}  // namespace

void ServeNothing() {
  Serve<v1::ApplyResult>(
      [](const grpc::ByteBuffer&) -> auto& { return v1::ApplyResult::default_instance(); });
}

void ServeEcho() {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the call holds the request.
  Serve<grpc::ByteBuffer>([](const grpc::ByteBuffer& request) -> auto& { return request; });
}

void Unary() {
  const PerigeeServer server("memory:");
  server.Load(kKeys, FiveBins);
  const std::unique_ptr<Process> empty = StartOwnPeer("--serve-nothing");
  const std::string empty_address = empty->Await("listening on ");

  RandomKeys random(0);
  Tally tally(kKeys);
  const auto calls = [&random](pid_t pid, const std::string& address, Tally* answers) {
    return [&random, pid, address, answers] {
      return Timed({pid}, [&](Run& run) { KeepCalling(address, random, answers, run); });
    };
  };
  Compare("unary", {{"Perigee", calls(server.pid(), server.address(), &tally)},
                    {"empty gRPC server", calls(empty->pid(), empty_address, nullptr)}});
}

}  // namespace perigee::bench
