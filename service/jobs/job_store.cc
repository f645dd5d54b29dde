#include "service/jobs/job_store.h"

#include <algorithm>

#include "base/text.h"
#include "record/value_writer.h"

namespace perigee {
namespace {

constexpr uint32_t kJobsPartition = 1;

const SetName kJobsSet{std::string(kSystemNamespace), "jobs"};
const SetName kLiveJobsSet{std::string(kSystemNamespace), "jobs-live"};
const SetName kJobPlansSet{std::string(kSystemNamespace), "job-plans"};
const SetName kJobCodeSet{std::string(kSystemNamespace), "job-code"};
const SetName kJobPaceSet{std::string(kSystemNamespace), "job-pace"};

Value JobKey(std::string_view name) { return SideKey(kJobsPartition, name); }

Value CodeKey(std::string_view run, size_t index) {
  return JobKey(fmt::format("{}/{}", run, index));
}

absl::Status JobNotFound(std::string_view id) {
  return Error(kJobNotFound, "there is no job {}", Quote(id));
}

Record CopyOf(const Definition& definition, ValueView key) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("body");
  bins.Append(definition.body);
  bins.String("created");
  bins.Int(definition.created);
  bins.String("kind");
  bins.String(definition.kind);
  bins.String("name");
  bins.String(definition.name);
  bins.String("version");
  bins.Int(definition.version);
  bins.EndSortedMap();
  return NextRecord({}, key, bins.view().as_map(), 0, NowMillis());
}

DefinitionPtr DefinitionIn(const MapView& bins) {
  return std::make_shared<const Definition>(
      Definition{std::string(bins["kind"].as_string()), std::string(bins["name"].as_string()),
                 static_cast<uint32_t>(bins["version"].as_int()), bins["created"].as_int(),
                 Value(bins["body"])});
}

}  // namespace

absl::Status JobStore::Create(const stored::JobEntry& entry, stored::JobPlan plan,
                              const Definitions& code) const {
  const Value key = JobKey(entry.job().id());
  std::vector<Write> writes = {{&kJobsSet, {}, NextEntry({}, key, entry)},
                               {&kLiveJobsSet, {}, NextEntry({}, key, stored::JobEntry())}};
  if (stored::JobEntry again; !ParseEntry(writes[0].after, again).ok()) {
    return Error(kLimitExceeded, "the request is nested too deeply: send args_json");
  }
  for (const DefinitionPtr& definition : code.All()) {
    writes.push_back(
        {&kJobCodeSet, {}, CopyOf(*definition, CodeKey(entry.run(), plan.definitions()))});
    plan.set_definitions(plan.definitions() + 1);
  }
  writes.push_back({&kJobPlansSet, {}, NextEntry({}, JobKey(entry.run()), plan)});
  RETURN_IF_ERROR(WithContext(CheckBins(writes.back().after.bins()), "the job's list of sets"));
  return store_.CommitTogether(writes);
}

absl::StatusOr<Record> JobStore::ReadEntry(const std::string& id, stored::JobEntry& entry) const {
  if (!CheckName("job", id).ok()) return JobNotFound(id);
  ASSIGN_OR_RETURN(Record record, store_.Read(kJobsSet, JobKey(id)));
  if (!record) return JobNotFound(id);
  RETURN_IF_ERROR(ParseEntry(record, entry));
  return record;
}

absl::StatusOr<stored::JobEntry> JobStore::Read(const std::string& id) const {
  stored::JobEntry entry;
  RETURN_IF_ERROR(ReadEntry(id, entry).status());
  return entry;
}

absl::StatusOr<stored::JobEntry> JobStore::ReadDurable(const std::string& id) const {
  return Change(id, [](stored::JobEntry&) { return false; });
}

absl::StatusOr<std::vector<std::string>> JobStore::LiveIds() const {
  ASSIGN_OR_RETURN(const auto records, store_.ScanAll(kLiveJobsSet, {kJobsPartition}));
  std::vector<std::string> ids;
  ids.reserve(records.size());
  for (const Record& record : records) ids.emplace_back(record.key().as_list()[1].as_string());
  return ids;
}

absl::StatusOr<std::vector<v1::Job>> JobStore::ReadAll() const {
  constexpr size_t kPageEntries = 256;
  std::vector<v1::Job> jobs;
  stored::JobEntry entry;
  for (ScanPage page; !page.last;) {
    ASSIGN_OR_RETURN(page, store_.Scan(kJobsSet, {kJobsPartition}, page.cursor, kPageEntries));
    for (const Record& record : page.records) {
      RETURN_IF_ERROR(ParseEntry(record, entry));
      entry.mutable_job()->clear_failures();
      entry.mutable_job()->clear_samples();
      jobs.push_back(entry.job());
    }
  }
  return jobs;
}

