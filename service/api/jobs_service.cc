#include <google/protobuf/util/message_differencer.h>

#include <map>

#include "service/api/paging.h"
#include "service/api/services.h"
#include "service/jobs/jobs.h"

namespace perigee {
namespace {

absl::Status CheckJobScope(Backend& backend, const Call& call, const std::string& id) {
  if (!call.limited()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Job job, backend.jobs.Get(id));
  return call.CheckScope(job);
}

absl::Status StartJob(Backend& backend, Call& call, const v1::StartJobRequest& request,
                      v1::Job& response) {
  ASSIGN_OR_RETURN(response, backend.jobs.Start(request, call.cancellation()));
  return call.CheckScope(response);  // A request_id may be that of somebody else's job.
}

template <typename Request, absl::StatusOr<v1::Job> (Jobs::*operation)(const std::string&)>
absl::Status OnJob(Backend& backend, Call& call, const Request& request, v1::Job& response) {
  RETURN_IF_ERROR(CheckJobScope(backend, call, request.id()));
  ASSIGN_OR_RETURN(response, (backend.jobs.*operation)(request.id()));
  return absl::OkStatus();
}

absl::Status SetJobRateLimit(Backend& backend, Call& call, const v1::SetRateLimitRequest& request,
                             v1::Job& response) {
  RETURN_IF_ERROR(CheckJobScope(backend, call, request.id()));
  ASSIGN_OR_RETURN(response, backend.jobs.SetRateLimit(request.id(), request.rate_limit()));
  return absl::OkStatus();
}

absl::Status ListJobs(Backend& backend, Call& call, const v1::ListJobsRequest& request,
                      v1::ListJobsResponse& response) {
  constexpr size_t kFullPageBytes = size_t{2} << 20;
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token()));
  ASSIGN_OR_RETURN(std::vector<v1::Job> jobs, backend.jobs.List());
  std::map<std::string, v1::Job*, std::greater<>> newest_first;
  for (v1::Job& job : jobs) {
    if (!call.CheckScope(job).ok()) continue;
    const auto& time = job.create_time();
    newest_first[fmt::format("{:012}{:09}{}", time.seconds(), time.nanos(), job.id())] = &job;
  }
  auto next = page.first.empty() ? newest_first.begin() : newest_first.lower_bound(page.first);
  for (size_t count = 0, bytes = 0;
       next != newest_first.end() && count < page.size && bytes < kFullPageBytes; ++next, ++count) {
    bytes += next->second->ByteSizeLong();
    *response.add_jobs() = std::move(*next->second);
  }
  if (next != newest_first.end()) response.set_next_page_token(PageToken(next->first));
  return absl::OkStatus();
}

// Looks at the job only when the client has taken the last reply, so nothing piles up for it.
class JobWatch {
 public:
  JobWatch(Backend& backend, Call& call, const std::string& id)
      : backend_(backend), call_(call), id_(id) {}

  // From the store.
  void Fetch() {
    call_.Block([this] {
      const absl::StatusOr<v1::Job> job = backend_.jobs.Get(id_);
      job.ok() ? Show(*job) : call_.Finish(job.status());
    });
  }

 private:
  // The longer a job has not changed, the less often it is looked at, so that idle watches are
  // cheap.
  static constexpr std::chrono::milliseconds kShortestPause{100};
  static constexpr std::chrono::milliseconds kLongestPause{1000};
  // Proxies end a stream that is quiet for long: nginx by default after 60 s.
  static constexpr std::chrono::seconds kLongestSilence{15};

  void Look() {
    if (const absl::Status status = call_.CheckMayGoOn(); !status.ok()) return call_.Finish(status);
    if (call_.cancellation().requested()) return call_.Finish(call_.cancellation().status());
    const std::optional<v1::Job> job = backend_.jobs.Peek(id_);
    job ? Show(*job) : Fetch();
  }

  void Show(const v1::Job& job) {
    if (const absl::Status reach = call_.CheckScope(job); !reach.ok()) return call_.Finish(reach);
    const auto later = [this] { call_.After(pause_, [this] { Look(); }); };
    // Not as bytes, in which maps have no order.
    const bool unchanged = google::protobuf::util::MessageDifferencer::Equals(job, sent_);
    const auto now = std::chrono::steady_clock::now();
    pause_ = unchanged ? std::min(pause_ + pause_ / 8, kLongestPause) : kShortestPause;
    if (unchanged && now < sent_at_ + kLongestSilence) return later();
    sent_at_ = now;
    sent_ = job;
    call_.Send(sent_, [this, later](bool ok) {
      !ok || sent_.has_end_time() ? call_.Finish(absl::OkStatus()) : later();
    });
  }

  Backend& backend_;
  Call& call_;
  const std::string& id_;
  std::chrono::milliseconds pause_ = kShortestPause;
  v1::Job sent_;
  std::chrono::steady_clock::time_point sent_at_;
};

absl::Status WatchJob(Backend& backend, Call& call, const v1::WatchJobRequest& request,
                      v1::Job& /*response*/) {
  call.New<JobWatch>(backend, call, request.id()).Fetch();
  return absl::OkStatus();
}

}  // namespace

void AddJobsService(Backend& backend, Router& router) {
  router.AddBlocking("Jobs.Start", backend, StartJob);
  router.AddBlocking("Jobs.Get", backend, OnJob<v1::GetJobRequest, &Jobs::Get>);
  router.AddBlocking("Jobs.List", backend, ListJobs);
  router.Add("Jobs.Watch", backend, WatchJob);
  router.AddBlocking("Jobs.Pause", backend, OnJob<v1::PauseJobRequest, &Jobs::Pause>);
  router.AddBlocking("Jobs.Resume", backend, OnJob<v1::ResumeJobRequest, &Jobs::Resume>);
  router.AddBlocking("Jobs.Cancel", backend, OnJob<v1::CancelJobRequest, &Jobs::Cancel>);
  router.AddBlocking("Jobs.SetRateLimit", backend, SetJobRateLimit);
}

}  // namespace perigee
