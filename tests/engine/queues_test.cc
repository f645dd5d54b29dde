// The engine's own queues, with batches that a test holds and lets go.
#include "service/engine/engine.h"

#include <list>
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
  void Refuse(const absl::Status& status) override {
    failure = status;
    Finish();
  }
  void Finish() override { finished.Notify(); }

  absl::Status failure;
  Notification finished;

 private:
  const Value key_ = Value::Int(1);
  const std::function<void()> before_;
};

class EngineQueues : public testing::Test {
 protected:
  static constexpr size_t kModulesShare = 4;

  ~EngineQueues() override {
    release_.Notify();
    for (WritingBatch& batch : batches_) batch.finished.WaitForNotification();
    EXPECT_EQ(engine_.limiter().waiting(), 0);
  }

  WritingBatch& Execute(
      const std::string& module, const std::function<void()>& before = [] {},
      bool hand_off = false) {
    WritingBatch& batch = batches_.emplace_back(*store_, cancellation_, before);
    batch.concurrency_key = module;
    batch.hand_off = hand_off;
    engine_.Execute(batch);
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
  std::list<WritingBatch> batches_;
  Notification release_;
  Engine engine_{{.limits = {.time = std::chrono::hours(1)},
                  .module_concurrency = 2,
                  .max_load = {4 * kModulesShare, 1 << 20}}};
};

TEST_F(EngineQueues, CallsThatWaitForAContendedKeyCountAgainstTheirModule) {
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

TEST_F(EngineQueues, CallsThatAreHandedOffLeaveTheirThreadAndFillTheirModulesQueue) {
  for (int i = 0; i < 2; ++i) {
    Execute("slow", [this] { release_.WaitForNotification(); }, /*hand_off=*/true);
  }
  EXPECT_EQ(Room("slow"), kModulesShare);
  Execute("", [this] { release_.WaitForNotification(); }, /*hand_off=*/true);
}

}  // namespace
}  // namespace perigee
