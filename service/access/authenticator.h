#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "service/access/keyring.h"
#include "service/ops/watched_files.h"

namespace perigee {

// Tells who a credential belongs to, by the last good version of the auth file. Thread-safe, and
// takes a lock only after the file has changed.
class Authenticator {
 public:
  static absl::StatusOr<std::unique_ptr<Authenticator>> Open(const std::string& path);

  // By the value of an `authorization` header. Null if it is nobody's.
  Keyring::PrincipalPtr FindBearer(std::string_view header) const;
  // By a name in a certificate that has been verified.
  Keyring::PrincipalPtr FindCertificate(std::string_view name) const {
    return keyring().FindCertificate(name);
  }

  // A random admin's token for the server's own calls, which never leaves the process.
  const std::string& own_token() const { return own_token_; }

 private:
  Authenticator() = default;

  absl::Status Load(const std::string& path, std::string_view text);
  const Keyring& keyring() const;

  std::string own_token_;
  mutable Mutex mutex_;
  std::shared_ptr<const Keyring> keyring_ ABSL_GUARDED_BY(mutex_);
  std::atomic<const Keyring*> current_ = nullptr;
  std::unique_ptr<WatchedFiles> file_;
};

}  // namespace perigee
