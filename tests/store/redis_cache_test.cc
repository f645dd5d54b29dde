// The cache in front of a standalone Redis is never stale, and its direct commits lose nothing.

#include <atomic>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "tests/store/redis_fixture.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

class RedisCacheTest : public RedisTest {
 protected:
  static constexpr int64_t kKeys = 300;
  static constexpr auto kLog = "perigee:{00}commits";

  ~RedisCacheTest() override { other_.reset(); }

  std::vector<Record> ReadKeys(Store& through, std::span<const int64_t> numbers) const {
    std::vector<Value> owned(numbers.size());
    std::ranges::transform(numbers, owned.begin(), Value::Int);
    const std::vector<ValueView> keys(owned.begin(), owned.end());
    return BlockingStore(through).Read(set_, keys).value();
  }
  std::vector<Record> ReadAll() const { return ReadKeys(*store_, all_); }
  std::vector<Write> Increments(std::span<const Record> records) const {
    std::vector<Write> writes;
    writes.reserve(records.size());
    for (const Record& record : records) {
      writes.push_back(Put(record, record.key().as_int(), NumberOf(record) + 1));
    }
    return writes;
  }

  // Leaves every record at 2, and in the cache of `store_`.
  void Warm(const std::string& url) {
    ASSERT_OK(Use(url));
    other_ = OpenAt(server_->url()).value();
    Fill(0, kKeys, Value::Int(0));
    for (int round = 0; round < 2; ++round) {
      std::vector<Write> writes = Increments(ReadAll());
      ASSERT_OK(store().Commit(writes));
    }
    server_->Cli({"CONFIG", "RESETSTAT"});
  }
  bool Ran(const std::string& command) const {
    return server_->Cli({"INFO", "commandstats"}).find("cmdstat_" + command + ":") !=
           std::string::npos;
  }

  std::vector<int64_t> all_ = [] {
    std::vector<int64_t> keys(kKeys);
    std::iota(keys.begin(), keys.end(), 0);
    return keys;
  }();
  std::unique_ptr<Store> other_;
};

TEST_F(RedisCacheTest, AWarmBatchNeitherFetchesRecordsNorRunsTheScript) {
  Warm(Start().url());
  std::vector<Write> writes = Increments(ReadAll());
  ASSERT_OK(store().Commit(writes));
  EXPECT_TRUE(Ran("exec"));
  EXPECT_FALSE(Ran("mget"));
  EXPECT_EQ(std::ranges::count(ScanSet(set_), 3, NumberOf), kKeys);
  EXPECT_GT(std::stoi(server_->Cli({"TTL", kLog})), 0);

  // The same keys in another set are other records.
  const std::vector<Value> owned(kKeys, Value::Int(1));
  const std::vector<ValueView> keys(owned.begin(), owned.end());
  EXPECT_EQ(std::ranges::count(store().Read({"test", "others"}, keys).value(), kAbsent, NumberOf),
            kKeys);
}

TEST_F(RedisCacheTest, AChangeIsSeenWhateverHasBecomeOfTheLog) {
  Warm(Start().url());
  const std::function<void()> mishaps[] = {
      [] {},
      [&] { server_->Cli({"DEL", kLog}); },
      [&] { server_->Cli({"CLIENT", "KILL", "TYPE", "normal"}); },
      [&] {
        for (int i = 0; i < 500; ++i) ASSERT_OK(Increment(*other_, -1));
      },
  };
  for (const std::function<void()>& mishap : mishaps) {
    for (const bool reads_again : {false, true}) {
      for (int round = 0; round < 2; ++round) {
        std::vector<Write> writes = Increments(ReadAll());
        ASSERT_OK(store().Commit(writes));
      }
      std::vector<Write> writes = Increments(ReadAll());
      ASSERT_OK(Increment(*other_, 7));
      mishap();
      if (reads_again) {
        EXPECT_EQ(NumberOf(ReadAll()[7]), NumberOf(writes[7].before) + 1);
      }
      EXPECT_FAILS(store().Commit(writes), kConflict, "");
      for (const int64_t key : all_) EXPECT_EQ(writes[key].status.ok(), key != 7) << key;
    }
  }
  EXPECT_LT(std::stoi(server_->Cli({"XLEN", kLog})), 500);
  server_->Cli({"FLUSHALL"});
  EXPECT_EQ(std::ranges::count(ReadAll(), kAbsent, NumberOf), kKeys);
}

TEST_F(RedisCacheTest, WritesThatTheServerHasLostAreNotServed) {
  Warm(Start().url());
  // The saved log ends with the entry that the cache has seen last, and it has read key 7 since.
  ASSERT_OK(Increment(*other_, 7));
  ReadAll();
  server_->Cli({"SAVE"});
  ASSERT_OK(Increment(*other_, 7));
  const std::vector<Record> lost = ReadKeys(*store_, std::span(all_).first(20));
  ASSERT_EQ(NumberOf(lost[7]), 4);
  server_->Stop();
  server_->Start();
  ASSERT_TRUE(Eventually([&] { return TryRead().ok(); }));
  EXPECT_EQ(NumberOf(ReadAll()[7]), 3);
}

