#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "base/periodic_task.h"
#include "registry/ledger.h"
#include "registry/snapshot.h"

namespace perigee {

// Where a definition is kept.
enum class Home : uint8_t {
  kStore,    // Durable, and seen by every replica.
  kReplica,  // In this process: catalogs, the functions of `memory` ones, a directory's packages.
};

// This replica's view of the code in a store, and the way to change it. Thread-safe.
//
// On a shared store a replica trusts its snapshot for kTrustPeriod and refreshes it well within
// that; a change returns only after the period has passed. So by then every replica in touch with
// the store runs the new code. One that is out of touch goes on with what it has.
class Registry {
 public:
  static constexpr std::chrono::milliseconds kTrustPeriod{250};

  // The store must outlive the registry.
  static absl::StatusOr<std::unique_ptr<Registry>> Open(Store& store);

  // Waits only if a refresh is overdue, and then for at most kTrustPeriod.
  std::shared_ptr<const Snapshot> snapshot() const;

  const Ledger& ledger(Home home = Home::kStore) const {
    return home == Home::kStore ? ledger_ : replica_ledger_;
  }

  // Commits what `edit` does to a draft of the present state, unless it fails. It is called again
  // if another replica gets in first. Waits for the store.
  //
  // The draft has only what is in `home`. Within `edit`, snapshot() is at least as new as it.
  absl::Status Change(absl::FunctionRef<absl::Status(Ledger::Draft&)> edit,
                      Home home = Home::kStore);

 private:
  using Clock = std::chrono::steady_clock;

  explicit Registry(Store& store);

  absl::Status ChangeOnce(absl::FunctionRef<absl::Status(Ledger::Draft&)> edit);
  absl::Status ChangeReplica(absl::FunctionRef<absl::Status(Ledger::Draft&)> edit);
  // Reads the store and publishes what it holds.
  absl::StatusOr<Ledger::State> Refresh();
  void Publish(Ledger::State state) ABSL_EXCLUSIVE_LOCKS_REQUIRED(refresh_mutex_);
  void PublishBothHomes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(refresh_mutex_);

  const Ledger ledger_;
  const bool shared_;
  const std::unique_ptr<Store> replica_store_;
  const Ledger replica_ledger_;

  Mutex change_mutex_;   // Keeps this replica's changes from conflicting with each other.
  Mutex refresh_mutex_;  // Held from reading or committing a state until it is published.
  Ledger::State state_ ABSL_GUARDED_BY(refresh_mutex_);
  const Snapshot* published_ ABSL_GUARDED_BY(refresh_mutex_) = nullptr;  // What `snapshot_` holds.
  Ledger::State replica_state_;                                          // Changed under both.

  mutable Mutex mutex_;  // For the rest.
  mutable CondVar refreshed_;
  std::shared_ptr<const Snapshot> snapshot_ ABSL_GUARDED_BY(mutex_);
  mutable Clock::time_point trusted_until_
      ABSL_GUARDED_BY(mutex_);  // The maximum while out of touch.

  std::optional<PeriodicTask> refresher_;
};

}  // namespace perigee
