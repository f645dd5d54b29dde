// What the engine knows of a user's function, whatever language it is written in.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "record/key.h"
#include "record/record.h"
#include "runtime/watch.h"

namespace perigee {

inline constexpr Reason kFunctionNotFound{absl::StatusCode::kNotFound, "FUNCTION_NOT_FOUND"};
inline constexpr Reason kUdfRaised{absl::StatusCode::kFailedPrecondition, "UDF_RAISED"};

enum class LogLevel : uint8_t { kWarn = 1, kInfo = 2, kDebug = 3, kTrace = 4 };

struct LogLine {
  LogLevel level;
  std::string text;
};

// The input of a record UDF.
struct RecordCall {
  const SetName& set;
  ValueView key;         // Nil for a record that was sent without one.
  const Record& record;  // May be absent.
  std::span<const ValueView> args;
  UnixMillis now;
  bool read_only = false;  // Makes create, update and remove raise.
};

// What a record UDF returned and wants done. The views last until the runner's next call.
struct RecordEffect {
  enum class Action : uint8_t { kNone, kWrite, kDelete };

  ValueView result;  // Has passed CheckValue.
  Action action = Action::kNone;
  MapView bins;                // For kWrite: all of them, at least one. Have passed CheckBins.
  std::optional<int64_t> ttl;  // From record.set_ttl. The caller checks it, if it writes.
};

// Calls a record UDF any number of times, on one thread at a time. A call fails with a reason
// above, with kMemoryLimit, or with the Watch's status. The caller starts each record's time.
class RecordRunner {
 public:
  virtual ~RecordRunner() = default;

  // Loads the code if need be, and fails with kFunctionNotFound if it lacks the function.
  virtual absl::Status Prepare(Watch& watch) = 0;
  // function(record, args...)
  virtual absl::Status CallOnRecord(const RecordCall& call, Watch& watch, RecordEffect& effect) = 0;
  // What the last call logged, also if it failed. Bounded in size.
  virtual std::span<const LogLine> log() const = 0;
};

// Runs a stream UDF, on one thread at a time. After a failure it is of no more use. Failures are as
// a RecordRunner's, and the caller starts each operation's time.
//
// A stream that has a `reduce` or a `groupby` can be run in parts: each part goes through Begin,
// Add and EndPart, and one more runner through Begin, AddPart for each part, and End. Any other
// goes through Begin, Add and End.
class StreamRunner {
 public:
  // Takes an item that comes out. It has passed CheckValue, and lasts only for the call.
  using Output = absl::FunctionRef<void(ValueView)>;

  // What the first `reduce` or `groupby` made of some records.
  struct Part {
    bool aggregated = false;  // Whether an `aggregate` before it was given anything.
    Value value;              // Nil if nothing reached it.
  };

  virtual ~StreamRunner() = default;

  // Calls the function, and forgets whatever came before.
  virtual absl::Status Begin(std::span<const ValueView> args, Watch& watch) = 0;
  virtual bool divisible() const = 0;

  // The record is read-only. Only a stream of nothing but `filter` and `map` has output here.
  virtual absl::Status Add(const RecordCall& call, Watch& watch, Output output) = 0;
  // The function's statistics count a call for each Add, and the time from the first until this.
  virtual void Pause() = 0;
  virtual absl::StatusOr<Part> EndPart(Watch& watch) = 0;

  virtual absl::Status AddPart(const Part& part, Watch& watch) = 0;
  virtual absl::Status End(Watch& watch, Output output) = 0;
};

// One version of a user's function. Thread-safe. It must outlive its runners.
class UserFunction {
 public:
  virtual std::unique_ptr<RecordRunner> NewRunner() const = 0;
  // Null for a kind of function that cannot be a stream UDF.
  virtual std::unique_ptr<StreamRunner> NewStreamRunner() const = 0;

 protected:
  ~UserFunction() = default;
};

}  // namespace perigee
