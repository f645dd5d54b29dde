#include "service/engine/batch.h"

#include <algorithm>
#include <ctime>

#include "base/memory_budget.h"

namespace perigee {
namespace {

// A few milliseconds behind NowMillis at worst, and cheap enough to read for every record.
UnixMillis CoarseNowMillis() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

bool IsTransient(const absl::Status& status) {
  return status.code() == kStoreUnavailable.code || status.code() == kCommitUnknown.code ||
         Is(status, kOverloaded);
}

Pass::Pass(std::span<const Step> steps, std::span<const ValueView> keys,
           std::span<const Record> read, std::span<Change> changes,
           std::vector<SideWrite>& side_writes, RoundMemory& memory, const Limits& limits)
    : batch_(*steps.front().batch),
      ahead_(steps),
      keys_(keys),
      read_(read),
      changes_(changes),
      side_writes_(side_writes),
      memory_(memory),
      watch_(limits, batch_.cancellation) {}

bool Pass::Next() {
  // A write that is going to be dropped goes now, so that the next one reuses its warm memory.
  if (step_ != nullptr && batch_.mode == Batch::Mode::kGiven) changes_[step_->slot].record = {};
  watch_.NextRecord();
  if (watch_.stopped()) FailRest(watch_.status());
  if (ahead_.empty()) return false;
  if (step_ != nullptr) now_ = std::max(now_, CoarseNowMillis());
  step_ = ahead_.data();
  ahead_ = ahead_.subspan(1);

  // The next record comes from memory while this one runs.
  if (!ahead_.empty()) {
    const auto* next = static_cast<const char*>(read_[ahead_.front().slot].address());
    if (next != nullptr) {
      for (int line = 0; line < 4; ++line) __builtin_prefetch(next + 64 * line);
    }
  }
  return true;
}

void Pass::FailRest(const absl::Status& status) {
  for (const Step& step : std::exchange(ahead_, {})) batch_.Fail(step.index, status);
}

absl::Status Pass::Write(const MapView& bins, int64_t ttl) {
  if (ttl != kTtlDefault) RETURN_IF_ERROR(CheckTtl(ttl));
  return WriteExpiring(bins, Expiry(ttl, record()));
}

UnixMillis Pass::Expiry(int64_t ttl, const Record& before) const {
  if (ttl == kTtlDefault && target().space.mapped) ttl = kTtlKeep;
  return ExpiryFor(ttl, target().space.default_ttl, before, now_);
}

absl::Status Pass::WriteExpiring(const MapView& bins, UnixMillis expires) {
  if (bins.empty()) {
    Delete();
    return absl::OkStatus();
  }
  written_bytes_ += bins.value().encoded().size();
  if (written_bytes_ > kMaxBatchWriteBytes) {
    return Error(kLimitExceeded, "the batch's writes pass the limit of {} bytes",
                 kMaxBatchWriteBytes);
  }
  // Once for the record, and once for the store's copy on its way. A key that repeats holds only
  // its last record.
  if (const Change& earlier = changes_[step_->slot]; batch_.mode != Batch::Mode::kGiven) {
    const size_t held = earlier.record ? earlier.record.bins().value().encoded().size() : 0;
    const size_t size = bins.value().encoded().size();
    absl::Status room = size > held ? memory_.Add(2 * (size - held)) : absl::OkStatus();
    // A record that a job's page has no room for would fit alone, so it must not count as failed.
    if (!room.ok() && batch_.background) return Error(kOverloaded, "{}", MessageOf(room));
    if (!room.ok()) return room;
  }
  changes_[step_->slot] = {NextRecord(record(), key(), bins, expires, now_), true};
  return absl::OkStatus();
}

}  // namespace perigee
