// A server that is offered twice the calls that it can serve.
#include <fmt/ranges.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <thread>

#include "perigee/v1/executor.pb.h"
#include "service/api/router.h"
#include "service/transport/grpc/forms.h"
#include "tests/soak/memory.h"
#include "tests/soak/settings.h"
#include "tests/support/process.h"
#include "tests/support/service.h"

namespace perigee::soak {
namespace {

using namespace std::chrono_literals;
using google::protobuf::Message;
using Clock = std::chrono::system_clock;  // As gRPC's deadlines.

// It takes about a millisecond, which is too short for a spare thread, and leaves garbage.
constexpr char kCostlyModule[] = R"(
function work(rec, text)
  local words = {}
  for i = 1, 4000 do words[i % 100 + 1] = "word " .. i end
  rec.n = (rec.n or 0) + 1
  rec.text = text
  if aerospike:exists(rec) then aerospike:update(rec) else aerospike:create(rec) end
  return table.concat(words)
end
)";

// Makes calls without waiting for their replies.
class Offerer {
 public:
  Offerer(const std::string& address, std::string_view method, std::function<const Message&()> next)
      : stub_(grpc::CreateChannel(address, grpc::InsecureChannelCredentials())),
        method_(FindMethod(method)),
        next_(std::move(next)) {}
  Offerer(const Offerer&) = delete;
  Offerer& operator=(const Offerer&) = delete;
  ~Offerer() { Drain(); }

  // Calls a second, with the server never idle and never overloaded.
  double MeasureCapacity(Clock::duration length) {
    const int64_t before = served();
    for (const auto end = Clock::now() + length; Clock::now() < end; TakeReply(end)) {
      while (open_ < 16) Send();
    }
    return static_cast<double>(served() - before) / std::chrono::duration<double>(length).count();
  }

  // For a second, evenly, whatever comes back.
  void Offer(int64_t calls) {
    const Clock::time_point start = Clock::now();
    for (int64_t sent = 1; sent <= calls; ++sent) {
      Send();
      while (TakeReply(start + Clock::duration(1s) * sent / calls)) continue;
    }
  }

  void Drain() {
    while (open_ > 0) TakeReply(Clock::time_point::max());
  }

  int64_t open() const { return open_; }
  int64_t served() { return outcomes["OK"]; }

  std::map<std::string, int64_t> outcomes;

 private:
  struct OpenCall {
    grpc::ClientContext context;
    std::unique_ptr<Message> response;
    grpc::Status status;
    std::unique_ptr<grpc::ClientAsyncResponseReader<Message>> reader;
  };

  void Send() {
    auto* call = new OpenCall;
    call->response = NewMessage(method_.output_type());
    call->reader = stub_.PrepareUnaryCall(&call->context, path_, next_(), &queue_);
    call->reader->StartCall();
    call->reader->Finish(call->response.get(), &call->status, call);
    ++open_;
  }

  bool TakeReply(Clock::time_point deadline) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return false;
    const std::unique_ptr<OpenCall> call(static_cast<OpenCall*>(tag));
    const absl::Status status = FromGrpc(call->status);
    const bool shed = absl::IsResourceExhausted(status) && ReasonOf(status) == "OVERLOADED";
    ++outcomes[shed ? "OVERLOADED" : status.ToString()];
    --open_;
    return true;
  }

  grpc::TemplatedGenericStub<Message, Message> stub_;
  const google::protobuf::MethodDescriptor& method_;
  const std::string path_ = PathOf(method_);
  const std::function<const Message&()> next_;
  grpc::CompletionQueue queue_;
  int64_t open_ = 0;
};

// Lets a process run for a fifth of every 50 ms, as a container's CPU quota would.
std::jthread Throttle(pid_t pid) {
  return std::jthread([pid](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      kill(pid, SIGSTOP);
      std::this_thread::sleep_for(40ms);
      kill(pid, SIGCONT);
      std::this_thread::sleep_for(10ms);
    }
  });
}

template <typename Number>
Number MedianOf(std::vector<Number> numbers) {
  std::ranges::sort(numbers);
  return numbers.at(numbers.size() / 2);
}

