#pragma once

#include <algorithm>
#include <random>

#include "base/mutex.h"
#include "base/scheduler.h"
#include "store/blocking.h"
#include "store/memory/memory_store.h"

namespace perigee {

// A store that does all that the contract allows. It answers at once or late, and so out of order.
// It fails before an operation, or loses a commit's outcome. Another writer touches records between
// their read and their commit. The seed decides which, though threads decide the order of the
// draws.
class UnreliableStore final : public Store {
 public:
  explicit UnreliableStore(unsigned seed) : random_(seed) {}

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    SoonerOrLater([=, this, &set, done = std::move(done)]() mutable {
      if (Fails()) return done(Error(kStoreUnavailable, "down"));
      inner_->Read(set, keys, records, [](const absl::Status&) {});
      SoonerOrLater([done = std::move(done)]() mutable { done(absl::OkStatus()); });
    });
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    SoonerOrLater([this, writes, done = std::move(done)]() mutable {
      if (Fails()) {
        for (Write& write : writes) write.status = Error(kStoreUnavailable, "down");
        return done();
      }
      for (const Write& write : writes) Touch(write);
      const bool lost = Fails();
      if (!lost || OneIn(2)) inner_->Commit(writes, [] {});
      for (Write& write : writes) {
        if (lost) write.status = Error(kCommitUnknown, "no answer");
      }
      SoonerOrLater(std::move(done));
    });
  }

  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    inner_->Scan(set, split, cursor, limit, std::move(done));
  }
  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    inner_->ListSets(ns, std::move(done));
  }
  bool shared() const override { return true; }

  // The data, without the faults.
  BlockingStore direct() const { return BlockingStore(*inner_); }

  std::atomic<bool> fails = false;
  std::atomic<int> failures = 0;
  std::atomic<int> touches = 0;

 private:
  unsigned Below(unsigned bound) {
    const MutexLock lock(mutex_);
    return random_() % bound;
  }
  bool OneIn(unsigned count) { return Below(count) == 0; }
  bool Fails() { return fails && OneIn(12) && ++failures > 0; }

  void SoonerOrLater(Task task) {
    OneIn(2) ? task() : tasks_.PostAfter(std::chrono::milliseconds(Below(2)), std::move(task));
  }

  // Gives a user's record a new revision, and leaves its bins as they are.
  void Touch(const Write& write) {
    if (write.set->ns == kSystemNamespace || !write.before || !OneIn(8)) return;
    const Record& before = write.before;
    Write touch{write.set, before, NextRecord(before, before.key(), before.bins(), 0, 0)};
    if (direct().Commit({&touch, 1}).ok()) ++touches;
  }

  const std::unique_ptr<Store> inner_ = NewMemoryStore();
  Mutex mutex_;
  std::mt19937 random_ ABSL_GUARDED_BY(mutex_);
  TaskGroup tasks_{3};
};

}  // namespace perigee
