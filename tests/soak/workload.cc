#include "tests/soak/workload.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "perigee/v1/executor.pb.h"
#include "perigee/v1/modules.pb.h"
#include "perigee/v1/records.pb.h"
#include "service/wire/wire.h"
#include "tests/jobs/sets.h"
#include "tests/soak/settings.h"
#include "tests/support/eventually.h"

namespace perigee::soak {
namespace {

using namespace std::chrono_literals;

constexpr int kCallers = 6;
constexpr int kCounters = 64;
constexpr int kHotCounters = 3;  // They get half of the calls.
constexpr int kRegistersEach = 3;

// A counter is in `n`, `copy` and the ends of `text`, and jobs count in `swept`.
constexpr char kSoakModule[] = R"(
function add(rec, raises)
  local n = (rec.n or 0) + 1
  rec.n = n
  if aerospike:exists(rec) then aerospike:update(rec) else aerospike:create(rec) end
  if raises then error("halfway") end
  rec.copy = n
  rec.text = n .. string.rep(" ", 2000) .. n
  aerospike:update(rec)
  return n
end
function sweep(rec) rec.swept = (rec.swept or 0) + 1; aerospike:update(rec) end
)";

bool PolicyRetries(const absl::Status& status) {
  using enum absl::StatusCode;
  const absl::StatusCode code = status.code();
  return code == kUnavailable || code == kUnknown || code == kCancelled ||
         (code == kDeadlineExceeded && ReasonOf(status) != "TIME_LIMIT") ||
         ReasonOf(status) == "OVERLOADED";
}

// The failure of any record in a batch that the policy retries.
template <typename Response>
absl::Status PassingFailureIn(const Response& response) {
  if constexpr (requires { response.results(); }) {
    for (const auto& result : response.results()) {
      if (!result.has_error()) continue;
      if (absl::Status status = FromWire(result.error()); PolicyRetries(status)) return status;
    }
  }
  return absl::OkStatus();
}

template <typename Request>
Request InSet(const std::string& set) {
  Request request;
  request.set_namespace_("test");
  request.set_set(set);
  return request;
}

std::string NameOf(const std::string& set, int64_t key) { return fmt::format("{}/{}", set, key); }

template <typename Texts>
std::string FirstOf(const Texts& texts) {
  const auto end = texts.begin() + std::min<ptrdiff_t>(std::ssize(texts), 20);
  return fmt::format("{}", fmt::join(texts.begin(), end, "\n"));
}

}  // namespace

// One client. It adds what it has recorded to the workload's outcome when it is destroyed.
class Workload::Caller {
 public:
  Caller(Workload& workload, int number)
      : workload_(workload), number_(number), random_(workload.seed_ * 1000 + number) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  ~Caller() {
    const std::lock_guard lock(workload_.mutex_);
    Outcome& all = workload_.outcome_;
    std::ranges::move(own_.history, std::back_inserter(all.history));
    std::ranges::move(own_.failures, std::back_inserter(all.failures));
    for (const auto& [cause, count] : own_.retries) all.retries[cause] += count;
    all.jobs += own_.jobs;
  }

  // Every counter exists from here on, so each job must reach them all.
  void Prepare() {
    v1::RegisterRequest module;
    module.set_name("soak");
    module.set_source(kSoakModule);
    Expect(Send<v1::Module>("Modules.Register", module).status());
    Increment(Range(kCounters));
  }

  void MakeAnyCall() {
    const int choice = Below(100);
    if (choice < 30) return Increment();
    if (choice < 40) return Increment(SomeCounters());
    if (choice < 45) return RaiseHalfway();
    if (choice < 60) return Put();
    if (choice < 65) return Delete();
    if (choice < 80) return Read("counters", SomeCounters());
    Read("registers", {Below(kCallers * kRegistersEach), Below(kCallers * kRegistersEach)});
  }

  // Whether it could be followed to its end.
  bool RunJob() {
    auto request = InSet<v1::StartJobRequest>("counters");
    request.set_function("soak.sweep");
    request.set_rate_limit(2 * kCounters);
    request.set_request_id(NewId());
    absl::StatusOr<v1::Job> job = Send<v1::Job>("Jobs.Start", request);
    const int64_t start = start_;
    while (job.ok() && !job->has_end_time()) {
      std::this_thread::sleep_for(100ms);
      v1::GetJobRequest get;
      get.set_id(job->id());
      job = Send<v1::Job>("Jobs.Get", get);
    }
    start_ = start;
    const bool made = Expect(job.status());
    for (int key = 0; key < kCounters; ++key) Note(Event::Kind::kIncrement, "swept", key, made);
    if (made && Summary(*job) != fmt::format("SUCCEEDED scanned {0} written {0}", kCounters)) {
      own_.failures.push_back("a job: " + job->ShortDebugString());
    }
    ++own_.jobs;
    return made;
  }

