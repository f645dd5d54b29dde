#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "store/redis/client/connection.h"

namespace perigee::redis {

using Clock = std::chrono::steady_clock;

struct Exchange;

// A command on its way.
struct Call {
  Command command;
  Exchange* exchange = nullptr;
  Clock::time_point deadline{};  // It is not sent again after this.
  int attempts = 0;
  std::optional<Address> asked_to{};  // Where an ASK sends it, for one attempt.
  bool with_source = false;           // The server does not have its script.

  // The outcome of the last attempt: a reply, which may be an error, or why there is none.
  absl::StatusOr<Reply> result{};
  bool sent = false;
};

// Why a server must not be read, and why it must not be written. A cause that passes by itself is
// kStoreUnavailable.
struct Findings {
  absl::Status against_reads{};
  absl::Status against_writes{};
  std::vector<std::string> unchecked{};  // What could not be seen, as lines for the log.

  const absl::Status& against(bool writes) const {
    return writes && against_reads.ok() ? against_writes : against_reads;
  }
};

// Looks at a server, on its node's thread. It fails only if the connection is of no more use.
using Inspector = std::function<absl::StatusOr<Findings>(Connection&)>;

// One server, and the thread that talks to it. The calls that arrive during a round trip are
// pipelined in the next. Thread-safe.
//
// While the server is down, calls are refused at once and the thread reconnects with back-off. The
// server is inspected on each new connection and every few seconds after that, and gets only the
// calls that it is fit for.
class Node {
 public:
  // Runs on the node's thread, with calls that have their `result`.
  using Attempted = std::function<void(const Address&, std::span<Call* const>)>;

  // `inspector` may be null.
  Node(const Options& options, const Inspector& inspector, Address address, Attempted attempted);
  ~Node();

  // False, with the call's `result` set, if the server is down.
  bool Post(Call& call);
  // Call it after the last of several Posts, which then share a round trip.
  void Flush() { changed_.NotifyOne(); }

  // Lets the thread end once it has nothing to do. Nothing may be posted afterwards.
  void Stop();
  bool stopped() const { return stopped_; }

  const Address& address() const { return address_; }
  uint64_t connections_made() const { return connections_made_; }

 private:
  void Work();
  absl::Status Connect();
  // These fail if the connection is of no more use. They give `calls` their results either way.
  absl::Status Attempt(std::span<Call* const> calls);
  absl::Status RoundTrip(Connection& connection, std::span<Call* const> calls);

  absl::Status InspectIfDue(Connection& connection, std::span<Call* const> calls);
  absl::Status AwaitReplicas(Connection& connection, std::span<Call* const> commits);
  void NoteHealth(const absl::Status& health);

  const Options& options_;
  const Inspector& inspector_;
  const Address address_;
  const Attempted attempted_;
  std::optional<Connection> connection_;
  Findings findings_;
  Clock::time_point inspection_due_;
  std::atomic<uint64_t> connections_made_ = 0;
  std::atomic<bool> stopped_ = false;

  Mutex mutex_;
  CondVar changed_;
  std::vector<Call*> waiting_ ABSL_GUARDED_BY(mutex_);
  absl::Status health_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread thread_;
};

}  // namespace perigee::redis
