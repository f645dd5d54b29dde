#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "record/value.h"
#include "record/value_writer.h"
#include "runtime/watch.h"

namespace perigee::jmespath {

// Holds what one evaluation computes, and keeps it to its budgets. Values stay where they are until
// the next Start, or a Rewind to before them. Raises.
class Workspace {
 public:
  struct Mark {
    size_t block = 0;
    size_t offset = 0;
    size_t used = 0;
  };

  void Start(Watch& watch);
  // Frees the memory that a large evaluation left.
  void Trim();

  Watch& watch() const { return *watch_; }
  void Poll() const {
    if (watch_->stopped()) RaiseStopped();
  }
  // Raises unless this much more fits in the budget.
  void Require(size_t bytes) {
    if (bytes > SpareWithin(leased_)) LeaseMore(bytes);
  }
  size_t spare() const { return SpareWithin(budget_); }

  ValueView Int(int64_t number);
  ValueView Double(double number);
  ValueView String(std::string_view text);
  ValueView Bytes(std::string_view content);
  ValueView Copy(ValueView value);

  // Lists and objects are made of what was pushed since height() was `from`, which they pop.
  size_t height() const { return stack_.size(); }
  [[gnu::always_inline]] void Push(ValueView item) {
    Require(sizeof item);
    stack_.push_back(item);
  }
  ValueView List(size_t from);
  // Keys and values in turn. Of equal keys, the last stays.
  ValueView Object(size_t from);
  ValueView SortedObject(size_t from);

  // Room for `count` objects, which the caller assigns before it reads them.
  template <typename Plain>
  std::span<Plain> Array(size_t count) {
    size_t bytes = count * sizeof(Plain) + alignof(Plain);
    void* room = Allocate(bytes);
    std::align(alignof(Plain), count * sizeof(Plain), room, bytes);
    return {static_cast<Plain*>(room), count};
  }

  // Empty buffers, valid until the next value is made from anything else.
  std::string& NewText() {
    text_.clear();
    return text_;
  }
  ValueWriter& NewWriter() {
    writer_.Clear();
    return writer_;
  }

  Mark mark() const { return top_; }
  void Rewind(const Mark& mark) { top_ = mark; }
  // Drops all that was made since `mark` but `value`, so that a loop holds only its results.
  ValueView KeepOnly(ValueView value, const Mark& mark) {
    constexpr size_t kNotWorthMoving = 64;
    if (top_.used - mark.used <= value.encoded().size() + kNotWorthMoving) return value;
    Rewind(mark);
    return Copy(value);
  }

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    size_t size;
  };

  [[noreturn]] void RaiseStopped() const;

  size_t held() const { return top_.used + stack_.size() * sizeof(ValueView); }
  size_t SpareWithin(size_t limit) const { return held() < limit ? limit - held() : 0; }
  void LeaseMore(size_t bytes);

  char* Allocate(size_t bytes) {
    Require(bytes);
    if (top_.block == blocks_.size() || blocks_[top_.block].size - top_.offset < bytes) {
      MoveToBlockWith(bytes);
    }
    char* room = blocks_[top_.block].bytes.get() + top_.offset;
    top_.offset += bytes;
    top_.used += bytes;
    return room;
  }
  void MoveToBlockWith(size_t bytes);
  void PopIntoWriter(size_t from);
  ValueView WrittenContainer();

  Watch* watch_ = nullptr;
  size_t budget_ = 0;
  size_t leased_ = 0;  // How much of the budget it may use without asking for more of the server's.
  MemoryLease lease_;
  std::vector<Block> blocks_;  // Each at least twice the size of the one before.
  Mark top_;
  std::vector<ValueView> stack_;
  ValueWriter writer_;
  std::string text_;
};

}  // namespace perigee::jmespath
