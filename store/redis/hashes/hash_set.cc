#include "store/redis/hashes/hash_set.h"

#include <cstring>

#include "base/text.h"
#include "record/limits.h"
#include "record/msgpack.h"
#include "store/conditions.h"
#include "store/redis/scripts.h"

namespace perigee::redis {

std::string HashSet::NameOf(ValueView key) const {
  return prefix +
         (key.is(Type::kInt) ? std::to_string(key.as_int()) : std::string(key.as_string()));
}

Command HashSet::ReadCommand(std::span<const ValueView> keys, size_t bytes) const {
  Command command(ReadHashesScript(), keys.size());
  for (const ValueView key : keys) command.Add(NameOf(key));
  command.AddNumber(static_cast<int64_t>(bytes));
  command.AddNumber(kMaxRecordBytes);
  return command;
}

absl::StatusOr<Record> HashSet::RecordOf(ValueView key, const ReplyView& hash) const {
  if (hash.is_nil()) return Record();
  RecordMeta meta{.expires = hash[1].number()};
  if (hash[0].text().size() != sizeof meta.revision) {
    return Error(kLimitExceeded, "the hash {} is past the limit of {} bytes for a record",
                 Quote(NameOf(key)), kMaxRecordBytes);
  }
  std::memcpy(&meta.revision, hash[0].text().data(), sizeof meta.revision);
  // Nobody counts a hash's writes, but a caller that expects a generation must notice a change.
  meta.generation = static_cast<uint32_t>(meta.revision % (INT32_MAX - 1)) + 1;

  ValueWriter bins;
  bins.BeginMap();
  const ReplyView fields = hash[2];
  for (size_t i = 0; i < fields.size(); i += 2) {
    const std::string_view field = fields[i].text();
    if (!CheckBinName(field).ok()) continue;
    bins.String(field);
    types.Decode(field, fields[i + 1].text(), bins);
  }
  bins.EndMap();
  return Record(key, meta, bins.view().as_map());
}

absl::StatusOr<HashWrite> HashSet::Translate(const Write& write) const {
  HashWrite translated{.name = NameOf(write.key())};
  if (!write.after || OnlyChecks(write)) return translated;
  const MapView before = write.before ? write.before.bins() : MapView();
  const MapView after = write.after.bins();

  ValueWriter change;
  change.BeginList();
  change.BeginList();
  for (const auto [bin, value] : after) {
    if (before.Find(bin) == value) continue;
    ASSIGN_OR_RETURN(const std::string text, types.Encode(bin.as_string(), value));
    change.Append(bin);
    change.String(text);
  }
  change.EndList();
  change.BeginList();
  for (const auto [bin, value] : before) {
    if (!after.Find(bin)) change.Append(bin);
  }
  change.EndList();
  if (write.after.expires() != (write.before ? write.before.expires() : 0)) {
    change.Int(write.after.expires());
  }
  change.EndList();
  AppendMsgpack(change.view(), translated.change);
  return translated;
}

}  // namespace perigee::redis
