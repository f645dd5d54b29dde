#include "cli/transform/text_window.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/files.h"

namespace perigee {

bool TextWindow::Grow() {
  constexpr size_t kBlockBytes = size_t{128} << 10;  // It stays in the processor's cache.
  if (ended_) return false;
  if (buffer_.size() - end_ < kBlockBytes) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    buffer_.resize(std::max(buffer_.size(), end_ + kBlockBytes));
  }
  status_ = before_read_();
  const ssize_t size =
      status_.ok() ? TEMP_FAILURE_RETRY(read(descriptor_, buffer_.data() + end_, kBlockBytes)) : 0;
  if (size < 0) status_ = Error(kFileError, "cannot read it: {}", std::strerror(errno));
  ended_ = size <= 0;
  if (!ended_) UnifyLineEnds(std::exchange(end_, end_ + static_cast<size_t>(size)));
  return !ended_;
}

void TextWindow::UnifyLineEnds(size_t from) {
  if (!after_return_ && std::memchr(buffer_.data() + from, '\r', end_ - from) == nullptr) return;
  size_t kept = from;
  for (const char byte : std::string_view(buffer_.data() + from, end_ - from)) {
    if (byte != '\n' || !after_return_) buffer_[kept++] = byte == '\r' ? '\n' : byte;
    after_return_ = byte == '\r';
  }
  end_ = kept;
}

size_t TextWindow::LineSize(size_t most) {
  size_t searched = 0;
  do {
    if (const size_t size = text().find('\n', searched); size != std::string_view::npos)
      return size;
    searched = text().size();
  } while (searched <= most && Grow());
  return searched;
}

void TextWindow::Skip(size_t bytes) {
  line_ += static_cast<size_t>(std::ranges::count(text().substr(0, bytes), '\n'));
  begin_ += bytes;
}

void TextWindow::SkipLine(size_t size) {
  for (begin_ += size; Has(0); begin_ += LineSize(0)) {
    if (buffer_[begin_] != '\n') continue;
    ++begin_;
    ++line_;
    return;
  }
}

}  // namespace perigee
