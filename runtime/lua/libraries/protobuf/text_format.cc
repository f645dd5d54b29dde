// Protobuf's text format, from libprotobuf's printer.

#include <algorithm>
#include <array>
#include <string>

#include "runtime/lua/libraries/protobuf/codec.h"
#include "runtime/lua/libraries/protobuf/libprotobuf.h"
#include "runtime/lua/libraries/support.h"

namespace perigee::lua {
namespace {

// A dynamic message whose memory counts against the call's limit.
class ChargedMessage {
 public:
  ChargedMessage(lua_State* state, MessageType type)
      : state_(state),
        charge_(state, 0),
        message_(type.schema->PrototypeOf(*type.descriptor).New(&arena_)) {}

  pb::Message& get() { return *message_; }

  // Charges what the arena has grown by, and `more` for strings, which are outside it.
  void Charge(size_t more) {
    lua_poll(state_);
    const size_t allocated = arena_.SpaceAllocated();
    charge_.Add(allocated - std::exchange(charged_, allocated) + more);
  }

  // For input that is about to be parsed. Unknown fields are outside the arena, and can take many
  // times their encoded size, so now and then it measures the whole message.
  void ChargeInput(size_t bytes) {
    constexpr size_t kMeasurementsPerLimit = 64;
    Charge(bytes);
    unmeasured_ += bytes;
    if (unmeasured_ < Host::Of(state_).watch->limits().memory_bytes / kMeasurementsPerLimit) return;
    unmeasured_ = 0;
    charge_.Add(std::max(message_->SpaceUsedLong(), charge_.bytes()) - charge_.bytes());
  }

 private:
  lua_State* state_;
  ScopedCharge charge_;
  size_t charged_ = 0;
  size_t unmeasured_ = 0;
  alignas(8) std::array<char, 2048> first_block_;
  pb::Arena arena_{first_block_.data(), first_block_.size()};
  pb::Message* message_;
};

// Two bytes of input can make a whole message, so the parser gets it in pieces, and none once the
// call is out of memory or time. A Lua error must not unwind libprotobuf's frames.
class MeteredInput final : public pb::io::ZeroCopyInputStream {
 public:
  MeteredInput(lua_State* state, std::string_view data, ChargedMessage& message)
      : state_(state),
        pieces_(data.data(), static_cast<int>(data.size()), kPieceBytes),
        message_(message) {}

  bool Next(const void** data, int* size) override {
    return pieces_.Next(data, size) && Attempt(state_, [&] { message_.ChargeInput(*size); });
  }
  void BackUp(int count) override { pieces_.BackUp(count); }
  bool Skip(int count) override { return pieces_.Skip(count); }
  int64_t ByteCount() const override { return pieces_.ByteCount(); }

 private:
  static constexpr int kPieceBytes = 512;

  lua_State* state_;
  pb::io::ArrayInputStream pieces_;
  ChargedMessage& message_;
};

class MeteredOutput final : public pb::io::CopyingOutputStream {
 public:
  MeteredOutput(lua_State* state, std::string& text, ChargedMessage& message)
      : state_(state), text_(text), message_(message) {}

  bool Write(const void* data, int size) override {
    return Attempt(state_, [&] {
      message_.Charge(size);
      text_.append(static_cast<const char*>(data), size);
    });
  }

 private:
  lua_State* state_;
  std::string& text_;
  ChargedMessage& message_;
};

}  // namespace

void PushAsText(lua_State* state, MessageType type, std::string_view data) {
  ChargedMessage message(state, type);
  MeteredInput input(state, data, message);
  const bool parsed = message.get().ParsePartialFromZeroCopyStream(&input);
  message.Charge(0);
  if (!parsed) RaiseInvalidData(state, type);
  std::string text;
  {
    MeteredOutput metered(state, text, message);
    pb::io::CopyingOutputStreamAdaptor stream(&metered);
    pb::TextFormat::Print(message.get(), &stream);
  }
  lua_poll(state);
  PushText(state, text);
}

}  // namespace perigee::lua
