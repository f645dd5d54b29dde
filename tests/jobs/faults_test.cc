// Replicas that share a store which fails them.
#include <atomic>
#include <mutex>

#include "record/json.h"
#include "service/jobs/jobs.h"
#include "store/blocking.h"
#include "store/conditions.h"
#include "store/memory/memory_store.h"
#include "tests/jobs/sets.h"
#include "tests/support/eventually.h"

namespace perigee {
namespace {

using namespace std::chrono_literals;

class FaultyStore final : public Store {
 public:
  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    Strikes() ? done(Down()) : inner_->Read(set, keys, records, std::move(done));
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    const auto refused = std::ranges::find_if(writes, [&](const Write& write) {
      return write.set->ns == "test" && write.before && write.key() == refused_key.view();
    });
    if (refused != writes.end()) {
      refused->status = Error(kInvalidValue, "the column cannot hold it");
      FailRestOf(writes);
    } else if (Strikes()) {
      for (Write& write : writes) write.status = Strikes() ? Down() : Lost();
    } else {
      if (meddles) Meddle(writes);
      inner_->Commit(writes, [] {});
      if (Strikes()) {
        for (Write& write : writes) write.status = Lost();
      }
    }
    done();
  }

  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    Strikes() ? done(Down()) : inner_->Scan(set, split, cursor, limit, std::move(done));
  }

  // Few and uneven, as a mapped source's may be: only these partitions are filled.
  void ListSplits(const SetName& /*set*/, DoneWith<std::vector<Split>> done) override {
    done(std::vector<Split>{{3}, {4}, {5}, {200}});
  }
  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    inner_->ListSets(ns, std::move(done));
  }
  bool shared() const override { return true; }

  BlockingStore direct() const { return BlockingStore(*inner_); }

  std::atomic<int> faults_left = 0;
  std::atomic<bool> meddles = false;
  std::atomic<int> meddled = 0;
  Value refused_key;

 private:
  static absl::Status Down() { return Error(kStoreUnavailable, "down"); }
  static absl::Status Lost() { return Error(kCommitUnknown, "no answer"); }

  bool Chance(unsigned one_in) {
    const std::lock_guard lock(mutex_);
    return random_() % one_in == 0;
  }
  bool Strikes() {
    if (faults_left <= 0 || !Chance(8)) return false;
    return --faults_left >= 0;
  }

  // Another writer gets in between the read and the commit.
  void Meddle(std::span<const Write> writes) {
    for (const Write& write : writes) {
      if (write.set->ns != "test" || !write.before || !Chance(5)) continue;
      const Record& before = write.before;
      Write touch{write.set, before, NextRecord(before, before.key(), before.bins(), 0, 0)};
      if (direct().Commit({&touch, 1}).ok()) ++meddled;
    }
  }

  const std::unique_ptr<Store> inner_ = NewMemoryStore();
  std::mutex mutex_;
  std::mt19937 random_{7};
};

class FaultTest : public testing::Test {
 protected:
  struct Replica {
    Replica(FaultTest& test, std::chrono::milliseconds lease)
        : jobs(Jobs::Open(test.store_, test.namespaces_, *test.registry_, engine, {1, lease})) {}

    Engine engine{{.max_load = ServerOptions().max_load}};
    std::unique_ptr<Jobs> jobs;
  };

  FaultTest() : registry_(Must(Registry::Open(store_))) {
    EXPECT_OK(namespaces_.Add("test", {&store_}));
    const Value bins = Json(R"({"n":0})");
    for (int64_t key = 0; keys_.size() < 600; ++key) {
      const uint32_t partition = PartitionOf(Value::Int(key));
      if (partition != 200 && (partition < 3 || partition > 5)) continue;
      keys_.push_back(Value::Int(key));
      Write write{&set_, {}, NextRecord({}, keys_.back(), bins.view().as_map(), 0, 0)};
      EXPECT_OK(store_.direct().Commit({&write, 1}));
    }
  }

  static std::string Start(Replica& replica, const std::string& fields = "") {
    const auto request = MessageFrom<v1::StartJobRequest>(
        "{'namespace':'test','set':'demo','transform':{'expression':'{n: n + `1`}'}" + fields +
        "}");
    return Must(replica.jobs->Start(request, Cancellation())).id();
  }
  static v1::Job Await(Replica& replica, const std::string& id, uint64_t scanned = UINT64_MAX) {
    for (;; std::this_thread::sleep_for(10ms)) {
      const absl::StatusOr<v1::Job> job = replica.jobs->Get(id);
      if (job.ok() && (job->has_end_time() || job->counts().scanned() >= scanned)) return *job;
    }
  }
  uint64_t IncrementedOnce(const std::string& set = "demo") {
    return std::ranges::count_if(keys_, [&](const Value& key) {
      const Record record = Must(store_.direct().Read({"test", set}, key));
      return record && ToJson(record.bins().value()) == R"({"n":1})";
    });
  }
  std::vector<Record> SystemRecords(const std::string& set) {
    std::vector<Record> all;
    for (uint32_t partition = 0; partition < kPartitions; ++partition) {
      for (Record& record : Must(store_.direct().ScanAll({"$", set}, {partition}))) {
        all.push_back(std::move(record));
      }
    }
    return all;
  }

