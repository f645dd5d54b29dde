// Streams that stay open, and what proxies and other clients see of the server.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <future>

#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/query.pb.h"
#include "service/transport/grpc/forms.h"
#include "tests/jobs/sets.h"
#include "tests/support/eventually.h"

namespace perigee {
namespace {

using namespace std::chrono_literals;
using testing::StartsWith;

class Streams : public ServiceTest {
 protected:
  std::string PausedJob() {
    Fill(client(), "demo", 500);
    const v1::Job job =
        StartJob(client(), "'set':'demo','rate_limit':1,'transform':{'expression':'{a: i}'}");
    return OnJob(client(), "Pause", job.id()).id();
  }
  std::unique_ptr<ClientStream> Watch(const std::string& id) {
    return client().Open("Jobs.Watch", MessageFrom<v1::WatchJobRequest>("{'id':'" + id + "'}"));
  }
  // A two-way stream, with one call of the function on it if one is named.
  std::unique_ptr<ClientStream> TwoWay(const std::string& function = "") {
    auto stream = client().Open("Executor.StreamApply");
    if (!function.empty()) {
      stream->Write(
          MessageFrom<v1::BatchApplyRequest>("{'function':'" + function + "','records':[{}]}"));
    }
    return stream;
  }
  template <typename Reply>
  static std::string ReasonAtEnd(ClientStream& stream) {
    for (Reply reply; stream.Read(reply);) {
    }
    return ReasonOf(stream.Finish());
  }
};

TEST_F(Streams, IdleOnesHaveABoundOfTheirOwnAndLockNothingOut) {
  options_.max_load.calls = 4;
  options_.max_streams = 10;
  const std::string id = PausedJob();
  std::vector<std::unique_ptr<ClientStream>> watches;
  v1::Job job;
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(watches.emplace_back(Watch(id))->Read(job));
  EXPECT_EQ(ReasonAtEnd<v1::Job>(*Watch(id)), "OVERLOADED");
  EXPECT_EQ(ReasonAtEnd<v1::BatchApplyResponse>(*TwoWay()), "OVERLOADED");
  Put("k", R"({"a":1})");
  grpc::reflection::v1::ServerReflectionResponse listed;
  EXPECT_TRUE(
      client()
          .Open("grpc.reflection.v1.ServerReflection.ServerReflectionInfo",
                MessageFrom<grpc::reflection::v1::ServerReflectionRequest>("{'list_services':''}"))
          ->Read(listed));
  watches.pop_back();
  EXPECT_TRUE(Eventually([&] { return Watch(id)->Read(job); }));
  EXPECT_EQ(OnJob(client(), "Cancel", id).state(), v1::JOB_STATE_CANCELLED);
}

TEST_F(Streams, ControlCallsGetThroughAServerThatIsFull) {
  options_.limits.time = 1h;
  options_.module_concurrency = 100;
  options_.max_load.calls = 4;
  const std::string id = PausedJob();
  Register("m", "function spin() while true do end end");
  std::vector<std::unique_ptr<ClientStream>> spinners;
  ASSERT_TRUE(Eventually([&] {
    spinners.push_back(TwoWay("m.spin"));
    return Get("k") == "OVERLOADED";
  }));
  EXPECT_EQ(OnJob(client(), "Cancel", id).state(), v1::JOB_STATE_CANCELLED);
  EXPECT_THAT(Call("Modules.Delete", "{'name':'m'}"), StartsWith("{"));
}

TEST_F(Streams, ControlCallsDoNotQueueBehindAggregationsThatHoldEveryThread) {
  options_.limits.time = 1h;
  options_.module_concurrency = 1;
  Register("m", "function spin() while true do end end");
  const auto request =
      MessageFrom<v1::AggregateRequest>("{'namespace':'test','set':'demo','function':'m.spin'}");
  std::vector<std::unique_ptr<ClientStream>> aggregations(400);
  for (auto& aggregation : aggregations) aggregation = client().Open("Executor.Aggregate", request);
  EXPECT_THAT(CallJson(client(), "Modules.Delete", "{'name':'m'}", 1min), StartsWith("{"));
}

TEST_F(Streams, ThoseWithoutAnEndDoNotOutliveTheirConnectionsAge) {
  options_.max_connection_age = 500ms;
  const auto watch = Watch(PausedJob());
  const auto two_way = TwoWay();
  const auto health =
      client().Open("grpc.health.v1.Health.Watch", grpc::health::v1::HealthCheckRequest());
  EXPECT_EQ(ReasonAtEnd<v1::Job>(*watch), "SHUTTING_DOWN");
  EXPECT_EQ(ReasonAtEnd<v1::BatchApplyResponse>(*two_way), "SHUTTING_DOWN");
  EXPECT_EQ(ReasonAtEnd<grpc::health::v1::HealthCheckResponse>(*health), "SHUTTING_DOWN");
  EXPECT_EQ(Get("k"), "RECORD_NOT_FOUND");
}

TEST_F(Streams, AQuietWatchIsSentItsJobAgain) {
  const auto watch = Watch(PausedJob());
  v1::Job before;
  v1::Job after;
  ASSERT_TRUE(watch->Read(after));
  do {
    before = after;
    ASSERT_TRUE(watch->Read(after));
  } while (ShowMessage(before) != ShowMessage(after));
  EXPECT_EQ(after.state(), v1::JOB_STATE_PAUSED);
}

TEST_F(Streams, ReflectionSpeaksVersion1) {
  namespace reflection = grpc::reflection::v1;
  const auto stream =
      client().Open("grpc.reflection.v1.ServerReflection.ServerReflectionInfo",
                    MessageFrom<reflection::ServerReflectionRequest>("{'list_services':''}"));
  reflection::ServerReflectionResponse reply;
  ASSERT_TRUE(stream->Read(reply));
  EXPECT_THAT(ShowMessage(reply), testing::HasSubstr("perigee.v1.Executor"));
}

// A server, and plain gRPC's view of it.
class PlainClient : public testing::Test {
 protected:
  std::shared_ptr<grpc::Channel> Dial(grpc::ChannelArguments arguments = {}) const {
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::CreateCustomChannel(server_->address(), grpc::InsecureChannelCredentials(),
                                     arguments);
  }

