// Two engines, as two replicas would have, on one store that misbehaves.
#include "service/engine/engine.h"

#include <array>
#include <future>
#include <numeric>
#include <thread>

#include "service/engine/blocking_engine.h"
#include "tests/engine/unreliable_store.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

int64_t CountIn(const Record& record) { return record ? record.bins()["n"].as_int() : 0; }

Value BinsOf(int64_t count) { return Json(fmt::format(R"({{"n":{}}})", count)); }

int64_t Increment(Pass& pass) {
  const int64_t count = CountIn(pass.record()) + 1;
  EXPECT_OK(pass.Write(BinsOf(count).view().as_map(), kTtlDefault));
  return count;
}

// Increments its keys. Each item's result is the number that it made.
class Increments final : public Batch {
 public:
  Increments(Engine& engine, const Target& set, const Cancellation& never,
             std::span<const Value> keys)
      : Batch(set, Mode::kCommit, never), results(keys.size()), engine_(engine) {
    concurrency_key = "increments";
    for (uint32_t i = 0; i < keys.size(); ++i) items.push_back({keys[i], i});
  }

  // Returns whether every item has a result.
  bool Execute(const std::string& idempotency_key) {
    if (idempotency_key.empty()) {
      engine_.Execute(*this);
    } else {
      once_.emplace(engine_, *this, [this](size_t index, std::string_view result) {
        results[index] = std::stoll(std::string(result));
        return true;
      });
      once_->Execute(idempotency_key, idempotency_key);
    }
    ended_.WaitForNotification();
    return !refused_ && std::ranges::count(results, 0) == 0;
  }

  void Run(Pass& pass) override {
    while (pass.Next()) {
      results[pass.index()] = Increment(pass);
      if (once_) once_->Remember(pass, std::to_string(results[pass.index()]));
    }
  }
  void Fail(size_t index, const absl::Status& status) override {
    results[index] = 0;
    if (Is(status, kSideConflict)) once_->NoteOtherAttempt();
  }
  void Refuse(const absl::Status& /*status*/) override {
    refused_ = true;
    ended_.Notify();
  }
  void Finish() override {
    once_ ? once_->Settle([this] { ended_.Notify(); }) : ended_.Notify();
  }

  std::vector<int64_t> results;

 private:
  Engine& engine_;
  std::optional<IdempotentRun> once_;
  bool refused_ = false;
  Notification ended_;
};

// Increments its keys, and keeps the number of its writes in its checkpoint.
class IncrementingPage final : public Awaited<JobPage> {
 public:
  using Awaited::Awaited;

  void Run(Pass& pass) override {
    while (pass.Next()) Increment(pass);
  }
  void Fail(size_t /*index*/, const absl::Status& status) override { ADD_FAILURE() << status; }
  void Defer(size_t index) override { deferred.push_back(index); }
  Write Checkpoint(std::span<const Write> writes) override {
    const Value bins = BinsOf(static_cast<int64_t>(writes.size()));
    return {&checkpoints, {}, NextRecord({}, checkpoint_key, bins.view().as_map(), 0, 0)};
  }

  const SetName checkpoints{std::string(kSystemNamespace), "checkpoints"};
  Value checkpoint_key;
  std::vector<size_t> deferred;
};

class EngineOnUnreliableStore : public testing::TestWithParam<unsigned> {
 protected:
  static constexpr size_t kKeys = 12;
  static constexpr int kClients = 4;

  EngineOnUnreliableStore() {
    for (int64_t key = 0; keys_.size() < kKeys; ++key) {
      if (PartitionOf(Value::Int(key)) == 0) keys_.push_back(Value::Int(key));
    }
  }

