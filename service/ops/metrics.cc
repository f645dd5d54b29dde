#include "service/ops/metrics.h"

#include <absl/strings/ascii.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <future>

#include "base/mutex.h"
#include "runtime/lua/lua_budget.h"
#include "runtime/lua/usage.h"
#include "service/jobs/jobs.h"
#include "service/ops/watched_files.h"

namespace perigee {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;
using prometheus::MetricType;

Labels With(Labels labels, std::string name, std::string value) {
  labels.push_back({std::move(name), std::move(value)});
  return labels;
}

// The answer to one scrape.
class Scrape {
 public:
  template <typename Number>
  void Counter(const std::string& name, const char* help, const Number& value, Labels labels = {}) {
    Add(name, help, MetricType::Counter, std::move(labels)).counter.value =
        static_cast<double>(value);
  }
  template <typename Number>
  void Gauge(const std::string& name, const char* help, const Number& value, Labels labels = {}) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = static_cast<double>(value);
  }

  // `noun`_total by code, and `noun`_seconds once there has been one.
  void Metered(const std::string& noun, const Meter& meter, const Labels& labels) {
    using enum absl::StatusCode;
    for (size_t i = 0; i < Meter::kCodes; ++i) {
      const auto code = static_cast<absl::StatusCode>(i);
      // rate() misses the step with which a series starts, so those that alert are always there.
      if (meter.codes[i] == 0 && code != kOk && code != kUnknown && code != kDataLoss) continue;
      Counter(noun + "s_total", "Those that have ended, by status code.", meter.codes[i],
              With(labels, "code", absl::StatusCodeToString(code)));
    }
    prometheus::ClientMetric::Histogram histogram;
    histogram.sample_sum = static_cast<double>(meter.nanos) / 1e9;
    for (size_t i = 0; i < Meter::kBuckets; ++i) {
      histogram.sample_count += meter.buckets[i];
      const double end = static_cast<double>(Meter::kFirstBucketNanos << i) / 1e9;
      histogram.bucket.push_back(
          {histogram.sample_count, i + 1 < Meter::kBuckets ? end : INFINITY});
    }
    if (histogram.sample_count == 0) return;
    Add(noun + "_seconds", "How long each took.", MetricType::Histogram, labels).histogram =
        std::move(histogram);
  }

  std::vector<prometheus::MetricFamily> Take() {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (auto& [name, family] : families_) all.push_back(std::move(family));
    return all;
  }

 private:
  prometheus::ClientMetric& Add(const std::string& name, const char* help, MetricType type,
                                Labels labels) {
    auto& family = families_[name];
    if (family.name.empty()) family = {name, help, type, {}};
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }

  std::map<std::string, prometheus::MetricFamily> families_;
};

void ScrapeRequests(const MetricSources& sources, Scrape& out) {
  for (const auto& [method, meter] : sources.methods) {
    out.Metered("perigee_rpc", meter, {{"method", method}});
  }
  const Admission& admission = sources.admissions.calls;
  out.Gauge("perigee_calls_in_flight", "Requests held.", admission.held().calls);
  out.Gauge("perigee_calls_limit", "--max-calls.", admission.limit().calls);
  out.Gauge("perigee_request_bytes", "The size of the requests held.", admission.held().bytes);
  out.Gauge("perigee_request_limit_bytes", "--request-memory.", admission.limit().bytes);
}

void ScrapeFunctions(Scrape& out) {
  for (const lua::Usage* usage : lua::Usage::All()) {
    const Labels labels = {{"function", usage->name}};
    out.Counter("perigee_function_calls_total", "Runs of a Lua function.", usage->calls, labels);
    out.Counter("perigee_function_errors_total", "Those that failed.", usage->errors, labels);
    out.Counter("perigee_function_seconds_total", "Their time.",
                static_cast<double>(usage->nanos) / 1e9, labels);
    out.Gauge("perigee_function_peak_memory_bytes", "The most that one of its states has held.",
              usage->peak_bytes, labels);
  }
  out.Gauge("perigee_lua_memory_bytes", "Held by all Lua states.", lua::LuaBudget::taken());
  out.Gauge("perigee_lua_memory_limit_bytes", "--lua-memory.", lua::LuaBudget::total());
}

void ScrapeStores(const AllStoreMeters& stores, Scrape& out) {
  for (const auto& [name, meters] : stores) {
    const Labels labels = {{"store", name}};
    out.Metered("perigee_store_operation", meters.read, With(labels, "operation", "read"));
    out.Metered("perigee_store_operation", meters.commit, With(labels, "operation", "commit"));
    out.Metered("perigee_store_operation", meters.scan, With(labels, "operation", "scan"));
    out.Counter("perigee_store_writes_total", "Records written.", meters.writes, labels);
    out.Counter("perigee_store_conflicts_total", "Writes that found their record changed.",
                meters.conflicts, labels);
  }
}

