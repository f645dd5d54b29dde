#include "service/engine/operations.h"

#include "record/bins.h"

namespace perigee {
namespace {

// What writing `bins` does to the pass's present record.
WriteKind KindOfWriting(const MapView& bins, const Pass& pass) {
  if (pass.record()) return bins.empty() ? WriteKind::kDeleted : WriteKind::kUpdated;
  return bins.empty() ? WriteKind::kNone : WriteKind::kCreated;
}

}  // namespace

absl::Status RecordNotFound() { return Error(kRecordNotFound, "record not found"); }

absl::Status CheckGeneration(const Pass& pass, int64_t expected) {
  const int64_t actual = pass.record() ? pass.record().generation() : 0;
  if (expected < 0 || expected == actual) return absl::OkStatus();
  return WithFact(
      Error(kGenerationMismatch, "the record's generation is {}, not {}", actual, expected),
      "generation", std::to_string(actual));
}

absl::StatusOr<WriteKind> PutRecord(Pass& pass, MapView bins, int64_t ttl, bool replace) {
  if (bins.empty()) return Error(kInvalidRequest, "the record to put has no bins");
  const MapView base = pass.record() && !replace ? pass.record().bins() : MapView();
  ValueWriter merged;
  if (!base.empty() || HasNilBins(bins)) bins = MergeBins(base, bins, merged);
  RETURN_IF_ERROR(CheckBins(bins));
  const WriteKind kind = KindOfWriting(bins, pass);
  RETURN_IF_ERROR(pass.Write(bins, ttl));
  return kind;
}

absl::StatusOr<WriteKind> DeleteRecord(Pass& pass) {
  if (!pass.record()) return RecordNotFound();
  pass.Delete();
  return WriteKind::kDeleted;
}

absl::Status UdfRunner::Apply(std::span<const ValueView> args, int64_t ttl) {
  const RecordCall call{pass_.target().name, pass_.key(), pass_.record(), args, pass_.now()};
  write_kind_ = WriteKind::kNone;
  RETURN_IF_ERROR(runner_->CallOnRecord(call, pass_.watch(), effect_));
  if (!wrote()) return absl::OkStatus();
  const MapView bins = effect_.action == RecordEffect::Action::kDelete ? MapView() : effect_.bins;
  write_kind_ = KindOfWriting(bins, pass_);
  return pass_.Write(bins, effect_.ttl.value_or(ttl));
}

}  // namespace perigee
