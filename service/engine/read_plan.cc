#include "service/engine/read_plan.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/memory_budget.h"
#include "record/limits.h"

namespace perigee {
namespace {

constexpr size_t kSliceGrowth = 16;
constexpr size_t kCarefulSliceKeys = 16;
constexpr size_t kTrustingSliceKeys = 128;

static_assert(ReadPlan::kSafeKeys * kMaxRecordBytes <= kMaxBatchReadBytes);

// A server with little memory must keep room for what a batch writes and replies.
size_t ReadLimit() { return std::min(kMaxBatchReadBytes, MemoryBudget::total() / 4); }

size_t BytesOf(const Record& record) { return record ? record.stored().size() : 0; }

}  // namespace

absl::Status BatchReadLimitError() {
  if (ReadLimit() < kMaxBatchReadBytes) {
    return Error(
        kMemoryLimit,
        "the batch's reads have reached {} MiB, which is all that this server's memory allows",
        ReadLimit() >> 20);
  }
  return Error(kLimitExceeded, "the batch's reads have reached the limit of {} bytes",
               kMaxBatchReadBytes);
}

size_t HeldBytes(std::span<const Record> records) {
  size_t bytes = 0;
  for (const Record& record : records) bytes += BytesOf(record);
  return bytes;
}

ReadPlan::ReadPlan(std::span<const ValueView> keys, std::span<Record> records, bool expects_small)
    : keys_(keys), records_(records), first_slice_(expects_small ? kTrustingSliceKeys : kSafeKeys) {
  if (!samples_) return;
  thread_local std::minstd_rand random(std::random_device{}());
  position_ = random() % keys.size();
  // Near the golden ratio, so that the sample is spread evenly from its start.
  stride_ = keys.size() * 618 / 1000;
  while (std::gcd(stride_, keys.size()) != 1) ++stride_;
}

bool ReadPlan::Next() {
  TakeSlice();
  if (samples_ && done_ < keys_.size() && bytes_ * keys_.size() > ReadLimit() * done_) {
    samples_ = false;
    done_ = bytes_ = 0;
    std::ranges::fill(records_, Record());
  }
  const size_t left = keys_.size() - done_;
  if (left == 0 || bytes_ >= ReadLimit()) {
    if (bytes_ >= ReadLimit()) {
      done_ = CutAtLimit(records_);
      bytes_ = HeldBytes(records_);
    }
    slice_keys_ = {};
    return false;
  }
  if (samples_) {
    Sample(std::min(left, done_ == 0 ? first_slice_ : kSliceGrowth * done_));
  } else {
    InOrder(keys_.size() <= first_slice_ ? left : std::min(left, kCarefulSliceKeys));
  }
  return true;
}

void ReadPlan::TakeSlice() {
  for (size_t i = 0; i < slice_records_.size(); ++i) {
    const size_t bytes = BytesOf(slice_records_[i]);
    bytes_ += bytes;
    largest_ = std::max(largest_, bytes);
    if (samples_) records_[sample_positions_[i]] = std::move(slice_records_[i]);
  }
  done_ += slice_records_.size();
}

void ReadPlan::Sample(size_t count) {
  sample_positions_.resize(count);
  sample_keys_.resize(count);
  sample_records_.resize(count);
  for (size_t i = 0; i < count; ++i) {
    sample_positions_[i] = static_cast<uint32_t>(position_);
    sample_keys_[i] = keys_[position_];
    position_ += stride_;
    if (position_ >= keys_.size()) position_ -= keys_.size();
  }
  slice_keys_ = sample_keys_;
  slice_records_ = sample_records_;
}

void ReadPlan::InOrder(size_t count) {
  slice_keys_ = keys_.subspan(done_, count);
  slice_records_ = records_.subspan(done_, count);
}

// At the same key however the slices fell, so that the outcome does not depend on chance.
size_t CutAtLimit(std::span<Record> records) {
  size_t kept = 0;
  for (size_t bytes = 0; kept < records.size() && bytes < ReadLimit(); ++kept) {
    bytes += BytesOf(records[kept]);
  }
  std::ranges::fill(records.subspan(kept), Record());
  return kept;
}

absl::StatusOr<std::vector<Record>> ReadWithinLimit(
    std::span<const ValueView> keys,
    absl::FunctionRef<absl::StatusOr<std::vector<Record>>(std::span<const ValueView>)> read) {
  std::vector<Record> records(keys.size());
  ReadPlan plan(keys, records, /*expects_small=*/false);
  while (plan.Next()) {
    ASSIGN_OR_RETURN(std::vector<Record> slice, read(plan.keys()));
    std::ranges::move(slice, plan.records().begin());
  }
  records.resize(plan.within_limit());
  return records;
}

}  // namespace perigee