void ScrapeJob(const v1::Job& job, Scrape& out) {
  const Labels labels = {{"job_id", job.id()}};
  const v1::JobCounts& counts = job.counts();
  for (const auto& [outcome, count] :
       {std::pair("filtered", counts.filtered()), std::pair("written", counts.written()),
        std::pair("unchanged", counts.unchanged()), std::pair("failed", counts.failed())}) {
    out.Counter("perigee_job_records_total", "Records that an unfinished job has processed.", count,
                With(labels, "outcome", outcome));
  }
  out.Gauge("perigee_job_progress_ratio", "An estimate.", job.percent() / 100, labels);
  out.Gauge("perigee_job_held_up", "1 while an error keeps it from going on.", job.has_error(),
            labels);
}

using JobList = absl::StatusOr<std::vector<v1::Job>>;

// Lists the jobs on a thread of its own, so that a store that hangs does not hide every metric.
// Thread-safe.
class JobLister {
 public:
  explicit JobLister(Jobs& jobs) : jobs_(jobs) {}

  // If the store is slow, it is the list before.
  JobList List() {
    constexpr std::chrono::seconds kPatience{2};
    const MutexLock lock(mutex_);
    TakeListing({});
    if (!listing_.valid()) {
      listing_ = std::async(std::launch::async, [this] { return jobs_.List(); });
      TakeListing(kPatience);
    }
    return last_;
  }

 private:
  void TakeListing(std::chrono::seconds patience) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (listing_.valid() && listing_.wait_for(patience) == std::future_status::ready) {
      last_ = listing_.get();
    }
  }

  Jobs& jobs_;
  Mutex mutex_;
  JobList last_ ABSL_GUARDED_BY(mutex_);
  std::future<JobList> listing_ ABSL_GUARDED_BY(mutex_);
};

void ScrapeJobs(const JobList& all, Scrape& out) {
  constexpr int kMaxLabelledJobs = 100;
  if (!all.ok()) return;
  std::map<int, int> in_state;
  int labelled = 0;
  for (const v1::Job& job : *all) {
    ++in_state[job.state()];
    if (!job.has_end_time() && ++labelled <= kMaxLabelledJobs) ScrapeJob(job, out);
  }
  for (int state = v1::JOB_STATE_RUNNING; state <= v1::JobState_MAX; ++state) {
    const std::string name = v1::JobState_Name(state).substr(std::string_view("JOB_STATE_").size());
    out.Gauge("perigee_jobs", "The store's jobs. Every replica gives the same.", in_state[state],
              {{"state", absl::AsciiStrToLower(name)}});
  }
}

void ScrapeProcess(Scrape& out) {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  out.Gauge("process_resident_memory_bytes", "Resident memory.", pages * getpagesize());
  out.Gauge("perigee_work_memory_bytes", "Held by requests, records, replies and functions.",
            MemoryBudget::taken());
  out.Gauge("perigee_work_memory_limit_bytes", "Their share of --memory.", MemoryBudget::total());
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  out.Counter("process_cpu_seconds_total", "User and system time.",
              absl::ToDoubleSeconds(absl::DurationFromTimeval(used.ru_utime) +
                                    absl::DurationFromTimeval(used.ru_stime)));
}

class ServerMetrics final : public Metrics {
 public:
  explicit ServerMetrics(const MetricSources& sources) : sources_(sources) {}

  std::string Collect() override {
    Scrape out;
    out.Gauge("perigee_store_up", "1 while the main store answers.", sources_.health.store_up);
    out.Gauge("perigee_broken_credential_files", "Auth or TLS files that could not be reloaded.",
              WatchedFiles::broken());
    out.Counter("perigee_shed_total", "Requests refused for overload.",
                sources_.admissions.calls.shed() + sources_.admissions.control.shed(),
                {{"bound", "server"}});
    out.Counter("perigee_shed_total", "", sources_.limiter.shed(), {{"bound", "module"}});
    out.Counter("perigee_shed_total", "",
                sources_.admissions.streams.shed() + sources_.admissions.public_streams.shed(),
                {{"bound", "streams"}});
    out.Counter("perigee_shed_total", "", sources_.admissions.refused_connections,
                {{"bound", "connections"}});
    out.Gauge("perigee_calls_waiting", "Batches that wait for their module's turn.",
              sources_.limiter.waiting());
    ScrapeRequests(sources_, out);
    ScrapeFunctions(out);
    ScrapeStores(sources_.stores, out);
    if (sources_.health.store_up) ScrapeJobs(job_lister_.List(), out);
    ScrapeProcess(out);
    return prometheus::TextSerializer().Serialize(out.Take());
  }

 private:
  const MetricSources sources_;
  JobLister job_lister_{sources_.jobs};
};

}  // namespace

std::unique_ptr<Metrics> Metrics::Of(const MetricSources& sources) {
  return std::make_unique<ServerMetrics>(sources);
}

}  // namespace perigee
