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

// Runs a stream UDF in an interpreter of its own.
class Stream final : public StreamRunner {
 public:
  // The program must outlive it.
  Stream(Program& program, std::string function);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() override;

  absl::Status Begin(std::span<const ValueView> args, Watch& watch) override;
  bool divisible() const override { return meeting_ < steps_.size(); }
  absl::Status Add(const RecordCall& call, Watch& watch, Output output) override;
  void Pause() override;
  absl::StatusOr<Part> EndPart(Watch& watch) override;
  absl::Status AddPart(const Part& part, Watch& watch) override;
  absl::Status End(Watch& watch, Output output) override;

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
