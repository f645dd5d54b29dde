// Real PostgreSQL and MariaDB servers on loopback, which end with their objects. They need no
// system service. Whatever goes wrong in here throws.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tests/support/process.h"

namespace perigee {

// It has the user kUser with kPassword, and offers TLS with a certificate for 127.0.0.1.
class DatabaseServer {
 public:
  static constexpr char kUser[] = "app";
  static constexpr char kPassword[] = "s3cret-word";

  // One of each for the whole program, started on first use, which must be on the main thread.
  static DatabaseServer& Postgres();
  static DatabaseServer& Mariadb();

  virtual ~DatabaseServer() = default;

  // Its connector.name, and the scheme of its URLs.
  virtual std::string kind() const = 0;
  // Makes an empty place for tables, and returns its name: a schema in PostgreSQL.
  virtual std::string NewDatabase() = 0;
  // With the login. It ends in an option, so "&name=value" can follow. `via_port` is a relay's.
  std::string Url(const std::string& database, int via_port = 0) const;

  // Runs statements in the server's own client, and returns the rows: a line each, without the last
  // line break, with '|' between the cells.
  std::string Sql(const std::string& database, const std::string& statements) const;

  // Stop is a crash. Start uses the same port and files.
  void Start();
  void Stop();

  int port() const { return port_; }
  std::string certificate() const { return files_.path() + "/cert.pem"; }

 protected:
  DatabaseServer();

  virtual std::string UrlEnd(const std::string& database) const = 0;
  virtual Invocation Client(const std::string& database) const = 0;

  Scratch files_;
  const int port_;
  Invocation server_;
  std::string ready_text_;
  int stop_signal_ = SIGKILL;
  int databases_ = 0;

 private:
  std::unique_ptr<Process> process_;
};

// `settings` are NAME=VALUE, on top of PostgreSQL's own defaults.
std::unique_ptr<DatabaseServer> StartPostgres(const std::vector<std::string>& settings = {});
// A copy of `primary`, which then follows it through `via_port`. Settings are not copied.
std::unique_ptr<DatabaseServer> StartPostgresStandby(const DatabaseServer& primary, int via_port,
                                                     const std::vector<std::string>& settings = {});
// `flags` are mariadbd's.
std::unique_ptr<DatabaseServer> StartMariadb(const std::vector<std::string>& flags = {});

}  // namespace perigee
