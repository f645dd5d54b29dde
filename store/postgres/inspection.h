// Checks that a PostgreSQL server can be trusted with the store's data.
#pragma once

#include "store/sql/connection.h"

namespace perigee::postgres {

// Refuses a server whose clock differs from this machine's, and unless `allow_loss` is set, one
// that would lose acknowledged writes in a crash.
absl::Status Inspect(sql::Connection& connection, bool allow_loss);

// Logs a warning if the server streams its changes to others without waiting for any of them.
void WarnOfAsynchronousStandbys(sql::Connection& connection);

}  // namespace perigee::postgres
