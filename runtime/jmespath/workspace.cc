#include "runtime/jmespath/workspace.h"

#include <algorithm>

#include "record/limits.h"
#include "record/record.h"
#include "runtime/jmespath/failure.h"

namespace perigee::jmespath {
namespace {

constexpr size_t kFirstBlockBytes = size_t{8} << 10;
constexpr size_t kMaxKeptBytes = size_t{1} << 20;
// Each thread runs few expressions at a time, so this much of each need not be counted.
constexpr size_t kUncountedBytes = size_t{256} << 10;
// A container's offsets have 32 bits.
constexpr size_t kMaxBudgetBytes = size_t{1} << 30;
// Leaves room to wrap the deepest input on the way to a result, and bounds recursion over values.
constexpr int kMaxWorkingDepth = 2 * kMaxValueDepth;

}  // namespace

void Workspace::Start(Watch& watch) {
  Trim();
  watch_ = &watch;
  budget_ = std::min(watch.limits().memory_bytes, kMaxBudgetBytes);
  leased_ = std::min(budget_, kUncountedBytes);
}

void Workspace::Trim() {
  top_ = {};
  stack_.clear();
  while (!blocks_.empty() && blocks_.back().size > kMaxKeptBytes) blocks_.pop_back();
  if (stack_.capacity() * sizeof(ValueView) > kMaxKeptBytes) stack_.shrink_to_fit();
  if (writer_.capacity() > kMaxKeptBytes) writer_ = ValueWriter();
  if (text_.capacity() > kMaxKeptBytes) NewText().shrink_to_fit();
  lease_.ShrinkTo(0);
}

void Workspace::RaiseStopped() const { Raise(watch_->status()); }

void Workspace::LeaseMore(size_t bytes) {
  if (bytes > spare()) {
    Raise(Error(kMemoryLimit, "the expression ran past its memory limit of {} bytes", budget_));
  }
  // A value is built as text, then encoded, and then copied to where it stays.
  constexpr size_t kCopies = 3;
  if (const absl::Status status = lease_.GrowTo(kCopies * (held() + bytes)); !status.ok()) {
    Raise(status);
  }
  leased_ = std::min(budget_, lease_.bytes() / kCopies);
}

void Workspace::MoveToBlockWith(size_t bytes) {
  top_.offset = 0;
  while (top_.block < blocks_.size()) {
    ++top_.block;
    if (top_.block < blocks_.size() && blocks_[top_.block].size >= bytes) return;
  }
  const size_t size = std::max(bytes, blocks_.empty() ? kFirstBlockBytes : 2 * blocks_.back().size);
  blocks_.push_back({std::make_unique_for_overwrite<char[]>(size), size});
}

ValueView Workspace::Copy(ValueView value) {
  const std::string_view bytes = value.encoded();
  char* room = Allocate(bytes.size());
  std::memmove(room, bytes.data(), bytes.size());  // They overlap in KeepOnly.
  return ValueView({room, bytes.size()});
}

ValueView Workspace::Int(int64_t number) {
  NewWriter().Int(number);
  return Copy(writer_.view());
}

ValueView Workspace::Double(double number) {
  NewWriter().Double(number);
  return Copy(writer_.view());
}

ValueView Workspace::String(std::string_view text) {
  Require(text.size());
  NewWriter().String(text);
  return Copy(writer_.view());
}

ValueView Workspace::Bytes(std::string_view content) {
  Require(content.size());
  NewWriter().Bytes(content);
  return Copy(writer_.view());
}

[[gnu::flatten]] void Workspace::PopIntoWriter(size_t from) {
  const std::span<const ValueView> items = std::span(stack_).subspan(from);
  size_t bytes = 0;
  for (const ValueView item : items) bytes += item.encoded().size();
  Require(bytes);
  for (const ValueView item : items) writer_.Append(item);
  stack_.resize(from);
}

ValueView Workspace::WrittenContainer() {
  if (writer_.view().depth() > kMaxWorkingDepth) Raise(CheckValue(writer_.view()));
  return Copy(writer_.view());
}

ValueView Workspace::List(size_t from) {
  NewWriter().BeginList();
  PopIntoWriter(from);
  writer_.EndList();
  return WrittenContainer();
}

ValueView Workspace::Object(size_t from) {
  NewWriter().BeginMap();
  PopIntoWriter(from);
  writer_.EndMap();
  return WrittenContainer();
}

ValueView Workspace::SortedObject(size_t from) {
  NewWriter().BeginMap();
  PopIntoWriter(from);
  writer_.EndSortedMap();
  return WrittenContainer();
}

}  // namespace perigee::jmespath
