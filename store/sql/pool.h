#pragma once

#include <functional>
#include <future>
#include <type_traits>

#include "base/mutex.h"
#include "base/scheduler.h"
#include "store/sql/address.h"
#include "store/sql/connection.h"
#include "store/store.h"

namespace perigee::sql {

// Makes a new connection. Thread-safe.
using Connector = std::function<absl::StatusOr<ConnectionPtr>()>;

// Threads that wait for a database, each with a connection while it works. Connections are made on
// demand. While the database is down, work fails at once, and one thread at a time tries it again.
class Pool {
 public:
  Pool(const Address& address, Connector connector);

  // Calls `done` with what `work(Connection&)` returns, a Status or StatusOr, or with the reason
  // that there is no connection.
  template <typename Work, typename Done>
  void Run(Work work, Done done) {
    threads_.Post(
        [this, posted = Clock::now(), work = std::move(work), done = std::move(done)]() mutable {
          using Result = std::invoke_result_t<Work&, Connection&>;
          absl::StatusOr<ConnectionPtr> connection = Acquire(posted + timeout_);
          if (!connection.ok()) return done(Result(connection.status()));
          const Clock::time_point start = Clock::now();
          Result result = work(**connection);
          Release(*std::move(connection), Clock::now() - start);
          done(std::move(result));
        });
  }

  // As Run, for a thread that may wait.
  template <typename Work>
  auto Await(Work work) {
    using Result = std::invoke_result_t<Work&, Connection&>;
    std::promise<Result> promise;
    std::future<Result> future = promise.get_future();
    Run(std::move(work), [promise = std::move(promise)](Result result) mutable {
      promise.set_value(std::move(result));
    });
    return future.get();
  }

  // For Store::Commit: `work` sets the statuses of `writes`, unless there is no connection.
  void Commit(std::span<Write> writes, absl::AnyInvocable<void(Connection&)> work,
              absl::AnyInvocable<void()> done);

 private:
  using Clock = std::chrono::steady_clock;

  absl::StatusOr<ConnectionPtr> Acquire(Clock::time_point deadline);
  // Lets go of the mutex meanwhile.
  ConnectionPtr Connect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Release(ConnectionPtr connection, Clock::duration used_for);
  void NoteFailure(const absl::Status& cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string name_;
  const Clock::duration timeout_;
  const Connector connector_;

  Mutex mutex_;
  CondVar released_;
  std::vector<ConnectionPtr> idle_ ABSL_GUARDED_BY(mutex_);
  int in_use_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);  // Why the database counts as down.
  Clock::duration back_off_ ABSL_GUARDED_BY(mutex_) = {};
  Clock::time_point retry_at_ ABSL_GUARDED_BY(mutex_);

  TaskGroup threads_;  // Last, so that it ends first.
};

}  // namespace perigee::sql
