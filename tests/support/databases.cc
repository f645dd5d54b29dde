#include "tests/support/databases.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "tests/support/ports.h"

namespace perigee {
namespace {

std::string MustRun(const Invocation& invocation) {
  const Finished finished = RunProgram(invocation);
  if (finished.status == 0) return finished.out;
  throw std::runtime_error(invocation.argv[0] + " failed:\n" + finished.out + finished.err);
}

// Debian keeps the server's programs off PATH, in a directory for each version.
std::string PostgresProgram(const std::string& name) {
  std::string newest;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql")) {
    if (exists(version.path() / "bin/initdb")) newest = std::max(newest, version.path().string());
  }
  return newest + "/bin/" + name;
}

// PostgreSQL refuses to run as root.
Invocation Unprivileged(std::vector<std::string> argv) {
  if (geteuid() == 0) {
    argv.insert(argv.begin(), {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
                               "--pdeathsig=QUIT", "env", "--chdir=/"});
  }
  return {.argv = std::move(argv), .environment = {"LC_ALL=C"}};
}

class PostgresServer final : public DatabaseServer {
 public:
  // It is a standby if there is a `primary`.
  explicit PostgresServer(const std::vector<std::string>& settings,
                          const DatabaseServer* primary = nullptr, int via_port = 0) {
    const std::string data = files_.path() + "/data";
    const std::string password = files_.Write("password", kPassword);
    if (geteuid() == 0) MustRun({{"chown", "-R", "nobody", files_.path()}});
    const auto login = [](int port) {
      return fmt::format("host=127.0.0.1 port={} user={} password={} sslmode=disable", port, kUser,
                         kPassword);
    };
    if (primary == nullptr) {
      MustRun(
          Unprivileged({PostgresProgram("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8",
                        "--auth=scram-sha-256", "--username", kUser, "--pwfile", password, data}));
    } else {
      MustRun(Unprivileged({PostgresProgram("pg_basebackup"), "--no-sync", "--checkpoint=fast",
                            "--wal-method=fetch", "--dbname", login(primary->port()), "-D", data}));
      files_.Write("data/standby.signal", "");
    }
    server_ = Unprivileged({PostgresProgram("postgres"), "-D", data, "-h", "127.0.0.1", "-p",
                            std::to_string(port_), "--unix_socket_directories=", "--ssl=on",
                            "--ssl_cert_file=" + certificate(),
                            "--ssl_key_file=" + files_.path() + "/key.pem"});
    for (const std::string& setting : settings) server_.argv.push_back("--" + setting);
    if (primary != nullptr) server_.argv.push_back("--primary_conninfo=" + login(via_port));
    ready_text_ = "database system is ready to accept";
    stop_signal_ = SIGQUIT;  // SIGKILL would leave its children and its shared memory behind.
    Start();
  }
  ~PostgresServer() override { Stop(); }

  std::string kind() const override { return "postgresql"; }
  std::string NewDatabase() override {
    std::string name = fmt::format("db{}", ++databases_);
    Sql("public", "CREATE SCHEMA " + name);
    return name;
  }

 private:
  std::string UrlEnd(const std::string& database) const override {
    return "postgres?currentSchema=" + database;
  }
  Invocation Client(const std::string& database) const override {
    return {.argv = {PostgresProgram("psql"), "-XAqt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1",
                     "-p", std::to_string(port_), "-U", kUser, "postgres"},
            .environment = {std::string("PGPASSWORD=") + kPassword, "PGSSLMODE=disable",
                            "PGCLIENTENCODING=UTF8", "PGOPTIONS=--search_path=" + database}};
  }
};

class MariadbServer final : public DatabaseServer {
 public:
  explicit MariadbServer(const std::vector<std::string>& flags) {
    const std::string& home = files_.path();
    const std::vector<std::string> common = {"--no-defaults", "--datadir=" + home + "/data",
                                             "--skip-name-resolve", "--innodb-log-file-size=16M"};
    // Without syncs this takes a fraction of the time.
    Invocation install{{"mariadb-install-db"}};
    install.argv.insert(install.argv.end(), common.begin(), common.end());
    install.argv.insert(install.argv.end(), {"--skip-test-db", "--debug-no-sync"});
    MustRun(install);

    const std::string grants = fmt::format(
        "CREATE USER IF NOT EXISTS {0} IDENTIFIED BY '{1}';\nGRANT ALL ON *.* TO {0};\n", kUser,
        kPassword);
    server_.argv = {"/usr/sbin/mariadbd"};
    server_.argv.insert(server_.argv.end(), common.begin(), common.end());
    server_.argv.insert(
        server_.argv.end(),
        {"--bind-address=127.0.0.1", fmt::format("--port={}", port_),
         "--socket=" + home + "/socket", "--tmpdir=" + home,
         "--init-file=" + files_.Write("grants.sql", grants), "--character-set-server=utf8mb4",
         "--ssl-cert=" + certificate(), "--ssl-key=" + home + "/key.pem"});
    if (geteuid() == 0) server_.argv.emplace_back("--user=root");
    server_.argv.insert(server_.argv.end(), flags.begin(), flags.end());
    ready_text_ = "ready for connections";
    Start();
  }

