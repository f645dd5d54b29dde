#include "service/jobs/progress.h"

#include <algorithm>
#include <cmath>

#include "service/wire/wire.h"

namespace perigee {
namespace {

constexpr uint64_t kDefaultMaxFailures = 1000;

uint64_t ScannedBy(const stored::Checkpoint& lane) {
  const v1::JobCounts& counts = lane.counts();
  return counts.filtered() + counts.written() + counts.unchanged() + counts.failed();
}

void WriteSample(const Record& record, UnixMillis now, v1::Format format, v1::Record& out) {
  constexpr size_t kMaxSampleBytes = size_t{64} << 10;
  WriteMetadata(record, now, out);
  if (record.stored().size() <= kMaxSampleBytes) WriteBins(record.bins(), format, out);
}

template <typename Message>
void AppendUpTo(int most, const google::protobuf::RepeatedPtrField<Message>& from,
                google::protobuf::RepeatedPtrField<Message>& to) {
  for (int i = 0; i < from.size() && to.size() < most; ++i) *to.Add() = from[i];
}

}  // namespace

void Tally::Previewed(const Pass& pass, v1::Format format) {
  Written(pass.record());
  if (left_.samples <= 0) return;
  --left_.samples;
  v1::JobSample& sample = *checkpoint_.add_samples();
  sample.set_set(pass.target().name.set);
  if (pass.original()) WriteSample(pass.original(), pass.now(), format, *sample.mutable_before());
  if (pass.record()) WriteSample(pass.record(), pass.now(), format, *sample.mutable_after());
}

void Tally::Failed(ValueView key, const absl::Status& status) {
  counts_.set_failed(counts_.failed() + 1);
  ++failed_;
  if (left_.failures_shown <= 0) return;
  --left_.failures_shown;
  v1::JobFailure& failure = *checkpoint_.add_failures();
  failure.set_set(set_);
  WriteKey(key, *failure.mutable_key());
  WriteError(status, *failure.mutable_error());
}

Progress::Progress(const v1::StartJobRequest& request, size_t lanes)
    : max_failures_(request.has_max_failures() ? static_cast<uint64_t>(request.max_failures())
                                               : kDefaultMaxFailures),
      lanes_(lanes) {}

void Progress::Note(size_t lane, const stored::Checkpoint& checkpoint) {
  // After a failover, a lane may end with fewer checkpoints than it was once seen to have.
  const stored::Checkpoint& known = lanes_[lane];
  if (known.done() || (!checkpoint.done() && checkpoint.sequence() <= known.sequence())) return;
  Correct(lane, checkpoint);
}

void Progress::Correct(size_t lane, const stored::Checkpoint& checkpoint) {
  stored::Checkpoint& known = lanes_[lane];
  lanes_done_ = lanes_done_ + (checkpoint.done() ? 1 : 0) - (known.done() ? 1 : 0);
  scanned_ += ScannedBy(checkpoint) - ScannedBy(known);
  failed_ += checkpoint.counts().failed() - known.counts().failed();
  failures_shown_ += checkpoint.failures_size() - known.failures_size();
  samples_ += checkpoint.samples_size() - known.samples_size();
  known = checkpoint;
}

void Progress::NoteTime() {
  constexpr std::chrono::seconds kRateWindow{5};
  const auto now = std::chrono::steady_clock::now();
  history_.push_back({now, scanned_});
  while (history_.size() > 2 && now - history_.front().time > kRateWindow) history_.pop_front();
}

Allowance Progress::allowance() const {
  return {max_failures_ - std::min(failed_, max_failures_), kMaxJobFailuresShown - failures_shown_,
          kMaxJobSamples - samples_};
}

// Stores cannot count cheaply, but their splits are of about one size.
double Progress::ExpectedRecords() const {
  if (lanes_done_ == 0) return 0;
  double in_done_lanes = 0;
  for (const stored::Checkpoint& lane : lanes_) {
    if (lane.done()) in_done_lanes += static_cast<double>(ScannedBy(lane));
  }
  const double usual = in_done_lanes / static_cast<double>(lanes_done_);
  double expected = in_done_lanes;
  for (const stored::Checkpoint& lane : lanes_) {
    if (!lane.done()) expected += std::max(usual, static_cast<double>(ScannedBy(lane)));
  }
  return in_done_lanes == 0 ? 0 : expected;
}

void Progress::Describe(v1::Job& job) const {
  v1::JobCounts& total = *job.mutable_counts();
  total.set_scanned(scanned_);
  total.set_failed(failed_);
  for (const stored::Checkpoint& lane : lanes_) {
    total.set_filtered(total.filtered() + lane.counts().filtered());
    total.set_written(total.written() + lane.counts().written());
    total.set_unchanged(total.unchanged() + lane.counts().unchanged());
    total.set_deleted(total.deleted() + lane.counts().deleted());
    AppendUpTo(kMaxJobFailuresShown, lane.failures(), *job.mutable_failures());
    AppendUpTo(kMaxJobSamples, lane.samples(), *job.mutable_samples());
  }

  const auto scanned = static_cast<double>(scanned_);
  const double expected = ExpectedRecords();
  if (expected > 0) job.set_percent(std::min(99.9, std::floor(1000 * scanned / expected) / 10));
  if (complete()) job.set_percent(100);

  if (history_.empty()) return;
  const std::chrono::duration<double> span = history_.back().time - history_.front().time;
  if (span < std::chrono::milliseconds(200)) return;
  const double rate =
      static_cast<double>(history_.back().scanned - history_.front().scanned) / span.count();
  job.set_rate(std::round(rate * 10) / 10);
  if (expected > 0 && rate > 0) {
    job.mutable_time_left()->set_seconds(std::llround(std::ceil((expected - scanned) / rate)));
  }
}

}  // namespace perigee
