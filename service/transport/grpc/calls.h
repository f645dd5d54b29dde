// The transport's calls on a completion queue: each from its arrival until gRPC is done with it.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/impl/service_type.h>

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "service/api/middleware.h"
#include "service/transport/grpc/backlog_gauge.h"

namespace perigee {

// What a generated service class does, for one method known by its descriptor. Requests and
// replies pass as bytes, so that one kind of call object serves every method.
class MethodService final : public grpc::Service {
 public:
  MethodService(const Router::Route& route, Middleware& middleware);

  using grpc::Service::RequestAsyncBidiStreaming;
  using grpc::Service::RequestAsyncServerStreaming;
  using grpc::Service::RequestAsyncUnary;

  const ServedMethod method;

 private:
  const std::string path_;
};

// A completion-queue tag: what to do when an operation ends, given whether it succeeded.
using Tag = absl::AnyInvocable<void(bool)>;

// A completion queue, and all else that the calls of one transport share.
struct CallQueue {
  // Awaits the next call of the method.
  void Accept(MethodService& service);
  // Ends the two-way streams that may not go on and are awaiting a request. Any other such stream
  // ends by itself, once it has answered what it has read.
  void EndIdleStreams();
  void QueueMarker();

  Middleware& middleware;
  const std::chrono::milliseconds max_stream_age;  // 0 is no limit.
  std::unique_ptr<grpc::ServerCompletionQueue> events = {};
  std::atomic<int64_t> calls = 0;  // Call objects alive, those that await a client included.
  TaskGroup blocking{4, TaskGroup::Growth::kElastic};
  TaskGroup control{2, TaskGroup::Growth::kElastic};  // So that they queue behind no query.

  BacklogGauge backlog = {};
  std::shared_ptr<grpc::Alarm> marker = {};
  Tag marker_tag = {};

  std::atomic<bool> draining = false;
  Mutex streams_mutex = {};
  // The two-way ones, each with its part in EndIdleStreams.
  std::map<const Call*, Task> streams ABSL_GUARDED_BY(streams_mutex) = {};
};

}  // namespace perigee
