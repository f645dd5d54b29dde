#include "record/key.h"

#include <absl/strings/ascii.h>
#include <xxhash.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "record/limits.h"
#include "record/value_writer.h"

namespace perigee {

absl::Status CheckName(std::string_view what, std::string_view name) {
  if (name.empty()) return Error(kInvalidRequest, "the {} name is missing", what);
  if (name.size() > kMaxNameBytes) {
    return Error(kLimitExceeded, "the {} name has {} bytes; the limit is {}", what, name.size(),
                 kMaxNameBytes);
  }
  const auto allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-';
  };
  if (!std::ranges::all_of(name, allowed)) {
    return Error(kInvalidRequest, "the {} name {} may hold only letters, digits, '_' and '-'", what,
                 Quote(name));
  }
  return absl::OkStatus();
}

absl::Status CheckKey(ValueView key) {
  if (key.is_nil()) return Error(kInvalidRequest, "the key is missing");
  if (!IsKey(key)) {
    return Error(kInvalidValue, "a key is an integer, a string or bytes, not a {}",
                 TypeName(key.type()));
  }
  if (key.as_string().size() > kMaxKeyBytes) {
    return Error(kLimitExceeded, "the key has {} bytes; the limit is {}", key.as_string().size(),
                 kMaxKeyBytes);
  }
  return absl::OkStatus();
}

uint64_t HashKey(ValueView key) { return XXH3_64bits(key.encoded().data(), key.encoded().size()); }

uint32_t PartitionOf(ValueView key) {
  if (key.is(Type::kList)) return static_cast<uint32_t>(key.as_list()[0].as_int());
  return static_cast<uint32_t>(HashKey(key) % kPartitions);
}

Value SideKey(uint32_t partition, std::string_view name) {
  ValueWriter writer;
  writer.BeginList();
  writer.Int(partition % kPartitions);
  writer.String(name);
  writer.EndList();
  return Value(writer.view());
}

}  // namespace perigee
