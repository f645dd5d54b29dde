// An existing PostgreSQL or MySQL database as a Store. docs/sources.md describes it.
#pragma once

#include <memory>

#include "base/periodic_task.h"
#include "store/sql/pushdown.h"
#include "store/sql/row_holds.h"
#include "store/sql/table.h"

namespace perigee::sql {

// Each table is a set, whatever the namespace. The sets of kSystemNamespace are in a table of
// Perigee's own, and any writes can commit together.
//
// A write's condition is that the row still has the values that were read, so a row that has been
// changed and changed back counts as unchanged.
class Source final : public Store {
 public:
  // Checks the address, and connects in the background.
  static absl::StatusOr<std::unique_ptr<Source>> Open(const Dialect& dialect,
                                                      const Address& address);

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override;
  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override;
  void ListSplits(const SetName& set, DoneWith<std::vector<Split>> done) override;
  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override;
  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override;
  bool shared() const override { return true; }
  // Takes the row's lock, so the commits of others wait instead of conflicting.
  void Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
               Done done) override;

  // The rest wait for the database.

  // Fails if `pushdown` could not work, without reading a row. Otherwise gives the statement that
  // scans with it, but for the bounds of the key and the size of the page.
  absl::StatusOr<Statement> Prepare(const SetName& set, const Pushdown& pushdown);
  // Each replaces `computed`. Reading by keys ignores the condition.
  absl::StatusOr<ScanPage> ScanWith(const SetName& set, const Split& split,
                                    const std::string& cursor, size_t limit,
                                    const Pushdown& pushdown, Computed& computed);
  absl::StatusOr<std::vector<Record>> ReadWith(const SetName& set, std::span<const ValueView> keys,
                                               const Pushdown& pushdown, Computed& computed);
  // Calls whose operands are literals. Each has its own result or error.
  absl::StatusOr<std::vector<absl::StatusOr<Value>>> Call(std::span<const Term> calls);

 private:
  Source(const Dialect& dialect, const Address& address, Connector connector);

  // `work(table, connection)` as work for the pool.
  template <typename Work>
  auto OnTable(const SetName& set, Work work);

  TableCache tables_;
  RowHolds holds_;
  Pool pool_;
  PeriodicTask sweeper_;
};

}  // namespace perigee::sql
