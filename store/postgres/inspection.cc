#include "store/postgres/inspection.h"

#include <absl/strings/numbers.h>
#include <spdlog/spdlog.h>

#include "store/clock.h"
#include "store/store.h"

namespace perigee::postgres {

absl::Status Inspect(sql::Connection& connection, bool allow_loss) {
  const sql::Statement look{R"(
      SELECT (extract(epoch FROM clock_timestamp()) * 1000)::int8,
             current_setting('fsync') = 'on' OR current_setting('synchronous_standby_names') <> '')"};
  const UnixMillis asked = NowMillis();
  ASSIGN_OR_RETURN(const sql::Rows rows, connection.Run(look));
  UnixMillis theirs = 0;
  if (!absl::SimpleAtoi(std::string(rows.At(0, 0).value_or("")), &theirs)) {
    return Error(kStoreUnavailable, "the server does not tell the time");
  }
  RETURN_IF_ERROR(CheckClocksAgree("PostgreSQL", theirs, asked));
  if (allow_loss || rows.At(0, 1) == "t") return absl::OkStatus();
  return Error(
      kInvalidConfig,
      "it would lose acknowledged writes in a crash, since it has fsync off and no standby "
      "confirms commits: set fsync on, or put allow_loss=true in the URL if the data can "
      "be rebuilt");
}

// This is no reason to refuse the server. What it streams to may as well be a backup or a
// subscriber, which an ordinary user cannot tell from a standby.
void WarnOfAsynchronousStandbys(sql::Connection& connection) {
  const absl::StatusOr<sql::Rows> streams =
      connection.Run({"SELECT 1 FROM pg_stat_replication WHERE "
                      "current_setting('synchronous_standby_names') = ''"});
  if (!streams.ok() || streams->empty()) return;
  spdlog::warn(
      "PostgreSQL replicates without waiting: a failover can lose acknowledged writes unless "
      "synchronous_standby_names is set");
}

}  // namespace perigee::postgres
