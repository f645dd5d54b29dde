#pragma once

#include <chrono>

#include "record/limits.h"
#include "service/api/router.h"
#include "store/store.h"

namespace perigee {

// A stream of replies that are made one at a time, on threads that may wait. It holds no thread and
// does no work while the client has yet to take the last one, so its memory stays flat. It waits
// for room in the MemoryBudget before it makes each reply.
template <typename Reply>
class ReplyStream {
 public:
  explicit ReplyStream(Call& call) : call_(call) {}
  virtual ~ReplyStream() = default;

  void Start() {
    call_.Block([this] {
      const absl::Status status = Open();
      status.ok() ? SendNext() : call_.Finish(status);
    });
  }

 protected:
  virtual absl::Status Open() = 0;
  virtual bool ended() const = 0;
  // Does a little more of the work, and counts in `reply_bytes_` what it adds to the reply.
  virtual absl::Status Extend(Reply& reply) = 0;
  virtual void Seal(Reply& /*reply*/) {}
  // What it needs while it makes a reply. By default, a page that ends with one of the largest
  // records, and that one again as a message and as bytes.
  virtual size_t working_bytes() const { return Store::kMaxPageBytes + 3 * kMaxRecordBytes; }
  // What it holds from one reply to the next.
  virtual size_t held_bytes() const { return 0; }

  // Well within the 4 MiB that clients take by default.
  static constexpr size_t kFullReplyBytes = size_t{1} << 20;
  bool full() const { return reply_bytes_ >= kFullReplyBytes; }

  size_t reply_bytes_ = 0;

 private:
  // A stream that has begun waits longer than a new one, but not for ever: the memory may be held
  // by others that wait too.
  void AwaitRoom(const absl::Status& refusal) {
    constexpr std::chrono::milliseconds kPause{20};
    const std::chrono::seconds patience(begun_ ? 60 : 5);
    if (call_.cancellation().requested()) return call_.Finish(call_.cancellation().status());
    if (!Is(refusal, kOverloaded) || ++pauses_ * kPause > patience) {
      return call_.Finish(refusal);
    }
    call_.After(kPause, [this] { call_.Block([this] { SendNext(); }); });
  }

  void SendNext() {
    using std::chrono::milliseconds;
    if (const absl::Status room = memory_.GrowTo(working_bytes()); !room.ok())
      return AwaitRoom(room);
    begun_ = true;
    pauses_ = 0;
    // Not the call's arena, which would grow for as long as the stream lasts.
    google::protobuf::Arena arena;
    auto& reply = *google::protobuf::Arena::CreateMessage<Reply>(&arena);
    const auto start = std::chrono::steady_clock::now();
    for (reply_bytes_ = 0; !ended() && reply_bytes_ < kFullReplyBytes / 4;) {
      if (const absl::Status status = Extend(reply); !status.ok()) return call_.Finish(status);
      // Even a filter that matches nothing gives a sign of life now and then.
      const milliseconds patience(reply_bytes_ > 0 ? 100 : 1000);
      if (std::chrono::steady_clock::now() - start > patience) break;
    }
    Seal(reply);
    // A reply counts twice, as a batch's does: it is a message first, and then also bytes.
    const size_t until_sent = 2 * reply_bytes_ + held_bytes();
    memory_.GrowRegardlessTo(until_sent);
    memory_.ShrinkTo(until_sent);
    call_.Send(reply, [this](bool ok) {
      if (!ok) return call_.Finish(Error(kCancelled, "the client has gone"));
      if (ended()) return call_.Finish(absl::OkStatus());
      memory_.ShrinkTo(held_bytes());
      call_.Block([this] { SendNext(); });
    });
  }

  Call& call_;
  MemoryLease memory_;
  bool begun_ = false;
  int pauses_ = 0;
};

}  // namespace perigee
