#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <errmsg.h>
#include <fmt/format.h>
#include <mysql.h>
#include <mysqld_error.h>

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "store/sql/drivers.h"
#include "store/store.h"

namespace perigee::sql {
namespace {

using MysqlHandle = std::unique_ptr<MYSQL, decltype(&mysql_close)>;
using MysqlPrepared = std::unique_ptr<MYSQL_STMT, decltype(&mysql_stmt_close)>;

CellType MysqlType(const MYSQL_FIELD& field) {
  constexpr unsigned kBinaryCharset = 63;
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
    case MYSQL_TYPE_YEAR:
    case MYSQL_TYPE_BIT:
      return CellType::kInteger;
    case MYSQL_TYPE_FLOAT:
      return CellType::kFloat;
    case MYSQL_TYPE_DOUBLE:
      return CellType::kDouble;
    case MYSQL_TYPE_NEWDECIMAL: {
      // The length counts the point and the sign.
      const int marks = (field.decimals > 0 ? 1 : 0) + ((field.flags & UNSIGNED_FLAG) != 0 ? 0 : 1);
      return DecimalType(static_cast<int>(field.length) - marks, static_cast<int>(field.decimals));
    }
    case MYSQL_TYPE_JSON:
      return CellType::kJson;
    case MYSQL_TYPE_TIME:
      return CellType::kTime;
    case MYSQL_TYPE_DATETIME:
      return CellType::kTimestamp;
    case MYSQL_TYPE_TIMESTAMP:
      return CellType::kInstant;
    case MYSQL_TYPE_DATE:
      return CellType::kOther;
    default:
      break;
  }
  // MariaDB's JSON, UUID and INET6 pass for text, and say what they are on the side.
  const auto attribute = [&](mariadb_field_attr_t which) {
    MARIADB_CONST_STRING text{};
    mariadb_field_attr(&text, &field, which);
    return std::string_view(text.str, text.length);
  };
  if (attribute(MARIADB_FIELD_ATTR_FORMAT_NAME) == "json") return CellType::kJson;
  if (field.charsetnr == kBinaryCharset) return CellType::kBytes;
  const bool special = (field.flags & (ENUM_FLAG | SET_FLAG)) != 0 ||
                       !attribute(MARIADB_FIELD_ATTR_DATA_TYPE_NAME).empty();
  return special ? CellType::kOther : CellType::kText;
}

// Where the library finds a parameter or puts a cell.
struct MysqlSlot {
  void BindParameter(ValueView value, MYSQL_BIND& bind) {
    if (value.is_nil()) {
      bind.buffer_type = MYSQL_TYPE_NULL;
    } else if (value.is(Type::kDouble)) {
      real = value.as_double();
      bind.buffer_type = MYSQL_TYPE_DOUBLE;
      bind.buffer = &real;
    } else if (value.is(Type::kInt) || value.is(Type::kBool)) {
      integer = value.is(Type::kInt) ? value.as_int() : int64_t{value.as_bool()};
      bind.buffer_type = MYSQL_TYPE_LONGLONG;
      bind.buffer = &integer;
    } else {
      bind.buffer_type = value.is(Type::kBytes) ? MYSQL_TYPE_BLOB : MYSQL_TYPE_STRING;
      bind.buffer = const_cast<char*>(value.as_string().data());
      bind.buffer_length = value.as_string().size();
    }
  }

  // The library would print floating-point numbers with too few digits.
  void BindCell(const MYSQL_FIELD& field, MYSQL_BIND& bind) {
    is_real = field.type == MYSQL_TYPE_FLOAT || field.type == MYSQL_TYPE_DOUBLE;
    is_bits = field.type == MYSQL_TYPE_BIT;
    text.resize(std::max<size_t>(field.max_length + 1, 256));
    bind.buffer_type = is_real ? MYSQL_TYPE_DOUBLE : MYSQL_TYPE_STRING;
    bind.buffer = is_real ? static_cast<void*>(&real) : text.data();
    bind.buffer_length = text.size();
    bind.length = &length;
    bind.is_null = &is_null;
  }

