#include "store/redis/cache/hot_records.h"

#include <algorithm>
#include <bit>

namespace perigee::redis {
namespace {

// Roomy, since one record that is pushed out can cost its batch two more round trips.
constexpr size_t kBytesPerBucket = 512;
// A large record costs the server little for its size, and would push out many that cost more.
constexpr size_t kLargestHotRecord = size_t{16} << 10;
constexpr size_t kMostHotSets = 4096;

size_t HotBytesOf(const Record& record) {
  constexpr size_t kAllocatorShare = 32;
  return record.key().encoded().size() + record.stored().size() + kAllocatorShare;
}

}  // namespace

HotRecords::SetId HotRecords::IdOf(const SetName& set) {
  if (set_ids_.size() > kMostHotSets) ForgetAll();
  if (const auto known = set_ids_.find(set); known != set_ids_.end()) return known->second;
  // An id must not come round again while records have it.
  if (sets_seen_ == UINT32_MAX) *this = HotRecords(max_bytes_);
  return set_ids_[set] = SetId{++sets_seen_};
}

void HotRecords::PrefetchAfter(std::span<const Mark> marks, size_t at) {
  constexpr size_t kAhead = 12;
  if (at + 2 * kAhead < marks.size()) __builtin_prefetch(&BucketOf(marks[at + 2 * kAhead]));
  if (at + kAhead >= marks.size()) return;
  for (const Entry& entry : BucketOf(marks[at + kAhead])) {
    if (entry.mark == marks[at + kAhead]) __builtin_prefetch(entry.record.address());
  }
}

const Record* HotRecords::Find(SetId set, Mark mark, ValueView key) {
  for (const Entry& entry : BucketOf(mark)) {
    if (entry.mark == mark && entry.set == set && entry.record.key() == key) return &entry.record;
  }
  return nullptr;
}

// One record for each mark, so a newer state always replaces the older.
void HotRecords::Keep(SetId set, Mark mark, const Record& record) {
  Bucket& bucket = BucketOf(mark);
  Forget(mark);
  auto* entry = std::ranges::find(bucket, SetId{}, &Entry::set);
  if (entry == bucket.end()) entry = &bucket[victim_++ % bucket.size()];
  Drop(*entry);

  const size_t bytes = HotBytesOf(record);
  if (bytes > kLargestHotRecord || record.expires() != 0) return;
  *entry = {record, set, mark};
  for (bytes_ += bytes; bytes_ > max_bytes_; ++victim_) {
    Drop(buckets_[victim_ / bucket.size() % buckets_.size()][victim_ % bucket.size()]);
  }
}

void HotRecords::Forget(std::string_view marks) {
  for (; marks.size() >= sizeof(Mark); marks.remove_prefix(sizeof(Mark))) {
    Mark mark = 0;
    marks.copy(reinterpret_cast<char*>(&mark), sizeof mark);
    Forget(mark);
  }
}

void HotRecords::Forget(Mark mark) {
  for (Entry& entry : BucketOf(mark)) {
    if (entry.mark == mark) Drop(entry);
  }
}

HotRecords::Bucket& HotRecords::BucketOf(Mark mark) {
  // Only a server that gets batches pays for the table.
  if (buckets_.empty()) buckets_.resize(std::bit_ceil(max_bytes_ / kBytesPerBucket));
  // The low bits are the partition, which is the same for all of a job's page.
  return buckets_[std::rotr(mark, 8) & (buckets_.size() - 1)];
}

void HotRecords::Drop(Entry& entry) {
  if (entry.record) bytes_ -= HotBytesOf(entry.record);
  entry = {};
}

}  // namespace perigee::redis
