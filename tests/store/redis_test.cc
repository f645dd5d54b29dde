// What the Redis stores do beyond the contract: logging in, refusing, failing and recovering.

#include <atomic>
#include <map>
#include <thread>

#include "store/redis/client/command.h"
#include "tests/store/redis_fixture.h"

namespace perigee {
namespace {

using std::chrono::milliseconds;

TEST(RedisUrlTest, SaysWhereAndHow) {
  const redis::Options options =
      redis::ParseUrl("rediss+cluster://app:p%2F@ss:@a,b:7001,[::1]:7002/?prefix=x%3A&replicas=2")
          .value();
  EXPECT_TRUE(options.tls && options.cluster);
  EXPECT_EQ(options.user, "app");
  EXPECT_EQ(options.password, "p/@ss:");
  EXPECT_TRUE((options.seeds == std::vector<redis::Address>{{"a"}, {"b", 7001}, {"::1", 7002}}));
  EXPECT_EQ(options.prefix, "x:");
  EXPECT_EQ(options.replicas, 2);
  EXPECT_EQ(redis::ParseUrl("redis://secret@host/3")->password, "secret");
  EXPECT_EQ(redis::ParseUrl("redis://secret@host/3")->database, 3);
}

TEST(RedisUrlTest, AWrongOneIsRefusedWithoutItsPassword) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"redis:host", "must be redis://"},
      {"redis://:hunter2@", "host is missing"},
      {"redis://user:hunter2", "the port"},
      {"redis://:hunter2/x@host", "%2F"},
      {"redis://:x?hunter2@host", "%3F"},
      {"redis://:hunter2%@host", "%25"},
      {"redis://host:65536", "the port"},
      {"redis://a,b", "redis+cluster://"},
      {"redis://host/x", "the database"},
      {"redis+cluster://host/1", "only database 0"},
      {"redis://host?password=hunter2", "'password' is unknown"},
      {"redis://host?prefix={a}", "brace"},
      {"redis://host?timeout_ms=0", "timeout_ms"},
      {"redis://host?tls_ca=ca.pem", "needs rediss://"},
      {"rediss://host?tls_cert=a.pem", "go together"},
      {"redis://host?password_file=/nonexistent", "cannot be read"},
  };
  for (const auto& [url, cause] : cases) {
    const absl::Status status = redis::ParseUrl(url).status();
    EXPECT_FAILS(status, kInvalidConfig, cause) << url;
    EXPECT_THAT(Describe(status), testing::Not(testing::HasSubstr("hunter2")));
  }
}

TEST(RedisSlotTest, AgreesWithTheClusterSpecification) {
  EXPECT_EQ(redis::SlotOfTag("123456789"), 0x31c3);
}

TEST_F(RedisTest, LogsInAndNeverRepeatsAPassword) {
  const RedisServer& server =
      Start({.flags = {"--requirepass", "hunter2"}, .cli_flags = {"-a", "hunter2"}});
  const std::string at = "@" + server.address();
  EXPECT_FAILS(Use(server.url()), kStoreUnavailable, "needs a password");
  const absl::Status wrong = Use("redis://:hunter3" + at);
  EXPECT_FAILS(wrong, kStoreUnavailable, "refused the user or password");
  EXPECT_THAT(Describe(wrong), testing::Not(testing::HasSubstr("hunter")));

  ASSERT_OK(Use("redis://:hunter2" + at + "/2"));
  ASSERT_OK(Increment(*store_, 1));
  EXPECT_EQ(server.Cli({"-n", "0", "DBSIZE"}), "0");
  const Scratch files;
  ASSERT_OK(Use(server.url() + "/2", "password_file=" + files.Write("p", "\uFEFFhunter2\r\n")));
  EXPECT_EQ(NumberOf(Get(1)), 1);

  // The rule that docs/redis.md gives.
  server.Cli(
      {"ACL", "SETUSER", "app", "on", ">p/w", "~perigee:*", "+@all", "-@dangerous", "+info"});
  ASSERT_OK(Use("redis://app:p%2Fw" + at + "/2"));
  EXPECT_OK(Increment(*store_, 1));
  server.Cli({"ACL", "SETUSER", "app", "-zadd"});
  EXPECT_FAILS(Use("redis://app:p%2Fw" + at), kInvalidConfig, "may not run ZADD");
}

