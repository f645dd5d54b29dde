#include "store/sql/pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace perigee::sql {

Pool::Pool(const Address& address, Connector connector)
    : name_(address.Describe()),
      timeout_(address.timeout),
      connector_(std::move(connector)),
      threads_(address.pool_size) {}

void Pool::Commit(std::span<Write> writes, absl::AnyInvocable<void(Connection&)> work,
                  absl::AnyInvocable<void()> done) {
  if (writes.empty()) return done();
  Run(
      [work = std::move(work)](Connection& connection) mutable {
        work(connection);
        return absl::OkStatus();
      },
      [writes, done = std::move(done)](const absl::Status& status) mutable {
        if (!status.ok()) {
          for (Write& write : writes) write.status = status;
        }
        done();
      });
}

absl::StatusOr<ConnectionPtr> Pool::Acquire(Clock::time_point deadline) {
  const MutexLock lock(mutex_);
  while (Clock::now() < deadline) {
    ConnectionPtr connection;
    if (!idle_.empty()) {
      connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection->HungUp()) continue;
    } else if (failure_.ok() || Clock::now() >= retry_at_) {
      connection = Connect();
    }
    if (connection != nullptr) {
      ++in_use_;
      return connection;
    }
    if (!idle_.empty()) continue;
    // A server that has no room for more connections still serves those that it has.
    if (in_use_ == 0) return failure_;
    released_.WaitUntil(mutex_, deadline);
  }
  if (!failure_.ok()) return failure_;
  return Error(kStoreUnavailable, "{}: every connection was busy for too long", name_);
}

ConnectionPtr Pool::Connect() {
  if (!failure_.ok()) retry_at_ = Clock::time_point::max();
  mutex_.Unlock();
  absl::StatusOr<ConnectionPtr> connection = connector_();
  mutex_.Lock();
  if (!connection.ok()) {
    NoteFailure(connection.status());
    return nullptr;
  }
  if (!failure_.ok()) spdlog::info("{} is available again", name_);
  failure_ = absl::OkStatus();
  back_off_ = {};
  return *std::move(connection);
}

void Pool::Release(ConnectionPtr connection, Clock::duration used_for) {
  const MutexLock lock(mutex_);
  --in_use_;
  if (!connection->broken()) {
    idle_.push_back(std::move(connection));
  } else if (used_for >= timeout_) {
    // The other connections would each take as long to find that out.
    idle_.clear();
    NoteFailure(Error(kStoreUnavailable, "the database does not answer"));
  }
  released_.NotifyAll();
}

void Pool::NoteFailure(const absl::Status& cause) {
  constexpr Clock::duration kFirstBackOff = std::chrono::milliseconds(25);
  constexpr Clock::duration kLongestBackOff = std::chrono::seconds(1);
  if (failure_.ok()) spdlog::warn("{} is unavailable: {}", name_, MessageOf(cause));
  failure_ = WithContext(cause, name_);
  back_off_ = std::clamp(2 * back_off_, kFirstBackOff, kLongestBackOff);
  retry_at_ = Clock::now() + back_off_;
}

}  // namespace perigee::sql
