#include "store/redis/client/options.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace perigee::redis {
namespace {

absl::Status BadUrl(std::string_view problem) {
  return Error(kInvalidConfig, "in the Redis URL, {}", problem);
}

// Removes from `text` all up to and including `separator`, and returns what came before it.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

std::optional<int> NumberIn(std::string_view text, int least, int most, int base = 10) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc() || end != text.end() || number < least || number > most) return {};
  return number;
}

absl::Status SetNumber(int& number, std::string_view what, std::string_view text, int least,
                       int most) {
  const std::optional<int> parsed = NumberIn(text, least, most);
  if (!parsed) return BadUrl(fmt::format("{} must be a number from {} to {}", what, least, most));
  number = *parsed;
  return absl::OkStatus();
}

absl::StatusOr<std::string> PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    std::optional<int> byte = text[at];
    if (text[at] == '%') {
      byte = at + 2 < text.size() ? NumberIn(text.substr(at + 1, 2), 0, 255, 16) : std::nullopt;
      at += 2;
    }
    if (!byte) return BadUrl("'%' must be followed by two hex digits; write '%' itself as %25");
    decoded.push_back(static_cast<char>(*byte));
  }
  return decoded;
}

absl::StatusOr<Address> ParseSeed(std::string_view text) {
  Address address;
  if (text.starts_with('[')) {
    address.host = TakeUntil(text, ']').substr(1);
    if (text.starts_with(':')) text.remove_prefix(1);
  } else {
    address.host = TakeUntil(text, ':');
  }
  if (address.host.empty()) return BadUrl("the host is missing");
  if (!text.empty()) RETURN_IF_ERROR(SetNumber(address.port, "the port", text, 1, 65535));
  return address;
}

absl::Status ReadPassword(const std::string& path, std::string& password) {
  constexpr size_t kMaxPasswordFileBytes = size_t{1} << 16;
  const std::string text = ReadUserText(path, kMaxPasswordFileBytes).value_or("");
  if (text.empty()) {
    return BadUrl(fmt::format("password_file {} is empty or cannot be read", Quote(path)));
  }
  password = LinesOf(text).front();
  return absl::OkStatus();
}

absl::Status SetOption(Options& options, std::string_view name, const std::string& value) {
  const std::pair<std::string_view, std::string*> tls_options[] = {
      {"tls_ca", &options.tls_ca},
      {"tls_cert", &options.tls_cert},
      {"tls_key", &options.tls_key},
      {"tls_server_name", &options.tls_server_name}};
  for (const auto& [known, target] : tls_options) {
    if (name != known) continue;
    if (!options.tls) return BadUrl(fmt::format("{} needs rediss:// or rediss+cluster://", name));
    *target = value;
    return absl::OkStatus();
  }
  if (name == "password_file") return ReadPassword(value, options.password);
  if (name == "replicas") return SetNumber(options.replicas.emplace(), name, value, 0, 100);
  if (name == "timeout_ms") {
    int milliseconds = 0;
    RETURN_IF_ERROR(SetNumber(milliseconds, name, value, 10, 600'000));
    options.timeout = std::chrono::milliseconds(milliseconds);
  } else if (name == "prefix") {
    if (value.empty() || value.find_first_of(std::string_view("{}\0", 3)) != std::string::npos) {
      return BadUrl("prefix must not be empty, or hold a brace or a NUL");
    }
    options.prefix = value;
  } else if (name == "allow_eviction" || name == "allow_loss") {
    if (value != "true" && value != "false") {
      return BadUrl(fmt::format("{} must be true or false", name));
    }
    (name == "allow_loss" ? options.allow_loss : options.allow_eviction) = value == "true";
  } else {
    return BadUrl(fmt::format("the option {} is unknown", Quote(name)));
  }
  return absl::OkStatus();
}

}  // namespace

std::string Address::ToString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

absl::StatusOr<Options> ParseUrl(std::string_view url) {
  Options options;
  const std::string scheme = absl::AsciiStrToLower(std::string(TakeUntil(url, ':')));
  options.tls = scheme == "rediss" || scheme == "rediss+cluster";
  options.cluster = scheme == "redis+cluster" || scheme == "rediss+cluster";
  if (!(options.tls || options.cluster || scheme == "redis") || !url.starts_with("//")) {
    return BadUrl("the start must be redis://, rediss://, redis+cluster:// or rediss+cluster://");
  }
  url.remove_prefix(2);

  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    if (url.find_first_of("/?") < at) {
      return BadUrl("write '/' and '?' in a password as %2F and %3F, and '@' in an option as %40");
    }
    std::string_view credentials = url.substr(0, at);
    url.remove_prefix(at + 1);
    // Without a colon it is all password, as it is to redis-cli.
    if (credentials.find(':') != std::string_view::npos) {
      ASSIGN_OR_RETURN(options.user, PercentDecoded(TakeUntil(credentials, ':')));
    }
    ASSIGN_OR_RETURN(options.password, PercentDecoded(credentials));
  }

  std::string_view database = TakeUntil(url, '?');
  std::string_view hosts = TakeUntil(database, '/');
  do {
    ASSIGN_OR_RETURN(options.seeds.emplace_back(), ParseSeed(TakeUntil(hosts, ',')));
  } while (!hosts.empty());
  if (!options.cluster && options.seeds.size() > 1) {
    return BadUrl("several hosts need redis+cluster://");
  }
  if (!database.empty()) {
    RETURN_IF_ERROR(SetNumber(options.database, "the database", database, 0, 1'000'000));
    if (options.cluster && options.database != 0) return BadUrl("a cluster has only database 0");
  }

  while (!url.empty()) {
    std::string_view option = TakeUntil(url, '&');
    const std::string_view name = TakeUntil(option, '=');
    ASSIGN_OR_RETURN(const std::string value, PercentDecoded(option));
    RETURN_IF_ERROR(SetOption(options, name, value));
  }
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    return BadUrl("tls_cert and tls_key go together");
  }
  return options;
}

}  // namespace perigee::redis