  void AddCellTo(Rows& rows) const {
    if (is_null != 0) return rows.Add(std::nullopt);
    if (is_real) return rows.Add(fmt::to_string(real));
    const std::string_view cell(text.data(), length);
    if (!is_bits) return rows.Add(cell);
    uint64_t bits = 0;
    for (const char byte : cell) bits = bits << 8 | static_cast<uint8_t>(byte);
    rows.Add(fmt::to_string(bits));
  }

  int64_t integer = 0;
  double real = 0;
  std::string text;
  unsigned long length = 0;
  my_bool is_null = 0;
  bool is_real = false;
  bool is_bits = false;
};

class MysqlConnection final : public Connection {
 public:
  explicit MysqlConnection(MysqlHandle handle) : handle_(std::move(handle)) {}

  absl::Status RunAll(std::span<const Statement> statements, std::vector<Rows>& results) override {
    MysqlPrepared prepared(nullptr, mysql_stmt_close);
    const std::string* prepared_text = nullptr;
    for (const Statement& statement : statements) {
      const std::string& text = statement.text;
      // MySQL cannot prepare some of the statements that control transactions.
      if (statement.parameters.empty() && !text.starts_with("SELECT")) {
        if (mysql_real_query(handle_.get(), text.data(), text.size()) != 0) {
          return Failure(statement, nullptr);
        }
        mysql_free_result(mysql_store_result(handle_.get()));
        results.emplace_back();
        continue;
      }
      if (prepared_text == nullptr || *prepared_text != text) {
        prepared.reset(mysql_stmt_init(handle_.get()));
        if (!prepared || mysql_stmt_prepare(prepared.get(), text.data(), text.size()) != 0) {
          return Failure(statement, prepared.get());
        }
        prepared_text = &text;
      }
      if (mysql_stmt_param_count(prepared.get()) != statement.parameters.size()) {
        return Error(kSqlRefused, "the statement has the wrong number of parameters");
      }
      Rows rows;
      if (!Execute(prepared.get(), statement.parameters) || !Fetch(prepared.get(), rows)) {
        return Failure(statement, prepared.get());
      }
      results.push_back(std::move(rows));
    }
    return absl::OkStatus();
  }

 private:
  int socket() const override { return mysql_get_socket(handle_.get()); }

  static bool Execute(MYSQL_STMT* prepared, std::span<const Value> parameters) {
    std::vector<MysqlSlot> slots(parameters.size());
    std::vector<MYSQL_BIND> binds(parameters.size());
    for (size_t i = 0; i < slots.size(); ++i) slots[i].BindParameter(parameters[i], binds[i]);
    return (binds.empty() || mysql_stmt_bind_param(prepared, binds.data()) == 0) &&
           mysql_stmt_execute(prepared) == 0;
  }

  static bool Fetch(MYSQL_STMT* prepared, Rows& rows) {
    const size_t columns = mysql_stmt_field_count(prepared);
    if (columns == 0) return true;
    const my_bool yes = 1;
    mysql_stmt_attr_set(prepared, STMT_ATTR_UPDATE_MAX_LENGTH, &yes);
    if (mysql_stmt_store_result(prepared) != 0) return false;

    const MYSQL_FIELD* fields = mariadb_stmt_fetch_fields(prepared);
    std::vector<MysqlSlot> slots(columns);
    std::vector<MYSQL_BIND> binds(columns);
    for (size_t i = 0; i < columns; ++i) {
      rows.types.push_back(MysqlType(fields[i]));
      slots[i].BindCell(fields[i], binds[i]);
    }
    if (mysql_stmt_bind_result(prepared, binds.data()) != 0) return false;
    int fetched = 0;
    while ((fetched = mysql_stmt_fetch(prepared)) == 0) {
      for (const MysqlSlot& slot : slots) slot.AddCellTo(rows);
    }
    return fetched == MYSQL_NO_DATA;
  }

