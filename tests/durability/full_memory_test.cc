// A `memory:` store that is written to until it has no room.
#include "perigee/v1/records.pb.h"
#include "tests/durability/calls.h"

namespace perigee {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// Returns how many records it took.
int FillUntilRefused(const Client& client, size_t record_bytes, const std::string& set = "demo") {
  const std::string json = fmt::format(R"({{"v":"{}"}})", std::string(record_bytes, 'x'));
  const int batch = static_cast<int>(std::clamp<size_t>((1 << 20) / record_bytes, 1, 5000));
  for (int stored = 0;;) {
    auto request = MessageFrom<v1::BatchPutRequest>("{'namespace':'test','set':'" + set + "'}");
    for (int i = 0; i < batch; ++i) {
      v1::Record& record = *request.add_records();
      record.mutable_key()->set_int_(stored + i);
      record.set_json(json);
    }
    const auto reply = Must(client.Call<v1::RecordResults>("Records.BatchPut", request));
    for (const v1::RecordResult& result : reply.results()) {
      if (result.has_error()) {
        EXPECT_EQ(result.error().reason(), "STORE_FULL");
        return stored;
      }
      ++stored;
    }
  }
}

TEST(FullMemoryStore, RefusesWritesAndServesReadsAndDeletes) {
  CountingServer server("memory:", {"--store-memory", "8MiB"});
  const int stored = FillUntilRefused(server.client(), 1000);
  EXPECT_NEAR(stored, 7000, 1000);
  EXPECT_THAT(server.process().process().err(), HasSubstr("store is full"));
  EXPECT_EQ(ReadSet(server.client(), "demo").size(), stored);
  // These would leave entries that together take more than the reserve.
  for (int batch = 0; batch < 3; ++batch) {
    auto absent = MessageFrom<v1::BatchDeleteRequest>("{'namespace':'test','set':'demo'}");
    absent.set_idempotency_key(std::to_string(batch));
    for (int key = 1; key <= 5000; ++key) absent.add_keys()->set_int_(-key);
    ASSERT_OK(server.client().Call<v1::RecordResults>("Records.BatchDelete", absent));
  }
  EXPECT_THAT(
      server.Call("Records.Delete",
                  "{'namespace':'test','set':'demo','key':{'int':0},'idempotency_key':'k'}"),
      HasSubstr("WRITE_DELETED"));

  const std::string id = StartJob(server.client(), "'set':'demo','function':'counter.remove'").id();
  EXPECT_THAT(Summary(AwaitJob(server.client(), id)), StartsWith("SUCCEEDED"));
  EXPECT_NEAR(FillUntilRefused(server.client(), 1000), stored, 100);
  EXPECT_THAT(server.process().process().err(), HasSubstr("has room again"));
}

TEST(FullMemoryStore, StaysWithinALimitOnTheProcessByDefault) {
  for (const auto& [limit, record_bytes] : {std::pair{"--data=1073741824", size_t{100}},
                                            {"--data=1073741824", 70'000},
                                            {"--as=1073741824", 2050}}) {
    ServerProcess server({"--store", "memory:"}, {}, {"prlimit", limit, PerigeeProgram()});
    const Client client(server.address());
    EXPECT_GT(FillUntilRefused(client, record_bytes) * (record_bytes + 150), 128 << 20);
    EXPECT_THAT(
        CallJson(client, "Records.Get", "{'namespace':'test','set':'demo','key':{'int':0}}"),
        HasSubstr("xxx"));
    EXPECT_EQ(server.Stop().status, 0);
  }
}

// A tenth of each filling stays, and keeps the allocator from using that memory for the next size.
TEST(FullMemoryStore, StaysWithinALimitOnTheProcessWhenItsRecordsChangeSize) {
  const Scratch files;
  const std::string module = files.Write(
      "m.lua", "function thin(rec) if record.key(rec) % 10 > 0 then aerospike:remove(rec) end end");
  ServerProcess server({"--store", "memory:", "--register", module}, {},
                       {"prlimit", "--data=1073741824", PerigeeProgram()});
  const Client client(server.address());
  for (const size_t record_bytes : {500, 1000, 3000, 6000, 20'000, 50'000}) {
    const std::string set = fmt::format("of{}", record_bytes);
    FillUntilRefused(client, record_bytes, set);
    const std::string id = StartJob(client, "'function':'m.thin','set':'" + set + "'").id();
    EXPECT_THAT(Summary(AwaitJob(client, id)), StartsWith("SUCCEEDED"));
  }
  EXPECT_THAT(server.process().err(), HasSubstr("store is full"));
  EXPECT_EQ(server.Stop().status, 0);
}

}  // namespace
}  // namespace perigee
