#include "service/jobs/launch.h"

#include <google/protobuf/util/message_differencer.h>

#include <map>
#include <random>

#include "base/text.h"
#include "registry/modules.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

constexpr Reason kRequestIdReused{absl::StatusCode::kAlreadyExists, "REQUEST_ID_REUSED"};
constexpr Reason kTooManyJobs{absl::StatusCode::kResourceExhausted, "TOO_MANY_JOBS"};
constexpr size_t kMaxLiveJobs = 100;

std::string NameFrom(uint64_t number) { return fmt::format("{:016x}", number); }

std::string RandomName() {
  std::random_device random;
  return NameFrom(std::uniform_int_distribution<uint64_t>()(random));
}

absl::StatusOr<stored::JobEntry> FindRepeated(const JobStore& job_store, const std::string& id,
                                              const v1::StartJobRequest& request) {
  ASSIGN_OR_RETURN(stored::JobEntry entry, job_store.ReadDurable(id));
  // A NaN among the arguments equals itself only as bytes, and columns have no order as bytes.
  const v1::StartJobRequest& first = entry.job().request();
  if (first.SerializeAsString() == request.SerializeAsString() ||
      google::protobuf::util::MessageDifferencer::Equals(first, request)) {
    return entry;
  }
  return WithFact(Error(kRequestIdReused, "request_id {} started job {}, with another request",
                        Quote(request.request_id()), id),
                  "job", id);
}

// The definitions that the job runs with, whatever is registered later.
absl::StatusOr<Definitions> PinCode(const Registry& registry, const v1::StartJobRequest& request,
                                    const Namespace& space, std::span<const std::string> sets) {
  const std::shared_ptr<const Snapshot> snapshot = registry.snapshot();
  Linker linker(*snapshot);
  RETURN_IF_ERROR(Work::Compile(request, space, sets, *snapshot, linker).status());
  Definitions code = linker.Used();
  if (request.version() == 0) return code;
  // In the copy, the version that was asked for is the live one.
  ASSIGN_OR_RETURN(const Udf asked, FetchUdf(registry, request.function(), request.version()));
  if (asked.program != nullptr) {
    ASSIGN_OR_RETURN(DefinitionPtr module,
                     GetModule(registry, asked.program->module().name, request.version()));
    code.Put(std::move(module));
  } else {
    Linker own(*snapshot);
    asked.AddTo(own);
    for (DefinitionPtr& definition : own.Used().All()) code.Put(std::move(definition));
  }
  return code;
}

absl::StatusOr<stored::JobPlan> PlanFor(const Work& work) {
  stored::JobPlan plan;
  std::map<uint32_t, stored::JobPlan::Lane> lanes;
  for (const Selection& selection : work.selections) {
    ASSIGN_OR_RETURN(const std::vector<Split> splits, selection.ListSplits());
    for (const Split& split : splits) {
      stored::JobPlan::Leg& leg = *lanes[split.partition].add_legs();
      leg.set_set(static_cast<uint32_t>(plan.sets_size()));
      leg.set_range(split.range);
    }
    plan.add_sets(selection.target().name.set);
  }
  for (auto& [partition, lane] : lanes) {
    lane.set_partition(partition);
    *plan.add_lanes() = std::move(lane);
  }
  return plan;
}

absl::Status StoreJob(const JobContext& context, const stored::JobEntry& entry,
                      const stored::JobPlan& plan, const Definitions& code) {
  ASSIGN_OR_RETURN(Store* const store, context.CheckpointStore(entry.job().request()));
  const Checkpoints checkpoints(*store, entry.run(), plan);
  absl::Status status = checkpoints.Create();
  if (status.ok()) {
    status = context.job_store.Create(entry, plan, code);
    if (status.ok() || Is(status, kCommitUnknown)) return status;
  }
  checkpoints.Remove().IgnoreError();
  return status;
}

}  // namespace

absl::StatusOr<stored::JobEntry> LaunchJob(const JobContext& context, const Registry& registry,
                                           const v1::StartJobRequest& request,
                                           const Cancellation& cancellation) {
  RETURN_IF_ERROR(CheckJobRequest(request));
  const bool repeatable = !request.request_id().empty();
  const std::string id =
      repeatable ? NameFrom(HashKey(Value::String(request.request_id()))) : RandomName();
  if (repeatable) {
    absl::StatusOr<stored::JobEntry> first = FindRepeated(context.job_store, id, request);
    if (!Is(first.status(), kJobNotFound)) return first;
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> live, context.job_store.LiveIds());
  if (live.size() >= kMaxLiveJobs) {
    return Error(kTooManyJobs, "{} jobs are running or paused, which is the limit", live.size());
  }

  ASSIGN_OR_RETURN(const Namespace space, context.namespaces.Find(request.namespace_()));
  ASSIGN_OR_RETURN(const Store* const checkpoint_store, context.CheckpointStore(request));
  if (context.main_store.evicts() || checkpoint_store->evicts()) return StoreEvictsError("a job");
  std::vector<std::string> sets = {request.set()};
  if (request.set().empty()) {
    ASSIGN_OR_RETURN(sets, BlockingStore(*space.store).ListSets(request.namespace_()));
  }
  ASSIGN_OR_RETURN(const Definitions code, PinCode(registry, request, space, sets));
  // From the copy, as every replica will.
  const Snapshot pinned(code);
  Linker linker(pinned);
  ASSIGN_OR_RETURN(const Work work, Work::Compile(request, space, sets, pinned, linker));
  if (work.udf) {
    const BlockingEngine engine{context.engine, cancellation, work.concurrency_key};
    RETURN_IF_ERROR(engine.CheckCallable(*work.udf));
  }
  ASSIGN_OR_RETURN(const stored::JobPlan plan, PlanFor(work));

  stored::JobEntry entry;
  entry.set_run(RandomName());
  v1::Job& job = *entry.mutable_job();
  job.set_id(id);
  job.set_state(v1::JOB_STATE_RUNNING);
  *job.mutable_request() = request;
  job.set_version(work.udf ? work.udf->version() : 0);
  job.set_rate_limit(request.rate_limit());
  WriteTime(NowMillis(), *job.mutable_create_time());

  RETURN_IF_ERROR(cancellation.status());
  const absl::Status status = StoreJob(context, entry, plan, code);
  if (Is(status, kConflict)) return FindRepeated(context.job_store, id, request);
  RETURN_IF_ERROR(status);
  return entry;
}

}  // namespace perigee
