// What is sent to a Redis server, and what comes back.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "store/redis/client/options.h"

struct redisReply;

namespace perigee::redis {

inline constexpr size_t kSlots = 16384;

// The cluster slot of the keys whose hash tag is `tag`.
uint16_t SlotOfTag(std::string_view tag);

// Lua that runs on the server. It is sent by its digest, or in full to a server that lacks it.
struct Script {
  explicit Script(std::string text);

  const std::string source;
  const std::string sha1;
};

// Every argument is sent with its length, so none is ever read as syntax.
class Command {
 public:
  Command(std::initializer_list<std::string_view> words);
  // Add that many keys next, and then the other arguments.
  Command(const Script& to_run, size_t keys);

  // One argument, made of two parts.
  void Add(std::string_view head, std::string_view tail = {});
  void AddNumber(int64_t number) { Add(std::to_string(number)); }
  void Reserve(size_t bytes) { encoded_.reserve(encoded_.size() + bytes); }

  // Both leave out the two words that run a script, which the connection chooses.
  size_t arguments() const { return arguments_; }
  std::string_view encoded() const { return encoded_; }  // Without the count that goes first.

  uint16_t slot = 0;
  std::optional<Address> node;  // Sends it there and nowhere else.
  // Changes records, so it is never repeated once it may have run, and waits for replicas.
  bool commits = false;
  // Has the server inspected first, and fails with whatever is wrong with it.
  bool inspects = false;
  const Script* script = nullptr;

 private:
  size_t arguments_ = 0;
  std::string encoded_;
};

// A reply, or a part of one. Asking for what it is not gives nothing: no text, 0, no items.
class ReplyView {
 public:
  explicit ReplyView(const redisReply* reply) : reply_(reply) {}

  bool is_nil() const;
  bool is_error() const;
  std::string_view text() const;
  int64_t number() const;
  size_t size() const;
  ReplyView operator[](size_t index) const;  // Nil past the end.

 private:
  const redisReply* reply_;
};

class Reply : public ReplyView {
 public:
  explicit Reply(redisReply* reply = nullptr) : ReplyView(reply), owned_(reply) {}

 private:
  struct Free {
    void operator()(redisReply* reply) const;
  };
  std::unique_ptr<redisReply, Free> owned_;
};

// An error's first word, such as "MOVED".
inline std::string_view ErrorCodeOf(const ReplyView& reply) {
  return reply.is_error() ? reply.text().substr(0, reply.text().find(' ')) : std::string_view();
}

}  // namespace perigee::redis
