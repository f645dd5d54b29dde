// SQL databases through the real binary: mounted tables, push-down, and replicas on PostgreSQL.
#include <set>

#include "perigee/v1/executor.pb.h"
#include "registry/functions/overloads.h"
#include "service/engine/pushdown/stock_functions.h"
#include "store/read_only.h"
#include "tests/jobs/sets.h"
#include "tests/support/databases.h"

namespace perigee {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// The functions of both databases are in `dbfun.default`.
class MountedTableTest : public testing::TestWithParam<std::string> {
 protected:
  MountedTableTest() {
    Sql("CREATE TABLE items (id int PRIMARY KEY, name varchar(20), price decimal(12,4), stock int);"
        "INSERT INTO items VALUES (1, 'Lamp', 1234.5678, 3), (2, 'lamp', 5, 0), (3, NULL, NULL, "
        "7)");
    config_.Write("function-namespace/dbfun.properties",
                  "function-namespace-manager.name=memory\nsupported-function-languages=JDBC\n");
    config_.Write("function-namespace/own.properties", "function-namespace-manager.name=store\n");
    Mount("shop",
          "connector.externalfunction.namespace=dbfun.default\n"
          "jdbc.pushdown.remotenamespace = other.space | DBfun.default\n");
    Mount("view", "Read-Only = TRUE\r\n");
    perigee_.emplace(std::vector<std::string>{"--config-dir", config_.path(), "--job-lease", "1s"});
  }

  static bool postgres() { return GetParam() == "postgresql"; }
  std::string Sql(const std::string& statements) const {
    return server_.Sql(database_, statements);
  }
  void Mount(const std::string& name, const std::string& more) const {
    std::string url = server_.Url(database_);
    url.erase(url.find("//") + 2, url.find('@') - url.find("//") - 1);
    config_.Write("catalog/" + name + ".properties",
                  fmt::format("connector.name={}\nconnection-url=jdbc:{}\nconnection-user={}\n"
                              "connection-password={}\n{}",
                              postgres() ? "postgresql" : "mysql", url, DatabaseServer::kUser,
                              DatabaseServer::kPassword, more));
  }
  Client client() const { return Client(perigee_->address()); }
  std::string Call(std::string_view method, std::string_view request) const {
    return CallJson(client(), method, request);
  }
  // JSON Lines, or the error.
  std::string Shell(const std::string& script) const {
    const Finished run = perigee_->Shell(script, {"--json"});
    return run.status == 0 ? run.out : run.err;
  }
  void Register(const std::string& name, const std::string& source) const {
    Shell("register module '" + config_.Write(name + ".lua", source) + "'");
  }
  // A table whose column `seq` counts from 1.
  static std::string Numbers(int count) {
    return postgres() ? fmt::format("generate_series(1, {}) seq", count)
                      : fmt::format("seq_1_to_{}", count);
  }
  absl::StatusOr<v1::Job> StartOn(const std::string& ns, const std::string& fields) const {
    return client().Call<v1::Job>("Jobs.Start", MessageFrom<v1::StartJobRequest>(
                                                    "{'namespace':'" + ns + "'," + fields + "}"));
  }
  std::string OnItems(std::string_view method, const std::string& fields,
                      const std::string& ns = "shop") {
    return Call(method, "{'namespace': '" + ns + "', 'set': 'items', " + fields + "}");
  }

