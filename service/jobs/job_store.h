// How jobs lie in the main store. All are side entries of one partition, to commit together:
//
//   set `jobs`        "ID"      JobEntry; expires some time after the job has ended
//   set `jobs-live`   "ID"      there until the job has ended and been tidied away
//   set `job-plans`   "RUN"     JobPlan
//   set `job-code`    "RUN/N"   a copy of a Definition
//   set `job-pace`    "RUN"     Pace; expires soon after its last use
#pragma once

#include <absl/functional/function_ref.h>

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "registry/definition.h"
#include "service/jobs/entries.h"
#include "store/blocking.h"

namespace perigee {

inline constexpr Reason kJobNotFound{absl::StatusCode::kNotFound, "JOB_NOT_FOUND"};

inline bool HasEnded(const stored::JobEntry& entry) { return entry.job().has_end_time(); }

// Thread-safe. Every operation waits for the store.
class JobStore {
 public:
  explicit JobStore(Store& store) : store_(store), shared_(store.shared()) {}

  // Whether other processes work on these jobs.
  bool shared() const { return shared_; }

  // Fails with kConflict if the id is taken.
  absl::Status Create(const stored::JobEntry& entry, stored::JobPlan plan,
                      const Definitions& code) const;

  absl::StatusOr<stored::JobEntry> Read(const std::string& id) const;
  // As Read, but gives only an entry that no failover can take back.
  absl::StatusOr<stored::JobEntry> ReadDurable(const std::string& id) const;
  absl::StatusOr<std::vector<std::string>> LiveIds() const;
  // Without their failures and samples.
  absl::StatusOr<std::vector<v1::Job>> ReadAll() const;
  // These two fail with kJobNotFound once the job has been retired.
  absl::StatusOr<stored::JobPlan> ReadPlan(const stored::JobEntry& entry) const;
  absl::StatusOr<Definitions> ReadCode(const stored::JobEntry& entry,
                                       const stored::JobPlan& plan) const;

  // Stores what `edit` makes of the entry, unless the job has ended or `edit` returns false, and
  // returns the entry as it is then, once that is durable. `edit` is called again if another change
  // gets in first.
  absl::StatusOr<stored::JobEntry> Change(const std::string& id,
                                          absl::FunctionRef<bool(stored::JobEntry&)> edit) const;

  // Of a job that has ended, removes all but the entry, and lets that expire.
  absl::Status Retire(const stored::JobEntry& entry, const stored::JobPlan& plan) const;

  // Books the next free `length` of the job's time for this process, and returns when it starts.
  absl::StatusOr<std::chrono::system_clock::time_point> BookTime(
      const std::string& run, std::chrono::microseconds length) const;

 private:
  absl::StatusOr<Record> ReadEntry(const std::string& id, stored::JobEntry& entry) const;
  absl::StatusOr<std::vector<Record>> ReadCodeRecords(const std::string& run, size_t count) const;

  const BlockingStore store_;
  const bool shared_;
};

}  // namespace perigee