  const std::unique_ptr<Server> server_ =
      Must(Server::Start({.listen = "127.0.0.1:0", .store = "memory:"}));
};

TEST_F(PlainClient, ThatPingsOftenIsNotCutOff) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 5500);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const std::shared_ptr<grpc::Channel> channel = Dial(arguments);
  ASSERT_TRUE(channel->WaitForConnected(std::chrono::system_clock::now() + 1min));
  // gRPC would end the connection at the fourth ping.
  EXPECT_FALSE(
      channel->WaitForStateChange(GRPC_CHANNEL_READY, std::chrono::system_clock::now() + 24s));
}

TEST_F(PlainClient, GetsAnErrorsReasonAsATrailer) {
  grpc::ClientContext context;
  const auto request = MessageFrom<v1::ApplyRequest>("{'function':'no.such'}");
  v1::ApplyResult result;
  std::promise<grpc::Status> ended;
  grpc::TemplatedGenericStub<v1::ApplyRequest, v1::ApplyResult> stub(Dial());
  stub.UnaryCall(&context, "/perigee.v1.Executor/Apply", {}, &request, &result,
                 [&](const grpc::Status& status) { ended.set_value(status); });
  EXPECT_EQ(ended.get_future().get().error_code(), grpc::NOT_FOUND);
  const auto& trailers = context.GetServerTrailingMetadata();
  ASSERT_EQ(trailers.count("perigee-reason"), 1);
  EXPECT_EQ(trailers.find("perigee-reason")->second, "MODULE_NOT_FOUND");
}

TEST(ErrorTrailers, FitTheDefaultBufferOfNginxWhateverTheText) {
  for (const std::string_view unit : {"a", "%", "ж", "\n", "\xff", "😀"}) {
    std::string text;
    for (int i = 0; i < 3000; ++i) text += unit;
    absl::Status error = Error(kInvalidValue, "{}", text);
    for (const char* fact : {"traceback", "source", "log", "key"})
      error = WithFact(error, fact, text);
    const grpc::Status status = ToGrpc(error);
    size_t bytes = (status.error_details().size() + 2) / 3 * 4;
    for (const char byte : status.error_message())
      bytes += byte < ' ' || byte > '~' || byte == '%' ? 3 : 1;
    EXPECT_LT(bytes, 3700) << unit;
    EXPECT_GT(status.error_message().size(), 300) << unit;
    EXPECT_EQ(FactsOf(FromGrpc(status)).size(), 4) << unit;
  }
}

}  // namespace
}  // namespace perigee
