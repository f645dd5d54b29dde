// Existing tables as sets, in both databases.

#include <set>
#include <thread>

#include "record/bins.h"
#include "record/json.h"
#include "record/ttl.h"
#include "store/sql/source.h"
#include "tests/store/fixture.h"
#include "tests/support/databases.h"
#include "tests/support/relay.h"

namespace perigee {
namespace {

class SqlSourceTest : public StoreFixture, public testing::WithParamInterface<std::string> {
 protected:
  SqlSourceTest() { store_ = Open(server_.Url(database_)); }

  static bool postgres() { return GetParam() == "postgresql"; }
  static std::unique_ptr<Store> Open(const std::string& url) {
    return sql::Source::Open(*sql::FindDialect(GetParam()), sql::Address::Parse(url).value())
        .value();
  }
  std::string Sql(const std::string& statements) const {
    return server_.Sql(database_, statements);
  }
  void MakeThings() const {
    Sql("CREATE TABLE things (id bigint PRIMARY KEY, v int CHECK (v < 1000), tag varchar(5) "
        "UNIQUE);"
        "INSERT INTO things VALUES (1, 10, 'a'), (2, 20, 'b'), (3, 30, 'c')");
  }
  std::string Things() const { return Sql("SELECT id, v FROM things ORDER BY id"); }

  // Merges `changes` into the row as it is now.
  Write Change(const SetName& set, ValueView key, const std::string& changes) const {
    const Record before = Get(set, key);
    ValueWriter merged;
    const MapView bins =
        MergeBins(before ? before.bins() : MapView(), Json(changes).view().as_map(), merged);
    return {&set, before, NextRecord(before, key, bins, 0, 0)};
  }
  Write Change(int64_t key, const std::string& changes) const {
    return Change(set_, Value::Int(key), changes);
  }
  std::string Outcomes(std::vector<Write> writes) const {
    store().Commit(writes).IgnoreError();
    std::string all;
    for (const Write& write : writes)
      all += (write.status.ok() ? "ok" : ReasonOf(write.status)) + " ";
    return all;
  }
  static Write WithPrevious(Write write) {
    write.joins_previous = true;
    return write;
  }