  absl::Status Failure(const Statement& statement, MYSQL_STMT* prepared) {
    MYSQL* handle = handle_.get();
    const unsigned code = prepared != nullptr ? mysql_stmt_errno(prepared) : mysql_errno(handle);
    const char* message = prepared != nullptr ? mysql_stmt_error(prepared) : mysql_error(handle);
    const std::string_view state =
        prepared != nullptr ? mysql_stmt_sqlstate(prepared) : mysql_sqlstate(handle);
    constexpr unsigned kMysqlStatementTimeout = 3024;
    switch (code) {
      case ER_DUP_ENTRY:
        return SqlError(kSqlRefused, kDuplicateKey, message);
      case ER_CANT_AGGREGATE_2COLLATIONS:  // Text that the column's character set lacks.
      case ER_CANT_AGGREGATE_3COLLATIONS:
      case ER_CANT_AGGREGATE_NCOLLATIONS:
        return SqlError(kSqlRefused, "22021", message);
      case ER_NET_PACKET_TOO_LARGE:
        broken_ = true;
        return SqlError(kSqlRefused, state, message);
      case ER_OPTION_PREVENTS_STATEMENT:  // After a failover this server may be a replica.
      case ER_READ_ONLY_MODE:
        broken_ = true;
        return SqlError(kStoreUnavailable, state, message);
      case ER_LOCK_DEADLOCK:
        return SqlError(kStoreUnavailable, state, message);
      case ER_DISK_FULL:
      case ER_RECORD_FILE_FULL:
      case ER_LOCK_WAIT_TIMEOUT:
      case ER_QUERY_INTERRUPTED:
      case ER_STATEMENT_TIMEOUT:
      case kMysqlStatementTimeout:
        if (!statement.commits) return SqlError(kStoreUnavailable, state, message);
        return Lost(statement, message);
      default:
        break;
    }
    const bool from_client = code == 0 || (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) ||
                             (code >= CER_MIN_ERROR && code <= CER_MAX_ERROR);
    if (from_client || statement.commits || code == ER_CONNECTION_KILLED ||
        state.starts_with("08")) {
      return Lost(statement, message);
    }
    return SqlError(kSqlRefused, state, message);
  }

