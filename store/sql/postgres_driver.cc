#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "store/sql/drivers.h"
#include "store/store.h"

namespace perigee::sql {
namespace {

using PgHandle = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using PgResult = std::unique_ptr<PGresult, decltype(&PQclear)>;
using PgKeywords = std::map<std::string, std::string>;

// The built-in types' OIDs, from pg_type.dat, never change. A domain shows as its base type.
constexpr Oid kPaddedCharOid = 1042;

CellType PostgresType(Oid oid, int modifier) {
  switch (oid) {
    case 16:
      return CellType::kBoolean;
    case 17:
      return CellType::kBytes;
    case 20:
    case 21:
    case 23:
      return CellType::kInteger;
    case 25:
    case kPaddedCharOid:
    case 1043:
      return CellType::kText;
    case 114:
    case 3802:
      return CellType::kJson;
    case 700:
      return CellType::kFloat;
    case 701:
      return CellType::kDouble;
    case 1083:
      return CellType::kTime;
    case 1114:
      return CellType::kTimestamp;
    case 1184:
      return CellType::kInstant;
    case 1700:
      if (modifier < 4) return CellType::kLongDecimal;
      return DecimalType((modifier - 4) >> 16, (modifier - 4) & 0xffff);
    default:
      return CellType::kOther;
  }
}

Rows RowsOf(const PGresult* result) {
  Rows rows;
  const int columns = PQnfields(result);
  for (int column = 0; column < columns; ++column) {
    rows.types.push_back(PostgresType(PQftype(result, column), PQfmod(result, column)));
  }
  const bool binary = PQbinaryTuples(result) != 0;
  for (int row = 0, count = PQntuples(result); row < count; ++row) {
    for (int column = 0; column < columns; ++column) {
      const std::string_view cell(PQgetvalue(result, row, column),
                                  PQgetlength(result, row, column));
      if (PQgetisnull(result, row, column) != 0) {
        rows.Add(std::nullopt);
      } else if (!binary && rows.types[column] == CellType::kBytes) {
        rows.Add(absl::HexStringToBytes({cell.data() + 2, cell.size() - 2}));  // After "\x".
      } else if (PQftype(result, column) == kPaddedCharOid) {
        rows.Add(cell.substr(0, cell.find_last_not_of(' ') + 1));
      } else {
        rows.Add(cell);
      }
    }
  }
  return rows;
}

// Parameters as libpq takes them. The server infers their types.
struct PgParameters {
  explicit PgParameters(std::span<const Value> parameters) {
    texts.reserve(parameters.size());
    for (const ValueView value : parameters) {
      const bool binary = value.is(Type::kBytes);
      const std::string_view content = binary ? value.as_string() : texts.emplace_back(Text(value));
      values.push_back(value.is_nil() ? nullptr : content.data());
      lengths.push_back(static_cast<int>(content.size()));
      formats.push_back(binary ? 1 : 0);
    }
  }

  static std::string Text(ValueView value) {
    if (value.is(Type::kBool)) return value.as_bool() ? "true" : "false";
    if (value.is(Type::kInt)) return fmt::to_string(value.as_int());
    if (value.is(Type::kDouble)) return fmt::to_string(value.as_double());
    // libpq would end the text at a NUL. This byte is not UTF-8 either, and the server refuses it.
    std::string text(value.as_string());
    std::ranges::replace(text, '\0', '\xff');
    return text;
  }

  std::vector<std::string> texts;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

// It is always in pipeline mode, so that any number of statements take one round trip.
class PostgresConnection final : public Connection {
 public:
  PostgresConnection(PgHandle handle, std::chrono::seconds timeout)
      : handle_(std::move(handle)), timeout_(timeout) {
    PQsetNoticeReceiver(handle_.get(), TakeNotice, this);
  }

  absl::Status RunAll(std::span<const Statement> statements, std::vector<Rows>& results) override {
    std::vector<bool> prepares(statements.size());
    for (size_t i = 0; i < statements.size(); ++i) {
      const Statement& statement = statements[i];
      prepares[i] = statement.routine != nullptr
                        ? !routines_.contains(statement.routine)
                        : i == 0 || statement.text != statements[i - 1].text;
      if (!Send(statement, prepares[i])) return Lost(statement, PQerrorMessage(handle_.get()));
    }
    absl::Status first_failure;
    for (size_t i = 0; i < statements.size() && !broken_; ++i) {
      absl::StatusOr<Rows> rows = Receive(statements[i], prepares[i]);
      first_failure.Update(rows.status());
      if (first_failure.ok()) results.push_back(*std::move(rows));
    }
    return first_failure;
  }

