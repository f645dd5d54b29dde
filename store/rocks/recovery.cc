#include "store/rocks/recovery.h"

#include <rocksdb/file_checksum.h>
#include <spdlog/spdlog.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <set>

#include "base/files.h"
#include "store/rocks/options.h"

namespace perigee {
namespace {

using rocksdb::WALRecoveryMode;

// What a recovery would give.
struct Trial {
  WALRecoveryMode mode;
  uint64_t sequence = 0;
  std::set<std::string> tables{};
};

// Read-only, because a real recovery replaces the log with whatever it could read of it.
absl::StatusOr<Trial> TryRecovery(rocksdb::Options options, const std::string& path,
                                  WALRecoveryMode mode) {
  options.wal_recovery_mode = mode;
  rocksdb::DB* opened = nullptr;
  RETURN_IF_ERROR(FromRocks(rocksdb::DB::OpenForReadOnly(options, path, &opened)));
  const std::unique_ptr<rocksdb::DB> db(opened);
  Trial trial{mode, db->GetLatestSequenceNumber()};
  std::vector<rocksdb::LiveFileMetaData> live;
  db->GetLiveFilesMetaData(&live);
  for (const rocksdb::LiveFileMetaData& file : live) trial.tables.insert(file.relative_filename);
  return trial;
}

// CRC-32C, masked as in RocksDB's logs.
uint32_t LogChecksumOf(std::string_view bytes) {
  const auto generator =
      rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  generator->Update(bytes.data(), bytes.size());
  generator->Finalize();
  uint32_t crc = 0;
  for (const unsigned char byte : generator->GetChecksum()) crc = crc << 8 | byte;
  return std::rotr(crc, 15) + 0xa282ead8;
}

// Whether `log` has, at any offset, the undamaged start of a write whose sequence number is above
// `sequence`. RocksDB cannot be asked, since it skips the rest of a 32 KiB block that has damage.
bool HoldsWriteAfter(std::string_view log, uint64_t sequence) {
  struct [[gnu::packed]] Start {
    uint32_t checksum;  // Of the type and the payload.
    uint16_t payload_size;
    uint8_t type;       // 1 for a whole write, and 2 for the first part of one.
    uint64_t sequence;  // The payload starts here.
  };
  for (Start start{}; log.size() >= sizeof start; log.remove_prefix(1)) {
    std::memcpy(&start, log.data(), sizeof start);
    if ((start.type == 1 || start.type == 2) && start.sequence > sequence &&
        start.sequence - sequence < UINT32_MAX &&
        start.checksum ==
            LogChecksumOf(log.substr(offsetof(Start, type), 1 + start.payload_size))) {
      return true;
    }
  }
  return false;
}

absl::StatusOr<Trial> ChooseRecovery(const rocksdb::Options& options, const std::string& path) {
  // This accepts a last write that is cut short, and no other damage.
  absl::StatusOr<Trial> strict =
      TryRecovery(options, path, WALRecoveryMode::kTolerateCorruptedTailRecords);
  if (!Is(strict.status(), kDataCorrupt)) return strict;

  // A power cut can also leave the last write at its full length, with some of its pages missing.
  // Each write is synced before the next begins, so damage with another write after it is not that.
  ASSIGN_OR_RETURN(const Trial up_to_damage,
                   TryRecovery(options, path, WALRecoveryMode::kPointInTimeRecovery));
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() != ".log") continue;
    ASSIGN_OR_RETURN(const std::string log, ReadUserFile(entry.path(), SIZE_MAX / 2));
    if (HoldsWriteAfter(log, up_to_damage.sequence + 1)) return strict;
  }
  return error ? strict : up_to_damage;
}

// A compaction that a crash cut short may hold the last of the disk, and RocksDB removes its files
// only after a recovery, which needs room.
void RemoveUnfinishedTables(const std::string& path, const std::set<std::string>& live) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path, ignored)) {
    if (entry.path().extension() == ".sst" && !live.contains(entry.path().filename())) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<rocksdb::DB>> Recover(rocksdb::Options options,
                                                     const DataDirectory& directory) {
  const std::string path = directory.database_path();
  const uint64_t acknowledged = directory.acknowledged_at_open();
  if (!options.env->FileExists(path + "/CURRENT").IsNotFound()) {
    ASSIGN_OR_RETURN(const Trial trial, ChooseRecovery(options, path));
    if (trial.sequence < acknowledged) {
      return Error(kDataCorrupt,
                   "the data is corrupt: acknowledged writes are missing from the end of its log. "
                   "Restore a backup, or delete the file ACKNOWLEDGED to accept their loss");
    }
    if (trial.mode == WALRecoveryMode::kPointInTimeRecovery) {
      spdlog::warn(
          "the store's log ends in a torn write, which was not acknowledged and is dropped");
    }
    RemoveUnfinishedTables(path, trial.tables);
    options.wal_recovery_mode = trial.mode;
  } else if (acknowledged > 0) {
    return Error(kDataCorrupt, "the data is corrupt: rocksdb/CURRENT is missing");
  }
  options.create_if_missing = true;
  rocksdb::DB* db = nullptr;
  RETURN_IF_ERROR(FromRocks(rocksdb::DB::Open(options, path, &db)));
  return std::unique_ptr<rocksdb::DB>(db);
}

}  // namespace perigee
