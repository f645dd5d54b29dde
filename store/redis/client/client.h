#pragma once

#include <absl/functional/any_invocable.h>

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "base/scheduler.h"
#include "store/redis/client/node.h"

namespace perigee::redis {

// Sends commands to a server, or each to the primary of its slot in a cluster. Thread-safe.
//
// It follows redirections, and waits out a slot's migration or a failover for up to
// Options::timeout. Once an outage has lasted that long, calls no longer wait for its end. A
// command that commits is sent again only if it is known not to have run.
class Client {
 public:
  // Never an error reply. A failure is kCommitUnknown if a command that commits may have run, and
  // otherwise kStoreUnavailable.
  using Result = absl::StatusOr<Reply>;
  using Done = absl::AnyInvocable<void(std::span<Result>)>;

  static absl::StatusOr<std::unique_ptr<Client>> Open(Options options, Inspector inspector);
  ~Client();

  // The commands run in any order. `done` gets a result for each, maybe before Send returns.
  void Send(std::vector<Command> commands, Done done);
  void Send(Command command, absl::AnyInvocable<void(Result)> done);
  // The same, for threads that may wait.
  std::vector<Result> Ask(std::vector<Command> commands);
  Result Ask(Command command);

  void After(std::chrono::milliseconds pause, absl::AnyInvocable<void()> task) {
    timers_.PostAfter(pause, std::move(task));
  }

  const Options& options() const { return options_; }
  // Inspects every primary now, and gives what stands against writing to each. Blocks.
  std::vector<absl::Status> InspectPrimaries();
  // Changes whenever a standalone server may have been restarted or replaced.
  uint64_t Epoch();

 private:
  enum class Next : uint8_t { kFinish, kResend, kResendLater, kAwaitFailover };

  Client(Options options, Inspector inspector);

  void Dispatch(std::span<Call* const> calls);
  void Settle(const Address& from, std::span<Call* const> calls);
  Next Judge(const Address& from, Call& call);
  void Finish(const Address& from, Call& call);

  // Notes that the slot is not served, and returns until when calls may wait for that to end.
  Clock::time_point NoteOutage(uint16_t slot);
  void NoteServed(uint16_t slot);

  std::vector<Address> Primaries();
  void RefreshSoon();
  void AdoptSlots(const Address& from, const ReplyView& ranges);
  Node& NodeAt(const Address& address) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Node& NodeFor(const Call& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Options options_;
  const Inspector inspector_;

  Mutex mutex_;
  std::map<Address, std::unique_ptr<Node>> nodes_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Node>> retired_
      ABSL_GUARDED_BY(mutex_);                            // Until their threads have ended.
  std::vector<Node*> owners_ ABSL_GUARDED_BY(mutex_);     // By slot; null where nobody is known.
  std::vector<Address> members_ ABSL_GUARDED_BY(mutex_);  // Who can be asked for the slots.
  size_t refreshes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool refreshing_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  // A cluster's outage is over when the slot that was last refused is served again.
  static constexpr int kNoOutage = -1;
  std::atomic<int> unserved_slot_ = kNoOutage;
  Clock::time_point outage_began_ ABSL_GUARDED_BY(mutex_);

  TaskGroup timers_{1};
};

}  // namespace perigee::redis
