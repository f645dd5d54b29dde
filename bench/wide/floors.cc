#include "bench/wide/floors.h"

#include <google/protobuf/arena.h>
#include <simdjson.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "perigee/v1/value.pb.h"

namespace perigee::bench {
namespace {

// For work that never waits, and may be too short to time once.
double MicrosHere(const std::function<void()>& work) {
  constexpr double kRepeatSeconds = 0.02;
  work();
  const double start = CpuSeconds(getpid());
  for (int done = 0, more = 1;; more = done / 2 + 1) {
    for (int i = 0; i < more; ++i) work();
    done += more;
    const double seconds = CpuSeconds(getpid()) - start;
    if (seconds > kRepeatSeconds) return 1e6 * seconds / done;
  }
}

const Client& EchoClient() {
  static const std::unique_ptr<Process> kServer = StartOwnPeer("--serve-echo");
  static const auto* const kClient = new Client(kServer->Await("listening on "));
  return *kClient;
}

}  // namespace

double BareRpc(const google::protobuf::Message& request, const google::protobuf::Message& reply,
               Worker worker) {
  const std::string sent = request.SerializeAsString();
  std::string received = reply.SerializeAsString();
  v1::Value half;
  half.mutable_bytes()->resize((sent.size() + received.size()) / 2);
  const double transport = MicrosOf(
      [&] {
        const auto echo = Checked(EchoClient().Call<v1::Value>("Executor.Apply", half));
        Check(echo.bytes().size() == half.bytes().size(), "the echo");
      },
      worker);
  return transport + MicrosHere([&] {
           google::protobuf::Arena arena;
           Check(request.New(&arena)->ParseFromString(sent), "the request");
           Check(reply.SerializeToString(&received), "the reply");
         });
}

BareLua::BareLua(const std::string& setup, const std::string& function, int size) {
  std::istringstream out(
      RunChecked({"lua5.4", "bench/wide/bare.lua", setup, function, std::to_string(size)}).out);
  out >> micros >> first >> second;
  Check(!out.fail(), "bare.lua's output");
}

double BareIncrement() {
  static const double kMicros = BareLua("with_bins", "increment", 5).micros;
  return kMicros;
}

double BareJson(const std::string& text) {
  const simdjson::padded_string padded(text);
  simdjson::dom::parser parser;
  return MicrosHere([&] {
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      const auto parsed = parser.parse(padded.data() + start, end - start, false);
      Check(parsed.error() == simdjson::SUCCESS, "the JSON");
    }
  });
}

double BareCopy(const std::string& path) {
  return MicrosOf([&] {
    Check(RunChecked({"cat", path}).out.size() == std::filesystem::file_size(path), "the copy");
  });
}

}  // namespace perigee::bench
