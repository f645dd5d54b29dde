// The engine as plain calls, for threads that may wait: never one that polls for requests.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <string>
#include <vector>

#include "runtime/function.h"
#include "service/engine/engine.h"

namespace perigee {

// A Batch or a JobPage whose end a thread waits for.
template <typename Base>
class Awaited : public Base {
 public:
  using Base::Base;

  void Finish() final { ended_.Notify(); }
  void Refuse(const absl::Status& status) final {
    status_ = status;
    ended_.Notify();
  }

  absl::Status Wait() {
    ended_.WaitForNotification();
    return status_;
  }

 protected:
  absl::Status status_;

 private:
  Notification ended_;
};

// Runs the passes of a query or a job as background batches. Each call returns the first failure
// that the engine gives an item, such as the cancellation's. `run` may leave a pass early.
struct BlockingEngine {
  using Run = absl::FunctionRef<void(Pass&)>;

  // On records that are at hand. Writes are dropped.
  absl::Status Visit(const Target& target, std::vector<Record> records, Run run) const;

  // Runs code that needs no record, in the time of one.
  absl::Status Once(absl::FunctionRef<absl::Status(Pass&)> run) const;

  // Reads the key and runs, like any call on it. With Mode::kCommit, it runs again after a
  // conflict.
  absl::Status RunOnKey(const Target& target, ValueView key, Batch::Mode mode, Run run) const;

  // OK means that the page's last checkpoint has committed.
  absl::Status Execute(Awaited<JobPage>& page) const;

  // Loads the function's code, so that a missing one is refused even if there are no records.
  absl::Status CheckCallable(const UserFunction& function) const;

  Engine& engine;
  const Cancellation& cancellation;
  std::string concurrency_key;
};

// An item for each record, with its position as its index.
std::vector<Batch::Item> ItemsOf(std::span<const Record> records);

}  // namespace perigee
