#include "store/rocks/database.h"

#include <absl/cleanup/cleanup.h>
#include <rocksdb/db.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "store/rocks/expiry.h"
#include "store/rocks/layout.h"
#include "store/rocks/options.h"
#include "store/rocks/reads.h"

namespace perigee {
namespace {

// A compaction that a crash cut short may hold the last of the disk, and RocksDB removes its files
// only after a recovery, which needs room.
void RemoveUnfinishedTables(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> live;
  db.GetLiveFilesMetaData(&live);
  std::set<std::string> names;
  for (const rocksdb::LiveFileMetaData& file : live) names.insert(file.relative_filename);
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(db.GetName(), ignored)) {
    if (entry.path().extension() == ".sst" && !names.contains(entry.path().filename())) {
      std::filesystem::remove(entry.path(), ignored);
    }
  }
}

// Checks read-only that nothing is lost, because a real recovery replaces the log with whatever it
// could read of it.
absl::Status PrepareRecovery(const rocksdb::Options& options, const DataDirectory& directory) {
  const std::string path = directory.database_path();
  const rocksdb::Status found = options.env->FileExists(path + "/CURRENT");
  if (found.IsNotFound()) {
    if (directory.acknowledged_at_open() == 0) return absl::OkStatus();
    return Error(kDataCorrupt, "the data is corrupt: rocksdb/CURRENT is missing");
  }
  rocksdb::DB* opened = nullptr;
  RETURN_IF_ERROR(FromRocks(rocksdb::DB::OpenForReadOnly(options, path, &opened)));
  const std::unique_ptr<rocksdb::DB> db(opened);
  if (db->GetLatestSequenceNumber() >= directory.acknowledged_at_open()) {
    RemoveUnfinishedTables(*db);
    return absl::OkStatus();
  }
  return Error(kDataCorrupt,
               "the data is corrupt: the last {} acknowledged writes are missing from its log",
               directory.acknowledged_at_open() - db->GetLatestSequenceNumber());
}

// Format 1 differs only in its journal, whose entries are RocksDB's own batches. They go together
// at the end, so after a crash all are applied again, in order.
absl::Status UpgradeFormat1(rocksdb::DB& db) {
  rocksdb::WriteBatch spent;
  for (uint32_t number = 0;; ++number) {
    const std::string key = kJournalPrefix + fmt::format("{:010}", number);
    std::string entry;
    const rocksdb::Status found = db.Get({}, key, &entry);
    if (found.IsNotFound()) break;
    RETURN_IF_ERROR(FromRocks(found));
    rocksdb::WriteBatch records(std::move(entry));
    RETURN_IF_ERROR(FromRocks(db.Write({}, &records)));
    RETURN_IF_ERROR(FromRocks(spent.Delete(key)));
  }
  rocksdb::WriteOptions synced;
  synced.sync = true;
  return FromRocks(db.Write(synced, &spent));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path,
                                                         size_t memory_bytes) {
  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> directory, DataDirectory::Open(path));
  rocksdb::Options options = TunedOptions(memory_bytes, directory->disk());
  RETURN_IF_ERROR(PrepareRecovery(options, *directory));
  options.create_if_missing = true;
  rocksdb::DB* db = nullptr;
  RETURN_IF_ERROR(FromRocks(rocksdb::DB::Open(options, directory->database_path(), &db)));
  std::unique_ptr<Database> database(new Database(
      std::move(directory), std::unique_ptr<rocksdb::DB>(db), options.write_buffer_size));
  if (database->directory_->format_at_open() == 1) {
    RETURN_IF_ERROR(UpgradeFormat1(*db));
    RETURN_IF_ERROR(database->directory_->WriteFormat());
  }
  RETURN_IF_ERROR(database->journal_.Load(*db));
  RETURN_IF_ERROR(database->packs_.Load());
  return database;
}

Database::Database(std::unique_ptr<DataDirectory> directory, std::unique_ptr<rocksdb::DB> db,
                   size_t buffer_bytes)
    : directory_(std::move(directory)),
      db_(std::move(db)),
      journal_(buffer_bytes),
      packs_(*db_),
      // Two write buffers to flush, the journal's checkpoint, and the next log.
      reserve_bytes_(4 * buffer_bytes) {
  expiry_.emplace([this] {
    CompactExpiredFiles(*db_);
    return absl::Minutes(1);
  });
}

Database::~Database() {
  db_->DisableManualCompaction();
  expiry_.reset();
}

uint64_t Database::sequence() const { return db_->GetLatestSequenceNumber(); }

std::unique_ptr<Backup> Database::StartBackup() { return std::make_unique<Backup>(*db_); }

absl::Status Database::Read(const SetName& set, std::span<const ValueView> keys,
                            std::span<Record> records) {
  return ReadRecords({journal_, *db_, packs_}, set, keys, records);
}

absl::StatusOr<ScanPage> Database::Scan(const SetName& set, uint32_t partition,
                                        const std::string& cursor, size_t limit) {
  return ScanRecords({journal_, *db_, packs_}, set, partition, cursor, limit);
}

absl::StatusOr<std::vector<std::string>> Database::ListSets(const std::string& ns) {
  const std::string prefix = NamespacePrefix(ns);
  const std::string end = ns + '\1';
  const rocksdb::Slice upper_bound(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &upper_bound;
  options.total_order_seek = true;

  std::vector<std::string> sets;
  const std::unique_ptr<rocksdb::Iterator> at(db_->NewIterator(options));
  for (at->Seek(prefix); at->Valid(); at->Seek(prefix + sets.back() + '\1')) {
    const std::string_view rest = at->key().ToStringView().substr(prefix.size());
    sets.emplace_back(rest.substr(0, rest.find('\0')));
  }
  RETURN_IF_ERROR(FromRocks(at->status()));
  // Neither of these forgets a set, so one whose records have moved meanwhile is still found.
  for (const std::vector<SetName>& names : {journal_.Sets(), packs_.Sets()}) {
    for (const SetName& name : names) {
      if (name.ns == ns) sets.push_back(name.set);
    }
  }
  std::ranges::sort(sets);
  sets.erase(std::unique(sets.begin(), sets.end()), sets.end());
  return sets;
}

absl::Status Database::Apply(std::span<const PendingWrite> writes) {
  const absl::Cleanup clear = [this] { changes_.Clear(); };
  ASSIGN_OR_RETURN(const Journal::Step step, plan_.Make(writes, changes_));
  return MakeChanges(step);
}

absl::Status Database::Checkpoint(uint32_t partitions) {
  if (journal_.empty()) return absl::OkStatus();
  const absl::Cleanup clear = [this] { changes_.Clear(); };
  return MakeChanges(journal_.Prepare({}, partitions, changes_));
}

absl::Status Database::MakeChanges(const Journal::Step& step) {
  // After a failure, also of a flush, RocksDB takes no writes until it has resumed, which a full
  // disk allows once there is room again. Otherwise this does nothing.
  if (const rocksdb::Status status = db_->Resume(); !status.ok()) {
    // Busy means that RocksDB is itself waiting to resume.
    return Error(kStoreUnavailable, "the store takes no writes until it has recovered from {}",
                 status.IsBusy() ? "a full or failing disk" : status.ToString());
  }
  if (const rocksdb::Status status = changes_.WriteAndSync(*db_); !status.ok()) {
    return Error(kCommitUnknown, "the write may not have reached the disk: {}", status.ToString());
  }
  journal_.Complete(step);
  directory_->NoteAcknowledged(sequence());
  return absl::OkStatus();
}

}  // namespace perigee