TEST_F(RedisTest, TlsChecksTheCertificateAndItsName) {
  const Scratch files;
  const auto make_certificate = [&](const std::string& name) {
    const std::string path = files.path() + "/" + name;
    const Finished made =
        RunProgram({{"openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj",
                     "/CN=" + name, "-addext", "subjectAltName=IP:127.0.0.1,DNS:redis.test",
                     "-keyout", path + ".key", "-out", path + ".pem"}});
    EXPECT_EQ(made.status, 0) << made.err;
    return path;
  };
  const std::string own = make_certificate("server");
  const std::string client = make_certificate("client");
  const std::string url =
      "rediss://" + Start({.flags = {"--tls-cert-file", own + ".pem", "--tls-key-file",
                                     own + ".key", "--tls-ca-cert-file", client + ".pem"},
                           .tls = true})
                        .address();
  const std::string identity = "tls_cert=" + client + ".pem&tls_key=" + client + ".key&";
  const std::string trust = "tls_ca=" + own + ".pem&";

  EXPECT_FAILS(Use(url, identity), kStoreUnavailable, "certificate is refused");
  EXPECT_FAILS(Use(url, identity + trust + "tls_server_name=other.test"), kStoreUnavailable,
               "hostname mismatch");
  EXPECT_FAILS(Use(url, identity + trust + "tls_server_name=127.0.0.2"), kStoreUnavailable,
               "IP address mismatch");
  EXPECT_FAILS(Use(url, trust), kStoreUnavailable, "");
  EXPECT_FAILS(Use(url, "tls_ca=/nonexistent"), kStoreUnavailable, "cannot load tls_ca");
  EXPECT_FAILS(Use(server_->url()), kStoreUnavailable, "");
  EXPECT_OK(Use(url, identity + trust + "tls_server_name=redis.test"));

  ASSERT_OK(Use(url, identity + trust));
  const Value large = Value::String(std::string(3 << 20, 'x'));
  Fill(0, 2, large);
  EXPECT_TRUE(Get(1).bins()["v"] == large.view());
  server_->Stop();
  server_->Start();
  EXPECT_TRUE(Eventually([&] { return TryRead().ok(); }));
}

TEST_F(RedisTest, RefusesNewerDataAndServersThatDiscardData) {
  const RedisServer& server = Start();
  server.Cli({"SET", "perigee:{00}format", "2"});
  EXPECT_FAILS(Use(server.url()), kFormatTooNew, "format 2");
  EXPECT_EQ(server.Cli({"MGET", "perigee:{00}format"}), "2");
  EXPECT_EQ(server.Cli({"DBSIZE"}), "1");
  server.Cli({"FLUSHALL"});

  EXPECT_FAILS(Use("redis+cluster://" + server.address()), kStoreUnavailable, "'standalone' mode");
  server.Cli({"CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", "volatile-lru"});
  EXPECT_FAILS(Use(server.url()), kInvalidConfig, "volatile-lru");
  EXPECT_OK(Use(server.url(), "allow_eviction=true"));
  EXPECT_EQ(server.Cli({"GET", "perigee:{00}format"}), "1");
}

TEST_F(RedisTest, AFullServerWritesNothingButStillDeletes) {
  ASSERT_OK(Use(Start().url()));
  Fill(0, 2, Value::Int(0));
  server_->Cli({"CONFIG", "SET", "maxmemory", "1"});
  ASSERT_OK(Use(server_->url()));
  std::vector<Write> writes = {Delete(Get(0)), Put(Get(1), 1, 1)};
  EXPECT_FAILS(store().Commit(writes), kStoreUnavailable, "OOM");
  EXPECT_EQ(NumberOf(Get(0)), 0);
  EXPECT_OK(Commit(Delete(Get(0))));
  EXPECT_EQ(ScanSet(set_).size(), 1);
}

