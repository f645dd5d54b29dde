// The records that every contestant works on, and the means to check its answers.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "record/value.h"

namespace perigee::bench {

inline constexpr int kKeys = 100'000;
inline constexpr int kClients = 4;
inline constexpr int kBatchRecords = 1000;
inline constexpr int kPipelineDepth = 100;
inline constexpr int kGroups = 16;

std::string KeyName(int key);

int KeyNumber(const std::string& name);

std::string GroupName(int group);
inline int64_t ScoreOf(int key) { return key % 1000; }

// {n = 0, text = 100 bytes, group = GroupName(key % kGroups), score, ratio = a double}
Value FiveBins(int key);
// What string.sub(text, 9, 23) gives.
std::string SliceOf(int key);

// `sums` must have, for each group, the sum of `addend` over its keys below `keys`.
void CheckSums(const Value& sums, int keys, const std::function<int64_t(int key)>& addend);

// {n = 0}, and `size` bins in all, bytes of text, levels of maps, elements or entries.
Value ManyBins(int size);
Value LongText(int size);
Value DeepNest(int size);
Value LongList(int size);
Value LargeMap(int size);

// {m = a map of 1,000 entries, all 0}
Value BigMapBins();
// The entries that the workload changes, spread over the map.
inline constexpr int kChangedEntries = 8;
std::string ChangedEntry(int which);

// Each has a seed of its own, the same in every run.
class RandomKeys {
 public:
  explicit RandomKeys(int client) : random_(static_cast<uint64_t>(client)) {}
  int Below(int limit) { return static_cast<int>(random_() % static_cast<uint64_t>(limit)); }

 private:
  std::mt19937_64 random_;
};

// Checks increments from concurrent clients: a counter's answers must be 1, 2, 3... in some order.
class Tally {
 public:
  explicit Tally(size_t counters) : counters_(counters) {}

  void Saw(size_t counter, int64_t answer);
  // While no request is in flight.
  void Verify() const;

 private:
  struct Counter {
    std::atomic<int64_t> answers = 0;
    std::atomic<int64_t> sum = 0;
  };
  std::vector<Counter> counters_;
};

}  // namespace perigee::bench
