// The transport's calls on a completion queue: each from its arrival until gRPC is done with it.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/impl/service_type.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "service/access/rules.h"
#include "service/api/middleware.h"
#include "service/api/router.h"
#include "service/transport/grpc/backlog_gauge.h"

namespace perigee {

// What a generated service class does, for one method known by its descriptor. Requests and
// replies pass as bytes, so that one kind of call object serves every method.
class MethodService final : public grpc::Service {
 public:
  MethodService(const Router::Route& method_route, Middleware& middleware);

  using grpc::Service::RequestAsyncBidiStreaming;
  using grpc::Service::RequestAsyncServerStreaming;
  using grpc::Service::RequestAsyncUnary;

  const Router::Route& route;
  const google::protobuf::Message& request_type;
  const google::protobuf::Message& response_type;
  const Rule* const rule;
  const int traits;  // The rule's.
  Meter& meter;

 private:
  std::string path_;
};

// A completion-queue tag: what to do when an operation ends, given whether it succeeded.
using Tag = absl::AnyInvocable<void(bool)>;

// What the calls of one transport share.
struct Switchboard {
  explicit Switchboard(Middleware& board_reception) : middleware(board_reception) {}

  // Awaits the next call of the method.
  void Accept(MethodService& method);
  // Ends each two-way stream as soon as it has answered what it has read.
  void Drain();
  void QueueMarker();

  Middleware& middleware;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::atomic<int64_t> calls = 0;  // Call objects alive, those that await a client included.
  TaskGroup blocking{4, TaskGroup::Growth::kElastic};

  BacklogGauge backlog;
  std::shared_ptr<grpc::Alarm> marker;
  Tag marker_tag;

  std::atomic<bool> draining = false;
  std::mutex streams_mutex;
  std::map<const Call*, Task> streams;  // The two-way ones, each with how to end it if it is idle.
};

}  // namespace perigee
