#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"
#include "record/record.h"

namespace perigee {

// Another process has the data directory open.
inline constexpr Reason kStoreLocked{absl::StatusCode::kFailedPrecondition, "STORE_LOCKED"};

// In bytes. A file system that does not tell counts as endless.
struct Disk {
  uint64_t size = UINT64_MAX;
  uint64_t free = UINT64_MAX;
};
Disk DiskAt(const std::string& path);

// The version in text whose first line is `prefix` and a format's version, unless this release
// cannot read it. `what` names the text.
absl::StatusOr<int> FormatVersionIn(std::string_view text, std::string_view prefix,
                                    std::string_view what);

// A pass that erased from the disk every value that had been replaced before it began.
struct Erasure {
  UnixMillis began = 0;
  uint64_t sequence = 0;  // RocksDB's, at that time.
};

// The directory of a `file:` store, locked for as long as this lives. It holds:
//
//   FORMAT        "perigee-store 3"
//   ACKNOWLEDGED  a RocksDB sequence number up to which writes were synced
//   ERASED        the last Erasure, as two numbers
//   rocksdb/      the database
class DataDirectory {
 public:
  static constexpr int kFormatVersion = 3;
  static constexpr int kOldestFormatVersion = 2;

  // Sets up a directory that is missing or empty. Changes nothing in one that it refuses.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Open(const std::string& path);
  // Makes a store, in a directory that is missing or empty, of the database that `fill` leaves at
  // the path it is given. If that fails or is cut short, there is no store.
  static absl::Status Create(const std::string& path,
                             absl::FunctionRef<absl::Status(const std::string&)> fill);

  DataDirectory(const DataDirectory&) = delete;
  ~DataDirectory();

  // An earlier format is to be converted, and then replaced by WriteFormat.
  int format_at_open() const { return format_at_open_; }
  absl::Status WriteFormat() const;

  std::string database_path() const { return path_ / "rocksdb"; }
  Disk disk() const { return DiskAt(path_); }

  // RocksDB cannot tell a log that lost its end from one that a crash cut short. This number can:
  // a database that recovers to less has lost acknowledged writes. It is not synced, so after a
  // power failure it may be too low, but never too high.
  uint64_t acknowledged_at_open() const { return acknowledged_at_open_; }
  void NoteAcknowledged(uint64_t sequence) const;

  // If the note is lost, the next pass only comes early.
  Erasure LastErasure() const;
  void NoteErasure(const Erasure& erasure) const;

 private:
  explicit DataDirectory(std::filesystem::path path) : path_(std::move(path)) {}

  static absl::StatusOr<std::unique_ptr<DataDirectory>> Claim(const std::string& path);
  absl::Status Lock();
  // The name of something in it besides `ignored` and what a fresh volume has; empty if none.
  absl::StatusOr<std::string> AnyContent(std::string_view ignored) const;
  absl::Status CheckFormat();
  absl::Status Initialize() const;
  absl::Status OpenAcknowledged();

  std::filesystem::path path_;
  int format_at_open_ = kFormatVersion;
  int directory_fd_ = -1;
  int acknowledged_fd_ = -1;
  uint64_t acknowledged_at_open_ = 0;
};

}  // namespace perigee
