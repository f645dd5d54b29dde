#include "service/api/request_batch.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <array>

namespace perigee {

absl::Status CheckBatchSize(size_t records) {
  if (records <= kMaxBatchRecords) return absl::OkStatus();
  return Error(kLimitExceeded, "the batch has {} records; the limit is {}", records,
               kMaxBatchRecords);
}

absl::StatusOr<Target> FindTarget(const Namespaces& namespaces, const std::string& ns,
                                  const std::string& set, bool given) {
  if (!given) return namespaces.Find(ns, set);
  Target target{{ns, set}};
  if (!ns.empty()) {
    ASSIGN_OR_RETURN(target.space, namespaces.Find(ns));
  }
  if (!set.empty()) RETURN_IF_ERROR(CheckName("set", set));
  return target;
}

v1::Write ToWire(WriteKind kind) {
  constexpr std::array kForms = {v1::WRITE_UNSPECIFIED, v1::WRITE_CREATED, v1::WRITE_UPDATED,
                                 v1::WRITE_DELETED};
  return kForms[static_cast<size_t>(kind)];
}

std::string CanonicalBytes(const google::protobuf::Message& request) {
  std::string bytes = request.GetTypeName() + "/";
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream out(&sink);
    out.SetSerializationDeterministic(true);
    request.SerializeToCodedStream(&out);
  }
  return bytes;
}

absl::Status RequestBatch::GrowReplyRoom() {
  if (reply_bytes_ >= kMaxReplyBytes) {
    return Error(kLimitExceeded, "the batch's reply has reached the limit of {} bytes",
                 kMaxReplyBytes);
  }
  const MutexLock lock(reply_mutex_);
  RETURN_IF_ERROR(reply_memory_.GrowTo(reply_memory_.bytes() + 1));
  reply_room_ = std::min(reply_memory_.bytes() / kReplyCopies, kMaxReplyBytes);
  return absl::OkStatus();
}

// The result exists already, and its write may commit, so it cannot be refused. The next one can.
void RequestBatch::LeaseReply() {
  const MutexLock lock(reply_mutex_);
  reply_memory_.GrowRegardlessTo(kReplyCopies * reply_bytes_);
}

template <typename KeyAt>
void RequestBatch::AddKeysFrom(size_t count, KeyAt key_at) {
  // As one list, since a view of a key would not survive the writer's growth.
  keys_.BeginList();
  for (size_t i = 0; i < count; ++i) ReadKey(key_at(i), keys_);
  keys_.EndList();

  items.reserve(count);
  uint32_t index = 0;
  for (const ValueView key : keys_.view().as_list()) {
    const bool needs_none = mode == Mode::kGiven && key.is_nil();
    if (const absl::Status status = needs_none ? absl::OkStatus() : CheckKey(key); status.ok()) {
      items.push_back({key, index});
    } else {
      Fail(index, status);
    }
    ++index;
  }
}

void RequestBatch::AddKeys(OneOrMany<v1::Key> keys) {
  AddKeysFrom(keys.size(), [&](size_t i) -> const v1::Key& { return keys[i]; });
}

void RequestBatch::AddKeysOf(OneOrMany<v1::Record> messages) {
  AddKeysFrom(messages.size(), [&](size_t i) -> const v1::Key& { return messages[i].key(); });
}

void RequestBatch::AddRecords(OneOrMany<v1::Record> messages) {
  AddKeysOf(messages);
  const UnixMillis now = NowMillis();
  ValueWriter scratch;
  records.reserve(items.size());
  for (const Item item : items) {
    absl::StatusOr<Record> record = ReadRecord(messages[item.index], item.key, now, scratch);
    if (record.ok()) {
      items[records.size()] = item;
      records.push_back(*std::move(record));
    } else {
      Fail(item.index, record.status());
    }
  }
  items.resize(records.size());
}

void RequestBatch::AddWithoutRecords(size_t count) {
  records.resize(count);
  items.reserve(count);
  for (uint32_t index = 0; index < count; ++index) items.push_back({ValueView(), index});
}

}  // namespace perigee
