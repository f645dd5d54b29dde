#include "service/ops/store_meters.h"

#include "store/conditions.h"

namespace perigee {
namespace {

class MeteredStore final : public Store {
 public:
  MeteredStore(std::unique_ptr<Store> store, StoreMeters& meters)
      : store_(std::move(store)), meters_(meters) {}

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    store_->Read(
        set, keys, records,
        [this, started = Meter::Clock::now(), done = std::move(done)](absl::Status status) mutable {
          meters_.read.Count(status.code(), started);
          done(std::move(status));
        });
  }

  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    store_->Commit(writes,
                   [this, writes, started = Meter::Clock::now(), done = std::move(done)]() mutable {
                     CountCommit(writes, started);
                     done();
                   });
  }

  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    store_->Scan(set, split, cursor, limit,
                 [this, started = Meter::Clock::now(),
                  done = std::move(done)](absl::StatusOr<ScanPage> page) mutable {
                   meters_.scan.Count(page.status().code(), started);
                   done(std::move(page));
                 });
  }

  void ListSplits(const SetName& set, DoneWith<std::vector<Split>> done) override {
    store_->ListSplits(set, std::move(done));
  }
  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    store_->ListSets(ns, std::move(done));
  }
  bool shared() const override { return store_->shared(); }
  bool evicts() const override { return store_->evicts(); }
  void Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
               Done done) override {
    store_->Reserve(set, key, duration, std::move(done));
  }
  absl::StatusOr<std::unique_ptr<BackupReader>> StartBackup() override {
    return store_->StartBackup();
  }

 private:
  void CountCommit(std::span<const Write> writes, Meter::Clock::time_point started) {
    absl::StatusCode outcome = absl::StatusCode::kOk;
    uint64_t made = 0;
    for (const Write& write : writes) {
      if (write.status.ok()) {
        if (!OnlyChecks(write)) ++made;
      } else if (Is(write.status, kConflict)) {
        ++meters_.conflicts;
      } else if (!Is(write.status, kGroupFailed)) {
        outcome = write.status.code();
      }
    }
    meters_.writes.fetch_add(made, std::memory_order_relaxed);
    meters_.commit.Count(outcome, started);
  }

  const std::unique_ptr<Store> store_;
  StoreMeters& meters_;
};

}  // namespace

std::unique_ptr<Store> MakeMetered(std::unique_ptr<Store> store, StoreMeters& meters) {
  return std::make_unique<MeteredStore>(std::move(store), meters);
}

}  // namespace perigee
