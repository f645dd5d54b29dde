// What `postgresql://` promises beyond the contract suite.

#include <thread>

#include "store/sql/address.h"
#include "tests/store/fixture.h"
#include "tests/support/databases.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

using std::chrono::milliseconds;

class PostgresTest : public StoreFixture {
 protected:
  std::unique_ptr<Store> Open(const std::string& options = "", int via_port = 0) const {
    return OpenStore(server_.Url(database_, via_port) + options).value();
  }
  std::string Sql(const std::string& statements) const {
    return server_.Sql(database_, statements);
  }

  absl::Status Increment(Store& replica) const {
    const Record before = Get(1);
    Write write = Put(before, 1, NumberOf(before) + 1);
    return BlockingStore(replica).Commit({&write, 1});
  }

  DatabaseServer& server_ = DatabaseServer::Postgres();
  const std::string database_ = server_.NewDatabase();
};

TEST(SqlAddressTest, ReadsBothSpellings) {
  const sql::Address address =
      sql::Address::Parse("jdbc:postgresql://me:p@ss%2F@a:1,[::1]:2/d%62?sslMode=require&timeout=2")
          .value();
  EXPECT_EQ(address.user + " " + address.password, "me p@ss/");
  EXPECT_EQ(address.Describe(), "postgresql://a:1,[::1]:2/db");
  EXPECT_EQ(address.options, (std::map<std::string, std::string>{{"sslmode", "require"}}));
  EXPECT_EQ(address.timeout.count(), 2);
}

TEST_F(PostgresTest, ErrorsNeverShowThePassword) {
  const std::string place = fmt::format("127.0.0.1:{}/postgres", server_.port());
  const std::vector<std::tuple<std::string, Reason, std::string>> cases = {
      {"app:hunter@" + place, kStoreUnavailable, "password authentication failed"},
      {place + "?user=app&password=hunter", kStoreUnavailable, "password authentication failed"},
      {"app:hunter/hunter@" + place, kInvalidConfig, "%2F"},
      {"app:hunter%hunter@" + place, kInvalidConfig, "%25"},
      {place + "?password=hunter&hunter", kInvalidConfig, "%26"},
      {"app:hunter", kInvalidConfig, "port"},
      {"app:hunter@" + place + "?colour=red", kInvalidConfig, "unknown option 'colour'"},
      {"app:hunter@" + place + "?pool_size=0", kInvalidConfig, "pool_size"}};
  for (const auto& [url, reason, text] : cases) {
    const absl::Status status = OpenStore("postgresql://" + url).status();
    EXPECT_FAILS(status, reason, text);
    EXPECT_THAT(status.ToString(), testing::Not(testing::HasSubstr("hunter")));
  }
}

TEST_F(PostgresTest, TlsChecksTheCertificate) {
  const std::string verify = server_.Url(database_) + "&sslmode=verify-full&sslrootcert=";
  EXPECT_OK(OpenStore(verify + server_.certificate()));
  EXPECT_FAILS(OpenStore(verify + DatabaseServer::Mariadb().certificate()), kStoreUnavailable,
               "certificate verify failed");
}

TEST_F(PostgresTest, ReplicasMayStartTogether) {
  std::vector<std::jthread> replicas(6);
  for (std::jthread& replica : replicas) {
    replica = std::jthread([&] { EXPECT_OK(OpenStore(server_.Url(database_))); });
  }
  replicas.clear();
  EXPECT_EQ(Sql("SELECT * FROM perigee_format"), "1");
}

TEST_F(PostgresTest, ANewerFormatIsRefusedUntouched) {
  Sql("CREATE TABLE perigee_format AS SELECT 2 AS version");
  EXPECT_FAILS(OpenStore(server_.Url(database_)), kFormatTooNew, "format 2");
  EXPECT_EQ(Sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"),
            "perigee_format");
}

TEST_F(PostgresTest, ExpiredRowsAreDeleted) {
  store_ = Open();
  Fill(0, 2500, Value::Int(0), NowMillis() + 1);
  Fill(2500, 2503, Value::Int(0), NowMillis() + 3'600'000);
  Fill(2503, 2505, Value::Int(0));
  EXPECT_TRUE(Eventually([&] { return Sql("SELECT count(*) FROM perigee_records") == "5"; }));
}

