#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "base/error.h"

namespace perigee {

// The part of a file that has been read and not yet skipped. Every line in it ends with "\n",
// however the file ends them.
class TextWindow {
 public:
  // `before_read` is called ahead of each read, which may block.
  TextWindow(int descriptor, absl::FunctionRef<absl::Status()> before_read)
      : descriptor_(descriptor), before_read_(before_read) {}

  // Valid until the next Grow.
  std::string_view text() const { return {buffer_.data() + begin_, end_ - begin_}; }
  // Of the first byte, from 1.
  size_t line() const { return line_; }
  // Why the input ended early, if it did.
  const absl::Status& status() const { return status_; }

  // Reads more. False at the end of the input.
  bool Grow();
  // Whether there is a byte at this offset, reading if need be.
  bool Has(size_t offset) {
    while (offset >= end_ - begin_) {
      if (!Grow()) return false;
    }
    return true;
  }
  // The size of the first line without its end, or a size above `most`.
  size_t LineSize(size_t most);

  void Skip(size_t bytes);
  // Skips the first line and its end, given its LineSize. It may be of any length.
  void SkipLine(size_t size);

 private:
  void UnifyLineEnds(size_t from);

  const int descriptor_;
  const absl::FunctionRef<absl::Status()> before_read_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t line_ = 1;
  bool after_return_ = false;
  bool ended_ = false;
  absl::Status status_;
};

}  // namespace perigee
