// Stores that a release wrote open whole. The samples in releases/COMMIT/ come from that commit's
// program, by the disabled test at the end of this file.
#include <lz4.h>
#include <rocksdb/db.h>

#include <filesystem>
#include <fstream>

#include "perigee/v1/executor.pb.h"
#include "store/rocks/layout.h"
#include "store/rocks/record_list.h"
#include "tests/durability/calls.h"
#include "tests/support/databases.h"
#include "tests/support/redis.h"

namespace perigee {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr char kSamples[] = "tests/durability/releases/2b22202/";
constexpr int kSlowRecords = 30;
constexpr UnixMillis kTtlEnds = 2'114'257'594'000;  // The longest TTL, from when they were written.

std::string Shell(const std::string& command) {
  const Finished finished = RunProgram({{"bash", "-ec", "set -o pipefail; " + command}});
  if (finished.status != 0) throw std::runtime_error(command + " failed:\n" + finished.err);
  return finished.out;
}

// What becomes of a sample's record in test.people after a job has passed over them all.
enum class Fate : uint8_t { kLeft, kChangedAlone, kChangedInABatch, kDeleted, kGivenATtl };

// The keys are of one partition, so that few records make pages that `file:` packed.
std::map<int, Fate> People() {
  std::map<int, Fate> people;
  for (int key = 0; people.size() < 900; ++key) {
    if (PartitionOf(Value::Int(key)) != 7) continue;
    const size_t number = people.size() % 20;
    people[key] = number < 5 ? static_cast<Fate>(number) : Fate::kLeft;
  }
  return people;
}

std::string SecretOf(int key) { return RandomLetters(12, key); }
bool KeepsSecret(Fate fate) { return fate == Fate::kLeft || fate == Fate::kGivenATtl; }

void ExpectWhole(const std::string& store) {
  const ServerProcess server({"--store", store});
  const Client client(server.address());
  std::map<int64_t, std::string> expected;
  for (const auto& [key, fate] : People()) {
    if (fate == Fate::kDeleted || (fate == Fate::kGivenATtl && NowMillis() > kTtlEnds)) continue;
    expected[key] =
        KeepsSecret(fate) ? fmt::format(R"({{"n":1,"secret":"{}"}})", SecretOf(key)) : R"({"n":1})";
    if (fate == Fate::kGivenATtl) expected[key] += " expiring";
  }
  std::map<int64_t, std::string> found;
  for (const auto& [key, record] : ReadSet(client, "people")) {
    found[key] = record.json() + (record.ttl() > 0 ? " expiring" : "");
  }
  EXPECT_EQ(found, expected);
  EXPECT_THAT(server.Shell("select main.shop.twice(n) as two from test.people limit 1").out,
              HasSubstr("| 2 "));

  const auto jobs = MessageFrom<v1::ListJobsResponse>(CallJson(client, "Jobs.List", "{}"));
  const auto paused = std::ranges::find(jobs.jobs(), v1::JOB_STATE_PAUSED, &v1::Job::state);
  ASSERT_TRUE(paused != jobs.jobs().end());
  CallJson(client, "Jobs.SetRateLimit", "{'id':'" + paused->id() + "'}");
  OnJob(client, "Resume", paused->id());
  EXPECT_EQ(Summary(AwaitJob(client, paused->id())),
            fmt::format("SUCCEEDED scanned {0} written {0}", kSlowRecords));
  for (const auto& [key, record] : ReadSet(client, "slow")) {
    EXPECT_EQ(record.json(), fmt::format(R"({{"i":{},"n":1}})", key));
  }
}

// A converted directory has lost the values that its packs and its journal still held.
void ExpectWholeWithoutOldValues(const std::string& directory) {
  ExpectWhole("file:" + directory);
  const std::string bytes = Shell("cat " + directory + "/rocksdb/*");
  size_t kept_and_seen = 0;
  for (const auto& [key, fate] : People()) {
    const bool seen = bytes.find(SecretOf(key)) != std::string::npos;
    kept_and_seen += seen ? 1 : 0;
    EXPECT_TRUE(KeepsSecret(fate) || fate == Fate::kChangedInABatch || !seen) << key;
  }
  EXPECT_GT(kept_and_seen, 400);  // Compression may split up a few.
  EXPECT_EQ(Shell("cat " + directory + "/FORMAT"), "perigee-store 3\n");
}

TEST(ReleasedStore, DirectoryOpensWhole) {
  const Scratch files;
  Shell(fmt::format("tar -xf {}file.tar.xz -C {}", kSamples, files.path()));
  const std::string bytes = Shell("cat " + files.path() + "/rocksdb/*");
  for (const char* sign : {"\xfetest", "rocksdb.range_del",
                           "\xff"
                           "e0000"}) {
    ASSERT_TRUE(bytes.find(sign) != std::string::npos) << "no pack, deleted range or journal entry";
  }
  ExpectWholeWithoutOldValues(files.path());
}

TEST(ReleasedStore, BackupOpensWhole) {
  const Scratch files;
  const Finished restored = RunPerigee({"restore", "-", files.path()},
                                       Shell(fmt::format("xzcat {}file.backup.xz", kSamples)));
  ASSERT_EQ(restored.status, 0) << restored.err;
  ExpectWholeWithoutOldValues(files.path());
}

TEST(ReleasedStore, InRedisOpensWhole) {
  const Scratch files;
  Shell(fmt::format("xzcat {}redis.rdb.xz >{}/dump.rdb", kSamples, files.path()));
  const RedisServer redis({.flags = {"--dir", files.path(), "--appendonly", "no"}});
  ExpectWhole(redis.url() + "?allow_loss=true");
}

TEST(ReleasedStore, InPostgresOpensWhole) {
  const auto postgres = StartPostgres();
  postgres->Sql("public", Shell(fmt::format("xzcat {}postgres.sql.xz", kSamples)));
  ExpectWhole(postgres->Url("public"));
}

// Makes a directory of format 2 whose conversion takes many steps. Record `key` of test.demo has
// the bins {"n": key}: in a pack, or under its own key and over a packed one that is out of date.
void WritePackedDirectory(const std::string& directory, int records) {
  const auto stored = [](int key, int number) {
    const Value bins = Json(fmt::format(R"({{"n":{}}})", number));
    return std::string(NextRecord({}, Value::Int(key), bins.view().as_map(), 0, 1).stored());
  };
  std::map<std::string, std::map<std::string, int>> partitions;
  for (int key = 0; key < records; ++key) {
    std::string prefix;
    AppendPartitionPrefix({"test", "demo"}, PartitionOf(Value::Int(key)), prefix);
    partitions[prefix][std::string(Value::Int(key).view().encoded())] = key;
  }
  rocksdb::WriteBatch batch;
  for (const auto& [prefix, keys] : partitions) {
    std::string list;
    for (const auto& [encoded, key] : keys) {
      if (key % 10 == 0) batch.Put(prefix + encoded, stored(key, key));
      AppendToList({encoded, stored(key, key % 10 == 0 ? -1 : key)}, list);
      if (list.size() < 4096 && encoded != keys.rbegin()->first) continue;
      const auto size = static_cast<int32_t>(list.size());
      std::string block(LZ4_compressBound(size), '\0');
      block.resize(LZ4_compress_default(list.data(), block.data(), size, LZ4_compressBound(size)));
      batch.Put(std::string("\xfe").append(prefix).append(encoded),
                std::string(reinterpret_cast<const char*>(&size), sizeof size) + block);
      list.clear();
    }
  }
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::DB* opened = nullptr;
  ASSERT_TRUE(rocksdb::DB::Open(options, directory + "/rocksdb", &opened).ok());
  ASSERT_TRUE(std::unique_ptr<rocksdb::DB>(opened)->Write({}, &batch).ok());
  std::ofstream(directory + "/FORMAT") << "perigee-store 2\n";
}

TEST(ReleasedStore, DirectorySurvivesKillsAtAnyMomentOfItsConversion) {
  constexpr int kRecords = 120'000;
  const Scratch files;
  WritePackedDirectory(files.path(), kRecords);
  const std::string store = "file:" + files.path();
  int kills = 0;
  for (; files.Read("FORMAT") == "perigee-store 2\n"; ++kills) {
    Process server({{"perigee", "serve", "--listen", "127.0.0.1:0", "--store", store}});
    server.Await("converting");
    std::this_thread::sleep_for(std::chrono::milliseconds(3 * kills * kills));
    server.Stop(SIGKILL);
  }
  EXPECT_GT(kills, 1);
  const ServerProcess server({"--store", store});
  const std::map<int64_t, v1::Record> records = ReadSet(Client(server.address()), "demo");
  EXPECT_EQ(records.size(), kRecords);
  for (const auto& [key, record] : records) {
    ASSERT_EQ(record.json(), fmt::format(R"({{"n":{}}})", key));
  }
}

// Fills the store of a running server.
void WriteSample(ServerProcess& server) {
  Client client(server.address());
  const Scratch files;
  const std::string module = files.Write("counter.lua", R"(
    function add(rec) rec.n = (rec.n or 0) + 1; aerospike:update(rec) end
    function forget(rec) rec.secret = nil; aerospike:update(rec) end
    function remove(rec) aerospike:remove(rec) end
    function expire(rec) record.set_ttl(rec, 315360000); aerospike:update(rec) end)");
  ASSERT_EQ(server
                .Shell("register module '" + module + "';" +
                       "create function main.shop.twice(x bigint) returns bigint return x + x")
                .err,
            "");
  for (const auto& [key, fate] : People()) {
    Fill(client, "people", key, key + 1,
         [](int own) { return fmt::format(R"({{"secret":"{}"}})", SecretOf(own)); });
  }
  // A restart moves what is in the log of `file:` to a table. And just after calls, a job's pages
  // would be too small for packs.
  const auto restart = [&] {
    server.Stop();
    server.Start();
    client = Client(server.address());
  };
  restart();
  AwaitJob(client, StartJob(client, "'set':'people','function':'counter.add'").id());
  restart();

  const auto apply = [&](const std::string& function, const std::vector<int>& keys) {
    auto request = MessageFrom<v1::BatchApplyRequest>("{'namespace':'test','set':'people'}");
    request.set_function("counter." + function);
    for (const int key : keys) request.add_keys()->set_int_(key);
    ASSERT_OK(client.Call<v1::BatchApplyResponse>("Executor.BatchApply", request));
  };
  std::vector<int> batch;
  for (const auto& [key, fate] : People()) {
    if (fate == Fate::kChangedAlone) apply("forget", {key});
    if (fate == Fate::kChangedInABatch) batch.push_back(key);
    if (fate == Fate::kDeleted) apply("remove", {key});
    if (fate == Fate::kGivenATtl) apply("expire", {key});
  }
  apply("forget", batch);

  Fill(client, "slow", kSlowRecords);
  const std::string id =
      StartJob(client, "'set':'slow','function':'counter.add','rate_limit':10").id();
  AwaitScanned(client, id, 3);
  OnJob(client, "Pause", id);
}

// Run it by name, with --gtest_also_run_disabled_tests and PERIGEE_RELEASED_PROGRAM set.
TEST(ReleasedStore, DISABLED_WriteTheSamples) {
  const char* const variable = std::getenv("PERIGEE_RELEASED_PROGRAM");
  ASSERT_NE(variable, nullptr);
  const std::vector<std::string> program = {variable};
  const std::string samples = kSamples;
  fs::create_directories(samples);

  ServerProcess file({}, {}, program);
  WriteSample(file);
  Shell(program[0] + " backup --addr " + file.address() + " - | xz -9 >" + samples +
        "file.backup.xz");
  file.Stop(SIGKILL);
  // RocksDB notes its settings in these, and needs none of them.
  Shell("tar -cJf " + samples + "file.tar.xz --exclude='OPTIONS-*' --owner=0 --group=0 -C " +
        file.data_directory() + " FORMAT ACKNOWLEDGED rocksdb");

  const Scratch files;
  const RedisServer redis({.flags = {"--dir", files.path()}});
  ServerProcess on_redis({"--store", redis.url()}, {}, program);
  WriteSample(on_redis);
  redis.Cli({"SAVE"});
  Shell("xz -9 <" + files.path() + "/dump.rdb >" + samples + "redis.rdb.xz");

  const auto postgres = StartPostgres();
  const std::string url = postgres->Url("public");
  ServerProcess on_postgres({"--store", url}, {}, program);
  WriteSample(on_postgres);
  Shell("pg_dump --no-owner " + url.substr(0, url.find('?')) + " | xz -9 >" + samples +
        "postgres.sql.xz");
}

}  // namespace
}  // namespace perigee
