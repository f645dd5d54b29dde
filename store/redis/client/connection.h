#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "store/redis/client/command.h"
#include "store/redis/client/options.h"

struct redisContext;

namespace perigee::redis {

// A blocking, logged-in connection to one server. No step waits longer than Options::timeout.
// Failures are kStoreUnavailable, and leave it unusable. Its thread must have SIGPIPE blocked.
class Connection {
 public:
  // Also refuses a server that is too old, or not of the kind that `options` ask for.
  static absl::StatusOr<Connection> Open(const Options& options, const Address& address);

  // Commands are sent together, by the next Receive at the latest.
  void Queue(const Command& command);
  absl::StatusOr<Reply> Receive();

  // Whether the server has hung up. Only for when no reply is due.
  bool Closed() const;

 private:
  struct Free {
    void operator()(redisContext* context) const;
  };

  Connection(redisContext* context, const Address& address)
      : context_(context), name_(address.ToString()) {}

  absl::Status StartTls(const Options& options, const std::string& host);
  absl::Status LogIn(const Options& options);
  absl::Status CheckServer(const Options& options);
  absl::StatusOr<Reply> Ask(const Command& command);
  absl::Status Failure(std::string_view cause) const;
  absl::Status LastFailure() const;

  std::unique_ptr<redisContext, Free> context_;
  std::string name_;
};

}  // namespace perigee::redis
