// What a handler sees of a transport.
#pragma once

#include <google/protobuf/arena.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <chrono>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/scheduler.h"
#include "runtime/watch.h"

namespace perigee {

inline constexpr Reason kShuttingDown{absl::StatusCode::kUnavailable, "SHUTTING_DOWN"};

// One request and its reply. It may be used from any thread, by one at a time, until Finish.
class Call {
 public:
  virtual const Cancellation& cancellation() const = 0;

  // As it came over the wire.
  virtual size_t request_bytes() const = 0;

  // Whether requests are piling up behind this one, unseen by the bounds on load.
  virtual bool crowded() const = 0;

  // For a stream that could go on for ever. It fails with kShuttingDown once the stream must end,
  // because the server is draining or the client has been asked to connect again.
  virtual absl::Status CheckMayGoOn() const = 0;

  // Whether the caller is kept to some namespaces or catalogs.
  virtual bool limited() const = 0;
  // Fails if `message`, of a type that some request or reply holds, names a namespace or catalog
  // that the caller may not use. The request itself has passed.
  virtual absl::Status CheckScope(const google::protobuf::Message& message) const = 0;

  // An object that lives until the reply has been sent.
  template <typename T, typename... Args>
  T& New(Args&&... args) {
    return *google::protobuf::Arena::Create<T>(&arena(), std::forward<Args>(args)...);
  }

  // Sends the response, or the error; for a stream of replies, ends it. The request, the response
  // and whatever New made may be gone before it returns.
  virtual void Finish(const absl::Status& status) = 0;

  // For a stream of replies: sends `response`, which can be reused at once. `then` gets whether the
  // client is still there, once the transport has room for more.
  virtual void Send(const google::protobuf::Message& response,
                    absl::AnyInvocable<void(bool)> then) = 0;

  // Runs `task` after `delay`, holding no thread meanwhile.
  virtual void After(std::chrono::milliseconds delay, Task task) = 0;

  // Runs `task` on a thread that may wait for a store.
  virtual void Block(Task task) = 0;

 protected:
  ~Call() = default;
  virtual google::protobuf::Arena& arena() = 0;
};

// The method that "Executor.Apply", or a full name outside perigee.v1, names. Throws if none does.
const google::protobuf::MethodDescriptor& FindMethod(std::string_view name);

// Which handler serves which method. On a two-way stream it is called for each request in turn.
class Router {
 public:
  using Handler =
      std::function<void(Call&, const google::protobuf::Message&, google::protobuf::Message&)>;
  struct Route {
    const google::protobuf::MethodDescriptor* method;
    Handler handler;
  };

  // A handler that runs on a polling thread, so it must not wait. It either returns an error, or
  // returns OK and sees to it that Call::Finish is called.
  template <typename Context, typename Request, typename Response>
  void Add(std::string_view method, Context& context,
           absl::Status (*handler)(Context&, Call&, const Request&, Response&)) {
    AddChecked<Request, Response>(
        method, [&context, handler](Call& call, const Request& request, Response& response) {
          const absl::Status status = handler(context, call, request, response);
          if (!status.ok()) call.Finish(status);
        });
  }

  // A handler that may wait. The call finishes with what it returns.
  template <typename Context, typename Request, typename Response>
  void AddBlocking(std::string_view method, Context& context,
                   absl::Status (*handler)(Context&, Call&, const Request&, Response&)) {
    AddChecked<Request, Response>(
        method, [&context, handler](Call& call, const Request& request, Response& response) {
          call.Block([&, handler] { call.Finish(handler(context, call, request, response)); });
        });
  }

  const std::vector<Route>& routes() const { return routes_; }

 private:
  template <typename Request, typename Response, typename Typed>
  void AddChecked(std::string_view method, Typed typed) {
    AddRoute(method, *Request::descriptor(), *Response::descriptor(),
             [typed](Call& call, const google::protobuf::Message& request,
                     google::protobuf::Message& response) {
               typed(call, static_cast<const Request&>(request), static_cast<Response&>(response));
             });
  }

  // Throws unless the method has these types.
  void AddRoute(std::string_view method, const google::protobuf::Descriptor& request,
                const google::protobuf::Descriptor& response, Handler handler);

  std::vector<Route> routes_;
};

}  // namespace perigee
