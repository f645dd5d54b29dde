#include "store/postgres/postgres_store.h"

#include <algorithm>

#include "base/periodic_task.h"
#include "store/conditions.h"
#include "store/postgres/binary.h"
#include "store/postgres/inspection.h"
#include "store/postgres/schema.h"
#include "store/sql/drivers.h"
#include "store/sql/row_id.h"

namespace perigee::postgres {
namespace {

using sql::Connection;
using sql::Rows;

// A larger commit goes in several statements, each of which is far within the timeout.
constexpr size_t kStatementBytes = size_t{16} << 20;

// Whatever the server holds against one of our own statements, the caller cannot mend it.
absl::StatusOr<Rows> RunRoutine(Connection& connection, const sql::Statement& statement) {
  absl::StatusOr<Rows> rows = connection.Run(statement);
  if (!Is(rows.status(), sql::kSqlRefused)) return rows;
  return Error(kStoreUnavailable, "PostgreSQL refused the work: {}", MessageOf(rows.status()));
}

absl::Status ReadRecords(Connection& connection, const SetName& set,
                         std::span<const ValueView> keys, std::span<Record> records) {
  Array ids = Array::OfBytes(keys.size());
  for (const ValueView key : keys) ids.Add(sql::RowId(set, key));
  ASSIGN_OR_RETURN(const Rows rows, RunRoutine(connection, {.text = R"(
      SELECT n, stored FROM unnest($1::bytea[]) WITH ORDINALITY wanted(id, n),
        LATERAL (SELECT stored FROM perigee_records WHERE id = wanted.id OFFSET 0) found)",
                                                            .parameters = {ids.parameter()},
                                                            .routine = "read"}));
  Liveness live;
  for (size_t row = 0; row < rows.size(); ++row) {
    const size_t index = Int8Of(*rows.At(row, 0)) - 1;
    ASSIGN_OR_RETURN(Record record, Record::FromStored(keys[index], *rows.At(row, 1)));
    if (live(record)) records[index] = std::move(record);
  }
  return absl::OkStatus();
}

// Sets the statuses of the writes of `groups`, unless it fails for them all.
absl::Status CommitGroups(Connection& connection, std::span<const std::span<Write>> groups,
                          int64_t replica) {
  struct Entry {
    std::string id;
    Write* write;
    size_t group;
  };
  std::vector<Entry> entries;
  for (size_t group = 0; group < groups.size(); ++group) {
    for (Write& write : groups[group]) {
      entries.push_back({sql::RowId(*write.set, write.key()), &write, group});
    }
  }
  std::ranges::sort(entries, {}, &Entry::id);

  Array ids = Array::OfBytes(entries.size());
  Array bodies = ids;
  Array befores = Array::OfInt8(entries.size());
  Array afters = befores;
  Array expiries = befores;
  Array teams = befores;
  for (const auto& [id, write, group] : entries) {
    const Record& after = write->after;
    ids.Add(id);
    befores.Add(write->before ? write->before.revision() : 0);
    afters.Add(after ? after.revision() : 0);
    expiries.Add(after ? after.expires() : 0);
    bodies.Add(after && !OnlyChecks(*write) ? after.stored() : "");
    teams.Add(group + 1);
  }
  sql::Statement commit{.text = "SELECT * FROM perigee_commit($1, $2, $3, $4, $5, $6, $7, $8)",
                        .commits = true,
                        .routine = "commit"};
  for (const Array* array : {&ids, &befores, &afters, &expiries, &bodies, &teams}) {
    commit.parameters.push_back(array->parameter());
  }
  commit.parameters.insert(commit.parameters.end(), {Value::Int(NowMillis()), Value::Int(replica)});

  ASSIGN_OR_RETURN(const Rows failed, RunRoutine(connection, commit));
  for (size_t row = 0; row < failed.size(); ++row) {
    entries[Int8Of(*failed.At(row, 0)) - 1].write->status = ConflictError();
  }
  for (const std::span<Write> group : groups) {
    CheckGroup(group, [&](size_t i) { return group[i].status; });
  }
  return absl::OkStatus();
}

void CommitWrites(Connection& connection, std::span<Write> writes, int64_t replica) {
  std::vector<std::span<Write>> groups;
  size_t bytes = 0;
  absl::Status stop;
  for (size_t first = 0; first < writes.size();) {
    const std::span<Write> group = GroupAt(writes, first);
    first += group.size();
    const bool whole = CheckGroup(group, [&](size_t i) {
      const bool mixed = i > 0 && PartitionOf(group[i].key()) != PartitionOf(group[0].key());
      bytes += group[i].after ? group[i].after.stored().size() : 0;
      return mixed ? MixedGroupError() : stop;
    });
    if (whole) groups.push_back(group);
    if (groups.empty() || (bytes < kStatementBytes && first < writes.size())) continue;

    if (const absl::Status status = CommitGroups(connection, groups, replica); !status.ok()) {
      for (const std::span<Write> failed : groups) {
        CheckGroup(failed, [&](size_t) { return absl::Status(status); });
      }
      stop = Error(kStoreUnavailable, "an earlier part of the batch failed: {}", MessageOf(status));
    }
    groups.clear();
    bytes = 0;
  }
}

// The cursor is the last key of the page before.
absl::StatusOr<ScanPage> ScanRecords(Connection& connection, const std::string& prefix,
                                     const std::string& cursor, size_t limit) {
  // A value's length is known without fetching it, so rows past the page's size cost little.
  sql::Statement scan{.text = R"(
      SELECT id, CASE WHEN sum(octet_length(stored)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING)
                           - octet_length(stored) <= $5 THEN stored END
      FROM (SELECT id, stored FROM perigee_records
            WHERE id > $1 AND id < $2 AND (expires = 0 OR expires > $3) ORDER BY id LIMIT $4) page
      ORDER BY id)",
                      .routine = "scan"};
  limit = std::clamp<size_t>(limit, 1, 100'000);
  scan.parameters = {Value::Bytes(prefix + cursor), Value::Bytes(prefix + '\xff'),
                     Value::Int(NowMillis()), Value::Int(limit), Value::Int(Store::kMaxPageBytes)};
  ASSIGN_OR_RETURN(const Rows rows, RunRoutine(connection, scan));

  ScanPage page;
  for (size_t row = 0; row < rows.size() && rows.At(row, 1); ++row) {
    const std::string_view key = rows.At(row, 0)->substr(prefix.size());
    if (!IsWellFormed(key)) return Error(kDataCorrupt, "a stored record has a damaged key");
    ASSIGN_OR_RETURN(page.records.emplace_back(),
                     Record::FromStored(ValueView(key), *rows.At(row, 1)));
  }
  page.cursor = page.records.empty() ? cursor : page.records.back().key().encoded();
  page.last = rows.size() < limit && page.records.size() == rows.size();
  return page;
}

absl::StatusOr<std::vector<std::string>> FindSets(Connection& connection, const std::string& ns) {
  std::vector<std::string> sets;
  const std::string prefix = ns + '\0';
  while (true) {
    sql::Statement next{.text = "SELECT id FROM perigee_records WHERE id > $1 ORDER BY id LIMIT 1",
                        .routine = "next"};
    next.parameters = {Value::Bytes(sets.empty() ? prefix : prefix + sets.back() + '\1')};
    ASSIGN_OR_RETURN(const Rows rows, RunRoutine(connection, next));
    if (rows.empty() || !rows.At(0, 0)->starts_with(prefix)) return sets;
    const std::string_view rest = rows.At(0, 0)->substr(prefix.size());
    sets.emplace_back(rest.substr(0, rest.find('\0')));
  }
}

// Frees some expired rows, and returns whether there may be more. It waits for no lock, and a row
// must have expired by both clocks.
absl::StatusOr<bool> Sweep(Connection& connection) {
  constexpr int64_t kRows = 2000;
  sql::Statement sweep{.text = R"(
      WITH reservations AS (
        DELETE FROM perigee_reservations WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM perigee_reservations WHERE until < now() FOR UPDATE SKIP LOCKED))
      ), records AS (
        DELETE FROM perigee_records WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM perigee_records
          WHERE expires <> 0 AND expires < least($1::int8, (extract(epoch FROM now()) * 1000)::int8)
          ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED))
        RETURNING 1
      )
      SELECT count(*) FROM records)",
                       .parameters = {Value::Int(NowMillis()), Value::Int(kRows)},
                       .routine = "sweep"};
  ASSIGN_OR_RETURN(const Rows rows, connection.Run(sweep));
  return Int8Of(*rows.At(0, 0)) == kRows;
}

