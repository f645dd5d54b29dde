#include "store/sql/address.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace perigee::sql {
namespace {

// Removes the text before the first `separator`, and the separator, from `text` and returns it.
std::string_view CutAt(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

absl::StatusOr<std::string> PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (byte == '%') {
      const std::string_view hex = text.substr(i + 1, 2);
      if (std::from_chars(hex.begin(), hex.end(), byte, 16).ptr - hex.begin() != 2 || byte == 0) {
        return Error(kInvalidConfig, "the URL has a stray '%': write it as %25");
      }
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

// "user:password" without a host after it must not pass for a host and a port.
absl::Status CheckPorts(std::string_view hosts) {
  while (!hosts.empty()) {
    std::string_view port = CutAt(hosts, ',');
    if (port.starts_with('[')) CutAt(port, ']');
    CutAt(port, ':');
    uint16_t number = 0;
    const auto [end, error] = std::from_chars(port.begin(), port.end(), number);
    if (!port.empty() && (error != std::errc() || end != port.end())) {
      return Error(kInvalidConfig, "the URL's port is not a number up to 65535");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int> TakeNumber(Address& address, const std::string& name, int usual, int most) {
  const std::optional<std::string> text = address.Take(name);
  int number = usual;
  if (text && (!absl::SimpleAtoi(*text, &number) || number < 1 || number > most)) {
    return Error(kInvalidConfig, "the URL's {} must be from 1 to {}", name, most);
  }
  return number;
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view url) {
  if (url.starts_with("jdbc:")) url.remove_prefix(5);
  Address address;
  address.scheme = absl::AsciiStrToLower(std::string(CutAt(url, ':')));
  if (!url.starts_with("//")) {
    return Error(kInvalidConfig, "expected a URL such as postgresql://host:port/database");
  }
  url.remove_prefix(2);

  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view login = url.substr(0, at);
    // Guessing wrong here would put a part of the password where messages show it.
    if (login.find_first_of("/?") != std::string_view::npos) {
      return Error(kInvalidConfig,
                   "the URL is ambiguous: within a part, write '/' as %2F, '?' as %3F and '@' as "
                   "%40");
    }
    url.remove_prefix(at + 1);
    ASSIGN_OR_RETURN(address.user, PercentDecoded(CutAt(login, ':')));
    ASSIGN_OR_RETURN(address.password, PercentDecoded(login));
  }
  std::string_view place = CutAt(url, '?');
  address.hosts = CutAt(place, '/');
  RETURN_IF_ERROR(CheckPorts(address.hosts));
  ASSIGN_OR_RETURN(address.database, PercentDecoded(place));
  while (!url.empty()) {
    std::string_view option = CutAt(url, '&');
    if (option.find('=') == std::string_view::npos) {
      return Error(kInvalidConfig, "the URL's options must be name=value: write '&' as %26");
    }
    const std::string name = absl::AsciiStrToLower(std::string(CutAt(option, '=')));
    ASSIGN_OR_RETURN(address.options[name], PercentDecoded(option));
  }

  address.user = address.Take("user").value_or(address.user);
  address.password = address.Take("password").value_or(address.password);
  ASSIGN_OR_RETURN(address.pool_size, TakeNumber(address, "pool_size", address.pool_size, 256));
  ASSIGN_OR_RETURN(const int seconds,
                   TakeNumber(address, "timeout", address.timeout.count(), 3600));
  address.timeout = std::chrono::seconds(seconds);
  return address;
}

std::optional<std::string> Address::Take(const std::string& name) {
  auto option = options.extract(name);
  if (!option) return std::nullopt;
  return std::move(option.mapped());
}

std::string Address::Describe() const {
  return Printable(fmt::format("{}://{}/{}", scheme, hosts, database), 300);
}

}  // namespace perigee::sql