  void ReadAll() {
    Read("counters", Range(kCounters));
    Read("registers", Range(kCallers * kRegistersEach));
  }

 private:
  using Keys = std::vector<int>;

  template <typename Response>
  absl::StatusOr<Response> Send(std::string_view method, const google::protobuf::Message& request) {
    constexpr auto kPatience = 3min;
    start_ = Now();
    const auto give_up = std::chrono::steady_clock::now() + kPatience;
    // The deadline grows, since the machine may be too busy for the first.
    for (auto pause = 25ms, deadline = kFirstDeadline;; pause = std::min(2 * pause, 1000ms)) {
      const Client client = workload_.replicas_.client(chance_());
      absl::StatusOr<Response> response = client.Call<Response>(method, request, deadline);
      absl::Status status = response.ok() ? PassingFailureIn(*response) : response.status();
      if (!PolicyRetries(status) || std::chrono::steady_clock::now() > give_up) {
        ++workload_.calls_;
        return response;
      }
      const std::string reason = ReasonOf(status);
      ++own_.retries[reason.empty() ? absl::StatusCodeToString(status.code()) : reason];
      if (absl::IsDeadlineExceeded(status)) deadline *= 2;
      std::this_thread::sleep_for(std::chrono::milliseconds(chance_() % pause.count()));
    }
  }

  void Increment() {
    const int key = AnyCounter();
    const auto reply = Send<v1::ApplyResult>("Executor.Apply", AddRequest(key));
    const bool made = Expect(reply.status());
    Event& event = Note(Event::Kind::kIncrement, "counters", key, made);
    if (made) event.value = reply->result().int_();
  }

  void Increment(const Keys& keys) {
    auto request = InSet<v1::BatchApplyRequest>("counters");
    request.set_function("soak.add");
    request.mutable_options()->set_idempotency_key(NewIdempotencyKey());
    for (const int key : keys) request.add_keys()->set_int_(key);
    const auto reply = Send<v1::BatchApplyResponse>("Executor.BatchApply", request);
    for (int i = 0; i < request.keys_size(); ++i) {
      const bool made = Expect(reply.ok() ? StatusOfResult(reply->results(i)) : reply.status());
      Event& event = Note(Event::Kind::kIncrement, "counters", keys[i], made);
      if (made) event.value = reply->results(i).result().int_();
    }
  }

  // It is in no history, since it must leave no trace.
  void RaiseHalfway() {
    v1::ApplyRequest request = AddRequest(AnyCounter());
    request.add_args()->set_bool_(true);
    const absl::Status status = Send<v1::ApplyResult>("Executor.Apply", request).status();
    if (ReasonOf(status) != "UDF_RAISED") own_.failures.push_back("raising: " + Describe(status));
  }

  void Put() {
    const int key = OwnRegister();
    const int64_t value = ++last_put_;
    const std::string first = fmt::format(R"("n":{})", value);
    const std::string rest = fmt::format(R"("copy":{0},"text":"{0}{1:2000}{0}")", value, "");
    if (workload_.plant_ == Plant::kBinsPutOneByOne) PutBins(key, value, first);
    PutBins(key, value, first + "," + rest);
  }

  void PutBins(int key, int64_t value, const std::string& members) {
    auto request = InSet<v1::PutRequest>("registers");
    request.set_idempotency_key(NewIdempotencyKey());
    request.mutable_record()->mutable_key()->set_int_(key);
    request.mutable_record()->set_json("{" + members + "}");
    const auto reply = Send<v1::RecordResult>("Records.Put", request);
    Event& event = Note(Event::Kind::kPut, "registers", key, Expect(reply.status()));
    event.value = value;
    if (reply.ok()) event.generation = reply->record().generation();
  }

  void Delete() {
    const int key = OwnRegister();
    auto request = InSet<v1::DeleteRequest>("registers");
    request.set_idempotency_key(NewIdempotencyKey());
    request.mutable_key()->set_int_(key);
    const absl::Status status = Send<v1::RecordResult>("Records.Delete", request).status();
    Note(Event::Kind::kDelete, "registers", key, IsAbsent(status) || Expect(status)).existed =
        status.ok();
  }

  void Read(const std::string& set, const Keys& keys) {
    auto request = InSet<v1::BatchGetRequest>(set);
    for (const int key : keys) request.add_keys()->set_int_(key);
    const auto reply = Send<v1::RecordResults>("Records.BatchGet", request);
    if (!Expect(reply.status())) return;
    for (int i = 0; i < request.keys_size(); ++i) {
      const absl::Status status = StatusOfResult(reply->results(i));
      if (IsAbsent(status) || Expect(status)) NoteRead(set, keys[i], reply->results(i).record());
    }
  }

