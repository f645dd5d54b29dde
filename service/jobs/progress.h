// Counting what a job does, and judging from that how far it has come.
#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "service/engine/batch.h"
#include "service/jobs/entries.h"

namespace perigee {

inline constexpr int kMaxJobFailuresShown = 20;
inline constexpr int kMaxJobSamples = 10;

// How many more of each the job has room for.
struct Allowance {
  uint64_t failures = 0;
  int failures_shown = 0;
  int samples = 0;
};

// Adds outcomes to a checkpoint.
class Tally {
 public:
  Tally(stored::Checkpoint& checkpoint, const std::string& set, const Allowance& allowance)
      : checkpoint_(checkpoint),
        counts_(*checkpoint.mutable_counts()),
        set_(set),
        left_(allowance) {}

  void Filtered() { counts_.set_filtered(counts_.filtered() + 1); }
  void Unchanged() { counts_.set_unchanged(counts_.unchanged() + 1); }
  void Written(const Record& after) {
    counts_.set_written(counts_.written() + 1);
    if (!after) counts_.set_deleted(counts_.deleted() + 1);
  }
  // The write of the pass's present item, in a dry run.
  void Previewed(const Pass& pass, v1::Format format);
  void Failed(ValueView key, const absl::Status& status);

  bool over_budget() const { return failed_ > left_.failures; }

 private:
  stored::Checkpoint& checkpoint_;
  v1::JobCounts& counts_;
  const std::string& set_;
  Allowance left_;
  uint64_t failed_ = 0;
};

// The latest that one replica knows of a job's checkpoints.
class Progress {
 public:
  Progress(const v1::StartJobRequest& request, size_t lanes);

  // Ignores a checkpoint that is older than the one it has.
  void Note(size_t lane, const stored::Checkpoint& checkpoint);
  // Takes a checkpoint that is known to be current, whatever it had before.
  void Correct(size_t lane, const stored::Checkpoint& checkpoint);
  // Call it regularly, for the rate.
  void NoteTime();
  void ForgetRate() { history_.clear(); }

  const std::vector<stored::Checkpoint>& lanes() const { return lanes_; }
  bool complete() const { return lanes_done_ == lanes_.size(); }
  bool over_budget() const { return failed_ > max_failures_; }
  uint64_t max_failures() const { return max_failures_; }
  Allowance allowance() const;

  // Fills in the counts, the estimates, the failures and the samples.
  void Describe(v1::Job& job) const;

 private:
  struct Moment {
    std::chrono::steady_clock::time_point time;
    uint64_t scanned;
  };

  // How many records the job will have scanned in the end; 0 if that cannot be told yet.
  double ExpectedRecords() const;

  const uint64_t max_failures_;
  std::vector<stored::Checkpoint> lanes_;
  size_t lanes_done_ = 0;
  uint64_t scanned_ = 0;
  uint64_t failed_ = 0;
  int failures_shown_ = 0;
  int samples_ = 0;
  std::deque<Moment> history_;
};

}  // namespace perigee
