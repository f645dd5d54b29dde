// Jobs, queries, import and export through the real binary.
#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "record/json.h"
#include "tests/jobs/sets.h"
#include "tests/support/databases.h"
#include "tests/support/process.h"
#include "tests/support/redis.h"

namespace perigee {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr char kIncrementAll[] = "'set':'demo','function':'counter.add','args':[{'string':'n'}]";

void RegisterCounter(const Client& client) {
  const std::string source = ToJson(Value::String(kCounterModule));
  ASSERT_THAT(CallJson(client, "Modules.Register", "{'name':'counter','source':" + source + "}"),
              HasSubstr("'version':1"));
}

// The job has reached every record once, and has undone no call.
void ExpectExact(const Client& client, int count, Incrementer::Tally& tally) {
  const std::map<int64_t, v1::Record> records = ReadSet(client, "demo");
  EXPECT_EQ(records.size(), count);
  EXPECT_FALSE(tally.made.empty());
  for (const auto& [key, record] : records) {
    const Value value = Json(record.json());
    const MapView bins = value.view().as_map();
    const int64_t calls = bins["calls"].as_int();
    const int64_t made = tally.made[key];
    ASSERT_TRUE(bins["n"].as_int() == 1 && calls >= made && calls <= made + tally.unknown[key] &&
                record.generation() == 2 + calls)
        << record.ShortDebugString() << " after " << made << " calls";
  }
}

// PERIGEE_TEST_RECORDS=1000000 runs it at full size.
TEST(KilledServer, AJobLeavesEveryRecordExactlyRight) {
  const char* size = std::getenv("PERIGEE_TEST_RECORDS");
  const int count = size != nullptr ? std::atoi(size) : 40'000;
  ServerProcess server;
  RegisterCounter(Client(server.address()));
  Fill(Client(server.address()), "demo", count);
  // The limit only makes sure that the job outlasts the kills.
  const std::string id = StartJob(Client(server.address()),
                                  fmt::format("{},'rate_limit':{}", kIncrementAll, count / 5))
                             .id();

  Incrementer::Tally tally;
  for (int kill = 1; kill <= 6; ++kill) {
    const Client client(server.address());
    Incrementer scattered(client, count, 200);
    Incrementer hot(client, 4, 2);
    if (kill <= 5) {
      ASSERT_EQ(AwaitScanned(client, id, kill * count / 10).state(), v1::JOB_STATE_RUNNING);
      EXPECT_EQ(server.Stop(SIGKILL).status, 128 + SIGKILL);
    } else {
      CallJson(client, "Jobs.SetRateLimit", "{'id':'" + id + "'}");
      EXPECT_EQ(Summary(AwaitJob(client, id)),
                fmt::format("SUCCEEDED scanned {0} written {0}", count));
    }
    scattered.StopInto(tally);
    hot.StopInto(tally);
    if (kill <= 5) server.Start();
  }
  ExpectExact(Client(server.address()), count, tally);
}

void KillOneReplicaAndFreezeAnother(const std::string& store) {
  constexpr int kRecords = 20'000;
  const std::vector<std::string> flags = {"--store", store, "--job-lease", "300ms"};
  ServerProcess killed(flags);
  ServerProcess frozen(flags);
  const ServerProcess survivor(flags);
  const Client client(survivor.address());
  RegisterCounter(client);
  Fill(client, "demo", kRecords);
  const std::string id =
      StartJob(Client(killed.address()), kIncrementAll + std::string(",'rate_limit':4000")).id();
  Incrementer calls(client, kRecords, 20);

  ASSERT_EQ(AwaitScanned(Client(frozen.address()), id, 3000).state(), v1::JOB_STATE_RUNNING);
  killed.Stop(SIGKILL);
  kill(frozen.process().pid(), SIGSTOP);
  CallJson(client, "Jobs.SetRateLimit", "{'id':'" + id + "'}");
  EXPECT_EQ(Summary(AwaitJob(client, id)), "SUCCEEDED scanned 20000 written 20000");
  kill(frozen.process().pid(), SIGCONT);
  EXPECT_EQ(AwaitJob(Client(frozen.address()), id).state(), v1::JOB_STATE_SUCCEEDED);
  EXPECT_EQ(frozen.Stop().status, 0);

  Incrementer::Tally tally;
  calls.StopInto(tally);
  ExpectExact(client, kRecords, tally);
}

TEST(Replicas, OnRedisFinishAJobThoughOneIsKilledAndOneFrozenPastItsLease) {
  const RedisServer redis;
  KillOneReplicaAndFreezeAnother(redis.url());
}

TEST(Replicas, OnPostgresFinishAJobThoughOneIsKilledAndOneFrozenPastItsLease) {
  DatabaseServer& postgres = DatabaseServer::Postgres();
  KillOneReplicaAndFreezeAnother(postgres.Url(postgres.NewDatabase()));
}

TEST(ShellOnSets, SelectsAggregatesAndRunsJobs) {
  const ServerProcess server({"--store", "memory:", "--register", "examples"});
  const Client client(server.address());
  RegisterCounter(client);
  Fill(client, "demo", 0, 1500,
       [](int i) { return fmt::format(R"({{"g":"{}","i":{}}})", char('a' + i % 2), i); });
  const auto json = [&](const std::string& script) {
    const Finished run = server.Shell(script, {"--json"});
    return run.status == 0 ? run.out : run.err;
  };
  EXPECT_EQ(json("select * from test.demo where i = 7"), "{\"PK\":7,\"g\":\"b\",\"i\":7}\n");
  EXPECT_EQ(json("select PK, i * 2 as twice, upper(g),\n g from test.demo\nwhere g = \"a\"\n"
                 "and i between 3 and 5\nlimit 9"),
            "{\"PK\":4,\"twice\":8,\"upper(g)\":\"A\",\"g\":\"a\"}\n");
  EXPECT_EQ(json("select i + 1 as next from test.demo where PK = 4"), "{\"next\":5}\n");
  EXPECT_EQ(json("aggregate stats.sum_by('g', 'i') on test.demo where i < 4"),
            "{\"sum_by\":{\"a\":2,\"b\":4}}\n");
  EXPECT_EQ(json("show sets"), "{\"namespace\":\"test\",\"set\":\"demo\"}\n");
  EXPECT_THAT(server.Shell("select i from test.demo").out,
              testing::EndsWith("\n1500 rows in set\n"));

  EXPECT_THAT(json("dry run execute counter.add('n') on test.demo where PK < 1"),
              AllOf(HasSubstr(R"("before":{"g":"a","i":0},"after":{"g":"a","i":0,"n":1})"),
                    HasSubstr(R"("filtered":1499,"written":1,)")));
  EXPECT_THAT(json("execute counter.add('n') on test.demo where g = 'a' with ttl 1h"),
              HasSubstr(R"("state":"succeeded","runs":"counter.add","on":"test.demo")"));
  EXPECT_EQ(json("aggregate stats.count() on test.demo where n = 1 and $ttl > 3000"),
            "{\"count\":750}\n");
  const Finished failing = server.Shell("execute counter.add('g') on test where i = 3; show jobs");
  EXPECT_EQ(failing.status, 1);
  EXPECT_THAT(failing.err, AllOf(HasSubstr("failed: demo 3: counter.lua:2:"),
                                 HasSubstr("finished with failures")));

  const Value started =
      Json(json("execute counter.add('m') on test.demo with rate 5, request_id 'r', detach"));
  const std::string id(started.view().as_map()["job"].as_string());
  Process watcher({{"perigee", "shell", "--addr", server.address(), "-c", "watch job " + id}});
  EXPECT_THAT(watcher.Await("records, "), HasSubstr("/s"));
  EXPECT_THAT(json("pause job " + id), HasSubstr("\"paused\""));
  EXPECT_THAT(json("throttle job " + id + " to 6; resume job " + id), HasSubstr("\"running\""));
  EXPECT_THAT(json("cancel job " + id), HasSubstr("\"cancelled\""));
  EXPECT_THAT(watcher.Wait().err, HasSubstr("was cancelled"));
  EXPECT_EQ(std::ranges::count(json("show jobs"), '\n'), 4);
}

TEST(ShellOnSets, AJobKeepsTheNamespacedFunctionsThatItStartedWith) {
  ServerProcess server;
  Fill(Client(server.address()), "demo", 300);
  const auto stamp = [](int mark) {
    return fmt::format(
        "create or replace function main.s.stamp() returns bigint on record as $$"
        "rec.by = {}; aerospike:update(rec); return 0 $$;",
        mark);
  };
  const Finished created =
      server.Shell(stamp(1) + stamp(2) +
                   "create function main.s.odd(i bigint) returns boolean return $i % `2` == `1`");
  ASSERT_EQ(created.err, "");
  const std::string id = StartJob(Client(server.address()),
                                  "'set':'demo','function':'main.s.stamp','version':1,"
                                  "'filter':'main.s.odd(i)','rate_limit':1")
                             .id();
  EXPECT_EQ(server.Shell("drop function main.s.stamp; drop function main.s.odd").err, "");
  server.Stop(SIGKILL);
  server.Start();
  EXPECT_EQ(server.Shell(fmt::format("throttle job {0} to unlimited; watch job {0}", id)).status,
            0);
  EXPECT_THAT(server.Shell("select PK from test.demo where by = 1 and i % 2 = 1").out,
              HasSubstr("\n150 rows"));
}

class TransferTest : public testing::Test {
 protected:
  Finished Run(std::vector<std::string> args, std::string input = "") {
    args.insert(args.end(), {"--addr", server_.address()});
    return RunPerigee(std::move(args), std::move(input));
  }