  void NoteRead(const std::string& set, int key, const v1::Record& record) {
    const auto bin = [&](const std::string& name) -> const v1::Value& {
      const auto found = record.bins().find(name);
      return found != record.bins().end() ? found->second : v1::Value::default_instance();
    };
    const std::string text = "0" + bin("text").string();
    Event& event = Note(Event::Kind::kRead, set, key, true);
    event.value = bin("n").int_();
    event.copies = {bin("copy").int_(), std::stoll(text),
                    std::stoll(text.substr(text.rfind(' ') + 1))};
    if (set != "counters") return;
    event.copies.push_back(record.generation() - bin("swept").int_());
    Note(Event::Kind::kRead, "swept", key, true).value = bin("swept").int_();
  }

  // Of the call that has just ended.
  Event& Note(Event::Kind kind, const std::string& set, int key, bool answered) {
    own_.history.push_back({kind, NameOf(set, key), start_, answered ? Now() : Event::kNever});
    return own_.history.back();
  }

  bool Expect(const absl::Status& status) {
    if (!status.ok()) own_.failures.push_back(Describe(status));
    return status.ok();
  }

  template <typename Result>
  static absl::Status StatusOfResult(const Result& result) {
    return result.has_error() ? FromWire(result.error()) : absl::OkStatus();
  }
  static bool IsAbsent(const absl::Status& status) {
    return ReasonOf(status) == "RECORD_NOT_FOUND";
  }

  v1::ApplyRequest AddRequest(int key) {
    auto request = InSet<v1::ApplyRequest>("counters");
    request.set_function("soak.add");
    request.mutable_key()->set_int_(key);
    request.mutable_options()->set_idempotency_key(NewIdempotencyKey());
    return request;
  }

  std::string NewId() { return fmt::format("{}/{}", number_, ++last_id_); }
  std::string NewIdempotencyKey() {
    return workload_.plant_ == Plant::kNoIdempotencyKeys ? "" : NewId();
  }

  int Below(int bound) { return static_cast<int>(random_() % bound); }
  int AnyCounter() { return Below(Below(2) == 0 ? kHotCounters : kCounters); }
  int OwnRegister() { return number_ * kRegistersEach + Below(kRegistersEach); }
  // Some come twice.
  Keys SomeCounters() {
    Keys keys(1 + Below(12));
    std::ranges::generate(keys, [&] { return AnyCounter(); });
    return keys;
  }
  static Keys Range(int count) {
    Keys keys(count);
    std::iota(keys.begin(), keys.end(), 0);
    return keys;
  }

  Workload& workload_;
  const int number_;
  std::mt19937_64 random_;             // For the calls, which the seed alone decides.
  std::mt19937_64 chance_{random_()};  // For where and when they are sent.
  int64_t start_ = 0;
  int64_t last_id_ = 0;
  int64_t last_put_ = 0;
  Outcome own_;
};

Workload::Workload(Replicas& replicas, uint64_t seed, Plant plant)
    : replicas_(replicas), seed_(seed), plant_(plant) {
  Caller(*this, kCallers).Prepare();
  threads_.reserve(kCallers + 1);
  for (int number = 0; number < kCallers; ++number) {
    threads_.emplace_back([this, number](const std::stop_token& stop) {
      for (Caller caller(*this, number); !stop.stop_requested(); std::this_thread::sleep_for(5ms)) {
        caller.MakeAnyCall();
      }
    });
  }
  threads_.emplace_back([this](const std::stop_token& stop) {
    Caller caller(*this, kCallers + 1);
    while (!stop.stop_requested() && caller.RunJob()) continue;
  });
}

void Workload::Await(int64_t calls) const {
  const int64_t goal = calls_ + calls;
  if (!Eventually([&] { return calls_ >= goal; })) throw std::runtime_error("no call ends");
}

Workload::Outcome Workload::Stop() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  Caller(*this, kCallers).ReadAll();
  return std::move(outcome_);
}

void ExpectNoHarm(const Workload& workload, const Workload::Outcome& outcome) {
  const std::vector<std::string> findings = Check(outcome.history);
  fmt::print("seed {}: {} calls, {} jobs, {} events; {} failed, {} findings\nretries: {}\n", Seed(),
             workload.calls(), outcome.jobs, outcome.history.size(), outcome.failures.size(),
             findings.size(), outcome.retries);
  EXPECT_EQ(FirstOf(outcome.failures), "");
  EXPECT_EQ(FirstOf(findings), "");
}

}  // namespace perigee::soak