  DatabaseServer& server_ = postgres() ? DatabaseServer::Postgres() : DatabaseServer::Mariadb();
  const std::string database_ = server_.NewDatabase();
};

INSTANTIATE_TEST_SUITE_P(Databases, SqlSourceTest, testing::Values("postgresql", "mariadb"),
                         [](const auto& name) { return name.param; });

struct ColumnCase {
  std::string postgres;  // The column's type, or empty where there is none.
  std::string mariadb;
  std::vector<std::string> kept;  // As JSON. "A => B" is written as A and read as B.
  std::vector<std::string> refused;
};

std::vector<ColumnCase> ColumnCases() {
  return {
      {"smallint", "smallint", {"-32768", "7.0 => 7"}, {"32768", "1.5", R"("1")", "true"}},
      {"bigint", "bigint", {"-9223372036854775808", "9223372036854775807"}, {"1e19"}},
      {"", "bigint unsigned", {R"("18446744073709551615")", "0"}, {"-1"}},
      {"", "bit(9)", {"257", "0"}, {"512"}},
      {"boolean", "", {"true", "false"}, {"1"}},
      {"real", "float", {"0.1", "16777216.0", "1.2345678", "3 => 3.0"}, {"0.123456789", "1e39"}},
      {"float8",
       "double",
       {"0.30000000000000004", "1.7976931348623157e308", "5e-324"},
       {"9007199254740993"}},
      {"float8", "", {R"({"$f":"nan"})", R"({"$f":"-inf"})", "-0.0"}, {}},
      {"", "double", {}, {R"({"$f":"nan"})"}},
      {"numeric(10,2)",
       "decimal(10,2)",
       {"99999999.99", "-0.1", R"("1.50" => 1.5)", "2 => 2.0"},
       {"1.005", "0.30000000000000004", "100000000", R"("cheap")"}},
      {"numeric(18)", "decimal(18)", {"999999999999999999"}, {"0.5"}},
      {"numeric(40,10)",
       "decimal(40,10)",
       {R"("123456789012345678901234567890.0123456789")", R"(1e-7 => "0.0000001000")"},
       {R"("0.00000000001")"}},
      {"varchar(4)",
       "varchar(4)",
       {R"("")", R"("é😀'\\")", R"("a ")"},
       {R"("abcde")", R"("abcd ")", "1", R"({"$s":"ff"})", R"({"$b":"61"})"}},
      {"text", "", {R"("'; DROP TABLE x; --")"}, {R"("a\u0000b")"}},
      {"", "text", {R"("a\u0000b")", '"' + std::string(5000, 'x') + '"'}, {}},
      {"", "varchar(4) charset latin1", {R"("é")"}, {R"("😀")"}},
      {"char(3)", "char(3)", {R"("a")"}, {R"("a ")"}},
      {"bytea", "blob", {R"({"$b":""})", R"({"$b":"00ff5c27"})"}, {R"("text")"}},
      {"", "binary(2)", {R"({"$b":"0100"})"}, {R"({"$b":"01"})"}},
      {"date", "date", {R"("2024-02-29")"}, {R"("2023-02-29")", R"("2024-01-01T10:00:00")"}},
      {"time(3)", "time(3)", {R"("23:59:59.12")", R"("10:00:00")"}, {R"("10:00:00.1234")"}},
      {"timestamp(6)",
       "datetime(6)",
       {R"("2024-01-02T03:04:05.000006")", R"("2024-01-02 03:04:50.000" => "2024-01-02T03:04:50")"},
       {R"("2024-01-02T03:04:05.0000001")", R"("2024-01-02T03:04:05+02:00")", R"("now")"}},
      {"timestamptz(3)",
       "timestamp(3) NULL",
       {R"("2024-01-02T03:04:05.5Z")", R"("2024-01-02T01:00:00+02:00" => "2024-01-01T23:00:00Z")"},
       {R"("2024-01-02T03:04:05.1234Z")"}},
      {"timestamptz", "", {R"("infinity")", R"("1800-01-01T00:00:00Z")"}, {}},
      {"jsonb",
       "json",
       {R"({"a":[1,2.0,null,"x"],"b":{}})", "[]", "false", R"("null")", R"("\"text\"")",
        R"("[0.12345678901234567890123]")", R"("{\"$b\": \"00\"}")", R"("[1, 2]" => [1,2])"},
       {R"([{"$b":"00"}])", R"("not json")"}},
      {"uuid", "uuid", {R"("123e4567-e89b-12d3-a456-426614174000")"}, {R"("123")"}},
      {"numeric(3,1)[]", "", {R"("{1.5,NULL}")"}, {R"("{1.55}")"}},
      {"", "enum('a','b')", {R"("b")"}, {R"("c")", R"("1")"}},
  };
}

TEST_P(SqlSourceTest, AColumnKeepsAValueExactlyOrRefusesIt) {
  std::vector<ColumnCase> cases = ColumnCases();
  const auto type_of = postgres() ? &ColumnCase::postgres : &ColumnCase::mariadb;
  std::erase_if(cases, [&](const ColumnCase& each) { return (each.*type_of).empty(); });
  std::string columns;
  for (size_t i = 0; i < cases.size(); ++i)
    columns += fmt::format(", c{} {}", i, cases[i].*type_of);
  Sql("CREATE TABLE things (id int PRIMARY KEY" + columns +
      "); INSERT INTO things (id) VALUES (1)");

  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(cases[i].*type_of);
    const auto set_to = [&](const std::string& json) {
      return Commit(Change(1, fmt::format(R"({{"c{}": {}}})", i, json)));
    };
    for (const std::string& json : cases[i].kept) {
      const size_t arrow = json.find(" => ");
      EXPECT_OK(set_to(json.substr(0, arrow))) << json;
      EXPECT_EQ(Value(Get(1).bins()[fmt::format("c{}", i)]),
                Json(arrow == std::string::npos ? json : json.substr(arrow + 4)));
    }
    EXPECT_OK(set_to("null"));
    for (const std::string& json : cases[i].refused) {
      const absl::Status status = set_to(json);
      EXPECT_TRUE(Is(status, kInvalidValue) || Is(status, sql::kSqlRefused)) << json << status;
    }
    ASSERT_EQ(ToJson(Get(1).bins().value()), R"({"id":1})");
  }
}

TEST_P(SqlSourceTest, OnlyChangedColumnsAreWrittenAndDefaultsApply) {
  Sql(
      fmt::format("CREATE TABLE things (id int PRIMARY KEY, v int, doc json, note varchar(9) "
                  "DEFAULT 'new', twice int GENERATED ALWAYS AS (v * 2) STORED, {0}a'{0}{0}? b{0} "
                  "int); INSERT INTO things (id, v, doc) VALUES (1, 1, '{{\"z\":  1.50}}')",
                  postgres() ? '"' : '`'));
  const std::string odd = postgres() ? R"("a'\"? b")" : R"("a'`? b")";
  ASSERT_OK(Commit(Change(1, R"({"v": 2, "note": null, )" + odd + ": 5}")));
  ASSERT_OK(Commit(Put({}, 2, 3)));
  EXPECT_EQ(Sql("SELECT * FROM things WHERE id = 1"),
            postgres() ? R"(1|2|{"z":  1.50}||4|5)" : R"(1|2|{"z":  1.50}|NULL|4|5)");
  EXPECT_EQ(ToJson(Get(2).bins().value()), R"({"id":2,"note":"new","twice":6,"v":3})");
  ASSERT_OK(Commit(Put(Get(2), 2, 4)));
  EXPECT_EQ(ToJson(Get(2).bins().value()), R"({"id":2,"twice":8,"v":4})");
  ASSERT_OK(Commit(Delete(Get(2))));
  EXPECT_EQ(Sql("SELECT count(*) FROM things"), "1");
}

TEST_P(SqlSourceTest, ABadWriteFailsAloneOrWithItsGroup) {
  MakeThings();
  EXPECT_EQ(Outcomes({Change(1, R"({"v": 11})"), Change(2, R"({"v": 1000})"),
                      Change(3, R"({"tag": "c     "})"), Change(4, R"({"tag": "a"})"),
                      Change(5, R"({"v": 50})"), WithPrevious(Change(6, R"({"v": 2000})")),
                      Change(7, R"({"v": 70})"), Change(8, R"({"id": 9})"),
                      Change(9, R"({"colour": 1})"), Put({}, 10, 0, NowMillis() + 9000),
                      Change(set_, Value::String("11"), R"({"v": 0})")}),
            "ok SQL_REFUSED INVALID_VALUE SQL_REFUSED GROUP_FAILED SQL_REFUSED ok INVALID_VALUE "
            "INVALID_VALUE INVALID_TTL INVALID_VALUE ");
  EXPECT_EQ(Things(), "1|11\n2|20\n3|30\n7|70");
}

TEST_P(SqlSourceTest, TheOwnersChangesAreNeverOverwritten) {
  MakeThings();
  const std::vector<Write> stale = {Put(Get(1), 1, 0), Put(Get(2), 2, 0), Delete(Get(3)),
                                    Put({}, 4, 0), Put({}, 5, 0)};
  Sql("UPDATE things SET tag = 'A' WHERE id = 1; DELETE FROM things WHERE id = 2;"
      "UPDATE things SET v = 31 WHERE id = 3; INSERT INTO things (id, v) VALUES (4, 40)");
  EXPECT_EQ(Outcomes(stale), "CONFLICT CONFLICT CONFLICT CONFLICT ok ");
  EXPECT_EQ(Things(), "1|10\n3|31\n4|40\n5|0");
}

TEST_P(SqlSourceTest, IncrementsFromBothSidesAddUp) {
  MakeThings();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int made = 0; made < 20;) {
        const Record before = Get(1);
        const absl::Status status = Commit(Put(before, 1, NumberOf(before) + 1));
        ASSERT_TRUE(status.ok() || Is(status, kConflict)) << status;
        made += status.ok() ? 1 : 0;
      }
    });
  }
  std::string increments;
  for (int i = 0; i < 300; ++i) increments += "UPDATE things SET v = v + 1 WHERE id = 1;\n";
  Sql(increments);
  threads.clear();
  EXPECT_EQ(NumberOf(Get(1)), 10 + 80 + 300);
}

TEST_P(SqlSourceTest, AReservedRowIsLockedUntilItsCommitOrItsTime) {
  using std::chrono::milliseconds;
  MakeThings();
  store_ = Open(server_.Url(database_) + (postgres() ? "&" : "?") + "timeout=120&pool_size=4");
  const auto reserve = [&](int64_t key, milliseconds duration) {
    return Reserve(*store_, key, duration);
  };
  const auto unlocked = [&] {
    return Sql("SELECT id FROM things ORDER BY id FOR UPDATE SKIP LOCKED");
  };
  const auto only = [&](const std::string& ids) {
    return Sql("SELECT id FROM things WHERE id IN (" + ids + ") ORDER BY id");
  };
  ASSERT_OK(reserve(1, milliseconds(60'000)));
  ASSERT_OK(reserve(2, milliseconds(60'000)));
  EXPECT_FAILS(reserve(3, milliseconds(60'000)), kConflict, "too many");
  EXPECT_EQ(unlocked(), only("3"));
  EXPECT_EQ(Outcomes({Change(1, R"({"v": 11})"), Change(2, R"({"v": 21})")}), "ok ok ");
  EXPECT_EQ(unlocked(), only("1, 2, 3"));

  // A commit that fails ends the lock too, whether the database sees it or not.
  for (const char* change : {R"({"v": 5000})", R"({"nope": 1})"}) {
    ASSERT_TRUE(Eventually([&] { return reserve(1, milliseconds(60'000)).ok(); }));
    EXPECT_NE(Outcomes({Change(1, change)}), "ok ");
    EXPECT_EQ(unlocked(), only("1, 2, 3"));
  }

  ASSERT_OK(reserve(1, milliseconds(60'000)));
  ASSERT_OK(reserve(1, milliseconds(0)));
  ASSERT_OK(reserve(2, milliseconds(20)));
  SleepPast(NowMillis() + 20);
  Sql("UPDATE things SET v = v + 1");
  EXPECT_EQ(NumberOf(Get(1)), 12);
  EXPECT_EQ(NumberOf(Get(2)), 22);
}

TEST_P(SqlSourceTest, TablesThatCannotBeSetsSayWhy) {
  MakeThings();
  Sql("CREATE TABLE heap (a int NOT NULL UNIQUE); CREATE TABLE pair (a int, b int, PRIMARY KEY (a, "
      "b)); CREATE TABLE reals (a float PRIMARY KEY); CREATE VIEW seen AS SELECT * FROM things");
  const auto read = [&](const std::string& table) {
    return store().Read({"test", table}, Value::Int(1));
  };
  EXPECT_FAILS(read("missing"), sql::kTableNotFound, "'missing'");
  EXPECT_FAILS(read("things' OR '' = '"), sql::kTableNotFound, "");
  EXPECT_FAILS(read("heap"), sql::kTableUnusable, "no primary key");
  EXPECT_FAILS(read("seen"), sql::kTableUnusable, "no primary key");
  EXPECT_FAILS(read("pair"), sql::kTableUnusable, "2 columns");
  EXPECT_FAILS(read("reals"), sql::kTableUnusable, "cannot be a record's key");
  EXPECT_THAT(store().ListSets("test").value(),
              testing::ElementsAre("heap", "pair", "reals", "things"));
  if (postgres()) return;
  Sql("CREATE TABLE loose (id int PRIMARY KEY, v int) ENGINE = MyISAM");
  const SetName loose{"test", "loose"};
  EXPECT_FAILS(Commit(Change(loose, Value::Int(1), R"({"v": 1})")), sql::kTableUnusable,
               "only be read");
}

TEST_P(SqlSourceTest, AKeyNamesItsRowExactly) {
  const std::string uuid = "123e4567-e89b-12d3-a456-426614174000";
  Sql("CREATE TABLE words (id varchar(5) PRIMARY KEY, v int); INSERT INTO words VALUES ('ab', 1);"
      "CREATE TABLE ids (id uuid PRIMARY KEY, v int); INSERT INTO ids VALUES ('" +
      uuid + "', 1)");
  const SetName words{"test", "words"};
  const SetName ids{"test", "ids"};
  EXPECT_FALSE(Get(words, Value::String("AB")));
  EXPECT_FALSE(Get(words, Value::Int(0)));
  EXPECT_EQ(Outcomes({Change(words, Value::String("AB"), R"({"v": 2})"),
                      Change(words, Value::String("too long"), R"({"v": 2})")}),
            postgres() ? "ok SQL_REFUSED " : "SQL_REFUSED SQL_REFUSED ");
  EXPECT_EQ(NumberOf(Get(words, Value::String("ab"))), 1);

  const Value keys[] = {Value::String("bad"), Value::String(uuid), Value::String({"\0", 1})};
  const std::vector<Record> found =
      store().Read(ids, std::vector<ValueView>(keys, keys + 3)).value();
  EXPECT_THAT((std::vector{NumberOf(found[0]), NumberOf(found[1]), NumberOf(found[2])}),
              testing::ElementsAre(kAbsent, 1, kAbsent));
}

TEST_P(SqlSourceTest, ScansGiveEveryRowOnce) {
  const std::string numbers = postgres() ? "generate_series(1, 3000) seq" : "seq_1_to_3000";
  Sql("CREATE TABLE things (id bigint PRIMARY KEY, v int); CREATE TABLE words (id varchar(9) "
      "PRIMARY "
      "KEY); CREATE TABLE empty (id int PRIMARY KEY); INSERT INTO things SELECT seq * 7, 0 FROM " +
      numbers +
      "; INSERT INTO words SELECT concat(CASE seq % 2 WHEN 0 THEN 'a' ELSE 'B' END, seq) FROM " +
      numbers);
  const std::vector<Split> splits = Splits(set_);
  EXPECT_EQ(splits.size(), 16);
  Sql("INSERT INTO things VALUES (-9223372036854775808, 0), (9223372036854775807, 0)");
  std::multiset<int64_t> keys;
  for (const Split& split : splits) {
    const std::vector<Record> records = store().ScanAll(set_, split).value();
    for (const Record& record : records) keys.insert(record.key().as_int());
  }
  EXPECT_EQ(keys.size(), 3002);
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), 3002);
  EXPECT_EQ(ScanSet(set_).size(), 3002);
  EXPECT_EQ(ScanSet({"test", "words"}).size(), 3000);
  EXPECT_TRUE(ScanSet({"test", "empty"}).empty());
  EXPECT_FAILS(store().Scan(set_, splits[0], "junk", 10), kInvalidRequest, "scan position");
  if (postgres()) return;
  Sql("CREATE TABLE huge (id bigint unsigned PRIMARY KEY);"
      "INSERT INTO huge SELECT 18446744073709551615 - seq FROM seq_0_to_99");
  EXPECT_EQ(ScanSet({"test", "huge"}).size(), 100);
}

TEST_P(SqlSourceTest, SideEntriesCommitWithRowsInATableMadeOnDemand) {
  MakeThings();
  const SetName side{std::string(kSystemNamespace), "checkpoints"};
  const Value key = SideKey(3, "job");
  const auto checkpoint = [&](const Record& before, int64_t number, UnixMillis expires = 0) {
    return WithPrevious(Put(side, before, key, Value::Int(number), expires));
  };
  EXPECT_FALSE(Get(side, key));
  EXPECT_TRUE(store().ScanAll(side, {3}).value().empty());
  ASSERT_OK(Commit(Put(Get(1), 1, 11)));
  EXPECT_ANY_THROW(Sql("SELECT * FROM perigee_state"));

  EXPECT_EQ(Outcomes({Put(Get(1), 1, 12), checkpoint({}, 1)}), "ok ok ");
  EXPECT_EQ(Outcomes({Put(Get(1), 1, 13), checkpoint({}, 2)}), "GROUP_FAILED CONFLICT ");
  EXPECT_EQ(Outcomes({Put(Get(1), 1, 1000), checkpoint(Get(side, key), 2)}),
            "SQL_REFUSED GROUP_FAILED ");
  EXPECT_EQ(NumberOf(Get(1)), 12);
  EXPECT_EQ(NumberOf(store().ScanAll(side, {3}).value().at(0)), 1);
  EXPECT_THAT(store().ListSets("test").value(), testing::ElementsAre("things"));
  EXPECT_FAILS(store().Read({"test", "perigee_state"}, key), sql::kTableNotFound, "");

  EXPECT_EQ(Outcomes({checkpoint(Get(side, key), 2, 1)}), "ok ");
  EXPECT_FALSE(Get(side, key));
  EXPECT_EQ(Outcomes({checkpoint({}, 3, 1)}), "ok ");
  store_ = Open(server_.Url(database_));
  EXPECT_TRUE(Eventually([&] { return Sql("SELECT count(*) FROM perigee_state") == "0"; }));
}

TEST_P(SqlSourceTest, ALostReplyIsAnUnknownCommit) {
  MakeThings();
  Relay relay(server_.port());
  store_ = Open(server_.Url(database_, relay.port()) + "&sslmode=disable&pool_size=1");
  Write write = Put(Get(1), 1, 11);
  relay.SetTrap("BEGIN", Relay::Fault::kLoseReply);
  EXPECT_FAILS(Commit(write), kStoreUnavailable, "lost");
  EXPECT_EQ(NumberOf(Get(1)), 10);
  relay.SetTrap("COMMIT", Relay::Fault::kLoseReply);
  EXPECT_FAILS(Commit(write), kCommitUnknown, "lost");
  store_.reset();
}

TEST_P(SqlSourceTest, AFrozenReplicaSoonLosesItsLocks) {
  MakeThings();
  Relay relay(server_.port());
  const std::unique_ptr<Store> frozen =
      Open(server_.Url(database_, relay.port()) + "&sslmode=disable&timeout=1&pool_size=1");
  ASSERT_TRUE(Eventually([&] { return BlockingStore(*frozen).Read(set_, Value::Int(1)).ok(); }));
  relay.SetTrap("COMMIT", Relay::Fault::kFreezeClient);
  Write write = Put(Get(1), 1, 11);
  EXPECT_FALSE(BlockingStore(*frozen).Commit({&write, 1}).ok());
  Sql("UPDATE things SET v = v + 5 WHERE id = 1");
  EXPECT_EQ(NumberOf(Get(1)), 15);
}

TEST_P(SqlSourceTest, LoginsAndCertificatesAreChecked) {
  MakeThings();
  const auto read = [&](const std::string& options) {
    return BlockingStore(*Open(server_.Url(database_) + options)).Read(set_, Value::Int(1));
  };
  const DatabaseServer& other = postgres() ? DatabaseServer::Mariadb() : DatabaseServer::Postgres();
  EXPECT_FAILS(read("&password=wrong"), kStoreUnavailable, "app");
  EXPECT_OK(read("&sslmode=require"));
  EXPECT_OK(read("&sslmode=verify-full&sslrootcert=" + server_.certificate()));
  EXPECT_FAILS(read("&sslmode=verify-full&sslrootcert=" + other.certificate()), kStoreUnavailable,
               "certificate");
}

}  // namespace
}  // namespace perigee
