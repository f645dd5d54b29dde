#include "cli/replies.h"

#include <optional>
#include <thread>

#include "base/periodic_task.h"
#include "cli/interrupt.h"
#include "runtime/watch.h"

namespace perigee {

absl::Status ForEachReply(const Client& client, std::string_view method,
                          const google::protobuf::Message& request,
                          google::protobuf::Message& reply, std::chrono::milliseconds patience,
                          absl::FunctionRef<absl::Status()> take) {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> give_up;
  while (true) {
    const std::unique_ptr<ClientStream> stream = client.Open(method, request);
    // A signal does not wake a thread that waits in gRPC.
    const PeriodicTask lookout([&stream] {
      if (Interrupted()) stream->Cancel();
      return absl::Milliseconds(50);
    });
    bool replied = false;
    for (; stream->Read(reply); replied = true) RETURN_IF_ERROR(take());
    absl::Status status = stream->Finish();
    if (!status.ok() && Interrupted()) return Error(kCancelled, "interrupted");
    if (replied) give_up = Clock::now() + patience;
    // A proxy that ends a stream gives these codes, and no reason.
    const bool was_cut =
        (absl::IsInternal(status) || absl::IsUnknown(status)) && ReasonOf(status).empty();
    if (!(absl::IsUnavailable(status) || was_cut) || !give_up || Clock::now() >= *give_up)
      return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }
}

}  // namespace perigee
