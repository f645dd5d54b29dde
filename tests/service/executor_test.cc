// The executor's own queues, with batches that a test holds and lets go.
#include "service/exec/executor.h"

#include <absl/synchronization/notification.h>

#include <list>
#include <optional>
#include <thread>

#include "store/memory/memory_store.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

// Writes the record under the key 1, each time after `before`.
class WritingBatch final : public Batch {
 public:
  WritingBatch(Store& store, const Cancellation& batch_cancellation, std::function<void()> before)
      : Batch({{"test", "demo"}, {&store, kTtlNever}}, Mode::kCommit, batch_cancellation),
        before_(std::move(before)) {
    items = {{key_, 0}};
  }

  void Run(Pass& pass) override {
    while (pass.Next()) {
      before_();
      EXPECT_OK(pass.Write(Json(R"({"a":1})").view().as_map(), kTtlDefault));
    }
  }
  void Fail(size_t /*index*/, const absl::Status& status) override { failure = status; }
  void Finish() override { finished.Notify(); }

  absl::Status failure;
  absl::Notification finished;

 private:
  const Value key_ = Value::Int(1);
  const std::function<void()> before_;
};

class ExecutorQueues : public testing::Test {
 protected:
  static constexpr size_t kModulesShare = 4;

  ~ExecutorQueues() override {
    release_.Notify();
    for (WritingBatch& batch : batches_) batch.finished.WaitForNotification();
    pool_.reset();
    EXPECT_EQ(executor_.gates().waiting(), 0);
  }

  WritingBatch& Execute(
      const std::string& module, const std::function<void()>& before = [] {},
      bool hand_off = false) {
    WritingBatch& batch = batches_.emplace_back(*store_, cancellation_, before);
    batch.gate = module;
    batch.hand_off = hand_off;
    executor_.Execute(batch);
    return batch;
  }
  // How many more calls of the module get in.
  size_t Room(const std::string& module) {
    size_t room = 0;
    while (room < 100 && !Execute(module).finished.HasBeenNotified()) ++room;
    EXPECT_EQ(ReasonOf(batches_.back().failure), "OVERLOADED");
    return room;
  }

  const std::unique_ptr<Store> store_ = NewMemoryStore();
  Cancellation cancellation_;
  std::optional<TaskPool> pool_{1};
  Executor executor_{{.time = std::chrono::hours(1)}, 2, {4 * kModulesShare, 1 << 20}, *pool_};
  std::list<WritingBatch> batches_;
  absl::Notification release_;
};

TEST_F(ExecutorQueues, CallsThatWaitForAContendedKeyCountAgainstTheirModule) {
  // Its first run loses to another write, and its second holds the key.
  Execute("slow", [this, first = true]() mutable {
    if (std::exchange(first, false)) {
      std::jthread([this] { Execute(""); }).join();
    } else {
      release_.WaitForNotification();
    }
  });
  EXPECT_EQ(Room("slow"), kModulesShare - 1);
}

TEST_F(ExecutorQueues, CallsThatAreHandedOffLeaveTheirThreadAndFillTheirModulesGate) {
  for (int i = 0; i < 2; ++i) {
    Execute("slow", [this] { release_.WaitForNotification(); }, /*hand_off=*/true);
  }
  EXPECT_EQ(Room("slow"), kModulesShare);
  Execute("", [this] { release_.WaitForNotification(); }, /*hand_off=*/true);
}

}  // namespace
}  // namespace perigee