TEST_F(PostgresTest, ReplicasHoldAKeyInTheOrderThatTheyAsked) {
  constexpr milliseconds kLong(600'000);
  store_ = Open();
  const std::unique_ptr<Store> second = Open();
  const std::unique_ptr<Store> third = Open();
  EXPECT_OK(Reserve(*store_, 1, kLong));
  EXPECT_FAILS(Reserve(*second, 1, kLong), kConflict, "holds the key");
  EXPECT_FAILS(Reserve(*third, 1, kLong), kConflict, "holds the key");
  EXPECT_FAILS(Increment(*second), kConflict, "");
  EXPECT_OK(Increment(*store_));

  EXPECT_FAILS(Reserve(*store_, 1, kLong), kConflict, "");
  EXPECT_FAILS(Increment(*third), kConflict, "");
  for (Store* next : {second.get(), third.get(), store_.get()}) EXPECT_OK(Increment(*next));

  EXPECT_OK(Reserve(*second, 1, milliseconds(50)));
  EXPECT_TRUE(Eventually([&] { return Increment(*third).ok(); }));
}

// A deadlock would show as kStoreUnavailable.
TEST_F(PostgresTest, BatchesThatCreateChangeAndDeleteTheSameKeysDoNotDeadlock) {
  store_ = Open();
  const std::vector<int64_t> numbers = KeysIn(0, 40);
  std::atomic<int64_t> balance = 0;
  const auto churn = [&](uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<Value> keys(numbers.size());
    std::ranges::transform(numbers, keys.begin(), Value::Int);
    for (int round = 0; round < 60; ++round) {
      std::shuffle(keys.begin(), keys.end(), random);
      const std::vector<ValueView> some(keys.begin(), keys.begin() + 20);
      const std::vector<Record> read = store().Read(set_, some).value();
      std::vector<Write> writes;
      for (size_t i = 0; i < some.size(); ++i) {
        const bool deletes = read[i] && random() % 2 == 0;
        writes.push_back(deletes ? Delete(read[i]) : Put(read[i], some[i].as_int(), round));
        writes.back().joins_previous = i % 3 != 0;
      }
      store().Commit(writes).IgnoreError();
      for (const Write& write : writes) {
        ASSERT_TRUE(write.status.ok() || absl::IsAborted(write.status)) << write.status;
        if (write.status.ok()) balance += (write.after ? 1 : 0) - (write.before ? 1 : 0);
      }
    }
  };
  std::vector<std::jthread> threads(6);
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(churn, i);
  threads.clear();
  EXPECT_EQ(Sql("SELECT count(*) FROM perigee_records"), std::to_string(balance));
}

TEST_F(PostgresTest, ACommitOfManyStatementsKeepsEveryRecord) {
  store_ = Open("&timeout=60");
  Fill(0, 5, Value::String(std::string(size_t{5} << 20, 'x')));
  EXPECT_EQ(Sql("SELECT count(*) FROM perigee_records"), "5");
}

TEST_F(PostgresTest, ALostReplyIsAnUnknownCommit) {
  Relay relay(server_.port());
  store_ = Open("&sslmode=disable&pool_size=1", relay.port());
  ASSERT_OK(Commit(Put({}, 1, 1)));
  relay.SetTrap("commit", Relay::Fault::kLoseReply);
  EXPECT_FAILS(Commit(Put(Get(1), 1, 2)), kCommitUnknown, "reply was lost");
  EXPECT_EQ(NumberOf(Get(1)), 2);
  store_.reset();
}

TEST_F(PostgresTest, AFrozenServerIsUnavailableUntilItThaws) {
  Relay relay(server_.port());
  store_ = Open("&timeout=1&pool_size=1", relay.port());
  const auto read = [&] { return store().Read(set_, Value::Int(1)).status(); };
  ASSERT_TRUE(Eventually([&] { return read().ok(); }));
  relay.Freeze(true);
  EXPECT_FAILS(read(), kStoreUnavailable, "");
  relay.Freeze(false);
  EXPECT_TRUE(Eventually([&] { return read().ok(); }));
  store_.reset();
}

TEST_F(PostgresTest, ItOutlivesACrashOfTheServer) {
  store_ = Open();
  ASSERT_OK(Commit(Put({}, 1, 7)));
  server_.Stop();
  EXPECT_FAILS(store().Read(set_, Value::Int(1)), kStoreUnavailable, "");
  EXPECT_FAILS(Commit(Put({}, 2, 7)), kStoreUnavailable, "");
  server_.Start();
  ASSERT_TRUE(Eventually([&] { return store().Read(set_, Value::Int(1)).ok(); }));
  EXPECT_EQ(NumberOf(Get(1)), 7);
}

}  // namespace
}  // namespace perigee
