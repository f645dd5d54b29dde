#include "store/open.h"

#include "base/text.h"
#include "store/memory/memory_store.h"
#include "store/postgres/postgres_store.h"
#include "store/redis/redis_store.h"
#include "store/rocks/file_store.h"

namespace perigee {
namespace {

constexpr std::string_view kMemoryUrl = "memory:";
constexpr std::string_view kFileScheme = "file:";

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> OpenStore(std::string_view url,
                                                 const StoreOptions& options) {
  if (url == kMemoryUrl) return NewMemoryStore(options);
  if (url.starts_with(kFileScheme) && url != kFileScheme) {
    return OpenFileStore(std::string(url.substr(kFileScheme.size())), options);
  }
  if (url.starts_with("redis")) return redis::OpenRedisStore(url);
  if (url.starts_with("postgres")) return OpenPostgresStore(url);
  // What follows the scheme may hold a password.
  const size_t colon = url.find(':');
  return Error(kInvalidConfig, "unknown store {}: use file:DIR, memory:, redis:// or postgresql://",
               Quote(url.substr(0, colon == std::string_view::npos ? colon : colon + 1)));
}

size_t MemoryOfStore(std::string_view url, const StoreOptions& options) {
  if (url == kMemoryUrl) return options.memory_store_bytes;
  return url.starts_with(kFileScheme) ? options.cache_bytes : 0;
}

}  // namespace perigee
