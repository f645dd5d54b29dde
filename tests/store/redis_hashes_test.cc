// An application's Redis hashes as a source.

#include <set>

#include "record/json.h"
#include "store/read_only.h"
#include "store/redis/hashes/hash_source.h"
#include "tests/store/fixture.h"
#include "tests/support/redis.h"

namespace perigee {
namespace {

class RedisHashesTest : public StoreFixture {
 protected:
  ~RedisHashesTest() override { store_.reset(); }
  void SetUp() override { ASSERT_OK(Mount()); }

  absl::Status Mount() {
    ASSIGN_OR_RETURN(store_, OpenRedisHashes(options_));
    return absl::OkStatus();
  }
  Record User(std::string_view key) const { return Get(set_, Value::String(key)); }
  Write Change(const Record& before, std::string_view key, std::string_view bins,
               std::optional<UnixMillis> expires = {}) const {
    return {&set_, before,
            NextRecord(before, Value::String(key), Json(bins).view().as_map(),
                       expires.value_or(before ? before.expires() : 0), NowMillis())};
  }
  // Runs the command on the hashes `prefix` + each number in [from, to).
  void ForEach(const std::string& command, const std::string& prefix, int from, int to) const {
    const std::string arguments = command == "HSET" ? ", 'n', i" : "";
    server_.Cli({"EVAL",
                 fmt::format("for i = {}, {} do redis.call('{}', ARGV[1] .. i{}) end", from, to - 1,
                             command, arguments),
                 "0", prefix});
  }