class PostgresStore final : public Store {
 public:
  PostgresStore(const sql::Address& address, sql::Connector connector)
      : pool_(address, std::move(connector)), sweeper_([this] {
          return pool_.Await(Sweep).value_or(false) ? absl::Milliseconds(5) : absl::Seconds(1);
        }) {}

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    if (keys.empty()) return done(absl::OkStatus());
    pool_.Run([&set, keys, records](Connection& db) { return ReadRecords(db, set, keys, records); },
              std::move(done));
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    pool_.Commit(
        writes, [this, writes](Connection& db) { CommitWrites(db, writes, replica_); },
        std::move(done));
  }

  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    if (split.partition >= kPartitions || (!cursor.empty() && !IsWellFormed(cursor))) {
      return done(BadScanPositionError());
    }
    pool_.Run([prefix = sql::RowIdPrefix(set, split.partition), cursor,
               limit](Connection& db) { return ScanRecords(db, prefix, cursor, limit); },
              std::move(done));
  }

  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    pool_.Run([ns](Connection& db) { return FindSets(db, ns); }, std::move(done));
  }

  bool shared() const override { return true; }

  // A replica that is refused has joined the key's queue, so that each gets its turn.
  void Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
               Done done) override {
    sql::Statement reserve{.text = "SELECT 1 WHERE perigee_reserve($1, $2, $3)",
                           .routine = "reserve"};
    reserve.parameters = {Value::Bytes(sql::RowId(set, key)), Value::Int(replica_),
                          Value::Int(duration.count())};
    pool_.Run(
        [reserve = std::move(reserve)](Connection& db) -> absl::Status {
          ASSIGN_OR_RETURN(const Rows held, RunRoutine(db, reserve));
          return held.empty() ? Error(kConflict, "another replica holds the key")
                              : absl::OkStatus();
        },
        std::move(done));
  }

 private:
  const int64_t replica_ = static_cast<int64_t>(NewRevision());
  sql::Pool pool_;
  PeriodicTask sweeper_;
};

