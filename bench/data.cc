#include "bench/data.h"

#include <random>

#include "bench/measure.h"
#include "record/value_writer.h"

namespace perigee::bench {
namespace {

constexpr int kMapEntries = 1000;

// Random letters and digits, so that no store gains by compressing them.
std::string TextOf(int key) {
  constexpr std::string_view kCharacters =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
  std::minstd_rand random(key + 1);
  std::string text(100, ' ');
  for (char& character : text) character = kCharacters[random() % kCharacters.size()];
  return text;
}

std::string EntryName(int entry) { return fmt::format("item-{}", entry); }

Value CounterAnd(const std::function<void(ValueWriter&)>& other_bins) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("n");
  bins.Int(0);
  other_bins(bins);
  bins.EndMap();
  return Value(bins.view());
}

void WriteEntries(int count, ValueWriter& out) {
  for (int entry = 0; entry < count; ++entry) {
    out.String(EntryName(entry));
    out.Int(entry);
  }
}

}  // namespace

std::string KeyName(int key) { return fmt::format("user:{}", key); }

int KeyNumber(const std::string& name) { return std::stoi(name.substr(name.find(':') + 1)); }

std::string GroupName(int group) { return fmt::format("group-{}", group); }

Value FiveBins(int key) {
  return CounterAnd([key](ValueWriter& bins) {
    bins.String("text");
    bins.String(TextOf(key));
    bins.String("group");
    bins.String(GroupName(key % kGroups));
    bins.String("score");
    bins.Int(ScoreOf(key));
    bins.String("ratio");
    bins.Double(key / 7.0);
  });
}

std::string SliceOf(int key) { return TextOf(key).substr(8, 15); }

void CheckSums(const Value& sums, int keys, const std::function<int64_t(int key)>& addend) {
  std::vector<int64_t> expected(kGroups);
  for (int key = 0; key < keys; ++key) expected[key % kGroups] += addend(key);
  for (int group = 0; group < kGroups; ++group) {
    Check(sums.view().as_map()[GroupName(group)] == Value::Int(expected[group]).view(), "a sum");
  }
}

Value ManyBins(int size) {
  return CounterAnd([size](ValueWriter& bins) { WriteEntries(size - 1, bins); });
}

Value LongText(int size) {
  return CounterAnd([size](ValueWriter& bins) {
    bins.String("text");
    bins.String(std::string(size, 'x'));
  });
}

Value DeepNest(int size) {
  return CounterAnd([size](ValueWriter& bins) {
    for (int level = 0; level < size; ++level) {
      bins.String("inner");
      bins.BeginMap();
    }
    for (int level = 0; level < size; ++level) bins.EndMap();
  });
}

Value LongList(int size) {
  return CounterAnd([size](ValueWriter& bins) {
    bins.String("l");
    bins.BeginList();
    for (int element = 0; element < size; ++element) bins.Int(element);
    bins.EndList();
  });
}

Value LargeMap(int size) {
  return CounterAnd([size](ValueWriter& bins) {
    bins.String("m");
    bins.BeginMap();
    WriteEntries(size, bins);
    bins.EndMap();
  });
}

Value BigMapBins() {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("m");
  bins.BeginMap();
  for (int entry = 0; entry < kMapEntries; ++entry) {
    bins.String(EntryName(entry));
    bins.Int(0);
  }
  bins.EndMap();
  bins.EndMap();
  return Value(bins.view());
}

std::string ChangedEntry(int which) { return EntryName(which * kMapEntries / kChangedEntries + 7); }

void Tally::Saw(size_t counter, int64_t answer) {
  counters_[counter].answers.fetch_add(1, std::memory_order_relaxed);
  counters_[counter].sum.fetch_add(answer, std::memory_order_relaxed);
}

void Tally::Verify() const {
  for (const Counter& counter : counters_) {
    const int64_t answers = counter.answers;
    Check(counter.sum == answers * (answers + 1) / 2, "an increment was lost or repeated");
  }
}

}  // namespace perigee::bench
