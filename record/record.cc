#include "record/record.h"

#include <chrono>
#include <new>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "record/limits.h"

namespace perigee {
namespace {

absl::Status CheckExtent(std::string_view what, size_t bytes, int depth) {
  if (bytes > kMaxRecordBytes) {
    return Error(kLimitExceeded, "the {} has {} bytes; the limit is {}", what, bytes,
                 kMaxRecordBytes);
  }
  if (depth > kMaxValueDepth) {
    return Error(kLimitExceeded, "the {} is nested deeper than the limit of {}", what,
                 kMaxValueDepth);
  }
  return absl::OkStatus();
}

}  // namespace

UnixMillis NowMillis() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(since_epoch).count();
}

uint64_t NewRevision() {
  // Each thread counts up from a random point.
  thread_local uint64_t next = 0;
  while (next == 0) {
    std::random_device random;
    next = std::uniform_int_distribution<uint64_t>()(random);
  }
  return next++;
}

Record::Record(ValueView key, const RecordMeta& meta, const MapView& bins) {
  const std::string_view key_bytes = key.encoded();
  const std::string_view bin_bytes = bins.value().encoded();
  const size_t stored_size = kHeaderBytes + bin_bytes.size();
  char* memory = static_cast<char*>(::operator new(sizeof(Block) + key_bytes.size() + stored_size));
  block_ = new (memory)
      Block{1, static_cast<uint32_t>(key_bytes.size()), static_cast<uint32_t>(stored_size)};

  std::memcpy(memory + sizeof(Block), key_bytes.data(), key_bytes.size());
  char* header = memory + sizeof(Block) + key_bytes.size();
  header[0] = kFormatVersion;
  std::memcpy(header + kRevisionAt, &meta.revision, sizeof meta.revision);
  std::memcpy(header + kExpiresAt, &meta.expires, sizeof meta.expires);
  std::memcpy(header + kUpdatedAt, &meta.updated, sizeof meta.updated);
  std::memcpy(header + kGenerationAt, &meta.generation, sizeof meta.generation);
  std::memcpy(header + kHeaderBytes, bin_bytes.data(), bin_bytes.size());
}

absl::StatusOr<RecordMeta> Record::MetaOfStored(std::string_view stored) {
  const uint8_t version = stored.empty() ? 0 : static_cast<uint8_t>(stored[0]);
  if (version > kFormatVersion) {
    return Error(kFormatTooNew, "a stored record has format {}; this release reads up to {}",
                 version, kFormatVersion);
  }
  if (version == 0 || stored.size() <= kHeaderBytes) {
    return Error(kDataCorrupt, "a stored record has a damaged header");
  }
  RecordMeta meta;
  std::memcpy(&meta.revision, &stored[kRevisionAt], sizeof meta.revision);
  std::memcpy(&meta.expires, &stored[kExpiresAt], sizeof meta.expires);
  std::memcpy(&meta.updated, &stored[kUpdatedAt], sizeof meta.updated);
  std::memcpy(&meta.generation, &stored[kGenerationAt], sizeof meta.generation);
  return meta;
}

absl::StatusOr<Record> Record::FromStored(ValueView key, std::string_view stored) {
  ASSIGN_OR_RETURN(const RecordMeta meta, MetaOfStored(stored));
  const ValueView bins(stored.substr(kHeaderBytes));
  if (!IsWellFormed(bins.encoded()) || !bins.is(Type::kMap)) {
    return Error(kDataCorrupt, "a stored record has damaged bins");
  }
  return Record(key, meta, bins.as_map());
}

Record NextRecord(const Record& before, ValueView key, const MapView& bins, UnixMillis expires,
                  UnixMillis now) {
  const bool counts_on = before && before.generation() != UINT32_MAX;
  const uint32_t generation = counts_on ? before.generation() + 1 : 1;
  return {key, {generation, now, expires, NewRevision()}, bins};
}

absl::Status CheckValue(ValueView value) {
  return CheckExtent("value", value.encoded().size(), value.depth());
}

absl::Status CheckBins(const MapView& bins) {
  return CheckExtent("record", bins.value().encoded().size(), bins.value().depth() - 1);
}

absl::Status CheckBinName(std::string_view name) {
  if (name.size() > kMaxBinNameBytes) {
    return Error(kLimitExceeded, "a bin name has {} bytes; the limit is {}", name.size(),
                 kMaxBinNameBytes);
  }
  if (!IsUtf8(name)) return Error(kInvalidValue, "the bin name {} is not UTF-8", Quote(name));
  return absl::OkStatus();
}

}  // namespace perigee