absl::Status SetUp(const sql::Connector& connect, bool allow_loss) {
  ASSIGN_OR_RETURN(const sql::ConnectionPtr connection, connect());
  RETURN_IF_ERROR(Inspect(*connection, allow_loss));
  if (!allow_loss) WarnOfAsynchronousStandbys(*connection);
  RETURN_IF_ERROR(CreateSchema(*connection));
  return UseSchema(*connection);
}

}  // namespace
}  // namespace perigee::postgres

namespace perigee {

absl::StatusOr<std::unique_ptr<Store>> OpenPostgresStore(std::string_view url) {
  ASSIGN_OR_RETURN(sql::Address address, sql::Address::Parse(url));
  const std::string loss = address.Take("allow_loss").value_or("false");
  if (loss != "true" && loss != "false") {
    return Error(kInvalidConfig, "in the URL, allow_loss must be true or false");
  }
  const bool allow_loss = loss == "true";
  ASSIGN_OR_RETURN(const sql::Connector connect, sql::PostgresConnector(address));
  RETURN_IF_ERROR(WithContext(postgres::SetUp(connect, allow_loss), address.Describe()));
  return std::make_unique<postgres::PostgresStore>(
      address, [connect, allow_loss]() -> absl::StatusOr<sql::ConnectionPtr> {
        ASSIGN_OR_RETURN(sql::ConnectionPtr connection, connect());
        absl::Status usable = postgres::Inspect(*connection, allow_loss);
        if (usable.ok()) usable = postgres::UseSchema(*connection);
        if (!usable.ok()) return Error(kStoreUnavailable, "{}", MessageOf(usable));
        return connection;
      });
}

}  // namespace perigee