  Scratch config_;
  DatabaseServer& server_ = postgres() ? DatabaseServer::Postgres() : DatabaseServer::Mariadb();
  const std::string database_ = server_.NewDatabase();
  std::optional<ServerProcess> perigee_;
};

INSTANTIATE_TEST_SUITE_P(Databases, MountedTableTest, testing::Values("postgresql", "mariadb"),
                         [](const auto& name) { return name.param; });

TEST_P(MountedTableTest, RowsAreRecords) {
  EXPECT_THAT(OnItems("Records.Get", "'key': {'int': 1}, 'format': 'FORMAT_JSON'"),
              HasSubstr(R"(:1,\'name\':\'Lamp\',\'price\':1234.5678,\'stock\':3})"));
  EXPECT_THAT(
      OnItems("Records.Put", "'record': {'key': {'int': 4}, 'bins': {'stock': {'int': 9}}}"),
      HasSubstr("WRITE_CREATED"));
  EXPECT_THAT(OnItems("Records.Delete", "'key': {'int': 3}"), HasSubstr("WRITE_DELETED"));
  EXPECT_THAT(OnItems("Records.Get", "'key': {'int': 3}"), StartsWith("RECORD_NOT_FOUND"));
  EXPECT_THAT(OnItems("Records.Put",
                      "'record': {'key': {'int': 4}, 'ttl': 5, 'bins': {'stock': {'int': 1}}}"),
              StartsWith("INVALID_TTL"));
  EXPECT_THAT(Call("Records.Get", "{'namespace': 'shop', 'set': 'nope', 'key': {'int': 1}}"),
              StartsWith("TABLE_NOT_FOUND"));
  EXPECT_EQ(Sql("SELECT id, stock FROM items ORDER BY id"), "1|3\n2|0\n4|9");
}

TEST_P(MountedTableTest, AUdfChangesRowsAndIsNeverRounded) {
  Register("shop", "function fifth(r) r.price = r.price / 5; aerospike:update(r) end");
  const std::string reply =
      OnItems("Executor.BatchApply",
              "'function': 'shop.fifth', 'keys': [{'int': 1}, {'int': 2}, {'int': 2}]");
  EXPECT_THAT(reply, HasSubstr("would become 246.9136"));
  EXPECT_EQ(Sql("SELECT price FROM items WHERE id < 3 ORDER BY id"), "1234.5678\n0.2000");
}

TEST_P(MountedTableTest, ASlowCallIsNotStarvedByAnotherWriter) {
  Mount("rival", "");
  perigee_.emplace(std::vector<std::string>{"--config-dir", config_.path()});
  Register("stock", R"(
      function quick(rec) rec.stock = rec.stock + 1 return aerospike:update(rec) end
      function slow(rec) for i = 1, 5000000 do end return quick(rec) end)");
  const auto apply = [&](const std::string& function, const std::string& ns) {
    EXPECT_THAT(OnItems("Executor.Apply", "'key': {'int': 2}, 'function': '" + function + "'", ns),
                HasSubstr("WRITE_UPDATED"));
  };
  int quick_calls = 0;
  {
    const std::jthread rival([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++quick_calls) apply("stock.quick", "rival");
    });
    for (int call = 0; call < 5; ++call) apply("stock.slow", "shop");
  }
  EXPECT_EQ(std::stoi(Sql("SELECT stock FROM items WHERE id = 2")), quick_calls + 5);
}

TEST_P(MountedTableTest, AReadOnlyMountOnlyReads) {
  EXPECT_THAT(OnItems("Records.Get", "'key': {'int': 1}", "view"), HasSubstr("Lamp"));
  EXPECT_THAT(OnItems("Records.Delete", "'key': {'int': 1}", "view"), StartsWith("READ_ONLY"));
  const std::string empty_stock = "'set':'items','transform':{'columns':{'stock':'`0`'}}";
  EXPECT_FAILS(StartOn("view", empty_stock), kReadOnly, "");
  EXPECT_EQ(
      Summary(AwaitJob(client(), Must(StartOn("view", empty_stock + ",'dry_run':true")).id())),
      "SUCCEEDED scanned 3 written 2 unchanged 1");
  EXPECT_EQ(Sql("SELECT sum(stock) FROM items"), "10");
}

TEST_P(MountedTableTest, TheDatabaseRunsItsOwnFunctions) {
  const std::string format =
      postgres() ? "dbfun.default.to_char(price, 'FM9,999.00')" : "dbfun.default.format(price, 2)";
  EXPECT_EQ(Shell("select " + format + " as p from shop.items"),
            "{\"p\":\"1,234.57\"}\n{\"p\":\"5.00\"}\n{\"p\":null}\n");
  EXPECT_EQ(Shell("select " + format + " as p from shop.items where PK = 1"),
            "{\"p\":\"1,234.57\"}\n");
  EXPECT_EQ(
      Shell("select lower(dbfun.default.concat(dbfun.default.reverse(name), PK * -2 + stock)) "
            "as x from shop.items where dbfun.default.char_length(name) = 4 and stock > 0"),
      "{\"x\":\"pmal1\"}\n");
  EXPECT_EQ(Shell("select dbfun.default.concat(name, '''); DROP TABLE items; -- ?$1') as x from "
                  "shop.items limit 1"),
            "{\"x\":\"Lamp'); DROP TABLE items; -- ?$1\"}\n");

  EXPECT_THAT(
      Shell("explain select dbfun.default.round(price, 1) from shop.items where 2 < stock "
            "and dbfun.default.upper(name) = 'LAMP' and length(name) > 1"),
      testing::MatchesRegex(
          R"(.*SELECT .*, round\(.*price.*\) FROM .*stock.* > .* AND upper\(.*name.*\) = .*)"
          R"(ORDER BY.*\[1,2,"LAMP"\].*)"));
}