TEST_F(RedisCacheTest, ReservationsAndAFullServerStillRefuse) {
  Warm(Start().url());
  ASSERT_OK(Reserve(*other_, 7, std::chrono::milliseconds(600'000)));
  std::vector<Write> writes = Increments(ReadAll());
  EXPECT_FAILS(store().Commit(writes), kConflict, "");
  for (const int64_t key : all_) EXPECT_EQ(writes[key].status.ok(), key != 7) << key;
  ASSERT_OK(Increment(*other_, 7));

  writes = Increments(ReadAll());
  server_->Cli({"CONFIG", "SET", "maxmemory", "1"});
  EXPECT_FAILS(store().Commit(writes), kStoreUnavailable, "OOM");
  SleepPast(NowMillis() + 20);
  EXPECT_EQ(std::ranges::count(ReadAll(), 3, NumberOf), kKeys);
}

TEST_F(RedisCacheTest, ATransactionWithoutAnAnswerIsUnknownAndRunsOnce) {
  Relay relay(std::stoi(Start().port()));
  Warm(fmt::format("redis://127.0.0.1:{}", relay.port()));
  std::vector<Write> writes = Increments(std::span<const Record>(ReadAll()).first(20));
  relay.SetTrap("EXEC", Relay::Fault::kLoseReply);
  store().Commit(writes).IgnoreError();
  for (const Write& write : writes) EXPECT_FAILS(write.status, kCommitUnknown, "");
  ASSERT_TRUE(Eventually([&] { return NumberOf(Get(0)) == 3; }));
  EXPECT_EQ(std::ranges::count(ReadAll(), 3, NumberOf), 20);
  store_.reset();
}

TEST_F(RedisCacheTest, AServerThatMayEvictIsNotCached) {
  Warm(Start().url());
  ASSERT_OK(Use(server_->url(), "allow_eviction=true"));
  for (int round = 0; round < 3; ++round) {
    std::vector<Write> writes = Increments(ReadAll());
    ASSERT_OK(store().Commit(writes));
  }
  EXPECT_FALSE(Ran("xrange"));
}

TEST_F(RedisCacheTest, StaleAndFreshBatchesOfSeveralProcessesAgreeWithAModel) {
  Warm(Start().url());
  const std::unique_ptr<Store> cramped =
      OpenStore(server_->url() + "?timeout_ms=60000", {.cache_bytes = 32 << 10}).value();
  Store* const stores[] = {store_.get(), other_.get(), cramped.get()};
  const auto revision_of = [](const Record& record) { return record ? record.revision() : 0; };
  std::vector<Record> model = ReadAll();
  std::mt19937 random(11);
  std::vector<int64_t> keys[3];
  std::vector<Record> read[3];
  for (int step = 0; step < 600; ++step) {
    const size_t who = random() % 3;
    if (read[who].empty()) {
      std::ranges::sample(all_, std::back_inserter(keys[who] = {}),
                          static_cast<int>(1 + random() % (random() % 4 == 0 ? 20 : 200)), random);
      read[who] = ReadKeys(*stores[who], keys[who]);
      for (size_t i = 0; i < keys[who].size(); ++i) {
        ASSERT_EQ(revision_of(read[who][i]), revision_of(model[keys[who][i]])) << step;
      }
      continue;
    }
    std::vector<Write> writes;
    for (size_t i = 0; const Record& before : std::exchange(read[who], {})) {
      const int kind = static_cast<int>(random() % 30);
      const UnixMillis expires = kind == 1 ? NowMillis() + 3'600'000 : 0;
      const Write put = Put(before, keys[who][i++], step, expires);
      writes.push_back(kind == 0 && before ? Delete(before) : put);
    }
    BlockingStore(*stores[who]).Commit(writes).IgnoreError();
    for (const Write& write : writes) {
      Record& current = model[write.key().as_int()];
      const bool holds = revision_of(write.before) == revision_of(current);
      ASSERT_TRUE(holds ? write.status.ok() : Is(write.status, kConflict)) << step << write.status;
      if (holds) current = write.after;
    }
  }
  EXPECT_TRUE(Ran("exec"));
}

TEST_F(RedisCacheTest, ConcurrentBatchesOfSeveralProcessesLoseNothing) {
  Warm(Start().url());
  std::atomic<int64_t> made[kKeys] = {};
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
      threads.emplace_back([&, thread] {
        Store& through = thread == 0 ? *other_ : *store_;
        std::mt19937 random(thread);
        for (int round = 0; round < 100; ++round) {
          std::vector<int64_t> keys;
          std::ranges::sample(all_, std::back_inserter(keys), round % 2 == 0 ? 120 : 18, random);
          std::vector<Write> writes = Increments(ReadKeys(through, keys));
          BlockingStore(through).Commit(writes).IgnoreError();
          for (const Write& write : writes) {
            ASSERT_TRUE(write.status.ok() || Is(write.status, kConflict)) << write.status;
            if (write.status.ok()) ++made[write.key().as_int()];
          }
        }
      });
    }
  }
  for (const Record& record : ScanSet(set_)) {
    EXPECT_EQ(NumberOf(record), 2 + made[record.key().as_int()]);
  }
  EXPECT_TRUE(Ran("exec"));
}

}  // namespace
}  // namespace perigee