TEST_F(RedisTest, AGroupMayBeLargerThanALuaStack) {
  ASSERT_OK(Use(Start().url()));
  ASSERT_OK(Reserve(*store_, 1, milliseconds(60'000)));
  const SetName system{std::string(kSystemNamespace), "many"};
  std::vector<Write> writes;
  writes.reserve(9000);
  for (int i = 0; i < 9000; ++i) {
    writes.push_back(Put(system, {}, SideKey(7, std::to_string(i)), Value::Int(i)));
  }
  ASSERT_OK(store().CommitTogether(writes));
  for (Write& write : writes) write = Put(system, write.after, write.key(), Value::Int(-2));
  ASSERT_OK(store().CommitTogether(writes));
  const std::vector<Record> records = store().ScanAll(system, {.partition = 7}).value();
  EXPECT_EQ(std::ranges::count(records, -2, NumberOf), 9000);
}

TEST_F(RedisTest, ExpiryAndDeletionLeaveNoKeyBehind) {
  ASSERT_OK(Use(Start().url()));
  Fill(0, 1200, Value::Int(0), NowMillis() + 50);
  // One is given less time to live, and the others more.
  const UnixMillis soon = NowMillis() + 1800;
  std::vector<Write> first = {Put({}, -1, 0, soon + 3'600'000), Put({}, -2, 0, soon),
                              Put({}, -3, 0, soon)};
  ASSERT_OK(store().Commit(first));
  std::vector<Write> second = {Put(first[0].after, -1, 0, soon),
                               Put(first[1].after, -2, 0, soon + 3'600'000),
                               Put(first[2].after, -3, 0)};
  ASSERT_OK(store().Commit(second));

  // The format; each survivor, its index and its partition's sets; one list of expiries.
  server_->Await({"EVAL", "return 'keys=' .. #redis.call('KEYS', '*') .. ';'", "0"}, "keys=8;");
  ASSERT_EQ(ScanSet(set_).size(), 2);
  ASSERT_OK(Commit(Delete(Get(-2))));
  ASSERT_OK(Commit(Delete(Get(-3))));
  EXPECT_EQ(server_->Cli({"KEYS", "*"}), "perigee:{00}format");
}

TEST_F(RedisTest, AnOutageFailsCallsAndEndsWithoutARestart) {
  ASSERT_OK(Use(Start().url()));
  ASSERT_OK(Increment(*store_, 1));
  const Record before = Get(1);
  server_->Stop();
  EXPECT_FAILS(TryRead(), kStoreUnavailable, server_->address());
  EXPECT_FAILS(Commit(Put(before, 1, 9)), kStoreUnavailable, "refused");
  EXPECT_FAILS(store().ListSets("test"), kStoreUnavailable, "");

  server_->Start();
  ASSERT_TRUE(Eventually([&] { return TryRead().ok(); }));
  EXPECT_OK(Commit(Put(before, 1, 2)));
  server_->Cli({"SCRIPT", "FLUSH"});
  EXPECT_OK(Commit(Put(Get(1), 1, 3)));
  // A connection that was closed while idle is no reason for an unknown outcome.
  const Record idle = Get(1);
  server_->Cli({"CLIENT", "KILL", "TYPE", "normal"});
  EXPECT_OK(Commit(Put(idle, 1, 4)));
}

TEST_F(RedisTest, ADemotedPrimaryIsNeitherWrittenNorRead) {
  ASSERT_OK(Use(Start().url()));
  const RedisServer other({.flags = {"--requirepass", "never-syncs"}});
  const std::function<absl::Status()> operations[] = {
      [&] { return TryRead(); }, [&] { return store().Scan(set_, {}, "", 10).status(); },
      [&] { return store().ListSets("test").status(); }, [&] { return Commit(Put({}, 2, 1)); }};
  for (const auto& first_after_demotion : operations) {
    ASSERT_TRUE(Eventually([&] { return Increment(*store_, 1).ok(); }));
    server_->Cli({"REPLICAOF", "127.0.0.1", other.port()});
    EXPECT_FAILS(first_after_demotion(), kStoreUnavailable, "replica");
    server_->Cli({"REPLICAOF", "NO", "ONE"});
  }
  EXPECT_TRUE(Eventually([&] { return TryRead().ok(); }));
  EXPECT_EQ(NumberOf(Get(1)), 4);
}

TEST_F(RedisTest, AGroupIsWrittenWholeOrNotAtAllWhicheverCommandFails) {
  Start().Cli({"ACL", "SETUSER", "app", "on", "nopass", "~*", "+@all"});
  const SetName side{std::string(kSystemNamespace), "side"};
  const UnixMillis later = NowMillis() + 3'600'000;
  const std::vector<int64_t> keys = KeysIn(5, 4);
  int run = 0;
  // Each is taken away just after an inspection has passed, so it is the script that meets it.
  for (const std::string command : {"mset", "set", "del", "zadd", "sadd", "zrem", "srem", "xadd"}) {
    SCOPED_TRACE(command);
    ASSERT_OK(Use("redis://app:x@" + server_->address(), fmt::format("prefix={}:", ++run)));
    for (const int64_t key : {keys[0], keys[1]}) ASSERT_OK(Commit(Put({}, key, 0)));
    std::vector<Write> group = {Put(side, {}, SideKey(5, "receipt"), Value::Int(1), later),
                                Put(Get(keys[0]), keys[0], 1), Delete(Get(keys[1])),
                                Put({}, keys[2], 1), Put({}, keys[3], 1, later)};
    server_->Cli({"ACL", "SETUSER", "app", "-" + command});
    const absl::Status outcome = store().CommitTogether(group);
    server_->Cli({"ACL", "SETUSER", "app", "+@all"});

    const bool written = static_cast<bool>(Get(side, SideKey(5, "receipt")));
    if (!Is(outcome, kCommitUnknown)) {
      EXPECT_EQ(written, outcome.ok()) << outcome;
    }
    std::map<int64_t, int64_t> numbers;
    for (const Record& record : ScanSet(set_)) numbers[record.key().as_int()] = NumberOf(record);
    const std::map<int64_t, int64_t> all = {{keys[0], 1}, {keys[2], 1}, {keys[3], 1}};
    const std::map<int64_t, int64_t> none = {{keys[0], 0}, {keys[1], 0}};
    EXPECT_EQ(numbers, written ? all : none);
  }
}

TEST_F(RedisTest, ACommitWithoutAnAnswerIsUnknownAndRunsAtMostOnce) {
  ASSERT_OK(Use(Start().url()));
  ASSERT_OK(Increment(*store_, 1));
  const Record before = Get(1);
  // If the store's background work meets the frozen server first, the commit is never sent.
  ASSERT_TRUE(Eventually([&] {
    EXPECT_EQ(NumberOf(Get(1)), 1);
    const absl::StatusOr<std::unique_ptr<Store>> hasty = OpenAt(server_->url(), "timeout_ms=400");
    if (!hasty.ok()) return false;
    const BlockingStore through(**hasty);
    SleepPast(NowMillis() + 50);
    server_->Signal(SIGSTOP);
    Write write = Put(before, 1, 2);
    const absl::Status outcome = through.Commit({&write, 1});
    EXPECT_FAILS(through.Read(set_, Value::Int(1)), kStoreUnavailable, "");
    server_->Signal(SIGCONT);
    EXPECT_TRUE(Is(outcome, kCommitUnknown) || Is(outcome, kStoreUnavailable)) << outcome;
    EXPECT_TRUE(Eventually([&] { return through.Read(set_, Value::Int(1)).ok(); }));
    return Is(outcome, kCommitUnknown);
  }));
  EXPECT_TRUE(Eventually([&] { return NumberOf(Get(1)) == 2; }));

  ASSERT_TRUE(Eventually([&] { return Use(server_->url(), "timeout_ms=600&replicas=1").ok(); }));
  EXPECT_TRUE(Eventually([&] {
    return static_cast<bool>(Fails(Increment(*store_, 2), kCommitUnknown, "0 of 1 replicas"));
  }));
}

TEST_F(RedisTest, ReservationsAreServedInTheOrderAsked) {
  const milliseconds long_time(600'000);
  ASSERT_OK(Use(Start().url()));
  Store& a = *store_;
  const std::unique_ptr<Store> b = OpenAt(server_->url()).value();
  const std::unique_ptr<Store> c = OpenAt(server_->url()).value();
  ASSERT_TRUE(a.shared());
  ASSERT_OK(Increment(a, 1));

  ASSERT_OK(Reserve(a, 1, long_time));
  EXPECT_FAILS(Reserve(*b, 1, long_time), kConflict, "reserved");
  EXPECT_FAILS(Reserve(*c, 1, long_time), kConflict, "reserved");
  EXPECT_FAILS(Increment(*b, 1), kConflict, "");
  EXPECT_OK(Increment(*b, 2));
  EXPECT_OK(Increment(a, 1));

  // However quick the others are, it is b's turn, and then c's.
  EXPECT_FAILS(Reserve(a, 1, long_time), kConflict, "");
  EXPECT_FAILS(Increment(a, 1), kConflict, "");
  EXPECT_FAILS(Increment(*c, 1), kConflict, "");
  EXPECT_OK(Increment(*b, 1));
  EXPECT_FAILS(Increment(a, 1), kConflict, "");
  EXPECT_OK(Reserve(*c, 1, milliseconds(0)));
  EXPECT_OK(Increment(a, 1));
  EXPECT_OK(Increment(*b, 1));

  // A holder that vanishes is not waited for past its time.
  ASSERT_OK(Reserve(*c, 1, milliseconds(50)));
  SleepPast(NowMillis() + 50);
  EXPECT_OK(Increment(a, 1));
  EXPECT_EQ(NumberOf(Get(1)), 6);
}

// Increments that go on while the cluster changes.
class RedisClusterTest : public RedisTest {
 protected:
  static constexpr int64_t kKeys = 96;

  void Work(const std::stop_token& stop, Store& through) {
    std::vector<Value> owned(kKeys);
    for (int64_t key = 0; key < kKeys; ++key) owned[key] = Value::Int(key);
    const std::vector<ValueView> keys(owned.begin(), owned.end());
    for (; !stop.stop_requested(); ++rounds_) {
      const absl::StatusOr<std::vector<Record>> read = BlockingStore(through).Read(set_, keys);
      ASSERT_OK(read);
      std::vector<Write> writes(kKeys);
      for (int64_t key = 0; key < kKeys; ++key) {
        writes[key] = Put((*read)[key], key, NumberOf((*read)[key]) + 1);
      }
      BlockingStore(through).Commit(writes).IgnoreError();
      for (int64_t key = 0; key < kKeys; ++key) {
        const absl::Status& status = writes[key].status;
        if (status.ok()) ++made_[key];
        if (Is(status, kCommitUnknown)) ++unknown_[key];
        ASSERT_TRUE(status.ok() || Is(status, kConflict) || Is(status, kCommitUnknown)) << status;
      }
      SleepPast(NowMillis() + 5);
    }
  }

  // Runs `change` amid increments through two stores, and returns how many had an unknown outcome.
  int64_t During(const std::function<void()>& change) {
    const auto go_on = [&] {
      const int from = rounds_;
      EXPECT_TRUE(Eventually([&] { return rounds_ >= from + 4 || HasFailure(); }));
    };
    {
      const std::jthread first([&](const std::stop_token& stop) { Work(stop, *store_); });
      const std::jthread second([&](const std::stop_token& stop) { Work(stop, *other_); });
      go_on();
      change();
      go_on();
    }
    const std::vector<Record> records = ScanSet(set_);
    EXPECT_EQ(records.size(), kKeys);
    int64_t unknown = 0;
    for (const Record& record : records) {
      const int64_t key = record.key().as_int();
      EXPECT_GE(NumberOf(record), made_[key]) << key;
      EXPECT_LE(NumberOf(record), made_[key] + unknown_[key]) << key;
      made_[key] = NumberOf(record);
      unknown += unknown_[key].exchange(0);
    }
    return unknown;
  }

  // Key by key, so that calls meet a slot that is split between two nodes.
  void MoveSlot(const std::string& slot, const RedisServer& from, const RedisServer& to) {
    const std::string target = to.Cli({"CLUSTER", "MYID"});
    to.Await({"CLUSTER", "SETSLOT", slot, "IMPORTING", from.Cli({"CLUSTER", "MYID"})}, "OK");
    from.Await({"CLUSTER", "SETSLOT", slot, "MIGRATING", target}, "OK");
    while (from.Cli({"CLUSTER", "COUNTKEYSINSLOT", slot}) != "0") {
      const std::string key = from.Cli({"--no-raw", "CLUSTER", "GETKEYSINSLOT", slot, "1"});
      ASSERT_EQ(from.Cli({"--quoted-input", "MIGRATE", "127.0.0.1", to.port(),
                          key.substr(key.find('"')), "0", "60000"}),
                "OK");
    }
    for (const RedisServer* node : {&to, &from}) {
      node->Await({"CLUSTER", "SETSLOT", slot, "NODE", target}, "OK");
    }
  }

  RedisCluster cluster_{/*replicas=*/true};
  std::unique_ptr<Store> other_;
  std::atomic<int> rounds_ = 0;
  std::atomic<int64_t> made_[kKeys] = {};
  std::atomic<int64_t> unknown_[kKeys] = {};
};

TEST_F(RedisClusterTest, IncrementsStayExactThroughAReshardAndFailovers) {
  EXPECT_FAILS(Use(cluster_.node(0).url()), kStoreUnavailable, "'cluster' mode");
  ASSERT_OK(Use(cluster_.url(), "replicas=0"));
  other_ = OpenAt(cluster_.url(), "replicas=0").value();
  Fill(0, kKeys, Value::Int(0));

  const auto reshard = [&] {
    int moved = 0;
    for (int64_t key = 0; moved < 3; ++key) {
      const std::string tag = fmt::format("{{{:02x}}}", PartitionOf(Value::Int(key)));
      const std::string slot = cluster_.node(0).Cli({"CLUSTER", "KEYSLOT", tag});
      if (cluster_.node(0).Cli({"CLUSTER", "COUNTKEYSINSLOT", slot}) == "0") continue;
      MoveSlot(slot, cluster_.node(0), cluster_.node(1));
      ++moved;
    }
  };
  EXPECT_EQ(During(reshard), 0);

  const auto hand_over = [&] {
    ASSERT_TRUE(Eventually([&] {
      if (cluster_.node(5).Cli({"ROLE"}).starts_with("master")) return true;
      cluster_.node(5).Cli({"CLUSTER", "FAILOVER"});
      SleepPast(NowMillis() + 500);
      return false;
    }));
    cluster_.node(5).Await({"INFO", "replication"}, "state=online");
  };
  EXPECT_EQ(During(hand_over), 0);

  // No acknowledged write is lost in a crash, once commits wait for the replica.
  ASSERT_OK(Use(cluster_.url(), "replicas=1"));
  other_ = OpenAt(cluster_.url(), "replicas=1").value();
  During([&] {
    cluster_.node(0).Stop();
    cluster_.node(3).Await({"CLUSTER", "FAILOVER", "FORCE"}, "OK");
    cluster_.node(3).Await({"ROLE"}, "master");
    cluster_.node(0).Start();
  });
  other_.reset();
  store_.reset();
}

}  // namespace
}  // namespace perigee
