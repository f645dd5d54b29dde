#include "service/redis_connector.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <set>

#include "base/text.h"

namespace perigee {

absl::StatusOr<std::unique_ptr<Store>> OpenRedisConnector(RedisHashOptions options,
                                                          Properties& file) {
  ASSIGN_OR_RETURN(const std::string listed, file.TakeRequired("sets"));
  std::set<std::string> key_starts;
  for (const absl::string_view entry : absl::StrSplit(listed, ',', absl::SkipWhitespace())) {
    const std::string name(absl::StripAsciiWhitespace(entry));
    // The file's keys ignore letter case.
    const std::string start = absl::AsciiStrToLower(name) + '.';
    if (!key_starts.insert(start).second) {
      return file.Invalid("sets", fmt::format("{} is there twice", Quote(name)));
    }
    options.sets[name] = {.key_prefix = file.Take(start + "key-prefix").value_or(name + ':'),
                          .field_types = file.Take(start + "field-types").value_or("")};
  }
  RETURN_IF_ERROR(file.CheckAllTaken());

  absl::StatusOr<std::unique_ptr<Store>> store = OpenRedisHashes(options);
  if (!store.ok()) return WithContext(store.status(), fmt::format("{}.properties", file.name()));
  return store;
}

}  // namespace perigee
