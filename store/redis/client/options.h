// What a Redis URL says.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perigee::redis {

struct Address {
  std::string host;
  int port = 6379;

  std::string ToString() const;
  auto operator<=>(const Address&) const = default;
};

struct Options {
  bool cluster = false;
  std::vector<Address> seeds;  // One, unless it is a cluster.
  int database = 0;
  std::string user;
  std::string password;

  bool tls = false;
  std::string tls_ca;  // Empty for the system's authorities.
  std::string tls_cert;
  std::string tls_key;
  std::string tls_server_name;  // Empty for each node's own host.

  std::chrono::milliseconds timeout{5000};
  // How many replicas must have a commit before it is acknowledged. Absent if the URL does not say.
  std::optional<int> replicas;

  std::optional<std::string> prefix;
  bool allow_eviction = false;
  bool allow_loss = false;
  bool read_only = false;  // Not from the URL. Nothing is written, so a replica will do.

  bool waits_for_replicas() const { return replicas.value_or(0) > 0 && !read_only; }
};

// redis[s][+cluster]://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?NAME=VALUE&...]
// An error never repeats what could be a password.
absl::StatusOr<Options> ParseUrl(std::string_view url);

}  // namespace perigee::redis