  RedisServer server_;
  RedisHashOptions options_{
      .url = server_.url() + "?timeout_ms=60000",
      .sets = {
          {"things", {"user:", "zip:string, tags : JSON, price:double, id:integer, raw:bytes"}},
          {"odd", {"o[d]*:", "*:string"}}}};
};

TEST_F(RedisHashesTest, AWrittenFieldKeepsItsOwnExpiry) {
  if (!IsOnPath("valkey-server")) GTEST_SKIP() << "valkey-server is not installed";
  const RedisServer valkey({.program = "valkey-server"});
  options_.url = valkey.url() + "?timeout_ms=60000";
  ASSERT_OK(Mount());
  valkey.Cli({"HSET", "user:1", "code", "1", "n", "1"});
  valkey.Cli({"HPEXPIREAT", "user:1", "4102444800123", "FIELDS", "1", "code"});
  ASSERT_OK(Commit(Change(User("1"), "1", R"({"code": 2, "n": 2, "new": 3})")));
  ASSERT_OK(Commit(Change({}, "2", R"({"n": 2})")));
  EXPECT_EQ(valkey.Cli({"HMGET", "user:1", "code", "n", "new"}), "2\n2\n3");
  EXPECT_EQ(valkey.Cli({"HPEXPIRETIME", "user:1", "FIELDS", "3", "code", "n", "new"}),
            "4102444800123\n-1\n-1");
  store_.reset();
}

TEST_F(RedisHashesTest, TextIsANumberOnlyIfItIsSpelledAsOne) {
  const std::string cases[][3] = {
      {"n", "5", "5"},
      {"n", "-9223372036854775808", "-9223372036854775808"},
      {"n", "9223372036854775808", R"("9223372036854775808")"},
      {"n", "007", R"("007")"},
      {"n", "-0", R"("-0")"},
      {"n", "1.5", "1.5"},
      {"n", "2.0", "2.0"},
      {"n", "1.10", R"("1.10")"},
      {"n", "1e3", R"("1e3")"},
      {"n", "nan", R"("nan")"},
      {"n", "true", R"("true")"},
      {"n", "", R"("")"},
      {"zip", "90210", R"("90210")"},
      {"price", "1.10", "1.1"},
      {"price", "3", "3.0"},
      {"price", "free", R"("free")"},
      {"id", "007", "7"},
      {"tags", R"( ["a", {"b": true}])", R"(["a",{"b":true}])"},
      {"tags", "[", R"("[")"},
      {"raw", "1", R"({"$b":"31"})"},
  };
  for (const auto& [field, text, json] : cases) {
    server_.Cli({"HSET", "user:1", field, text});
    EXPECT_EQ(ToJson(User("1").bins()[field]), json) << field << "=" << text;
  }
  EXPECT_EQ(Get(1).bins().value(), User("1").bins().value());
  server_.Cli({"HSET", "o[d]*:1", "n", "5"});
  EXPECT_EQ(ToJson(ScanSet({"test", "odd"}).at(0).bins().value()), R"({"n":"5"})");
}

TEST_F(RedisHashesTest, AValueIsStoredOnlyIfItReadsBackTheSame) {
  const std::string_view good =
      R"({"a":-3,"b":0.1,"c":2.0,"d":"x\u0000","e":1e300,"raw":{"$b":"ff"},"tags":[1,null],"zip":"1"})";
  std::vector<Write> writes = {Change({}, "good", good)};
  for (const std::string_view bins :
       {R"({"n":"5"})", R"({"n":true})", R"({"n":[1]})", R"({"n":{"$b":"00"}})",
        R"({"n":{"$f":"inf"}})", R"({"zip":1})", R"({"id":1.5})", R"({"id":"x"})",
        R"({"price":9007199254740993})"}) {
    writes.push_back(Change({}, bins, bins));
  }
  store().Commit(writes).IgnoreError();
  EXPECT_OK(writes[0].status);
  for (const Write& write : std::span(writes).subspan(1)) {
    EXPECT_FAILS(write.status, kInvalidValue, "field-types") << write.key().as_string();
  }
  EXPECT_EQ(User("good").bins().value(), Json(good).view());
  EXPECT_EQ(server_.Cli({"KEYS", "*"}), "user:good");

  server_.Cli({"SET", "user:text", "x"});
  EXPECT_FALSE(User("text"));
  EXPECT_FAILS(Commit(Change({}, "text", R"({"n":1})")), kInvalidValue, "other than a hash");
  EXPECT_FAILS(store().Read({"test", "nope"}, Value::Int(1)), kSetNotMapped, "'nope'");
  server_.Cli({"EVAL", "redis.call('HSET', 'user:big', 'f', ('x'):rep(9000000))", "0"});
  EXPECT_FAILS(store().Read(set_, Value::String("big")), kLimitExceeded, "'user:big'");
}

TEST_F(RedisHashesTest, OnlyWhatChangedIsWritten) {
  server_.Cli({"HSET", "user:1", "price", "1.10", "n", "5", "old", "x", "\xff", "hidden"});
  const UnixMillis later = NowMillis() + 3'600'000;
  server_.Cli({"PEXPIREAT", "user:1", std::to_string(later)});
  ASSERT_EQ(User("1").expires(), later);
  ASSERT_OK(Commit(Change(User("1"), "1", R"({"price":1.1,"n":6,"new":"y"})")));
  EXPECT_EQ(server_.Cli({"HGETALL", "user:1"}), "price\n1.10\nn\n6\n\xff\nhidden\nnew\ny");
  EXPECT_EQ(User("1").expires(), later);

  ASSERT_OK(Commit(Change({}, "2", R"({"a":1})", later)));
  ASSERT_OK(Commit(Change(User("2"), "2", R"({"b":1})")));
  EXPECT_EQ(server_.Cli({"PEXPIRETIME", "user:2"}), std::to_string(later));
  ASSERT_OK(Commit(Change(User("2"), "2", R"({"b":1})", 0)));
  EXPECT_EQ(server_.Cli({"TTL", "user:2"}), "-1");
  ASSERT_OK(Commit(Delete(User("2"))));
  EXPECT_EQ(server_.Cli({"KEYS", "*"}), "user:1");
}

TEST_F(RedisHashesTest, TheApplicationsChangeFailsTheWriteAndItsSideEntry) {
  const SetName system{std::string(kSystemNamespace), "checkpoints"};
  const Value side = SideKey(Splits(set_).at(0).partition, "job");
  const auto commit_all = [&](const Record& first) {
    std::vector<Write> writes = {Change(first, "1", R"({"n":9})"), Change({}, "2", R"({"n":9})"),
                                 Put(system, {}, side, Value::Int(1))};
    return store().CommitTogether(writes);
  };
  for (const std::vector<std::string>& change :
       {std::vector<std::string>{"HINCRBY", "user:1", "n", "1"},
        {"HSET", "user:1", "other", "x"},
        {"EXPIRE", "user:1", "3600"},
        {"DEL", "user:1"}}) {
    server_.Cli({"HSET", "user:1", "n", "5"});
    const Record before = User("1");
    server_.Cli(change);
    EXPECT_FAILS(commit_all(before), kConflict, "") << change[0];
    const Record after = User("1");
    EXPECT_TRUE(!after || after.generation() != before.generation());
    EXPECT_FALSE(User("2") || Get(system, side));
  }
  ASSERT_OK(commit_all({}));
  EXPECT_TRUE(User("1") && User("2"));
  EXPECT_EQ(ScanSet(system).size(), 1);
}

TEST_F(RedisHashesTest, AScanGivesEachKeyOnceThroughResizingRestartsAndOtherProcesses) {
  constexpr int kLasting = 3000;
  options_.listing_bytes = 40'000;  // About a third of the keys.
  options_.read_only = true;
  ASSERT_OK(Mount());
  ForEach("HSET", "user:", 0, kLasting);
  server_.Cli({"HSET", "user:", "n", "1"});

  std::multiset<std::string> seen;
  int pages = 0;
  for (ScanPage page; !page.last;) {
    ASSERT_TRUE(Eventually([&] {
      const absl::StatusOr<ScanPage> next = store().Scan(set_, {}, page.cursor, 200);
      if (next.ok()) page = *next;
      return next.ok();
    }));
    for (const Record& record : page.records) seen.emplace(record.key().as_string());
    if (page.records.empty()) continue;
    ++pages;
    if (pages == 1) ForEach("HSET", "other:", 0, 40'000);
    if (pages == 3) ForEach("HSET", "user:", kLasting, kLasting + 500);
    if (pages == 7) ForEach("DEL", "other:", 0, 40'000);
    if (pages == 2 || pages == 8) {
      ASSERT_OK(Mount());
    }
    if (pages == 11) {
      server_.Cli({"SAVE"});
      server_.Stop();
      server_.Start();
    }
  }
  EXPECT_GT(pages, 11);
  EXPECT_EQ(seen.count(""), 1);
  for (int key = 0; key < kLasting; ++key) ASSERT_EQ(seen.count(std::to_string(key)), 1) << key;
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), seen.size());
  EXPECT_EQ(server_.Cli({"KEYS", "perigee*"}), "");
}

TEST_F(RedisHashesTest, AReadOnlySourceNeedsNoRightToWrite) {
  server_.Cli({"HSET", "user:1", "n", "5"});
  server_.Cli({"ACL", "SETUSER", "reader", "on", ">pw", "~*", "+@read", "+@scripting", "+time",
               "+info", "+@connection"});
  options_.user = "reader";
  options_.password = "pw";
  EXPECT_FAILS(Mount(), kInvalidConfig, "may not run SET");
  options_.read_only = true;
  ASSERT_OK(Mount());
  const Record user = User("1");
  EXPECT_OK(Commit({&set_, user, user}));
  EXPECT_FAILS(Commit(Delete(user)), kReadOnly, "read-only");
  EXPECT_EQ(ScanSet(set_).size(), 1);
}

TEST_F(RedisHashesTest, AServerThatIsDownIsUsedOnceItIsUp) {
  server_.Stop();
  ASSERT_OK(Mount());
  EXPECT_FAILS(Commit(Change({}, "1", R"({"n":1})")), kStoreUnavailable, "");
  server_.Start();
  EXPECT_TRUE(Eventually([&] { return Commit(Change({}, "1", R"({"n":1})")).ok(); }));
}

TEST_F(RedisHashesTest, AWrongMappingIsRefused) {
  const auto refusal = [&](const RedisHashSet& set) {
    options_.sets["extra"] = set;
    return Mount();
  };
  EXPECT_FAILS(refusal({"user:session:"}), kInvalidConfig, "'extra' and 'things' overlap");
  EXPECT_FAILS(refusal({""}), kInvalidConfig, "its own keys");
  EXPECT_FAILS(refusal({"x:", "a:text"}), kInvalidConfig, "'a:text' is not FIELD:TYPE");
  EXPECT_FAILS(refusal({"x:", "json"}), kInvalidConfig, "is not FIELD:TYPE");
  EXPECT_FAILS(refusal({"x:", "a:json,a:string"}), kInvalidConfig, "twice");
  options_.url = "redis+cluster://" + server_.address();
  EXPECT_FAILS(refusal({"x:"}), kInvalidConfig, "cluster");
}

}  // namespace
}  // namespace perigee
