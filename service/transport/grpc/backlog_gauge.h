#pragma once

#include <atomic>
#include <chrono>

namespace perigee {

// Finds out whether costly requests are piling up inside gRPC, where admission cannot count them.
// Now and then it puts a marker at the back of the completion queue, and sees what comes before it.
// Thread-safe.
class BacklogGauge {
 public:
  // For each request. If it returns true, the caller must queue the marker.
  bool CountRequest() {
    if (marker_queued_.load(std::memory_order_relaxed)) {
      ahead_.fetch_add(1, std::memory_order_relaxed);
      return false;
    }
    thread_local unsigned requests = 0;
    if (++requests % kManyRequests != 0 || marker_queued_.exchange(true)) return false;
    ahead_ = 0;
    queued_at_ = Clock::now();
    return true;
  }

  void MarkerCame() {
    const int ahead = ahead_;
    piling_up_ = ahead >= kManyRequests && Clock::now() - queued_at_ >= ahead * kCostlyRequest;
    marker_queued_ = false;
  }

  bool piling_up() const { return piling_up_.load(std::memory_order_relaxed); }

 private:
  using Clock = std::chrono::steady_clock;

  // Half of the calls that the transport awaits of each method. No more of those can be queued.
  static constexpr int kManyRequests = 32;
  // It would take about as long to refuse a cheaper one.
  static constexpr std::chrono::microseconds kCostlyRequest{100};

  std::atomic<bool> marker_queued_ = false;
  std::atomic<bool> piling_up_ = false;
  std::atomic<int> ahead_ = 0;
  Clock::time_point queued_at_;
};

}  // namespace perigee
