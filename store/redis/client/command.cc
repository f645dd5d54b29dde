#include "store/redis/client/command.h"

#include <absl/strings/escaping.h>
#include <hiredis/hiredis.h>
#include <openssl/sha.h>

#include <charconv>

namespace perigee::redis {
namespace {

std::string Sha1Hex(std::string_view text) {
  unsigned char digest[SHA_DIGEST_LENGTH];
  SHA1(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), sizeof digest});
}

}  // namespace

// CRC-16/XMODEM, as the cluster specification has it.
uint16_t SlotOfTag(std::string_view tag) {
  uint32_t crc = 0;
  for (const unsigned char byte : tag) {
    crc ^= uint32_t{byte} << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
  }
  return static_cast<uint16_t>(crc % kSlots);
}

Script::Script(std::string text) : source(std::move(text)), sha1(Sha1Hex(source)) {}

Command::Command(std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) Add(word);
}

Command::Command(const Script& to_run, size_t keys) : script(&to_run) {
  AddNumber(static_cast<int64_t>(keys));
}

void Command::Add(std::string_view head, std::string_view tail) {
  char length[24] = "$";
  char* end = std::to_chars(length + 1, std::end(length) - 2, head.size() + tail.size()).ptr;
  *end++ = '\r';
  *end++ = '\n';
  encoded_.append(length, static_cast<size_t>(end - length)).append(head);
  if (!tail.empty()) encoded_.append(tail);
  encoded_.push_back('\r');
  encoded_.push_back('\n');
  ++arguments_;
}

bool ReplyView::is_nil() const { return reply_ == nullptr || reply_->type == REDIS_REPLY_NIL; }

bool ReplyView::is_error() const { return reply_ != nullptr && reply_->type == REDIS_REPLY_ERROR; }

// hiredis leaves the members that a reply's type does not use at zero.
std::string_view ReplyView::text() const {
  return reply_ == nullptr ? std::string_view() : std::string_view(reply_->str, reply_->len);
}

int64_t ReplyView::number() const { return reply_ == nullptr ? 0 : reply_->integer; }

size_t ReplyView::size() const { return reply_ == nullptr ? 0 : reply_->elements; }

ReplyView ReplyView::operator[](size_t index) const {
  return ReplyView(index < size() ? reply_->element[index] : nullptr);
}

void Reply::Free::operator()(redisReply* reply) const { freeReplyObject(reply); }

}  // namespace perigee::redis
