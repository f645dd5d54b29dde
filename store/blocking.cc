#include "store/blocking.h"

#include <absl/synchronization/notification.h>

#include <iterator>
#include <optional>

namespace perigee {
namespace {

// Calls `start` with a callback, and returns what that callback is given.
template <typename Result, typename Start>
Result Await(Start start) {
  std::optional<Result> result;
  absl::Notification finished;
  start([&](Result given) {
    result.emplace(std::move(given));
    finished.Notify();
  });
  finished.WaitForNotification();
  return *std::move(result);
}

}  // namespace

absl::StatusOr<std::vector<Record>> BlockingStore::Read(const SetName& set,
                                                        std::span<const ValueView> keys) const {
  std::vector<Record> records(keys.size());
  RETURN_IF_ERROR(Await<absl::Status>([&](auto done) { store_.Read(set, keys, records, done); }));
  return records;
}

absl::StatusOr<Record> BlockingStore::Read(const SetName& set, ValueView key) const {
  ASSIGN_OR_RETURN(std::vector<Record> records, Read(set, std::span(&key, 1)));
  return std::move(records[0]);
}

absl::Status BlockingStore::Commit(std::span<Write> writes) const {
  Await<bool>([&](auto done) { store_.Commit(writes, [done] { done(true); }); });
  for (const Write& write : writes) {
    if (!write.status.ok() && !Is(write.status, kGroupFailed)) return write.status;
  }
  return absl::OkStatus();
}

absl::Status BlockingStore::CommitTogether(std::span<Write> writes) const {
  for (size_t i = 1; i < writes.size(); ++i) writes[i].joins_previous = true;
  return Commit(writes);
}

absl::Status BlockingStore::Confirm(const SetName& set, const Record& record) const {
  Write check = CheckOf(set, record);
  return store_.shared() ? Commit({&check, 1}) : absl::OkStatus();
}

absl::StatusOr<std::vector<Split>> BlockingStore::ListSplits(const SetName& set) const {
  return Await<absl::StatusOr<std::vector<Split>>>(
      [&](auto done) { store_.ListSplits(set, done); });
}

absl::StatusOr<ScanPage> BlockingStore::Scan(const SetName& set, const Split& split,
                                             const std::string& cursor, size_t limit) const {
  return Await<absl::StatusOr<ScanPage>>(
      [&](auto done) { store_.Scan(set, split, cursor, limit, done); });
}

absl::StatusOr<std::vector<Record>> BlockingStore::ScanAll(const SetName& set,
                                                           const Split& split) const {
  constexpr size_t kPageRecords = 1000;
  std::vector<Record> records;
  for (ScanPage page; !page.last;) {
    ASSIGN_OR_RETURN(page, Scan(set, split, page.cursor, kPageRecords));
    std::move(page.records.begin(), page.records.end(), std::back_inserter(records));
  }
  return records;
}

absl::StatusOr<std::vector<std::string>> BlockingStore::ListSets(const std::string& ns) const {
  return Await<absl::StatusOr<std::vector<std::string>>>(
      [&](auto done) { store_.ListSets(ns, done); });
}

}  // namespace perigee