absl::StatusOr<stored::JobPlan> JobStore::ReadPlan(const stored::JobEntry& entry) const {
  ASSIGN_OR_RETURN(const Record record, store_.Read(kJobPlansSet, JobKey(entry.run())));
  if (!record) return JobNotFound(entry.job().id());
  stored::JobPlan plan;
  RETURN_IF_ERROR(ParseEntry(record, plan));
  return plan;
}

absl::StatusOr<std::vector<Record>> JobStore::ReadCodeRecords(const std::string& run,
                                                              size_t count) const {
  std::vector<Value> keys(count);
  for (size_t i = 0; i < count; ++i) keys[i] = CodeKey(run, i);
  return store_.Read(kJobCodeSet, std::vector<ValueView>(keys.begin(), keys.end()));
}

absl::StatusOr<Definitions> JobStore::ReadCode(const stored::JobEntry& entry,
                                               const stored::JobPlan& plan) const {
  ASSIGN_OR_RETURN(const auto records, ReadCodeRecords(entry.run(), plan.definitions()));
  Definitions code;
  for (const Record& record : records) {
    if (!record) return JobNotFound(entry.job().id());
    code.Put(DefinitionIn(record.bins()));
  }
  return code;
}

absl::StatusOr<stored::JobEntry> JobStore::Change(
    const std::string& id, absl::FunctionRef<bool(stored::JobEntry&)> edit) const {
  while (true) {
    stored::JobEntry entry;
    ASSIGN_OR_RETURN(const Record before, ReadEntry(id, entry));
    absl::Status status;
    if (HasEnded(entry) || !edit(entry)) {
      status = store_.Confirm(kJobsSet, before);
    } else {
      entry.set_sequence(entry.sequence() + 1);
      Write write{&kJobsSet, before, NextEntry(before, before.key(), entry)};
      status = store_.Commit({&write, 1});
    }
    if (status.ok()) return entry;
    if (!Is(status, kConflict)) return status;
  }
}

absl::Status JobStore::Retire(const stored::JobEntry& entry, const stored::JobPlan& plan) const {
  const Value key = JobKey(entry.job().id());
  ASSIGN_OR_RETURN(const Record job, store_.Read(kJobsSet, key));
  ASSIGN_OR_RETURN(const Record live, store_.Read(kLiveJobsSet, key));
  ASSIGN_OR_RETURN(const auto code, ReadCodeRecords(entry.run(), plan.definitions()));
  // Last: while the plan is there, what was read before it belongs to this run.
  ASSIGN_OR_RETURN(const Record planned, store_.Read(kJobPlansSet, JobKey(entry.run())));
  if (!planned) return absl::OkStatus();

  std::vector<Write> writes = {
      {&kJobsSet, job, NextEntry(job, key, entry, entry.job().expire_time().seconds() * 1000)},
      {&kJobPlansSet, planned, {}}};
  if (live) writes.push_back({&kLiveJobsSet, live, {}});
  for (const Record& record : code) {
    if (record) writes.push_back({&kJobCodeSet, record, {}});
  }
  const absl::Status status = store_.CommitTogether(writes);
  return Is(status, kConflict) ? absl::OkStatus() : status;  // Another replica has done it.
}

absl::StatusOr<std::chrono::system_clock::time_point> JobStore::BookTime(
    const std::string& run, std::chrono::microseconds length) const {
  constexpr UnixMillis kKeptMillis = 60'000;
  const Value key = JobKey(run);
  while (true) {
    ASSIGN_OR_RETURN(const Record before, store_.Read(kJobPaceSet, key));
    stored::Pace pace;
    if (before) RETURN_IF_ERROR(ParseEntry(before, pace));
    const int64_t start = std::max(pace.next(), NowMillis() * 1000);
    pace.set_next(start + length.count());
    Write write{&kJobPaceSet, before,
                NextEntry(before, key, pace, pace.next() / 1000 + kKeptMillis)};
    absl::Status status = store_.Commit({&write, 1});
    if (status.ok()) return std::chrono::system_clock::time_point(std::chrono::microseconds(start));
    if (!Is(status, kConflict)) return status;
  }
}

}  // namespace perigee
