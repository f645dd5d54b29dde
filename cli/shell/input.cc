#include "cli/shell/input.h"

#include "base/files.h"
#include "base/text.h"

namespace perigee::shell {
namespace {

class Script : public Input {
 public:
  Script(std::istream& stream, bool live) : stream_(stream), live_(live) {}

  std::optional<std::string> ReadLine(bool) override {
    if (next_ == lines_.size()) {
      if (!std::getline(stream_, text_)) return std::nullopt;
      lines_ = LinesOf(text_ += '\n');
      next_ = 0;
    }
    // On any line, since scripts get concatenated.
    return std::string(WithoutBom(lines_[next_++]));
  }

  bool MayLookAhead() override { return true; }
  bool live() const override { return live_; }

 private:
  std::istream& stream_;
  const bool live_;
  std::string text_;
  std::vector<std::string_view> lines_;  // Of `text_`: several, where lines end with "\r" alone.
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Input> ScriptInput(std::istream& stream, bool live) {
  return std::make_unique<Script>(stream, live);
}

}  // namespace perigee::shell
