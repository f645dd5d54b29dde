#pragma once

#include <optional>
#include <span>

#include "runtime/function.h"
#include "service/engine/blocking_engine.h"
#include "service/engine/selection.h"
#include "service/engine/set_reader.h"

namespace perigee {

// A stream UDF at work on a selection. Its operations wait for the store.
//
// A stream with a reduce runs in parallel. Its parts depend only on the store's splits, and meet in
// their order, so the number of cores and the timing change nothing, not even a rounding. Any other
// stream sees the records one after another.
class Aggregation {
 public:
  // All must outlive it.
  Aggregation(const Selection& selection, const UserFunction& udf, std::span<const ValueView> args,
              const BlockingEngine& engine)
      : selection_(selection),
        udf_(udf),
        args_(args),
        engine_(engine),
        stream_(udf.NewStreamRunner()) {}

  absl::Status Begin();
  // The records that it holds between calls of Advance.
  std::span<const Record> unread() const {
    return reader_ ? reader_->unread() : std::span<const Record>();
  }
  bool done() const { return done_; }
  // Does some more of the work. `output` returns whether it has room for more, and is soon obeyed.
  absl::Status Advance(absl::FunctionRef<bool(ValueView)> output);

 private:
  class Parts;

  // Returns the records that it did not reach.
  absl::StatusOr<std::vector<Record>> Feed(StreamRunner& stream, std::vector<Record> records,
                                           const sql::Computed& computed,
                                           absl::FunctionRef<bool(ValueView)> output) const;

  const Selection& selection_;
  const UserFunction& udf_;
  const std::span<const ValueView> args_;
  const BlockingEngine& engine_;
  const std::unique_ptr<StreamRunner> stream_;
  std::optional<SetReader> reader_;  // Unless the stream is divisible.
  bool done_ = false;
};

}  // namespace perigee
