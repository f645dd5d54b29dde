// The contract between Perigee and whatever holds its data.
#pragma once

#include <absl/functional/any_invocable.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "record/key.h"
#include "record/record.h"

namespace perigee {

// The record is no longer the one that was read. Nothing was written.
inline constexpr Reason kConflict{absl::StatusCode::kAborted, "CONFLICT"};
// Another write of the same atomic group failed. Nothing was written.
inline constexpr Reason kGroupFailed{absl::StatusCode::kAborted, "GROUP_FAILED"};
// The store could not be reached or refused the work. Nothing was written.
inline constexpr Reason kStoreUnavailable{absl::StatusCode::kUnavailable, "STORE_UNAVAILABLE"};
// The store has no room. Nothing was written.
inline constexpr Reason kStoreFull{absl::StatusCode::kUnavailable, "STORE_FULL"};
// The write may or may not have happened, so it must not be repeated blindly.
inline constexpr Reason kCommitUnknown{absl::StatusCode::kUnknown, "COMMIT_UNKNOWN"};

// Refuses `what`, which needs entries that last, on a store that evicts.
absl::Status StoreEvictsError(std::string_view what);

// Replaces `before` with `after`. At least one of them is a record; it supplies the key.
struct Write {
  const SetName* set = nullptr;
  // What Read or Scan gave, absent included: the write's condition, and its version token.
  Record before;
  // Absent deletes. The same Record as `before` only checks the condition.
  Record after;
  // Commits atomically with the write before it, which must be of the same split.
  bool joins_previous = false;
  // Set by Commit.
  absl::Status status{};

  ValueView key() const { return (after ? after : before).key(); }
};

// A write that changes nothing. It succeeds once `record` is known to be current and durable.
inline Write CheckOf(const SetName& set, const Record& record) { return {&set, record, record}; }

// A part of a set that is scanned on its own. It stays valid for good, also in another process.
struct Split {
  // Side entries under SideKey(partition, ...) can commit together with the split's records.
  uint32_t partition = 0;
  std::string range{};  // For the store's own use.
};

struct ScanPage {
  std::vector<Record> records;
  std::string cursor;  // Where the next page starts. Valid for good, also in another process.
  bool last = false;
};

// All that a store held at one moment, as a stream of bytes. For one thread at a time. It must be
// destroyed before the store is.
class BackupReader {
 public:
  virtual ~BackupReader() = default;

  virtual bool ended() const = 0;
  // The next bytes, valid until the next call. Waits for the disk. Requires !ended().
  virtual absl::StatusOr<std::string_view> Read(size_t max_bytes) = 0;
};

// Records by set and key. Thread-safe.
//
// Operations take batches and finish by calling `done`, once: either before they return or later on
// a thread of the store, which `done` must not hold up. Arguments must stay alive until then. A
// store that cannot be reached fails in bounded time. Destroy a store only when it is idle.
//
// An expired record is absent for every purpose, and its space is freed in time.
//
// A commit succeeds only once it is durable. A shared store may show a write to readers before
// that, while its replicas still lack it. So whoever takes a record as proof that an earlier commit
// has succeeded must first commit a check of it (see CheckOf).
//
// Perigee's own state (modules, checkpoints, leases) is records too, in kSystemNamespace.
class Store {
 public:
  using Done = absl::AnyInvocable<void(absl::Status)>;
  template <typename Result>
  using DoneWith = absl::AnyInvocable<void(absl::StatusOr<Result>)>;

  // A page ends with the record that takes it past this size.
  static constexpr size_t kMaxPageBytes = size_t{4} << 20;

  virtual ~Store() = default;

  // Sets `records[i]`, absent on entry, to the record under `keys[i]` if there is one.
  virtual void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
                    Done done) = 0;

  // Makes each write, or atomic group of writes, whose conditions hold, and sets every `status`.
  // A record that was deleted and created again counts as changed. No key appears twice.
  virtual void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) = 0;

  // Splits that together cover the set, each with its own partition. By default, the partitions.
  virtual void ListSplits(const SetName& set, DoneWith<std::vector<Split>> done);

  // About `limit` records from `cursor` on; the empty cursor is the start. A page may be empty and
  // not the last. Following the cursors gives no key twice, and gives every record that was present
  // throughout.
  virtual void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
                    DoneWith<ScanPage> done) = 0;

  // The sets of a namespace that hold records, and maybe some that once did, in order.
  virtual void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) = 0;

  // Whether other processes use the same data.
  virtual bool shared() const { return false; }
  // Whether it may discard any record at any time, as a cache does.
  virtual bool evicts() const { return false; }

  // For a key that keeps losing to other processes: their commits to it conflict until this Store
  // has committed to it or `duration` has passed. Fails with kConflict while another process holds
  // the key. A store that is not shared has nothing to do.
  virtual void Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
                       Done done);

  // May wait for the disk. By default it fails, since a database has tools of its own.
  virtual absl::StatusOr<std::unique_ptr<BackupReader>> StartBackup();
};

}  // namespace perigee