  const SetName set_{"test", "demo"};
  FaultyStore store_;
  Namespaces namespaces_;
  std::unique_ptr<Registry> registry_;
  std::vector<Value> keys_;
};

TEST_F(FaultTest, EachRecordIsProcessedOnceThroughLostCommitsConflictsAndStolenLanes) {
  for (const std::string to_set : {"copy", ""}) {
    // With so short a lease they take each other's lanes all the time.
    Replica replicas[] = {{*this, 1ms}, {*this, 1ms}, {*this, 1ms}};
    store_.faults_left = 0;
    const std::string id = Start(replicas[0], ",'rate_limit':1000,'to_set':'" + to_set + "'");
    store_.meddles = true;
    store_.faults_left = 20;
    EXPECT_EQ(Summary(Await(replicas[1], id)), "SUCCEEDED scanned 600 written 600");
    EXPECT_EQ(IncrementedOnce(to_set.empty() ? "demo" : to_set), 600);
    EXPECT_GT(store_.meddled.exchange(0), 10);
    EXPECT_LT(store_.faults_left, 10);

    EXPECT_TRUE(Eventually([&] { return SystemRecords("jobs-live").empty(); }));
    for (const char* set : {"job-checkpoints", "job-plans", "job-code"}) {
      EXPECT_EQ(SystemRecords(set).size(), 0) << set;
    }
    EXPECT_GT(SystemRecords("jobs").at(0).expires(), NowMillis());
  }
}

TEST_F(FaultTest, AWriteThatTheStoreRefusesFailsOnlyItsRecord) {
  store_.refused_key = keys_[17];
  Replica replica(*this, 10s);
  const v1::Job job = Await(replica, Start(replica));
  EXPECT_EQ(Summary(job), "FINISHED_WITH_FAILURES scanned 600 written 599 failed 1");
  EXPECT_EQ(job.failures(0).error().message(), "the column cannot hold it");
  EXPECT_EQ(IncrementedOnce(), 599);
}

TEST_F(FaultTest, ReplicasShareTheRateLimitAndObeyEachOthersPause) {
  Replica replicas[] = {{*this, 10s}, {*this, 10s}, {*this, 10s}};
  const auto start = std::chrono::steady_clock::now();
  const std::string id = Start(replicas[0], ",'rate_limit':100");
  for (Replica& replica : replicas) Await(replica, id, 80);
  const uint64_t written = Must(replicas[2].jobs->Pause(id)).counts().written();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  // The first slice has 5 records, and slices are booked in whole milliseconds.
  EXPECT_LE(written, 100 * (taken.count() + 0.001) + 5);
  std::this_thread::sleep_for(400ms);
  EXPECT_EQ(IncrementedOnce(), written);
}

TEST_F(FaultTest, AReplicaThatStopsHandsOverAtOnce) {
  Replica first(*this, 24h);
  const std::string id = Start(first, ",'rate_limit':100");
  Await(first, id, 1);
  first.jobs->StopWorking();
  Replica second(*this, 24h);
  EXPECT_OK(second.jobs->SetRateLimit(id, 0));
  EXPECT_EQ(Summary(Await(second, id)), "SUCCEEDED scanned 600 written 600");
  EXPECT_EQ(IncrementedOnce(), 600);
}

TEST_F(FaultTest, AJobWhoseCheckpointsAreRemovedFailsAndDoesNotStartOver) {
  Replica replica(*this, 10s);
  const std::string id = Start(replica, ",'rate_limit':100");
  Await(replica, id, 1);
  const uint64_t written = Must(replica.jobs->Pause(id)).counts().written();
  const SetName checkpoints{"$", "job-checkpoints"};
  for (const Record& record : SystemRecords(checkpoints.set)) {
    Write removal{&checkpoints, record, {}};
    EXPECT_OK(store_.direct().Commit({&removal, 1}));
  }
  EXPECT_OK(replica.jobs->Resume(id));
  EXPECT_EQ(Await(replica, id).error().reason(), "JOB_PROGRESS_LOST");
  EXPECT_EQ(IncrementedOnce(), written);
}

}  // namespace
}  // namespace perigee
