#include "store/store.h"

namespace perigee {

absl::Status StoreEvictsError(std::string_view what) {
  constexpr Reason kStoreEvicts{absl::StatusCode::kFailedPrecondition, "STORE_EVICTS"};
  return Error(kStoreEvicts,
               "{} needs a store that keeps what it is given, and this one was opened with "
               "allow_eviction=true",
               what);
}

void Store::ListSplits(const SetName& /*set*/, DoneWith<std::vector<Split>> done) {
  std::vector<Split> splits(kPartitions);
  for (uint32_t partition = 0; partition < kPartitions; ++partition) {
    splits[partition].partition = partition;
  }
  done(std::move(splits));
}

void Store::Reserve(const SetName& /*set*/, ValueView /*key*/,
                    std::chrono::milliseconds /*duration*/, Done done) {
  done(absl::OkStatus());
}

absl::StatusOr<std::unique_ptr<BackupReader>> Store::StartBackup() {
  constexpr Reason kBackupUnsupported{absl::StatusCode::kFailedPrecondition, "BACKUP_UNSUPPORTED"};
  return Error(kBackupUnsupported,
               "only a file: store is backed up this way; a database has tools of its own");
}

}  // namespace perigee