TEST_P(MountedTableTest, WhatCannotBePushedDownFailsFirstAndSaysWhy) {
  Shell(
      "create function own.f.shout(s varchar) returns varchar language lua return s .. '!';"
      "create function own.f.loud(s varchar) returns varchar return dbfun.default.upper(s);"
      "create function dbfun.default.missing(s varchar) returns varchar external;"
      "create function dbfun.default.total(n integer) returns bigint external name sum;");
  Sql("DELETE FROM items; CREATE TABLE exact (id int PRIMARY KEY, amount decimal(30,2))");
  const std::pair<std::string, std::string> cases[] = {
      {"dbfun.default.upper(name) from test.demo", "namespace 'test' is not a SQL source"},
      {"dbfun.default.upper(name) from test.demo where PK = 1", "'test' is not a SQL source"},
      {"dbfun.default.upper(name) from view.items", "jdbc.pushdown.remotenamespace"},
      {"dbfun.default.upper(own.f.shout(name)) from shop.items", "comes from own.f.shout"},
      {"own.f.loud(name) from shop.items", "in the body of own.f.loud"},
      {"map(&dbfun.default.upper(name), [@]) from shop.items", "not made of columns"},
      {"dbfun.default.upper(colour) from shop.items", "has no column 'colour'"},
      {"dbfun.default.upper(1) from shop.items", "do not fit"}};
  for (const auto& [select, reason] : cases) {
    EXPECT_THAT(Shell("select " + select),
                AllOf(HasSubstr("dbfun.default.upper"), HasSubstr(reason)));
  }
  EXPECT_THAT(Shell("select dbfun.default.missing(name) from shop.items"),
              HasSubstr("dbfun.default.missing: "));
  EXPECT_THAT(Shell("select dbfun.default.total(stock) from shop.items"),
              HasSubstr("dbfun.default.total: "));
  EXPECT_THAT(Shell("select * from shop.exact where amount > 1"), HasSubstr("to_number(amount)"));
  EXPECT_FAILS(
      StartOn("test", "'set':'demo','transform':{'columns':{'a':'dbfun.default.upper(a)'}}"),
      kExternalFunction, "not a SQL source");
}

TEST_P(MountedTableTest, InvokingAnExternalFunctionNeedsTheNamespaceOfItsSource) {
  const std::string auth = config_.Write("auth", R"(
      inside  execute token=inside-0123456789abcdef  catalogs=dbfun namespaces=shop
      outside execute token=outside-0123456789abcdef catalogs=dbfun namespaces=test,view)");
  const ServerProcess guarded({"--config-dir", config_.path(), "--auth-file", auth});
  const auto invoke_as = [&](const std::string& name) {
    return CallJson(Client(guarded.address(), {.token = name + "-0123456789abcdef"}),
                    "Executor.Invoke", "{'function':'dbfun.default.abs','rows_json':'[[-7]]'}");
  };
  EXPECT_EQ(invoke_as("inside"), "{'results':[{'result':{'int':'7'}}]}");
  EXPECT_EQ(invoke_as("outside"), "PERMISSION_DENIED: 'outside' may not use namespace 'shop'");
}

TEST_P(MountedTableTest, AFilterMeansTheSameAsOnAnyOtherSet) {
  Sql("INSERT INTO items VALUES (4, 'lamp ', 0.1, -1), (5, 'Zebra', 5.0001, NULL), (6, '5', 0, 5)");
  const std::string rows = RunPerigee({"export", "--addr", perigee_->address(), "shop.items"}).out;
  ASSERT_EQ(RunPerigee({"import", "--addr", perigee_->address(), "test.items"}, rows).status, 0);
  const Client caller = client();
  const auto chosen = [&](const std::string& ns, const std::string& filter) {
    v1::QueryRequest request;
    request.set_namespace_(ns);
    request.set_set("items");
    request.set_filter(filter);
    std::multiset<int64_t> keys;
    const auto stream = caller.Open("Executor.Query", request);
    for (v1::QueryResponse reply; stream->Read(reply);) {
      for (const v1::QueryResult& result : reply.results())
        keys.insert(result.record().key().int_());
    }
    EXPECT_OK(stream->Finish()) << filter;
    return keys;
  };
  ASSERT_EQ(chosen("test", "").size(), 6);
  std::vector<std::string> filters = {"stock > `0` || name == 'lamp'",
                                      "!(stock > `0`) && `3` >= $key",
                                      "stock == `0` || type(name) == 'null'", "price < stock"};
  for (const char* column : {"name", "price", "stock", "colour"}) {
    for (const char* comparison : {"==", "!=", "<", ">="}) {
      for (const char* literal : {"`5`", "`0.1`", "-`1`", "`null`", "'lamp'", "'5'"}) {
        filters.push_back(fmt::format("{} {} {}", column, comparison, literal));
      }
    }
  }
  for (const std::string& filter : filters) {
    EXPECT_EQ(chosen("shop", filter), chosen("test", filter)) << filter;
  }
}

