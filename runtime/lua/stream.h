// Aerospike's stream UDFs: function(stream, args...) returns the stream with steps added to it.
#pragma once

#include <absl/functional/function_ref.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "record/value_writer.h"
#include "runtime/lua/program.h"

struct lua_State;

namespace perigee::lua {

// Runs a stream UDF, in an interpreter of its own, on one thread at a time. After a failure it is
// of no more use. Failures are as a Runner's, and the caller starts each operation's time.
//
// A stream that has a `reduce` or a `groupby` can be run in parts: each part goes through Begin,
// Add and EndPart, and one more Stream through Begin, AddPart for each part, and End. Any other
// goes through Begin, Add and End.
class Stream {
 public:
  // Takes an item that comes out. It has passed CheckValue, and lasts only for the call.
  using Output = absl::FunctionRef<void(ValueView)>;

  // What the first `reduce` or `groupby` made of some records.
  struct Part {
    bool aggregated = false;  // Whether an `aggregate` before it was given anything.
    Value value;              // Nil if nothing reached it.
  };

  // The program must outlive it.
  Stream(Program& program, std::string function);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Calls the function, and forgets whatever came before.
  absl::Status Begin(std::span<const ValueView> args, Watch& watch);
  bool divisible() const { return meeting_ < steps_.size(); }

  // The record is read-only. Only a stream of nothing but `filter` and `map` has output here.
  absl::Status Add(const RecordCall& call, Watch& watch, Output output);
  // The function's Usage counts a call for each Add, and the time from the first until this.
  void Pause();
  absl::StatusOr<Part> EndPart(Watch& watch);

  absl::Status AddPart(const Part& part, Watch& watch);
  absl::Status End(Watch& watch, Output output);

 private:
  enum class Operator : uint8_t { kFilter, kMap, kAggregate, kReduce, kGroupBy };
  struct Step {
    Operator kind;
    bool fed = false;
  };

  static int AddStep(lua_State* state);

  // These run in protected mode, with the table of steps at `table_`.
  template <typename Body>
  absl::Status Run(Watch& watch, Body body);
  void PushSteps();
  void Build(std::span<const ValueView> args);
  // Pops an item and sends it through the steps from `first` on.
  void Feed(size_t first, Output output);
  // Sends what a step has gathered through those after it.
  void Flush(size_t step, Output output);
  // Pops an item into the list under a key.
  void AddToGroup(size_t step, int key);
  void PushFunction(size_t step) const;
  void PushTotal(size_t step) const;
  void StoreTotal(size_t step) const;
  ValueView Encode();

  Program& program_;
  const std::string function_;
  std::unique_ptr<Interpreter> interpreter_;
  lua_State* state_ = nullptr;
  int table_reference_ = 0;
  int table_ = 0;
  std::vector<Step> steps_;
  size_t meeting_ = 0;  // The first reduce or groupby, where parts meet.
  bool parts_aggregated_ = false;
  ValueWriter encoded_;
};

}  // namespace perigee::lua