 private:
  int socket() const override { return PQsocket(handle_.get()); }

  // Notices would go to standard error, and triggers put records' contents in them. One matters: a
  // commit whose wait for a synchronous standby is cancelled succeeds with only a warning.
  static void TakeNotice(void* connection, const PGresult* notice) {
    const char* origin = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
    if (origin != nullptr && std::string_view(origin) == "SyncRepWaitForLSN") {
      static_cast<PostgresConnection*>(connection)->unconfirmed_ = true;
    }
  }

  bool Send(const Statement& statement, bool prepare) {
    const bool routine = statement.routine != nullptr;
    const char* name = routine ? statement.routine : "";
    if (prepare && PQsendPrepare(handle_.get(), name, statement.text.c_str(), 0, nullptr) == 0) {
      return false;
    }
    const PgParameters parameters(statement.parameters);
    // Only a sync starts the server's idle timer, which frees the locks of a frozen client.
    return PQsendQueryPrepared(handle_.get(), name, static_cast<int>(parameters.values.size()),
                               parameters.values.data(), parameters.lengths.data(),
                               parameters.formats.data(), routine ? 1 : 0) != 0 &&
           PQpipelineSync(handle_.get()) != 0;
  }

  // Reads up to the statement's sync, which is where a lone statement commits.
  absl::StatusOr<Rows> Receive(const Statement& statement, bool prepared) {
    absl::StatusOr<Rows> outcome = Rows();
    while (true) {
      RETURN_IF_ERROR(AwaitResult(statement));
      const PgResult result(PQgetResult(handle_.get()), PQclear);
      if (result == nullptr) continue;  // Between two results.
      const ExecStatusType status = PQresultStatus(result.get());
      if (status == PGRES_PIPELINE_SYNC) {
        if (!std::exchange(unconfirmed_, false) || !statement.commits) return outcome;
        return Error(kCommitUnknown, "the wait for a standby to confirm the commit was cancelled");
      }
      if (status == PGRES_TUPLES_OK) {
        outcome = RowsOf(result.get());
      } else if (status == PGRES_COMMAND_OK) {
        if (prepared && statement.routine != nullptr) routines_.emplace(statement.routine);
      } else if (status != PGRES_PIPELINE_ABORTED) {
        outcome = Failure(statement, result.get());
        if (broken_) return outcome;
      }
    }
  }

  absl::Status AwaitResult(const Statement& statement) {
    using Clock = std::chrono::steady_clock;
    PGconn* handle = handle_.get();
    for (Clock::time_point heard = Clock::now(); PQisBusy(handle) != 0;) {
      const int unsent = PQflush(handle);
      if (PQisBusy(handle) == 0) break;  // Flushing also reads.
      pollfd watched{.fd = socket(), .events = POLLIN};
      if (unsent > 0) watched.events |= POLLOUT;
      // Briefly, since poll does not see what TLS has already taken from the socket.
      if (poll(&watched, 1, 100) > 0) {
        heard = Clock::now();
      } else if (Clock::now() - heard > timeout_) {
        return Lost(statement, "it does not answer");
      }
      if (unsent < 0 || PQconsumeInput(handle) == 0) break;
    }
    if (PQstatus(handle) == CONNECTION_OK && PQisBusy(handle) == 0) return absl::OkStatus();
    return Lost(statement, PQerrorMessage(handle));
  }

