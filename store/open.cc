#include "store/open.h"

#include "base/text.h"
#include "store/memory/memory_store.h"
#include "store/postgres/postgres_store.h"
#include "store/redis/redis_store.h"
#include "store/rocks/file_store.h"

namespace perigee {

absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view url,
                                                 const StoreOptions& options) {
  constexpr std::string_view kFile = "file:";
  if (url == "memory:") return NewMemoryStore(options);
  if (url.starts_with(kFile) && url != kFile) {
    return OpenFileStore(std::string(url.substr(kFile.size())), options);
  }
  if (url.starts_with("redis")) return redis::OpenRedisStore(url);
  if (url.starts_with("postgres")) return OpenPostgresStore(url);
  // What follows the scheme may hold a password.
  const size_t colon = url.find(':');
  return Error(kInvalidConfig, "unknown store {}: use file:DIR, memory:, redis:// or postgresql://",
               Quote(url.substr(0, colon == std::string_view::npos ? colon : colon + 1)));
}

}  // namespace perigee
