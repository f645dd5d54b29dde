#include "service/jobs/work.h"

#include "record/bins.h"
#include "service/wire/transform_spec.h"

namespace perigee {
namespace {

absl::Status CheckRow(ValueView row) {
  if (!row.is(Type::kMap)) {
    return Error(kInvalidValue, "the transform must make an object, not a {}",
                 TypeName(row.type()));
  }
  for (const auto [name, value] : row.as_map()) {
    if (!name.is(Type::kString)) {
      return Error(kInvalidValue, "a bin's name is a string, not {}", TypeName(name.type()));
    }
    RETURN_IF_ERROR(CheckBinName(name.as_string()));
  }
  return absl::OkStatus();
}

absl::Status CheckTransformJob(const v1::StartJobRequest& request) {
  if (!request.args().empty() || !request.args_json().empty() || request.version() != 0) {
    return Error(kInvalidRequest, "args and version are for a function, not a transform");
  }
  if (!request.transform().explode().empty()) {
    return Error(kInvalidRequest, "a job writes one record for each key, so it cannot explode");
  }
  if (request.to_set().empty()) return absl::OkStatus();
  if (request.set().empty() || request.set() == request.to_set()) {
    return Error(kInvalidRequest, "to_set needs one other set to read from");
  }
  return CheckName("set", request.to_set());
}

}  // namespace

absl::Status CheckJobRequest(const v1::StartJobRequest& request) {
  constexpr size_t kMaxJobRequestBytes = size_t{1} << 20;
  if (const size_t bytes = request.ByteSizeLong(); bytes > kMaxJobRequestBytes) {
    return Error(kLimitExceeded, "the job's request has {} bytes; the limit is {}", bytes,
                 kMaxJobRequestBytes);
  }
  if (!request.set().empty()) RETURN_IF_ERROR(CheckName("set", request.set()));
  RETURN_IF_ERROR(CheckTtl(request.ttl()));
  if (request.max_failures() < -1) {
    return Error(kInvalidRequest, "max_failures is a count, or -1 for no limit, not {}",
                 request.max_failures());
  }
  if (request.has_transform()) return CheckTransformJob(request);
  if (request.function().empty()) {
    return Error(kInvalidRequest, "a job needs a function or a transform");
  }
  if (request.replace() || !request.to_set().empty()) {
    return Error(kInvalidRequest, "replace and to_set are for a transform, not a function");
  }
  return absl::OkStatus();
}

absl::StatusOr<Work> Work::Compile(const v1::StartJobRequest& request, const Namespace& space,
                                   std::span<const std::string> sets, const Snapshot& snapshot,
                                   Linker& linker) {
  Work work{.replace = request.replace(),
            .ttl = request.has_ttl() ? request.ttl() : kTtlKeep,
            .dry_run = request.dry_run(),
            .format = request.format()};
  SelectionSpec spec{.filter = request.filter()};
  if (request.has_transform()) {
    spec.transform = FromWire(request.transform(), /*on_records=*/true);
  } else {
    ASSIGN_OR_RETURN(work.udf, FindUdf(snapshot, request.function(), 0));
    work.udf->AddTo(linker);
    ASSIGN_OR_RETURN(work.args, Arguments::Read(request.args(), request.args_json()));
  }
  // A namespace without sets is no reason to let a bad expression pass.
  if (sets.empty()) {
    RETURN_IF_ERROR(Selection::Compile({{request.namespace_()}, space}, spec, linker).status());
  }
  for (const std::string& set : sets) {
    ASSIGN_OR_RETURN(Selection selection,
                     Selection::Compile({{request.namespace_(), set}, space}, spec, linker));
    work.selections.push_back(std::move(selection));
  }
  if (!request.to_set().empty()) {
    work.destination = Target{{request.namespace_(), request.to_set()}, space};
  }
  work.concurrency_key = linker.ConcurrencyKey();
  return work;
}

WorkRunner::WorkRunner(const Work& work, const Selection& selection, Pass& pass,
                       const sql::Computed& computed)
    : work_(work), pass_(pass), selector_(selection, pass, computed) {
  if (work.udf) udf_.emplace(*work.udf, pass);
}

absl::StatusOr<WorkRunner::Outcome> WorkRunner::Run(const Record& source) {
  ASSIGN_OR_RETURN(const bool matches, selector_.Matches(source));
  if (!matches) return Outcome::kFiltered;
  if (udf_) {
    RETURN_IF_ERROR(udf_->Apply(work_.args.views(), work_.ttl));
    return udf_->wrote() ? Outcome::kWritten : Outcome::kUnchanged;
  }
  ASSIGN_OR_RETURN(const jmespath::Transform::Rows rows, selector_.RowsOf(source));
  if (rows.empty()) return Outcome::kFiltered;
  return WriteRow(source, rows.front());
}

absl::StatusOr<WorkRunner::Outcome> WorkRunner::WriteRow(const Record& source, ValueView row) {
  RETURN_IF_ERROR(CheckRow(row));
  const Record& before = pass_.record();
  const MapView bins =
      MergeBins(before && !work_.replace ? before.bins() : MapView(), row.as_map(), bins_);
  // A misspelt name gives null, and must not empty a set.
  if (bins.empty()) {
    return Error(kInvalidValue, "the transform leaves no bins; only a function can delete records");
  }
  RETURN_IF_ERROR(CheckBins(bins));
  const UnixMillis expires = pass_.Expiry(work_.ttl, before ? before : source);
  if (before && before.expires() == expires && before.bins().value() == bins.value()) {
    return Outcome::kUnchanged;
  }
  RETURN_IF_ERROR(pass_.WriteExpiring(bins, expires));
  return Outcome::kWritten;
}

}  // namespace perigee