TEST_P(MountedTableTest, ARareMatchIsFoundInALargeTable) {
  Sql("CREATE TABLE words (id varchar(7) PRIMARY KEY, n int);"
      "INSERT INTO words SELECT 1000000 + seq, seq FROM " +
      Numbers(100'003));
  EXPECT_EQ(Shell("select n from shop.words where n < 2 or n > 100000"),
            "{\"n\":1}\n{\"n\":100001}\n{\"n\":100002}\n{\"n\":100003}\n");
}

TEST_P(MountedTableTest, ACallThatFailsDoesSoForItsRowAlone) {
  Sql(postgres()
          ? "CREATE FUNCTION portion_of(n int) RETURNS int RETURN 12 / n"
          : "DELIMITER //\nCREATE FUNCTION portion_of(n int) RETURNS int BEGIN IF n = 0 THEN "
            "SIGNAL "
            "SQLSTATE '45000' SET MESSAGE_TEXT = 'division by zero'; END IF; RETURN 12 / n; END//");
  Shell("create function dbfun.default.part(n integer) returns integer external name portion_of");
  v1::InvokeRequest request;
  request.set_function("dbfun.default.part");
  std::string rows = R"([[0], ["x"], [null])";
  for (int i = 0; i < 1200; ++i) rows += i % 2 == 0 ? ",[3]" : ",[4]";
  request.set_rows_json(rows + "]");
  const auto results =
      Must(client().Call<v1::InvokeResponse>("Executor.Invoke", request)).results();
  EXPECT_THAT(results[0].error().message(), HasSubstr("division by zero"));
  EXPECT_EQ(results[1].error().reason(), "INVALID_TYPE");
  EXPECT_EQ(ShowMessage(results[2]), "{}");
  for (int i = 0; i < 1200; ++i) ASSERT_EQ(results[3 + i].result().int_(), i % 2 == 0 ? 4 : 3);

  const v1::Job job = Must(StartOn(
      "shop", "'set':'items','transform':{'columns':{'stock':'dbfun.default.part(stock)'}}"));
  EXPECT_EQ(Summary(AwaitJob(client(), job.id())),
            "FINISHED_WITH_FAILURES scanned 3 written 2 failed 1");
  EXPECT_EQ(Sql("SELECT stock FROM items WHERE id < 3 ORDER BY id"), "4\n0");
}

TEST_P(MountedTableTest, TheDatabaseHasEveryStockFunction) {
  // Arguments by their types, unless the function is particular.
  std::map<std::string, std::string> samples = {{"varchar", R"("1")"},
                                                {"date", R"("2024-01-02")"},
                                                {"varbinary", R"({"$b":"00"})"},
                                                {"timestamp", R"("2024-01-02T03:04:05")"},
                                                {"integer", "1"},
                                                {"decimal", "1.5"},
                                                {"double", "1.5"},
                                                {"any", "1"}};
  const std::map<std::string_view, std::string> particular = {
      {"encode", R"({"$b":"00"},"hex")"},
      {"date_trunc", R"("day","2024-01-02")"},
      {"date_part", R"("day","2024-01-02")"},
      {"to_number", R"("1","9")"},
      {"to_date", R"("2024","YYYY")"}};
  const Client caller = client();
  const std::vector<Declaration> stock = Must(StockFunctions(GetParam(), "dbfun.default"));
  for (const Declaration& function : stock) {
    std::string row;
    for (const auto& [name, type] : function.parameters) {
      row += (row.empty() ? "" : ",") + samples.at(type.ToString());
    }
    if (particular.contains(function.short_name())) row = particular.at(function.short_name());
    v1::InvokeRequest request;
    request.set_function(function.name);
    request.set_rows_json("[[" + row + "]]");
    const auto reply = caller.Call<v1::InvokeResponse>("Executor.Invoke", request);
    EXPECT_EQ(reply.ok() ? reply->results(0).error().message() : Describe(reply.status()), "")
        << function.ToString();
  }
}

TEST_P(MountedTableTest, AJobReachesEachRowOnceThroughKillsAndTheOwnersWrites) {
  Sql("CREATE TABLE counters (id int PRIMARY KEY, n int, calls int);"
      "INSERT INTO counters SELECT seq, 0, 0 FROM " +
      Numbers(3000));
  const std::string id =
      Must(
          StartOn("shop",
                  "'set':'counters','rate_limit':1000,'filter':'id > `10`','transform':{'columns':{"
                  "'n':'dbfun.default.abs(n + `1`)'}}"))
          .id();
  int rounds = 0;
  std::jthread owner([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++rounds) {
      Sql("UPDATE counters SET calls = calls + 1, n = n + 10 WHERE id BETWEEN 2001 AND 2020");
    }
  });
  for (const int scanned : {300, 700}) {
    ASSERT_EQ(AwaitScanned(client(), id, scanned).state(), v1::JOB_STATE_RUNNING);
    perigee_->Stop(SIGKILL);
    perigee_->Start();
  }
  Call("Jobs.SetRateLimit", "{'id':'" + id + "'}");
  EXPECT_EQ(Summary(AwaitJob(client(), id)), "SUCCEEDED scanned 2990 written 2990");
  owner = {};
  EXPECT_EQ(
      Sql("SELECT n - 10 * calls AS d, count(*), sum(calls) FROM counters GROUP BY d ORDER BY d"),
      fmt::format("0|10|0\n1|2990|{}", 20 * rounds));
}

TEST(ReplicasOnPostgres, ShareAHotKeyExactlyAndStarveNobody) {
  DatabaseServer& database = DatabaseServer::Postgres();
  const std::vector<std::string> flags = {"--store",
                                          database.Url(database.NewDatabase()) + "&timeout=60"};
  std::array replicas = {ServerProcess(flags), ServerProcess(flags), ServerProcess(flags)};
  const Client client(replicas[0].address());
  // A slow call would lose to the quick ones every time, if it could not reserve the key.
  const std::string source = std::string(kCounterModule) +
                             "function slow(rec) for i = 1, 2000000 do end add(rec, 'slow') end";
  const Scratch files;
  ASSERT_EQ(
      replicas[0].Shell("register module '" + files.Write("counter.lua", source) + "'").status, 0);
  Fill(client, "demo", 1);

  Incrementer::Tally tally;
  Incrementer second(Client(replicas[1].address()), 1, 1);
  Incrementer third(Client(replicas[2].address()), 1, 1);
  for (int call = 0; call < 10; ++call) {
    EXPECT_THAT(
        CallJson(client, "Executor.Apply",
                 "{'function':'counter.slow','namespace':'test','set':'demo','key':{'int':0}}"),
        HasSubstr("WRITE_UPDATED"));
  }
  second.StopInto(tally);
  third.StopInto(tally);

  EXPECT_EQ(ReadSet(client, "demo")[0].json(),
            fmt::format(R"({{"calls":{},"i":0,"slow":10}})", tally.made[0]));
}

TEST(MountTest, AWrongFileStopsTheServer) {
  const std::string mysql = "connector.name=mysql\nconnection-url=jdbc:mysql://127.0.0.1:" +
                            std::to_string(DatabaseServer::Mariadb().port());
  const std::vector<std::array<std::string, 3>> cases = {
      {"shop", mysql + "/db\ncolour=red", "'colour': unknown key"},
      {"shop", mysql + "/db\nread-only=yes", "'read-only': use true or false"},
      {"shop", mysql, "'connection-url': the URL must name one host and a database"},
      {"shop", mysql + "/db?colour=red", "'connection-url': the URL has the unknown option"},
      {"shop", "connector.name=postgresql\nconnection-url=mysql://x/y",
       "'connection-url': the URL"},
      {"shop", "connector.name=oracle\nconnection-url=x", "'connector.name': unknown connector"},
      {"shop", "connector.name=mysql", "'connection-url': it is required"},
      {"shop", mysql + "/db\njdbc.pushdown.remotenamespace=a",
       "'jdbc.pushdown.remotenamespace': expected catalog.schema"},
      {"shop", mysql + "/db\nconnector.externalfunction.namespace=a.b",
       "'connector.externalfunction.namespace': there is no catalog 'a'"},
      {"test", mysql + "/db", "namespace 'test' is defined twice"}};
  for (const auto& [name, content, problem] : cases) {
    const Scratch config;
    const std::string path = config.Write("catalog/" + name + ".properties", content);
    EXPECT_FAILS(Server::Start({.listen = "", .store = "memory:", .config_dir = config.path()}),
                 kInvalidConfig, fmt::format("{}: {}", path, problem));
  }
}

}  // namespace
}  // namespace perigee