class Overload : public testing::Test {
 protected:
  // `room` is how many of the calls the server may hold.
  void OfferTwiceCapacity(std::string_view method, const std::function<const Message&()>& next,
                          std::chrono::seconds length, int64_t room) {
    const pid_t pid = server_.process().pid();
    Offerer offerer(server_.address(), method, next);
    const double capacity = offerer.MeasureCapacity(IsLongForm() ? 5s : 1s);
    offerer.Drain();
    offerer.outcomes.clear();

    // If the machine gives the server more time than it did, the offer follows.
    int64_t served_lately = 0;
    std::vector<size_t> resident;
    std::vector<int64_t> open;
    while (std::ssize(resident) < length.count()) {
      const int64_t before = offerer.served();
      offerer.Offer(2 * std::max({static_cast<int64_t>(capacity), served_lately, int64_t{1}}));
      served_lately = offerer.served() - before;
      // The queue has to fill first.
      if (offerer.outcomes["OVERLOADED"] == 0 && offerer.open() < 3 * room) continue;
      resident.push_back(ResidentBytes(pid) / kMiB);
      open.push_back(offerer.open());
    }
    offerer.Drain();

    std::vector<size_t> peaks;  // Of each tenth of the run, or each second of a short one.
    const ptrdiff_t step = std::max<ptrdiff_t>(1, std::ssize(resident) / 10);
    for (auto from = resident.begin(); resident.end() - from >= step; from += step) {
      peaks.push_back(*std::max_element(from, from + step));
    }
    fmt::print("capacity {:.0f}/s; in {} s: {}; median calls open {}\nresident MiB: {}\n", capacity,
               length.count(), offerer.outcomes, MedianOf(open), peaks);
    EXPECT_THAT(
        offerer.outcomes,
        testing::ElementsAre(testing::Key("OK"), testing::Pair("OVERLOADED", testing::Gt(0))));
    // In a short run, a busy machine may hold up the server for most of the samples.
    EXPECT_LT(length >= 1min ? MedianOf(open) : std::ranges::min(open), 3 * room);
    // The allocator takes a little while to settle, and then its peaks still vary by a tenth.
    const size_t settled = std::max(peaks.at(0), peaks.at(1));
    EXPECT_LE(peaks.back(), settled + (length >= 1min ? settled / 4 : 32));
  }

  void TearDown() override {
    throttle_ = {};
    const Finished stopped = server_.Stop();
    EXPECT_EQ(stopped.status, 0) << stopped.err;
  }

  const int64_t max_calls_ = IsLongForm() ? 4096 : 512;
  Scratch modules_;
  ServerProcess server_{{"--store", "memory:", "--workers", "1", "--max-calls",
                         std::to_string(max_calls_), "--idempotency-ttl", "5s", "--register",
                         modules_.Write("costly.lua", kCostlyModule)}};
  std::jthread throttle_ = IsLongForm() ? Throttle(server_.process().pid()) : std::jthread();
};

TEST_F(Overload, OfAFunctionIsShedAndMemoryStaysFlat) {
  auto request =
      MessageFrom<v1::ApplyRequest>("{'function':'costly.work','namespace':'test','set':'demo'}");
  request.add_args()->set_string(std::string(1000, 'x'));
  int64_t sent = 0;
  const auto next = [&]() -> const Message& {
    request.mutable_key()->set_int_(++sent % 1000);
    request.mutable_options()->set_idempotency_key(sent % 10 == 0 ? std::to_string(sent) : "");
    return request;
  };
  OfferTwiceCapacity("Executor.Apply", next, Length(2, 600), max_calls_ / 4);
}

TEST_F(Overload, OfAnExpressionIsShedToo) {
  v1::TransformRequest request;
  request.mutable_transform()->set_expression("sum(map(&length(sort(map(&to_string(@), $))), @))");
  std::string numbers = "[0";
  for (int i = 1; i < 100; ++i) numbers += fmt::format(",{}", i);
  request.add_values()->set_json(numbers + "]");
  OfferTwiceCapacity(
      "Executor.Transform", [&]() -> const Message& { return request; }, 2s, max_calls_);
}

}  // namespace
}  // namespace perigee::soak
