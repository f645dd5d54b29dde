#pragma once

#include "store/sql/table.h"

namespace perigee::sql {

// As Store::Commit, in one transaction: it locks the rows, compares them with what was read, writes
// the columns that changed, and reads them back, since databases round and trim without a word.
// If that transaction has `begun`, it goes on with the locks that it has.
void CommitRows(TableCache& tables, Connection& connection, std::span<Write> writes,
                bool begun = false);

absl::Status BeginTransaction(const Dialect& dialect, Connection& connection);

}  // namespace perigee::sql