  std::string kind() const override { return "mariadb"; }
  std::string NewDatabase() override {
    std::string name = fmt::format("db{}", ++databases_);
    Sql("mysql", "CREATE DATABASE " + name);
    return name;
  }

 private:
  std::string UrlEnd(const std::string& database) const override {
    return database + "?pool_size=8";
  }
  Invocation Client(const std::string& database) const override {
    return {{"mariadb", "--no-defaults", "-BNr", "--skip-ssl", "--default-character-set=utf8mb4",
             "-h127.0.0.1", fmt::format("-P{}", port_), fmt::format("-u{}", kUser),
             fmt::format("-p{}", kPassword), database}};
  }
};

}  // namespace

DatabaseServer::DatabaseServer() : port_(FreePort()) {
  MustRun(
      {{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-days", "2", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
        files_.path() + "/key.pem", "-out", certificate()}});
}

DatabaseServer& DatabaseServer::Postgres() {
  // A zone other than UTC shows up code that assumes UTC.
  static const auto server = StartPostgres({"timezone=Asia/Kolkata"});
  return *server;
}

DatabaseServer& DatabaseServer::Mariadb() {
  static const auto server = StartMariadb(
      {"--debug-no-sync", "--innodb-flush-log-at-trx-commit=2", "--default-time-zone=+05:30"});
  return *server;
}

std::string DatabaseServer::Url(const std::string& database, int via_port) const {
  return fmt::format("{}://{}:{}@127.0.0.1:{}/{}", kind(), kUser, kPassword,
                     via_port != 0 ? via_port : port_, UrlEnd(database));
}

std::string DatabaseServer::Sql(const std::string& database, const std::string& statements) const {
  Invocation client = Client(database);
  client.input = statements;
  std::string rows = MustRun(client);
  if (rows.ends_with('\n')) rows.pop_back();
  std::ranges::replace(rows, '\t', '|');
  return rows;
}

void DatabaseServer::Start() {
  process_ = std::make_unique<Process>(server_);
  process_->Await(ready_text_);
}

void DatabaseServer::Stop() { process_->Stop(stop_signal_); }

std::unique_ptr<DatabaseServer> StartPostgres(const std::vector<std::string>& settings) {
  return std::make_unique<PostgresServer>(settings);
}

std::unique_ptr<DatabaseServer> StartPostgresStandby(const DatabaseServer& primary, int via_port,
                                                     const std::vector<std::string>& settings) {
  return std::make_unique<PostgresServer>(settings, &primary, via_port);
}

std::unique_ptr<DatabaseServer> StartMariadb(const std::vector<std::string>& flags) {
  return std::make_unique<MariadbServer>(flags);
}

}  // namespace perigee
