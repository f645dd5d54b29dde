// Writes a Lua function statement by statement, and does each statement to a model as well.

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "record/value_writer.h"
#include "runtime/lua/program.h"
#include "tests/fuzz/lua.h"
#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

constexpr size_t kMostModelItems = 600;

struct KeyOrder {
  bool operator()(const Value& a, const Value& b) const { return CompareKeys(a, b) < 0; }
};

// Shared by reference, as Lua's lists, maps and bytes are.
struct ModelValue {
  Type type = Type::kNil;
  bool is_table = false;  // A list that is a plain Lua table.
  Value scalar;           // For bytes, it tells only the subtype.
  std::string bytes;
  std::vector<ModelValue*> items;
  std::map<Value, ModelValue*, KeyOrder> entries;
};

// False if it is too large or too deep for the runtime to be sure to take it.
bool WriteModel(const ModelValue& value, ValueWriter& out) {
  if (out.size() > 100'000 || out.open_containers() > 50) return false;
  if (value.type == Type::kList) {
    out.BeginList();
    for (const ModelValue* item : value.items) {
      if (!WriteModel(*item, out)) return false;
    }
    out.EndList();
  } else if (value.type == Type::kMap) {
    out.BeginMap();
    for (const auto& [key, item] : value.entries) {
      out.Append(key);
      if (!WriteModel(*item, out)) return false;
    }
    out.EndSortedMap();
  } else if (value.type == Type::kBytes) {
    out.Bytes(value.bytes, value.scalar.view().bytes_subtype());
  } else {
    out.Append(value.scalar);
  }
  return true;
}

std::optional<Value> ValueOfModel(const ModelValue& value) {
  ValueWriter out;
  return WriteModel(value, out) ? std::optional(Value(out.view())) : std::nullopt;
}

bool Reaches(const ModelValue* from, const ModelValue* to, std::set<const ModelValue*>& seen) {
  if (from == to) return true;
  if (from->type < Type::kList || !seen.insert(from).second) return false;
  const auto reaches = [&](const ModelValue* item) { return Reaches(item, to, seen); };
  return std::ranges::any_of(from->items, reaches) ||
         std::ranges::any_of(from->entries, [&](const auto& one) { return reaches(one.second); });
}

bool WouldContainItself(const ModelValue* container, const ModelValue* item) {
  std::set<const ModelValue*> seen;
  return Reaches(item, container, seen);
}

std::string LuaKey(ValueView key) {
  if (key.is(Type::kInt)) return fmt::format("{:#x}", static_cast<uint64_t>(key.as_int()));
  const std::string text = LuaText(key.as_string());
  return key.is(Type::kString) ? text : "blob(" + text + ")";
}

class ModelProgram {
 public:
  struct Call {
    Value result;
    std::optional<Value> saved;
  };

  // The function f(rec, n) makes the nth call. Its variables last from each call to the next.
  ModelProgram(ValueView bins, Choices choices) : choices_(choices), stored_(bins) {
    variables_.fill(nil_);
    source_ =
        "local v0, v1, v2, v3\n"
        "local function blob(s) local b = bytes() bytes.append_string(b, s) return b end\n"
        "function f(rec, n)\n";
    while (calls_.size() < 3 && !choices_.empty() && AddCall()) continue;
    source_ += "end\n";
  }

  const std::string& source() const { return source_; }
  const std::vector<Call>& calls() const { return calls_; }

 private:
  struct Operand {
    std::string text;
    ModelValue* value;
  };

  template <typename... Args>
  void Say(fmt::format_string<Args...> format, Args&&... args) {
    source_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  ModelValue* New(Type type) { return &values_.emplace_back(ModelValue{.type = type}); }
  ModelValue* New(ValueView value) {
    ModelValue* model = New(value.type());
    if (value.is(Type::kList)) {
      for (const ValueView item : value.as_list()) model->items.push_back(New(item));
    } else if (value.is(Type::kMap)) {
      for (const auto [key, item] : value.as_map()) model->entries[Value(key)] = New(item);
    } else {
      model->scalar = Value(value);
      if (value.is(Type::kBytes)) model->bytes = value.as_string();
    }
    return model;
  }
  ModelValue* NewInt(size_t number) { return New(Value::Int(static_cast<int64_t>(number))); }
  ModelValue* NewList(std::vector<ModelValue*> items) {
    ModelValue* list = New(Type::kList);
    list->items = std::move(items);
    return list;
  }
  // Returns the name of a variable, which the next statement must set to `value`.
  std::string Into(ModelValue* value) {
    const size_t index = choices_.Below(variables_.size());
    variables_[index] = value;
    return fmt::format("v{}", index);
  }

  Operand AnyVariable() {
    const size_t index = choices_.Below(variables_.size());
    return {fmt::format("v{}", index), variables_[index]};
  }
  Operand AnyOperand() {
    switch (choices_.Below(10)) {
      case 0:
        return {"nil", nil_};
      case 1:
        return {"2.0", New(Value::Double(2))};
      case 2:
        return {"list()", New(Type::kList)};
      case 3:
        return {"map()", New(Type::kMap)};
      case 4: {
        ModelValue* table = NewList({NewInt(1)});
        table->is_table = true;
        return {"{1}", table};
      }
      case 5:
      case 6: {
        const Value key = AnyKey();
        return {LuaKey(key), New(key)};
      }
      default:
        return AnyVariable();
    }
  }
  Value AnyKey() {
    const size_t kind = choices_.Below(4);
    const size_t number = choices_.Below(256);
    if (kind == 0) return Value::Int(static_cast<int64_t>(number) - 8);
    if (kind == 1) return Value::Int(static_cast<int64_t>(number << number % 64));
    const std::string text(number < 240 ? number % 3 : number * 3, "abk\xff"[number % 4]);
    return kind == 2 ? Value::String(text) : Value::Bytes(text);
  }
  Value KeyFor(const ModelValue& map) {
    if (map.entries.empty() || choices_.Below(3) == 0) return AnyKey();
    return std::next(map.entries.begin(), choices_.Below(map.entries.size()))->first;
  }
  static ModelValue* ValueAt(const ModelValue& map, const Value& key, ModelValue* otherwise) {
    const auto found = map.entries.find(key);
    return found == map.entries.end() ? otherwise : found->second;
  }

  // False if no other call can follow.
  bool AddCall() {
    Say("if n == {} then", calls_.size());
    record_ = New(stored_);
    saved_.reset();
    for (int step = 0; step < 80 && !choices_.empty(); ++step) {
      const size_t kind = choices_.Below(32);
      if (kind == 31) break;
      if (kind == 30) {
        Say("collectgarbage()");
      } else if (kind < 10) {
        OnRecord();
      } else {
        OnVariable();
      }
    }
    Say("return list(v0, v1, v2, v3)\nend");
    const auto result = ValueOfModel(*NewList({variables_.begin(), variables_.end()}));
    if (!result) return false;
    calls_.push_back({*result, saved_});
    stored_ = saved_.value_or(stored_);
    return !stored_.view().as_map().empty();
  }

  void OnRecord() {
    Value name = KeyFor(*record_);
    if (!name.view().is(Type::kString) || !CheckBinName(name.view().as_string()).ok()) {
      name = Value::String(std::string(1, static_cast<char>('a' + choices_.Below(26))));
    }
    const size_t kind = choices_.Below(32);
    if (kind < 14) {
      Say("{} = rec[{}]", Into(ValueAt(*record_, name, nil_)), LuaKey(name));
    } else if (kind < 22) {
      const Operand operand = AnyOperand();
      Say("rec[{}] = {}", LuaKey(name), operand.text);
      record_->entries[name] = operand.value;
      if (operand.value->type == Type::kNil) record_->entries.erase(name);
    } else if (kind < 30) {
      const std::optional<Value> bins = ValueOfModel(*record_);
      if (!bins) return;
      Say("aerospike:update(rec) assert(record.numbins(rec) == {})", record_->entries.size());
      saved_ = bins;
    } else if (kind == 30) {
      Say("assert(#rec == {})", record_->entries.size());
    } else {
      Say("aerospike:remove(rec)");
      record_->entries.clear();
      saved_ = ValueOfModel(*record_);
    }
  }

  void OnVariable() {
    const Operand self = AnyVariable();
    const Operand other = AnyOperand();
    if (self.value->type == Type::kBytes) return OnBytes(self.text, self.value->bytes);
    if (self.value->type < Type::kList) return Say("{} = {}", Into(other.value), other.text);
    if (WouldContainItself(self.value, other.value)) return;
    if (self.value->type == Type::kMap) return OnMap(self.text, *self.value, other);
    if (!self.value->is_table) return OnList(self.text, self.value->items, other);
    if (other.value->type == Type::kNil) return;
    Say("table.insert({}, {})", self.text, other.text);
    self.value->items.push_back(other.value);
  }

  void OnList(const std::string& self, std::vector<ModelValue*>& items, const Operand& other) {
    const size_t size = items.size();
    const size_t at = choices_.Below(size + 3);
    const auto cut = items.begin() + std::min(at, size);
    switch (choices_.Below(size > kMostModelItems ? 8 : 14)) {
      case 0:
      case 1:
        return Say("{} = {}[{}]", Into(at < size ? items[at] : nil_), self, at + 1);
      case 2:
        if (at < size) items.erase(cut);
        return Say("list.remove({}, {})", self, at + 1);
      case 3:
        items.erase(cut, items.end());
        return Say("list.trim({}, {})", self, at + 1);
      case 4:
        return Say("{} = list.take({}, {})", Into(NewList({items.begin(), cut})), self, at);
      case 5:
        return Say("{} = list.drop({}, {})", Into(NewList({cut, items.end()})), self, at);
      case 6:
        return Say("assert(#{} == {})", self, size);
      case 7:
        return Say("do local l = list() for i, x in pairs({}) do l[i] = x end {} = l end", self,
                   Into(NewList(items)));
      case 8:
        items.resize(std::max(size, at + 1), nil_);
        items[at] = other.value;
        return Say("{}[{}] = {}", self, at + 1, other.text);
      case 9:
        items.resize(std::max(size, at), nil_);
        items.insert(items.begin() + at, other.value);
        return Say("list.insert({}, {}, {})", self, at + 1, other.text);
      case 10:
        items.push_back(other.value);
        return Say("list.append({}, {})", self, other.text);
      case 11:
        items.insert(items.begin(), other.value);
        return Say("list.prepend({}, {})", self, other.text);
      case 12:
        if (other.value->type != Type::kList) return;
        items.insert(items.end(), other.value->items.begin(), other.value->items.end());
        return Say("list.concat({}, {})", self, other.text);
      default: {
        const size_t count = choices_.Below(100);
        for (size_t i = 1; i <= count; ++i) items.insert(items.begin() + i / 2, NewInt(i));
        return Say("for i = 1, {} do list.insert({}, i // 2 + 1, i) end", count, self);
      }
    }
  }

  void OnMap(const std::string& self, ModelValue& map, const Operand& other) {
    const Value key = KeyFor(map);
    auto& entries = map.entries;
    switch (choices_.Below(11)) {
      case 0:
      case 1:
        return Say("{} = {}[{}]", Into(ValueAt(map, key, nil_)), self, LuaKey(key));
      case 2:
      case 3:
        entries[key] = other.value;
        return Say("{}[{}] = {}", self, LuaKey(key), other.text);
      case 4:
        entries.erase(key);
        return Say("map.remove({}, {})", self, LuaKey(key));
      case 5:
        return Say("assert(#{} == {})", self, entries.size());
      case 6: {
        ModelValue* pairs = New(Type::kList);
        for (const auto& [one, item] : entries) {
          pairs->items.push_back(New(one));
          pairs->items.push_back(item);
        }
        return Say(
            "do local l = list() for k, x in pairs({}) do list.append(l, k) list.append(l, x) end "
            "{} = l end",
            self, Into(pairs));
      }
      case 7: {
        bool drop = false;
        std::erase_if(entries, [&](const auto&) { return drop = !drop; });
        return Say(
            "do local drop for k in map.keys({0}) do drop = not drop "
            "if drop then map.remove({0}, k) end end end",
            self);
      }
      case 8: {
        const size_t count = choices_.Below(100);
        const size_t step = choices_.Below(251);
        for (size_t i = 1; i <= count; ++i) {
          entries[Value::Int(static_cast<int64_t>(i * step % 251))] = NewInt(i);
        }
        return Say("for i = 1, {} do {}[i * {} % 251] = i end", count, self, step);
      }
      default: {
        ModelValue* made = &values_.emplace_back(map);
        if (other.value->type != Type::kMap) return Say("{} = map.clone({})", Into(made), self);
        const bool merge = choices_.Below(2) == 0;
        for (const auto& [one, item] : other.value->entries) {
          if (merge || made->entries.erase(one) == 0) made->entries[one] = item;
        }
        return Say("{} = map.{}({}, {})", Into(made), merge ? "merge" : "diff", self, other.text);
      }
    }
  }

  void OnBytes(const std::string& self, std::string& bytes) {
    const size_t at = choices_.Below(bytes.size() + 3);
    const size_t byte = choices_.Below(256);
    const auto write = [&](size_t where, const std::string& data) {
      if (data.empty()) return;
      bytes.resize(std::max(bytes.size(), where + data.size()));
      bytes.replace(where, data.size(), data);
    };
    switch (choices_.Below(bytes.size() > kMostModelItems ? 3 : 6)) {
      case 0: {
        ModelValue* found = at < bytes.size() ? NewInt(static_cast<uint8_t>(bytes[at])) : nil_;
        return Say("{} = {}[{}]", Into(found), self, at + 1);
      }
      case 1:
        bytes.resize(byte);
        return Say("bytes.set_size({}, {})", self, byte);
      case 2:
        write(at, {static_cast<char>(byte)});
        return Say("{}[{}] = {}", self, at + 1, byte);
      case 3:
        write(at, {0, 0, 1, static_cast<char>(byte)});
        return Say("bytes.set_int32({}, {}, {})", self, at + 1, 256 + byte);
      case 4:
        write(bytes.size(), bytes.substr(0, byte));
        return Say("bytes.append_bytes({0}, {0}, {1})", self, byte);
      default:
        if (byte <= bytes.size()) write(at, bytes.substr(0, byte));
        return Say("bytes.set_bytes({0}, {1}, {0}, {2})", self, at + 1, byte);
    }
  }

  Choices choices_;
  std::deque<ModelValue> values_;
  ModelValue* const nil_ = New(Type::kNil);
  std::array<ModelValue*, 4> variables_;
  Value stored_;
  ModelValue* record_ = nullptr;  // The bins as the function sees them.
  std::optional<Value> saved_;
  std::string source_;
  std::vector<Call> calls_;
};

}  // namespace

void CheckAgainstModel(ValueView bins, Choices choices) {
  const ModelProgram model(bins, choices);
  lua::Program program(std::make_shared<lua::Module>(lua::Module{"main", 1, model.source()}),
                       [](std::string_view) { return nullptr; });
  lua::Runner runner(program, "f");
  const Cancellation never;
  const SetName set = {"test", "demo"};
  const Value key = Value::Int(1);
  Record record(key, {.generation = 1}, bins.as_map());
  const std::string property = "Lua agrees with the model in\n" + model.source();
  int64_t number = 0;
  for (const auto& [result, saved] : model.calls()) {
    const Value arg = Value::Int(number++);
    const std::array<ValueView, 1> args = {arg};
    Watch watch({.time = std::chrono::minutes(1)}, never);
    RecordEffect effect;
    RequireOk(runner.CallOnRecord({set, key, record, args, 0}, watch, effect), property);
    RequireSame(effect.result, result, property);

    using Action = RecordEffect::Action;
    Require((effect.action != Action::kNone) == saved.has_value(), property);
    if (!saved) continue;
    const MapView written = effect.action == Action::kWrite ? effect.bins : MapView();
    RequireSame(written.value(), *saved, property);
    record = Record(key, {.generation = 1}, written);
  }
}

}  // namespace perigee::fuzz
