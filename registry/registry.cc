#include "registry/registry.h"

#include "registry/functions/catalog.h"
#include "registry/packages/packages.h"
#include "store/memory/memory_store.h"

namespace perigee {

Registry::Registry(Store& store)
    : ledger_(store),
      shared_(store.shared()),
      replica_store_(NewMemoryStore()),
      replica_ledger_(*replica_store_) {}

absl::StatusOr<std::unique_ptr<Registry>> Registry::Open(Store& store) {
  std::unique_ptr<Registry> registry(new Registry(store));
  RETURN_IF_ERROR(registry->Refresh().status());
  if (registry->shared_) {
    registry->refresher_.emplace([self = registry.get()] {
      // The store reports its own trouble, and the next round tries again.
      self->Refresh().IgnoreError();
      return absl::FromChrono(kTrustPeriod / 3);
    });
  }
  return registry;
}

std::shared_ptr<const Snapshot> Registry::snapshot() const {
  const MutexLock lock(mutex_);
  if (!shared_) return snapshot_;
  const Clock::time_point deadline = Clock::now() + kTrustPeriod;
  while (Clock::now() >= trusted_until_) {
    const bool in_time = refreshed_.WaitUntil(mutex_, deadline);
    if (!in_time && Clock::now() >= trusted_until_) trusted_until_ = Clock::time_point::max();
  }
  return snapshot_;
}

absl::Status Registry::Change(absl::FunctionRef<absl::Status(Ledger::Draft&)> edit, Home home) {
  if (home == Home::kReplica) return ChangeReplica(edit);
  absl::Status status;
  do {
    status = ChangeOnce(edit);
  } while (Is(status, kConflict));
  // Also after a change that found nothing to do: its twin may have committed a moment ago.
  if (status.ok() && shared_) std::this_thread::sleep_for(kTrustPeriod);
  return status;
}

absl::Status Registry::ChangeOnce(absl::FunctionRef<absl::Status(Ledger::Draft&)> edit) {
  const MutexLock change_lock(change_mutex_);
  ASSIGN_OR_RETURN(Ledger::State base, Refresh());
  Ledger::Draft draft(ledger_, std::move(base));
  absl::Status edited = edit(draft);
  if (!edited.ok() || draft.empty()) {
    // These may be the work of an earlier attempt at the same change, whose commit was not
    // confirmed.
    if (edited.ok() || absl::IsNotFound(edited) || absl::IsAlreadyExists(edited)) {
      RETURN_IF_ERROR(draft.ConfirmBase());
    }
    return edited;
  }

  const MutexLock refresh_lock(refresh_mutex_);
  ASSIGN_OR_RETURN(Ledger::State changed, std::move(draft).Commit());
  Publish(std::move(changed));
  return absl::OkStatus();
}

absl::Status Registry::ChangeReplica(absl::FunctionRef<absl::Status(Ledger::Draft&)> edit) {
  const MutexLock change_lock(change_mutex_);
  Ledger::Draft draft(replica_ledger_, replica_state_);
  RETURN_IF_ERROR(edit(draft));
  if (draft.empty()) return absl::OkStatus();

  const MutexLock refresh_lock(refresh_mutex_);
  ASSIGN_OR_RETURN(replica_state_, std::move(draft).Commit());
  PublishBothHomes();
  return absl::OkStatus();
}

absl::StatusOr<Ledger::State> Registry::Refresh() {
  const MutexLock refresh_lock(refresh_mutex_);
  const Clock::time_point started = Clock::now();
  absl::StatusOr<Ledger::State> state = ledger_.Read(state_);
  if (state.ok()) Publish(*state);

  const MutexLock lock(mutex_);
  trusted_until_ = state.ok() ? started + kTrustPeriod : Clock::time_point::max();
  refreshed_.NotifyAll();
  return state;
}

void Registry::Publish(Ledger::State state) {
  const auto revision = [](const Record& head) { return head ? head.revision() : 0; };
  const bool changed = published_ == nullptr || revision(state.head) != revision(state_.head);
  state_ = std::move(state);
  if (changed) PublishBothHomes();
}

void Registry::PublishBothHomes() {
  const Definitions& replica = replica_state_.live;
  const std::span<const DefinitionPtr> catalogs = replica.OfKind(kCatalogKind);
  Definitions live = state_.live;
  live.Assign(kCatalogKind, {catalogs.begin(), catalogs.end()});
  MountFunctions(replica, live);
  live.Assign(kPackageKind, UsablePackages(state_.live, replica));
  auto next = std::make_shared<Snapshot>(std::move(live));
  if (published_ != nullptr) next->Inherit(*published_);
  published_ = next.get();
  // The old snapshot closes its interpreters outside the lock.
  std::shared_ptr<const Snapshot> snapshot = std::move(next);
  const MutexLock lock(mutex_);
  snapshot_.swap(snapshot);
}

}  // namespace perigee
