// Reading many keys without holding more than a batch may.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "record/record.h"

namespace perigee {

// Once a batch's records reach this size, or a quarter of the MemoryBudget, the keys that are left
// fail.
inline constexpr size_t kMaxBatchReadBytes = size_t{256} << 20;

absl::Status BatchReadLimitError();

size_t HeldBytes(std::span<const Record> records);
// Drops the records after the one that reaches the limit, and returns how many are left.
size_t CutAtLimit(std::span<Record> records);

// Divides a read into slices, since a store tells no record's size before it hands it over:
//
//   while (plan.Next()) store.Read(set, plan.keys(), plan.records(), ...)
//
// The first slice is a random sample. While the mean size says that the rest will fit, each slice
// is 16 times all before it, so ordinary records take one to three. Otherwise it starts again, in
// order and in slices too small to do harm, until it is at the limit.
class ReadPlan {
 public:
  // So few keys need no plan, whatever their records.
  static constexpr size_t kSafeKeys = 32;

  // `records` are absent, one for each key. `expects_small` makes the first slice larger.
  ReadPlan(std::span<const ValueView> keys, std::span<Record> records, bool expects_small);

  // Takes in the last slice's records, and returns whether there is another slice.
  bool Next();
  std::span<const ValueView> keys() const { return slice_keys_; }
  std::span<Record> records() const { return slice_records_; }

  // The size of the records so far, and of the next slice if its records are like them.
  size_t expected_bytes() const {
    return bytes_ + (done_ == 0 ? 0 : bytes_ / done_ * slice_keys_.size());
  }

  // At the end: how many of the keys, from the first, are within the limit.
  size_t within_limit() const { return done_; }
  bool found_only_small() const { return largest_ <= kSmallRecordBytes; }

 private:
  static constexpr size_t kSmallRecordBytes = size_t{64} << 10;

  void TakeSlice();
  void Sample(size_t count);
  void InOrder(size_t count);

  const std::span<const ValueView> keys_;
  const std::span<Record> records_;
  const size_t first_slice_;
  std::span<const ValueView> slice_keys_;
  std::span<Record> slice_records_;
  size_t done_ = 0;
  size_t bytes_ = 0;
  size_t largest_ = 0;

  // A sample walks the keys in strides, and so meets each once.
  bool samples_ = keys_.size() > first_slice_;
  size_t stride_ = 1;
  size_t position_ = 0;
  std::vector<uint32_t> sample_positions_;
  std::vector<ValueView> sample_keys_;
  std::vector<Record> sample_records_;
};

// Follows a plan, on a thread that may wait. Gives records only for the keys within the limit.
absl::StatusOr<std::vector<Record>> ReadWithinLimit(
    std::span<const ValueView> keys,
    absl::FunctionRef<absl::StatusOr<std::vector<Record>>(std::span<const ValueView>)> read);

}  // namespace perigee
