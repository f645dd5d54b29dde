#include "perigee/v1/executor.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "record/limits.h"
#include "service/wire/wire.h"
#include "tests/support/process.h"
#include "tests/support/service.h"

namespace perigee {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class RecordsTest : public ServiceTest {
 protected:
  std::string InDemo(const std::string& method, const std::string& fields) {
    return Call("Records." + method, "{'namespace':'test','set':'demo'," + fields + "}");
  }
};

TEST_F(RecordsTest, PutMergesUnlessItReplaces) {
  EXPECT_EQ(InDemo("Put", "'record':{'key':{'string':'k'},'bins':{'a':{'int':1},'b':{'int':2}}}"),
            "{'record':{'generation':1,'ttl':'-1'},'write':'WRITE_CREATED'}");
  Put("k", R"({"a":null,"c":3.0})");
  EXPECT_EQ(Get("k"), R"({"b":2,"c":3.0})");
  EXPECT_EQ(
      InDemo("Put",
             "'replace':true,'record':{'key':{'string':'k'},'ttl':50,'bins':{'z':{'int':1}}}"),
      "{'record':{'generation':3,'ttl':'50'},'write':'WRITE_UPDATED'}");
  EXPECT_EQ(Get("k"), R"({"z":1})");
  Put("k", R"({"z":null})");
  EXPECT_EQ(Get("k"), "RECORD_NOT_FOUND");
}

TEST_F(RecordsTest, KeysOfDifferentTypesAreDifferent) {
  Put("1", R"({"a":1,"b":2})");
  const std::string reply =
      InDemo("BatchGet", "'bins':['b','z'],'keys':[{'int':1},{'string':'1'},{'bytes':'MQ=='},{}]");
  const auto results = MessageFrom<v1::RecordResults>(reply).results();
  EXPECT_EQ(results[0].error().reason(), "RECORD_NOT_FOUND");
  EXPECT_THAT(ShowMessage(results[1].record()),
              StartsWith("{'bins':{'b':{'int':'2'}},'generation':1,'key':{'string':'1'},'ttl'"));
  EXPECT_EQ(results[2].error().reason(), "RECORD_NOT_FOUND");
  EXPECT_EQ(results[3].error().message(), "the key is missing");
}

TEST_F(RecordsTest, AnExpectedGenerationGuardsWrites) {
  const std::string record = "'record':{'key':{'string':'k'},'bins':{'a':{'int':1}}}";
  EXPECT_THAT(InDemo("Put", "'if_generation':0," + record), HasSubstr("WRITE_CREATED"));
  EXPECT_EQ(InDemo("Put", "'if_generation':0," + record),
            "GENERATION_MISMATCH: the record's generation is 1, not 0");
  EXPECT_THAT(InDemo("Delete", "'if_generation':2,'key':{'string':'k'}"), StartsWith("GENERATION"));
  const auto results = MessageFrom<v1::RecordResults>(
      InDemo("BatchDelete", "'if_generations':[1,-1],'keys':[{'string':'k'},{'string':'k'}]"));
  EXPECT_EQ(results.results(0).write(), v1::WRITE_DELETED);
  EXPECT_EQ(results.results(1).error().reason(), "RECORD_NOT_FOUND");
}

TEST_F(RecordsTest, ANamespaceHasItsDefaultTtlAndRecordsExpire) {
  options_.namespaces["test"] = 1;
  Put("brief", R"({"a":1})");
  Put("lasting", R"({"a":1})", -1);
  while (Get("brief") != "RECORD_NOT_FOUND") usleep(50'000);
  EXPECT_EQ(Get("lasting"), R"({"a":1})");
}

TEST_F(RecordsTest, BadInputIsNamedAndLosesNothing) {
  Put("k", R"({"a":1})");
  const auto put = [&](const std::string& fields) {
    return InDemo("Put", "'record':{'key':{'string':'k'}," + fields + "}");
  };
  EXPECT_EQ(Call("Records.Get", "{'namespace':'nope','set':'s','key':{'int':1}}"),
            "NAMESPACE_NOT_FOUND: namespace 'nope' does not exist");
  EXPECT_THAT(Call("Records.Get", "{'namespace':'$','set':'registry','key':{'int':1}}"),
              StartsWith("INVALID_REQUEST"));
  EXPECT_EQ(Call("Records.Get", "{'namespace':'test','key':{'int':1}}"),
            "INVALID_REQUEST: the set name is missing");
  EXPECT_THAT(put("'json':'{oops'"), StartsWith("INVALID_VALUE: invalid JSON"));
  EXPECT_THAT(put("'json':'[1]'"), HasSubstr("bins are a map, not a list"));
  EXPECT_THAT(put("'json':'{}','bins':{'a':{}}"), HasSubstr("only one of"));
  EXPECT_THAT(put("'ttl':-3,'bins':{'a':{'int':2}}"), StartsWith("INVALID_TTL"));
  EXPECT_THAT(put("'bins':{'a':{'map':{'entries':[{'key':{'double':1}}]}}}"),
              StartsWith("INVALID_VALUE: bin 'a': a map's key"));
  EXPECT_THAT(put("'bins':{'a':{'json':'" + std::string(101, '[') + std::string(101, ']') + "'}}"),
              HasSubstr("nested deeper than the limit of 100"));
  EXPECT_THAT(InDemo("BatchDelete", "'if_generations':[1],'keys':[{'int':1},{'int':2}]"),
              HasSubstr("1 items for 2 records"));

  auto request = MessageFrom<v1::PutRequest>(
      "{'namespace':'test','set':'demo','record':{'key':{'string':'k'}}}");
  const auto send = [&] {
    return client().Call<v1::RecordResult>("Records.Put", request).status();
  };
  v1::Value* value = &(*request.mutable_record()->mutable_bins())["a"];
  value->set_string(std::string(kMaxRecordBytes, 'x'));
  EXPECT_FAILS(send(), kLimitExceeded, "the limit is 8388608");
  value->set_string(std::string(kMaxRequestBytes, 'x'));
  EXPECT_EQ(send().code(), absl::StatusCode::kResourceExhausted);
  for (int depth = 0; depth < 200; ++depth) value = value->mutable_list()->add_values();
  EXPECT_FAILS(send(), kInvalidRequest, "nests more than 100");

  auto many = MessageFrom<v1::BatchGetRequest>("{'namespace':'test','set':'demo'}");
  for (int i = 0; i <= 10'000; ++i) many.add_keys()->set_int_(i);
  EXPECT_FAILS(client().Call<v1::RecordResults>("Records.BatchGet", many), kLimitExceeded, "10000");
  EXPECT_EQ(Get("k"), R"({"a":1})");
}

TEST_F(RecordsTest, AReplyStopsGrowingAtItsLimit) {
  Put("k", R"({"a":")" + std::string(size_t{7} << 20, 'x') + "\"}");
  auto request = MessageFrom<v1::BatchGetRequest>("{'namespace':'test','set':'demo'}");
  for (int i = 0; i < 12; ++i) request.add_keys()->set_string("k");
  const auto reply = client().Call<v1::RecordResults>("Records.BatchGet", request);
  ASSERT_OK(reply);
  EXPECT_FALSE(reply->results(9).has_error());
  EXPECT_EQ(reply->results(10).error().reason(), "LIMIT_EXCEEDED");
}

// In by one format, through the store and a function that rewrites it, and out by another.
TEST_F(RecordsTest, AnyValueSurvivesTheWireTheStoreAndAUdf) {
  const Scratch directory;
  options_.store = "file:" + directory.path();
  Register("m", "function same(rec, x) rec.copy = rec.v; aerospike:update(rec); return x end");
  std::mt19937_64 random(6);
  const auto any_format = [&] { return static_cast<v1::Format>(1 + random() % 3); };
  for (int round = 0; round < 300; ++round) {
    const Value value =
        round < 9 ? Json(std::string(100, '[') + std::string(100, ']')) : RandomValue(random);
    if (value.view().is_nil()) continue;
    auto put = MessageFrom<v1::PutRequest>(
        "{'namespace':'test','set':'demo','replace':true,'record':{'key':{'int':1}}}");
    WriteValue(value, any_format(), (*put.mutable_record()->mutable_bins())["v"]);
    ASSERT_OK(client().Call<v1::RecordResult>("Records.Put", put));

    auto apply = MessageFrom<v1::ApplyRequest>(
        "{'function':'m.same','namespace':'test','set':'demo','key':{'int':1}}");
    WriteValue(value, any_format(), *apply.add_args());
    apply.mutable_options()->set_format(any_format());
    const auto applied = client().Call<v1::ApplyResult>("Executor.Apply", apply);
    ASSERT_OK(applied);
    ASSERT_EQ(*FromWire(applied->result()), value);

    auto get = MessageFrom<v1::GetRequest>("{'namespace':'test','set':'demo','key':{'int':1}}");
    get.set_format(any_format());
    const auto got = client().Call<v1::RecordResult>("Records.Get", get);
    ASSERT_OK(got);
    ValueWriter bins;
    ASSERT_OK(ReadBins(got->record(), bins));
    ASSERT_EQ(bins.view().as_map()["v"], value.view());
    ASSERT_EQ(bins.view().as_map()["copy"], value.view());
  }
  Stop();
}

}  // namespace
}  // namespace perigee