  const ServerProcess server_{{"--store", "memory:", "--namespace", "test=30d"}};
  const Scratch files_;
};

TEST_F(TransferTest, ASetComesBackWithEveryTypeKeyAndTtl) {
  std::mt19937_64 random(11);
  std::vector<std::string> keys = {"1", R"("1")", R"({"$b":"31"})", R"({"$s":"ff"})", R"("")"};
  for (int i = 2; i < 2500; ++i) keys.push_back(std::to_string(-i));
  std::multiset<std::string> lines;
  std::string text;
  for (const std::string& key : keys) {
    const std::string line = fmt::format(R"({{"key":{},"ttl":-1,"bins":{{"v":[{}]}}}})", key,
                                         ToJson(RandomValue(random)));
    lines.insert(line);
    text += line + "\n";
  }
  EXPECT_EQ(Run({"import", "test.a"}, text).err, "Imported 2,503 records.\n");
  const std::string path = files_.path() + "/a.jsonl";
  EXPECT_THAT(Run({"export", "test.a", path}).err, HasSubstr("Exported 2,503 records."));
  EXPECT_EQ(Run({"import", "test.b", path}).status, 0);
  std::istringstream exported(Run({"export", "test.b"}).out);
  std::multiset<std::string> again;
  for (std::string line; std::getline(exported, line);) again.insert(line);
  EXPECT_TRUE(again == lines);

  Run({"import", "test.c"}, R"({"key":1,"ttl":5000,"bins":{"a":1}})"
                            "\n"
                            R"({"key":2,"bins":{"a":2}})");
  EXPECT_THAT(Run({"export", "test.c", "--filter", "a == `1`"}).out,
              testing::MatchesRegex(R"(."key":1,"ttl":(5000|49..),"bins":."a":1..\s)"));
  EXPECT_NEAR(ReadSet(Client(server_.address()), "c").at(2).ttl(), 30 * 86400, 100);

  // A failure leaves the last export as it was.
  const std::string before = files_.Read("a.jsonl");
  EXPECT_EQ(Run({"export", "test.a", path, "--filter", "v"}).status, 1);
  EXPECT_TRUE(files_.Read("a.jsonl") == before);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(files_.path()), {}), 1);
}

