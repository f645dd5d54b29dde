#include "base/scheduler.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <numeric>
#include <thread>
#include <vector>

#include "base/mutex.h"

namespace perigee {
namespace {

using namespace std::chrono_literals;

TEST(TaskGroup, OfWidthOneRunsItsTasksInOrderAndAllBeforeItEnds) {
  std::vector<int> order;
  {
    TaskGroup group(1);
    for (int i = 0; i < 10'000; ++i) group.Post([&order, i] { order.push_back(i); });
  }
  std::vector<int> expected(10'000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(order, expected);
}

TEST(TaskGroup, AFixedOneRunsAsManyAtOnceAsItsWidthAndNoMore) {
  std::atomic<int> started = 0;
  std::latch three(3);
  Notification release;
  TaskGroup group(3);
  for (int i = 0; i < 10; ++i) {
    group.Post([&] {
      if (++started <= 3) three.count_down();
      release.WaitForNotification();
    });
  }
  three.wait();
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(started, 3);
  release.Notify();
  group.Close();
  EXPECT_EQ(started, 10);
}

TEST(TaskGroup, AnElasticOneGetsPastTasksThatDoNotEnd) {
  std::latch all(20);
  std::atomic<int> ended = 0;
  TaskGroup group(2, TaskGroup::Growth::kElastic);
  for (int i = 0; i < 20; ++i) {
    group.Post([&] {
      all.arrive_and_wait();
      ++ended;
    });
  }
  group.Close();
  EXPECT_EQ(ended, 20);
}

TEST(TaskGroup, AFixedOneNeverGetsAThreadThatHasRunAnElasticOnesTasks) {
  static thread_local bool marked = false;
  for (int i = 0; i < 100; ++i) {
    TaskGroup(1, TaskGroup::Growth::kElastic).Post([] { marked = true; });
    TaskGroup(1).Post([] { EXPECT_FALSE(marked); });
  }
}

TEST(TaskGroup, RunsDelayedTasksByTheirTimesAndDropsThoseNotDueAtItsEnd) {
  std::vector<int> order;
  Notification last;
  const auto held = std::make_shared<int>();
  {
    TaskGroup group(1);
    group.PostAfter(1h, [&order, held] { order.push_back(3); });
    group.PostAfter(1ms, [&] { order.push_back(1); });
    group.PostAfter(20ms, [&] {
      order.push_back(2);
      last.Notify();
    });
    last.WaitForNotification();
  }
  EXPECT_EQ(order, (std::vector{1, 2}));
  EXPECT_EQ(held.use_count(), 1);
}

}  // namespace
}  // namespace perigee