  absl::Status Failure(const Statement& statement, const PGresult* result) {
    const auto field = [&](int code) {
      const char* text = PQresultErrorField(result, code);
      return std::string_view(text == nullptr ? "" : text);
    };
    // Only a plain ERROR says that the transaction has not committed.
    if (field(PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR") {
      return Lost(statement, PQresultErrorMessage(result));
    }
    const std::string_view state = field(PG_DIAG_SQLSTATE);
    // After a failover this server may be a standby, and a new connection finds the primary.
    if (state == "25006") broken_ = true;
    constexpr std::string_view kPassing[] = {"08", "25", "40", "53", "55P03", "57", "58", "XX"};
    const bool passes =
        std::ranges::any_of(kPassing, [&](auto prefix) { return state.starts_with(prefix); });
    return SqlError(passes ? kStoreUnavailable : kSqlRefused, state,
                    field(PG_DIAG_MESSAGE_PRIMARY));
  }

  const PgHandle handle_;
  const std::chrono::seconds timeout_;
  std::set<std::string_view> routines_;
  bool unconfirmed_ = false;
};

Statement PostgresSession(const Address& address, const std::optional<std::string>& schemas) {
  // The time zone stays: defaults and triggers must see the one that the data's owner does.
  Statement session{R"(
      SELECT set_config('statement_timeout', $1, false),
             set_config('idle_in_transaction_session_timeout', $1, false),
             set_config('tcp_user_timeout', $1, false),
             set_config('default_transaction_read_only', $2, false),
             set_config('search_path', coalesce($3, current_setting('search_path')), false),
             set_config('default_transaction_isolation', 'read committed', false),
             set_config('datestyle', 'ISO', false),
             set_config('extra_float_digits', '3', false),
             set_config('bytea_output', 'hex', false),
             set_config('client_min_messages', 'warning', false),
             set_config('synchronous_commit',
                        replace(current_setting('synchronous_commit'), 'off', 'on'), false))"};
  session.parameters = {Value::Int(std::chrono::milliseconds(address.timeout).count()),
                        Value(ValueView::Bool(address.read_only)),
                        schemas ? Value::String(*schemas) : Value()};
  return session;
}

absl::StatusOr<ConnectionPtr> ConnectToPostgres(const std::string& hosts_url,
                                                const PgKeywords& keywords,
                                                std::chrono::seconds timeout) {
  // libpq expands the first dbname, and what follows overrides it.
  std::vector<const char*> names = {"dbname"};
  std::vector<const char*> values = {hosts_url.c_str()};
  for (const auto& [name, value] : keywords) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  PgHandle handle(PQconnectdbParams(names.data(), values.data(), 1), PQfinish);
  if (PQstatus(handle.get()) != CONNECTION_OK || PQsetnonblocking(handle.get(), 1) != 0 ||
      PQenterPipelineMode(handle.get()) == 0) {
    std::string cause = PQerrorMessage(handle.get());
    if (cause.ends_with('\n')) cause.pop_back();
    absl::StrReplaceAll({{"\n\t", ". "}, {"\n", "; "}}, &cause);
    return Error(kStoreUnavailable, "{}", Printable(cause, 1000));
  }
  return std::make_unique<PostgresConnection>(std::move(handle), timeout);
}

absl::Status CheckPostgresOptions(const PgKeywords& options) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> known(
      PQconninfoParse("", nullptr), PQconninfoFree);
  for (const auto& [name, value] : options) {
    const PQconninfoOption* option = known.get();
    while (option->keyword != nullptr && name != option->keyword) ++option;
    if (option->keyword == nullptr) {
      return Error(kInvalidConfig, "the URL has the unknown option {}", Quote(name));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Connector> PostgresConnector(Address address) {
  if (address.scheme != "postgresql" && address.scheme != "postgres") {
    return Error(kInvalidConfig, "the URL must start with postgresql://");
  }
  // JDBC's spellings.
  const Statement session = PostgresSession(address, address.Take("currentschema"));
  if (address.Take("ssl").value_or("false") != "false") {
    address.options.try_emplace("sslmode", "verify-full");
  }
  if (auto name = address.Take("applicationname")) address.options["application_name"] = *name;
  RETURN_IF_ERROR(CheckPostgresOptions(address.options));

  // libpq ignores empty values, so its environment variables and password file still apply.
  PgKeywords keywords = address.options;
  keywords["client_encoding"] = "UTF8";
  keywords.insert({{"user", address.user},
                   {"password", address.password},
                   {"dbname", address.database},
                   {"fallback_application_name", "perigee"},
                   {"connect_timeout", std::to_string(address.timeout.count())},
                   {"target_session_attrs", address.read_only ? "any" : "primary"}});
  return [=]() -> absl::StatusOr<ConnectionPtr> {
    ASSIGN_OR_RETURN(
        ConnectionPtr connection,
        ConnectToPostgres("postgresql://" + address.hosts, keywords, address.client_timeout()));
    RETURN_IF_ERROR(connection->Run(session).status());
    return connection;
  };
}

}  // namespace perigee::sql
