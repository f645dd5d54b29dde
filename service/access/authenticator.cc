#include "service/access/authenticator.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <openssl/rand.h>

#include <algorithm>

#include "service/ops/log.h"

namespace perigee {

absl::StatusOr<std::unique_ptr<Authenticator>> Authenticator::Open(const std::string& path) {
  std::unique_ptr<Authenticator> self(new Authenticator);
  std::string random(32, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), 32) != 1) {
    return Error(kInvalidConfig, "the system has no source of random numbers");
  }
  self->own_token_ = absl::BytesToHexString(random);
  ASSIGN_OR_RETURN(self->file_, WatchedFiles::Start({path}, [&one = *self, path](auto contents) {
                     return one.Load(path, contents[0]);
                   }));
  return self;
}

absl::Status Authenticator::Load(const std::string& path, std::string_view text) {
  ASSIGN_OR_RETURN(Keyring keyring, Keyring::Parse(path, text));
  // No error, or removing the last credential would not revoke it.
  if (keyring.size() == 0) Log(Severity::kWarn, "the auth file lets nobody in", {{"file", path}});
  RETURN_IF_ERROR(keyring.AddToken(
      own_token_, std::make_shared<const Principal>(Principal{"(server)", Role::kAdmin, {}, {}})));
  const MutexLock lock(mutex_);
  keyring_ = std::make_shared<const Keyring>(std::move(keyring));
  current_ = keyring_.get();
  return absl::OkStatus();
}

const Keyring& Authenticator::keyring() const {
  // While a thread holds a keyring, no other can have its address.
  thread_local std::shared_ptr<const Keyring> held;
  if (held.get() != current_.load(std::memory_order_acquire)) {
    const MutexLock lock(mutex_);
    held = keyring_;
  }
  return *held;
}

Keyring::PrincipalPtr Authenticator::FindBearer(std::string_view header) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme)) return nullptr;
  header.remove_prefix(std::min(header.find_first_not_of(' ', kScheme.size()), header.size()));
  return keyring().FindToken(header);
}

}  // namespace perigee
