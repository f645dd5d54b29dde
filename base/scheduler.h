// The process's one scheduler. Work is posted to task groups, which all share its threads and its
// timer. It starts threads as they are needed, and keeps a few for each core when there is no work.
#pragma once

#include <absl/functional/any_invocable.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace perigee {

using Task = absl::AnyInvocable<void()>;

// Gives every thread that starts from now on the stack that Lua's limit on C calls assumes. The
// default would follow `ulimit -s`.
void UseLargeStacks();

// A queue of tasks that start in order, only so many at a time. Thread-safe.
class TaskGroup {
 public:
  enum class Growth : uint8_t {
    kFixed,  // Its tasks must not run users' code.
    // For tasks that cannot be trusted to end soon, such as users' code. When every running task
    // has taken some milliseconds, one more may start.
    kElastic,
  };

  // With a fixed width of 1, each task sees all that the one before it did.
  explicit TaskGroup(size_t width, Growth growth = Growth::kFixed);
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  ~TaskGroup() { Close(); }

  // Drops the delayed tasks that are not due, and waits for all others and for those that they
  // post.
  void Close();

  void Post(Task task);
  void PostAfter(std::chrono::milliseconds delay, Task task);

 private:
  class Queue;

  const std::shared_ptr<Queue> queue_;
};

}  // namespace perigee