  // Has each client send batches of random keys, which may repeat, until `send` gives their
  // results. The increments of a key must have made each of the numbers up to its last exactly
  // once.
  void ExpectEachIncrementOnce(
      const std::function<std::vector<int64_t>(std::span<const Value>, const std::string&)>& send) {
    std::mutex mutex;
    std::array<std::vector<int64_t>, kKeys> made;
    const auto client = [&](int number) {
      std::mt19937 random(GetParam() * kClients + number);
      for (int call = 0; call < 25; ++call) {
        std::vector<size_t> chosen(1 + random() % 6);
        std::vector<Value> keys;
        keys.reserve(chosen.size());
        for (size_t& key : chosen) keys.push_back(keys_[key = random() % (1 + random() % kKeys)]);
        const std::vector<int64_t> results = send(keys, fmt::format("{}/{}", number, call));
        const std::lock_guard lock(mutex);
        for (size_t i = 0; i < chosen.size(); ++i) made[chosen[i]].push_back(results[i]);
      }
    };
    std::vector<std::jthread> clients(kClients);
    for (int number = 0; number < kClients; ++number)
      clients[number] = std::jthread(client, number);
    clients.clear();

    for (size_t key = 0; key < kKeys; ++key) {
      std::vector<int64_t> expected(CountOf(keys_[key]));
      std::iota(expected.begin(), expected.end(), 1);
      EXPECT_THAT(made[key], testing::WhenSorted(testing::ContainerEq(expected))) << "key " << key;
    }
    EXPECT_GT(store_.touches, 0);
  }

  int64_t CountOf(const Value& key) { return CountIn(*store_.direct().Read(set_.name, key)); }
  Engine& AnyEngine() { return ++calls_ % 2 == 0 ? first_ : second_; }

  UnreliableStore store_{GetParam()};
  const Target set_{{"test", "demo"}, {&store_}};
  const Cancellation never_{};
  std::vector<Value> keys_;
  std::atomic<int> calls_ = 0;
  const EngineOptions options_{.limits = {.time = std::chrono::hours(1)},
                               .threads = 2,
                               .module_concurrency = 2,
                               .max_load = {1000, 1 << 20}};
  Engine first_{options_};
  Engine second_{options_};
};

TEST_P(EngineOnUnreliableStore, NoCallFailsForContentionAndAllBehaveAsIfRunInTurn) {
  ExpectEachIncrementOnce([&](std::span<const Value> keys, const std::string& /*name*/) {
    Increments batch(AnyEngine(), set_, never_, keys);
    EXPECT_TRUE(batch.Execute(""));
    return batch.results;
  });
}

TEST_P(EngineOnUnreliableStore, AKeyedCallTakesEffectOnceHoweverOftenAndWhereverItIsSent) {
  store_.fails = true;
  ExpectEachIncrementOnce([&](std::span<const Value> keys, const std::string& name) {
    const auto retry = [&] {
      while (true) {
        Increments batch(AnyEngine(), set_, never_, keys);
        if (batch.Execute(name)) return batch.results;
      }
    };
    std::future<std::vector<int64_t>> duplicate = std::async(std::launch::async, retry);
    std::vector<int64_t> results = retry();
    EXPECT_EQ(duplicate.get(), results);
    return results;
  });
  EXPECT_GT(store_.failures, 0);
}

TEST_P(EngineOnUnreliableStore, APageCommitsWithItsCheckpointAllButTheItemsThatLeftIt) {
  store_.fails = true;
  size_t deferred = 0;
  for (int number = 0; number < 40; ++number) {
    std::vector<int64_t> before(kKeys);
    IncrementingPage page(set_, Batch::Mode::kCommit, never_, store_);
    page.checkpoint_key = SideKey(0, std::to_string(number));
    for (uint32_t i = 0; i < kKeys; ++i) {
      before[i] = CountOf(keys_[i]);
      page.items.push_back({keys_[i], i});
    }
    const absl::Status status = BlockingEngine{first_, never_}.Execute(page);

    const Record checkpoint = *store_.direct().Read(page.checkpoints, page.checkpoint_key);
    if (!Is(status, kCommitUnknown)) {
      EXPECT_EQ(static_cast<bool>(checkpoint), status.ok());
    }
    int64_t written = 0;
    for (size_t i = 0; i < kKeys; ++i) {
      const bool stayed = checkpoint && std::ranges::count(page.deferred, i) == 0;
      EXPECT_EQ(CountOf(keys_[i]), before[i] + (stayed ? 1 : 0));
      written += stayed ? 1 : 0;
    }
    EXPECT_EQ(CountIn(checkpoint), written);
    deferred += page.deferred.size();
  }
  EXPECT_GT(deferred, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, EngineOnUnreliableStore, testing::Range(1U, 6U));

}  // namespace
}  // namespace perigee