  const MysqlHandle handle_;
};

enum class MysqlTls : uint8_t { kDisabled, kPreferred, kRequired, kVerified };

struct MysqlEndpoint {
  std::string host;
  uint32_t port = 3306;
  MysqlTls tls = MysqlTls::kPreferred;
  std::map<mysql_option, std::string> files;
};

absl::StatusOr<MysqlEndpoint> MysqlEndpointOf(Address& address) {
  MysqlEndpoint endpoint{.host = address.hosts};
  std::string& host = endpoint.host;
  if (const size_t colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
    if (!absl::SimpleAtoi(host.substr(colon + 1), &endpoint.port)) {
      return Error(kInvalidConfig, "the URL's port is missing");
    }
    host.resize(colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty() || host.find(',') != std::string::npos || address.database.empty()) {
    return Error(kInvalidConfig, "the URL must name one host and a database");
  }

  // libpq's words, then those of the JDBC drivers.
  const std::map<std::string, MysqlTls> modes = {
      {"disable", MysqlTls::kDisabled},  {"prefer", MysqlTls::kPreferred},
      {"require", MysqlTls::kRequired},  {"verify-full", MysqlTls::kVerified},
      {"disabled", MysqlTls::kDisabled}, {"preferred", MysqlTls::kPreferred},
      {"required", MysqlTls::kRequired}, {"verify_identity", MysqlTls::kVerified}};
  if (const auto ssl = address.Take("usessl")) {
    address.options.try_emplace("sslmode", *ssl == "false" ? "disable" : "require");
  }
  const auto mode = modes.find(absl::AsciiStrToLower(address.Take("sslmode").value_or("prefer")));
  if (mode == modes.end()) {
    return Error(kInvalidConfig,
                 "the URL's sslmode must be disable, prefer, require or verify-full");
  }
  endpoint.tls = mode->second;
  for (const auto& [name, option] : {std::pair{"sslrootcert", MYSQL_OPT_SSL_CA},
                                     {"sslcert", MYSQL_OPT_SSL_CERT},
                                     {"sslkey", MYSQL_OPT_SSL_KEY}}) {
    if (const auto path = address.Take(name)) endpoint.files[option] = *path;
  }
  if (!address.options.empty()) {
    return Error(kInvalidConfig, "the URL has the unknown option {}",
                 Quote(address.options.begin()->first));
  }
  return endpoint;
}

std::string MysqlSession(const Address& address, bool mariadb) {
  // MySQL has no timer for idle transactions alone, so there idle connections end too.
  return fmt::format(
      "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ONLY_FULL_GROUP_BY', "
      "time_zone = '+00:00', autocommit = 1, completion_type = 0, innodb_lock_wait_timeout = {0}, "
      "lock_wait_timeout = {0}, net_write_timeout = {0}, {1} = {0}, {2} = {0}{3}",
      address.timeout.count(), mariadb ? "idle_transaction_timeout" : "wait_timeout",
      mariadb ? "max_statement_time" : "max_execution_time", mariadb ? "" : "000");
}

absl::StatusOr<ConnectionPtr> ConnectToMysql(const Address& address,
                                             const MysqlEndpoint& endpoint) {
  MysqlHandle handle(mysql_init(nullptr), mysql_close);
  if (!handle) return Error(kStoreUnavailable, "out of memory");
  const auto set = [&](mysql_option option, auto value) {
    mysql_options(handle.get(), option, &value);
  };
  set(MYSQL_OPT_CONNECT_TIMEOUT, static_cast<unsigned>(address.timeout.count()));
  set(MYSQL_OPT_READ_TIMEOUT, static_cast<unsigned>(address.client_timeout().count()));
  set(MYSQL_OPT_WRITE_TIMEOUT, static_cast<unsigned>(address.client_timeout().count()));
  set(MYSQL_OPT_PROTOCOL, unsigned{MYSQL_PROTOCOL_TCP});
  set(MYSQL_OPT_LOCAL_INFILE, 0U);  // Or the server could ask for this machine's files.
  set(MYSQL_OPT_SSL_ENFORCE, my_bool{endpoint.tls != MysqlTls::kDisabled});
  set(MYSQL_OPT_SSL_VERIFY_SERVER_CERT, my_bool{endpoint.tls == MysqlTls::kVerified});
  mysql_options(handle.get(), MYSQL_SET_CHARSET_NAME, "utf8mb4");
  for (const auto& [option, path] : endpoint.files) {
    mysql_options(handle.get(), option, path.c_str());
  }
  if (mysql_real_connect(handle.get(), endpoint.host.c_str(), address.user.c_str(),
                         address.password.c_str(), address.database.c_str(), endpoint.port, nullptr,
                         0) == nullptr) {
    return Error(kStoreUnavailable, "{}", Printable(mysql_error(handle.get()), 1000));
  }
  // Despite the option's name, the library goes on without TLS if the server has none.
  if (endpoint.tls >= MysqlTls::kRequired && mysql_get_ssl_cipher(handle.get()) == nullptr) {
    return Error(kStoreUnavailable, "TLS is required, but the server does not offer it");
  }

  const Statement session[] = {
      {MysqlSession(address, mariadb_connection(handle.get()) != 0)},
      {fmt::format("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ {}",
                   address.read_only ? "ONLY" : "WRITE")}};
  ConnectionPtr connection = std::make_unique<MysqlConnection>(std::move(handle));
  for (const Statement& statement : session) RETURN_IF_ERROR(connection->Run(statement).status());
  return connection;
}

}  // namespace

absl::StatusOr<Connector> MysqlConnector(Address address) {
  if (address.scheme != "mysql" && address.scheme != "mariadb") {
    return Error(kInvalidConfig, "the URL must start with mysql:// or mariadb://");
  }
  ASSIGN_OR_RETURN(const MysqlEndpoint endpoint, MysqlEndpointOf(address));
  static std::once_flag library;
  std::call_once(library, [] { mysql_library_init(0, nullptr, nullptr); });
  return [address, endpoint] { return ConnectToMysql(address, endpoint); };
}

}  // namespace perigee::sql
