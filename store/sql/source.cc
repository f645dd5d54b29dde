#include "store/sql/source.h"

#include <algorithm>

#include "store/sql/calls.h"
#include "store/sql/scan.h"
#include "store/sql/side_table.h"
#include "store/sql/terms.h"

namespace perigee::sql {

absl::StatusOr<std::unique_ptr<Source>> Source::Open(const Dialect& dialect,
                                                     const Address& address) {
  ASSIGN_OR_RETURN(Connector connector, dialect.connector(address));
  return std::unique_ptr<Source>(new Source(dialect, address, std::move(connector)));
}

Source::Source(const Dialect& dialect, const Address& address, Connector connector)
    : tables_(dialect),
      holds_(address, tables_),
      pool_(address, std::move(connector)),
      // Its first run also gets a wrong address or password into the log.
      sweeper_([this, read_only = address.read_only] {
        pool_.Run(
            [this, read_only](Connection& db) {
              return read_only ? absl::OkStatus() : DeleteExpiredSideEntries(tables_, db);
            },
            [](const absl::Status&) {});
        return absl::Minutes(1);
      }) {}

template <typename Work>
auto Source::OnTable(const SetName& set, Work work) {
  using Result = std::invoke_result_t<Work&, const Table&, Connection&>;
  return [this, name = set.set, work = std::move(work)](Connection& db) -> Result {
    if (IsOwnTable(name)) return TableNotFoundError(name);
    ASSIGN_OR_RETURN(const TablePtr table, tables_.Find(db, name));
    return work(*table, db);
  };
}

void Source::Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
                  Done done) {
  if (IsSideSet(set)) {
    return pool_.Run(
        [this, &set, keys, records](Connection& db) {
          return ReadSideEntries(tables_, db, set, keys, records);
        },
        std::move(done));
  }
  const auto read = [=](const Table& table, Connection& db) {
    return table.Fetch(db, keys, records);
  };
  pool_.Run(OnTable(set, read), std::move(done));
}

void Source::Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) {
  holds_.Commit(pool_, writes, std::move(done));
}

void Source::Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
                     Done done) {
  if (duration.count() > 0) return holds_.Hold(pool_, set, key, duration, std::move(done));
  holds_.Release(set, key);
  done(absl::OkStatus());
}

void Source::ListSplits(const SetName& set, DoneWith<std::vector<Split>> done) {
  if (IsSideSet(set)) return Store::ListSplits(set, std::move(done));
  pool_.Run(OnTable(set, SplitTable), std::move(done));
}

void Source::Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
                  DoneWith<ScanPage> done) {
  if (IsSideSet(set)) {
    return pool_.Run(
        [=, this](Connection& db) {
          return ScanSideEntries(tables_, db, set, split.partition, cursor, limit);
        },
        std::move(done));
  }
  const auto scan = [=](const Table& table, Connection& db) -> absl::StatusOr<ScanPage> {
    ASSIGN_OR_RETURN(const KeyRange range, KeyRange::Of(split));
    return ScanTable(table, db, range, cursor, limit);
  };
  pool_.Run(OnTable(set, scan), std::move(done));
}

void Source::ListSets(const std::string& /*ns*/, DoneWith<std::vector<std::string>> done) {
  pool_.Run(
      [this](Connection& db) -> absl::StatusOr<std::vector<std::string>> {
        ASSIGN_OR_RETURN(const Rows rows, db.Run({std::string(tables_.dialect().list_tables)}));
        std::vector<std::string> sets;
        sets.reserve(rows.size());
        for (size_t row = 0; row < rows.size(); ++row) sets.emplace_back(*rows.At(row, 0));
        std::erase_if(sets, [](const std::string& name) {
          return IsOwnTable(name) || !CheckName("set", name).ok();
        });
        std::ranges::sort(sets);
        return sets;
      },
      std::move(done));
}

absl::StatusOr<Statement> Source::Prepare(const SetName& set, const Pushdown& pushdown) {
  const auto prepare = [&](const Table& table, Connection& db) -> absl::StatusOr<Statement> {
    RETURN_IF_ERROR(CheckTerms(table, pushdown));
    RETURN_IF_ERROR(CheckCalls(table, db, pushdown.calls));
    Statement scan = ExplainScan(table, pushdown);
    RETURN_IF_ERROR(db.Run({scan.text + " LIMIT 0", scan.parameters}).status());
    return scan;
  };
  return pool_.Await(OnTable(set, prepare));
}

absl::StatusOr<ScanPage> Source::ScanWith(const SetName& set, const Split& split,
                                          const std::string& cursor, size_t limit,
                                          const Pushdown& pushdown, Computed& computed) {
  computed.clear();
  ASSIGN_OR_RETURN(const KeyRange range, KeyRange::Of(split));
  return pool_.Await(OnTable(set, [&](const Table& table, Connection& db) {
    return ScanTable(table, db, range, cursor, limit, pushdown, &computed);
  }));
}

absl::StatusOr<std::vector<Record>> Source::ReadWith(const SetName& set,
                                                     std::span<const ValueView> keys,
                                                     const Pushdown& pushdown, Computed& computed) {
  computed.clear();
  std::vector<Record> records(keys.size());
  const auto read = [&](const Table& table, Connection& db) -> absl::Status {
    RETURN_IF_ERROR(table.Fetch(db, keys, records));
    if (pushdown.calls.empty()) return absl::OkStatus();
    return RereadWithCalls(table, db, pushdown.calls, records, computed);
  };
  RETURN_IF_ERROR(pool_.Await(OnTable(set, read)));
  return records;
}

absl::StatusOr<std::vector<absl::StatusOr<Value>>> Source::Call(std::span<const Term> calls) {
  return pool_.Await([&](Connection& db) { return MakeCalls(tables_.dialect(), db, calls); });
}

}  // namespace perigee::sql
