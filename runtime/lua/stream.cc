// The steps are in one Lua table, three places each: the operator, its function, and its total.
#include "runtime/lua/stream.h"

#include <algorithm>
#include <array>

#include "runtime/lua/globals.h"
#include "runtime/lua/interpreter.h"
#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/list.h"
#include "runtime/lua/values/map.h"

namespace perigee::lua {
namespace {

// In the order of Stream::Operator.
constexpr std::array<const char*, 5> kOperatorNames = {"filter", "map", "aggregate", "reduce",
                                                       "groupby"};

lua_Integer PlaceOf(size_t step, int part) { return static_cast<lua_Integer>(3 * step) + part; }

// A record is gone once it has been through the steps, so what is kept of it is a map of its bins.
void MakeLasting(lua_State* state) {
  if (!ttislightuserdata(TopValue(state))) return;
  RecordDraft::At(state, Top(state)).PushBins();
  lua_replace(state, -2);
}

// Replaces the value on top with one that shares nothing with it. An initial total may belong to
// the module, and must be the same for every part.
void CopyInDepth(lua_State* state, int depth = 0) {
  if (ToObject(TopValue(state)) != nullptr) {
    ValueWriter& scratch = Host::Of(state).Scratch();
    PushCopy(state, Encoder(state, scratch).Encode());
  } else if (lua_istable(state, -1)) {
    if (depth == kMaxValueDepth) Raise(state, "an initial value is nested too deeply");
    luaL_checkstack(state, LUA_MINSTACK, nullptr);
    const int original = lua_gettop(state);
    lua_newtable(state);
    for (lua_pushnil(state); lua_next(state, original) != 0;) {
      lua_poll(state);
      CopyInDepth(state, depth + 1);
      lua_pushvalue(state, -2);
      lua_insert(state, -2);
      lua_rawset(state, original + 1);
    }
    if (lua_getmetatable(state, original) != 0) lua_setmetatable(state, -2);
    lua_replace(state, original);
  }
}

void Discard(ValueView /*item*/) {}

}  // namespace

Stream::Stream(Program& program, std::string function)
    : program_(program), function_(std::move(function)) {}

Stream::~Stream() = default;

// stream:OPERATOR([initial,] function). Its upvalues are the table of steps and the operator.
int Stream::AddStep(lua_State* state) {
  const lua_Integer kind = lua_tointeger(state, lua_upvalueindex(2));
  const bool has_initial = kind == static_cast<lua_Integer>(Operator::kAggregate);
  const int function = has_initial ? 3 : 2;
  luaL_checktype(state, 1, LUA_TTABLE);
  luaL_checktype(state, function, LUA_TFUNCTION);
  const int steps = lua_upvalueindex(1);
  lua_rawgeti(state, steps, 0);
  const auto step = static_cast<size_t>(lua_tointeger(state, -1));
  lua_pushinteger(state, kind);
  lua_rawseti(state, steps, PlaceOf(step, 1));
  lua_pushvalue(state, function);
  lua_rawseti(state, steps, PlaceOf(step, 2));
  if (has_initial) {
    lua_pushvalue(state, 2);
    CopyInDepth(state);
    lua_rawseti(state, steps, PlaceOf(step, 3));
  }
  lua_pushinteger(state, static_cast<lua_Integer>(step) + 1);
  lua_rawseti(state, steps, 0);
  lua_settop(state, 1);
  return 1;
}

void Stream::PushFunction(size_t step) const { lua_rawgeti(state_, table_, PlaceOf(step, 2)); }
void Stream::PushTotal(size_t step) const { lua_rawgeti(state_, table_, PlaceOf(step, 3)); }
void Stream::StoreTotal(size_t step) const { lua_rawseti(state_, table_, PlaceOf(step, 3)); }

void Stream::PushSteps() {
  lua_rawgeti(state_, LUA_REGISTRYINDEX, table_reference_);
  table_ = Top(state_);
}

template <typename Body>
absl::Status Stream::Run(Watch& watch, Body body) {
  absl::Status status = interpreter_->Continue(watch, 0, [&] {
    PushSteps();
    body();
  });
  Pause();
  return status;
}

void Stream::Pause() {
  if (interpreter_ != nullptr) interpreter_->ReportUsage();
}

absl::Status Stream::Begin(std::span<const ValueView> args, Watch& watch) {
  if (interpreter_ == nullptr) {
    interpreter_ = std::make_unique<Interpreter>(*program_.module_, program_.finder_);
    state_ = interpreter_->host().state();
    RETURN_IF_ERROR(interpreter_->Load(watch));
    RETURN_IF_ERROR(interpreter_->Select(function_, watch));
  }
  DropNewGlobals(state_);
  steps_.clear();
  parts_aggregated_ = false;
  RETURN_IF_ERROR(Run(watch, [&] { Build(args); }));
  const auto meeting =
      std::ranges::find_if(steps_, [](const Step& step) { return step.kind >= Operator::kReduce; });
  meeting_ = static_cast<size_t>(meeting - steps_.begin());
  return absl::OkStatus();
}

void Stream::Build(std::span<const ValueView> args) {
  constexpr int kUsualSteps = 8;
  luaL_checkstack(state_, static_cast<int>(args.size()) + LUA_MINSTACK, "too many arguments");
  lua_createtable(state_, 3 * kUsualSteps, 1);
  table_ = Top(state_);
  if (table_reference_ != 0) luaL_unref(state_, LUA_REGISTRYINDEX, table_reference_);
  lua_pushvalue(state_, table_);
  table_reference_ = luaL_ref(state_, LUA_REGISTRYINDEX);

  lua_createtable(state_, 0, kOperatorNames.size());
  const int builder = Top(state_);
  for (size_t kind = 0; kind < kOperatorNames.size(); ++kind) {
    lua_pushvalue(state_, table_);
    lua_pushinteger(state_, static_cast<lua_Integer>(kind));
    lua_pushcclosure(state_, AddStep, 2);
    lua_setfield(state_, builder, kOperatorNames[kind]);
  }
  interpreter_->host().Push(Slot::kFunction);
  lua_pushvalue(state_, builder);
  for (const ValueView arg : args) PushCopy(state_, arg);
  lua_call(state_, 1 + static_cast<int>(args.size()), 1);
  if (lua_rawequal(state_, -1, builder) == 0) {
    Raise(state_, "a stream UDF must return its stream (got %s)", TypeNameAt(state_, Top(state_)));
  }
  while (lua_rawgeti(state_, table_, PlaceOf(steps_.size(), 1)) != LUA_TNIL) {
    steps_.push_back({static_cast<Operator>(lua_tointeger(state_, -1))});
    Pop(state_);
  }
}

ValueView Stream::Encode() {
  encoded_.Clear();
  const ValueView value = Encoder(state_, encoded_).Encode();
  interpreter_->host().NeedRoom(encoded_.size());
  return value;
}

void Stream::Feed(size_t first, Output output) {
  const int item = Top(state_);
  const auto call = [&](size_t step, bool with_total) {
    PushFunction(step);
    if (with_total) PushTotal(step);
    Push(state_, ValueAt(state_, item));
    lua_call(state_, with_total ? 2 : 1, 1);
  };
  for (size_t step = first; step < steps_.size(); ++step) {
    const bool was_fed = std::exchange(steps_[step].fed, true);
    switch (steps_[step].kind) {
      case Operator::kFilter:
        call(step, /*with_total=*/false);
        if (l_isfalse(TopValue(state_))) return Pop(state_, 2);
        Pop(state_);
        continue;
      case Operator::kMap:
        call(step, /*with_total=*/false);
        if (ttisnil(TopValue(state_))) return Pop(state_, 2);
        lua_replace(state_, item);
        continue;
      case Operator::kReduce:
        MakeLasting(state_);
        if (!was_fed) return StoreTotal(step);
        [[fallthrough]];
      case Operator::kAggregate:
        call(step, /*with_total=*/true);
        MakeLasting(state_);
        StoreTotal(step);
        return Pop(state_);
      case Operator::kGroupBy:
        call(step, /*with_total=*/false);
        if (!ttisnil(TopValue(state_))) {
          Push(state_, ValueAt(state_, item));
          MakeLasting(state_);
          AddToGroup(step, item + 1);
        }
        return Pop(state_, 2);
    }
  }
  MakeLasting(state_);
  output(Encode());
}

void Stream::AddToGroup(size_t step, int key) {
  const int item = Top(state_);
  const int groups = item + 1;
  const int group = item + 2;
  CheckStorable(state_, item);
  CheckKeyAt(state_, key);
  PushTotal(step);
  if (lua_isnil(state_, groups)) {
    Pop(state_);
    PushNew<Map>(state_);
    lua_pushvalue(state_, groups);
    StoreTotal(step);
  }
  Map& map = Check<Map>(state_, groups);
  if (!map.Get(state_, groups, key)) {
    Pop(state_);
    PushNew<List>(state_);
    lua_pushvalue(state_, group);
    map.Set(state_, groups, key);
  }
  lua_pushvalue(state_, item);
  Check<List>(state_, group).Append(state_, group);
  lua_settop(state_, item - 1);
}

void Stream::Flush(size_t step, Output output) {
  if (steps_[step].kind < Operator::kAggregate) return;
  PushTotal(step);
  if (ttisnil(TopValue(state_)) && steps_[step].kind == Operator::kGroupBy) {
    Pop(state_);
    PushNew<Map>(state_);
  }
  if (ttisnil(TopValue(state_))) return Pop(state_);
  Feed(step + 1, output);
}

absl::Status Stream::Add(const RecordCall& call, Watch& watch, Output output) {
  RecordDraft& draft = *interpreter_->host().draft;
  absl::Status status = interpreter_->Continue(watch, 1, [&] {
    PushSteps();
    draft.Open(call);
    Feed(0, output);
  });
  draft.Close();
  return status;
}

absl::StatusOr<Stream::Part> Stream::EndPart(Watch& watch) {
  Part part;
  RETURN_IF_ERROR(Run(watch, [&] {
    // An aggregate that was given nothing adds nothing, so parts without input leave no trace.
    for (size_t step = 0; step < meeting_; ++step) {
      if (steps_[step].kind != Operator::kAggregate || !steps_[step].fed) continue;
      part.aggregated = true;
      Flush(step, Discard);
    }
    PushTotal(meeting_);
    part.value = Value(Encode());
  }));
  return part;
}

absl::Status Stream::AddPart(const Part& part, Watch& watch) {
  parts_aggregated_ |= part.aggregated;
  const ValueView value = part.value;
  if (value.is_nil()) return absl::OkStatus();
  return Run(watch, [&] {
    if (steps_[meeting_].kind == Operator::kReduce) {
      PushCopy(state_, value);
      return Feed(meeting_, Discard);
    }
    if (!value.is(Type::kMap)) Raise(state_, "a stream UDF must make the same steps every time");
    for (const auto [key, items] : value.as_map()) {
      if (!items.is(Type::kList)) Raise(state_, "a stream UDF must make the same steps every time");
      PushCopy(state_, key);
      for (const ValueView item : items.as_list()) {
        PushCopy(state_, item);
        AddToGroup(meeting_, table_ + 1);
      }
      Pop(state_);
    }
  });
}

absl::Status Stream::End(Watch& watch, Output output) {
  return Run(watch, [&] {
    // If no part had anything to aggregate, the initial totals stand for them all.
    for (size_t step = parts_aggregated_ ? meeting_ : 0; step < steps_.size(); ++step) {
      Flush(step, output);
    }
  });
}

}  // namespace perigee::lua
