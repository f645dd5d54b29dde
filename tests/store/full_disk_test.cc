// A disk that fills after the store has seen room on it, so that RocksDB itself meets ENOSPC.
#include <random>

#include "store/rocks/cache.h"
#include "store/rocks/database.h"
#include "tests/store/fixture.h"
#include "tests/support/small_disk.h"

namespace perigee {
namespace {

class FullDiskUnderRocksDb : public StoreFixture {
 protected:
  void SetUp() override {
    if (!disk_.refusal().empty()) GTEST_SKIP() << disk_.refusal();
    Reopen();
  }
  void Reopen() {
    database_.reset();
    database_ = Database::Open(disk_.path() + "/data", 64 << 20).value();
  }

  absl::Status Create(size_t bytes) {
    const Value key = Value::Int(std::ssize(outcomes_));
    std::string text(bytes, ' ');
    for (char& letter : text) letter = static_cast<char>(random_());
    Write write = Put(set_, {}, key, Value::Bytes(text));
    const PendingWrite pending{&write, HashSet(set_), TagOf(HashSet(set_), key), KeyPlace(key)};
    return outcomes_.emplace_back(database_->Apply({&pending, 1}));
  }
  void ExpectEveryOutcomeTrue() {
    for (int64_t number = 0; number < std::ssize(outcomes_); ++number) {
      const Value value = Value::Int(number);
      const ValueView key = value;
      Record record;
      ASSERT_OK(database_->Read(set_, {&key, 1}, {&record, 1}));
      if (Is(outcomes_[number], kCommitUnknown)) continue;
      ASSERT_EQ(static_cast<bool>(record), outcomes_[number].ok()) << number;
    }
  }
  void ExpectRecovery() {
    EXPECT_FAILS(Create(10), kStoreUnavailable, "takes no writes");
    ExpectEveryOutcomeTrue();
    disk_.Vacate();
    EXPECT_TRUE(Eventually([&] { return Create(10).ok(); }));
    ExpectEveryOutcomeTrue();
    Reopen();
    ExpectEveryOutcomeTrue();
  }

  const SmallDisk disk_{32};  // So a write buffer is 1 MiB, and its log is allocated beforehand.
  std::unique_ptr<Database> database_;
  std::mt19937 random_{5};
  std::vector<absl::Status> outcomes_;
};

TEST_F(FullDiskUnderRocksDb, ALogThatCannotGrowLosesNothing) {
  ASSERT_OK(Create(1000));
  disk_.Occupy();
  EXPECT_FAILS(Create(2 << 20), kCommitUnknown, "No space left");
  ExpectRecovery();
}

TEST_F(FullDiskUnderRocksDb, AFlushThatFailsLosesNothing) {
  ASSERT_OK(Create(3 << 20));
  disk_.Occupy(27);  // Leaves room for the next log, and not for a table.
  EXPECT_TRUE(Eventually([&] { return !Create(10).ok(); }));
  ExpectRecovery();
}

TEST_F(FullDiskUnderRocksDb, OpensWhenAnUnfinishedCompactionHoldsTheLastByte) {
  for (int table = 0; table < 2; ++table) {
    Reopen();
    ASSERT_OK(Create(1000));
  }
  database_.reset();
  disk_.Occupy();
  std::filesystem::rename(disk_.path() + "/ballast", disk_.path() + "/data/rocksdb/000999.sst");
  Reopen();
  ExpectEveryOutcomeTrue();
}

}  // namespace
}  // namespace perigee