TEST_F(TransferTest, ImportSendsNoBatchAfterOneWithARefusal) {
  std::string text = R"({"key":0,"bins":{"$m":[[1,2]]}})";
  for (int key = 1; key < 7000; ++key)
    text += fmt::format("\n{{\"key\":{},\"bins\":{{\"a\":1}}}}", key);
  EXPECT_THAT(Run({"import", "test.a"}, text).err,
              AllOf(HasSubstr("Imported 1,999 records."), HasSubstr("stdin:1: ")));
  EXPECT_EQ(ReadSet(Client(server_.address()), "a").size(), 1999);
}

TEST_F(TransferTest, ImportTakesFilesAsPeopleSaveThemAndNamesABadLine) {
  const std::string saved = "\xef\xbb\xbf{\"id\":1}\r\n\r\n {\"id\":2,\"a\":null}\r{\"id\":3}";
  EXPECT_EQ(Run({"import", "test.a", "--key-field", "id"}, saved).err, "Imported 3 records.\n");
  EXPECT_EQ(ReadSet(Client(server_.address()), "a").at(2).json(), R"({"id":2})");

  for (const auto& [line, error] : std::vector<std::pair<std::string, std::string>>{
           {"{", "JSON"},
           {"[1]", "must be an object"},
           {R"({"id":1})", "use --key-field"},
           {R"({"bins":{"a":1}})", "the key is missing"},
           {R"({"key":1.5,"bins":{"a":1}})", "not a double"},
           {R"({"key":1,"bins":{"a":null}})", "at least one bin"},
           {R"({"key":1,"ttl":"5","bins":{"a":1}})", "ttl is a whole number"},
           {R"({"key":1,"bins":{"$m":[[1,2]]}})", "name is a string"}}) {
    const Finished run = Run({"import", "test.b"}, "{\"key\":1,\"bins\":{\"a\":1}}\r\n\r\n" + line);
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err,
                AllOf(HasSubstr("Imported 1 record."), HasSubstr("stdin:3: "), HasSubstr(error)));
  }
  EXPECT_THAT(Run({"import", "test.b"}, "\xff\xfe{").err, HasSubstr("UTF-16"));
}

}  // namespace
}  // namespace perigee
