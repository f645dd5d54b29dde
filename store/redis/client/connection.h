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

  // Commands are sent together, by the next Receive at the latest. A script goes by its digest,
  // unless `with_source` is set.
  void Queue(const Command& command, bool with_source = false);
  absl::StatusOr<Reply> Receive();

  // Asks whether the server is still a primary. ReceiveRole gives the answer, in its turn.
  void QueueRole() { Queue({"HELLO", "2"}); }
  absl::Status ReceiveRole();

  const std::string& name() const { return name_; }  // HOST:PORT

  // Whether the server has hung up. Only for when no reply is due.
  bool Closed() const;

 private:
  struct Free {
    void operator()(redisContext* context) const;
  };

  Connection(redisContext* context, const Address& address, bool read_only)
      : context_(context), name_(address.ToString()), read_only_(read_only) {}

  absl::Status StartTls(const Options& options, const std::string& host);
  absl::Status LogIn(const Options& options);
  absl::Status CheckServer(const Options& options);
  absl::Status CheckRole(const ReplyView& hello) const;
  absl::StatusOr<Reply> Ask(const Command& command);
  absl::Status Failure(std::string_view cause) const;
  absl::Status LastFailure() const;

  std::unique_ptr<redisContext, Free> context_;
  std::string name_;
  bool read_only_;
};

}  // namespace perigee::redis
