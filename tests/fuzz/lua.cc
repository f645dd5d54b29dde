// The Lua API. An input is a letter for what to do, the bins of a record as JSON, a NUL and then:
//
//   m    choices of valid calls, whose outcome a model predicts
//   c    choices of any function of the API, with any arguments
//   s    the source of a module

#include "tests/fuzz/lua.h"

#include <cstdlib>
#include <random>

#include "record/bins.h"
#include "record/json.h"
#include "runtime/lua/program.h"
#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

// The variables outlast a call, so the second one meets values and a record left from the first.
constexpr std::string_view kCallsPrelude = R"(
local json, base64, hash, re = require "json", require "base64", require "hash", require "re"
local time, bit, protobuf = require "time", require "bit", require "protobuf"
local v = {}
local function try(...) local ok, a, b = pcall(...) if ok then return a, b end end
local function get(x, k) return x[k] end
local function set(x, k, y) x[k] = y return x end
local function method(x, name, ...) return x[name](x, ...) end
local function size(x) return #x end
local function person() return require("person_pb").Person end
local function pack(...) return {...} end
local function survives(encode, decode, x)
  local text = try(encode, x)
  if text and encode(decode(text)) ~= text then error("no round trip: " .. text) end
end
function f(rec)
)";

// Every function that annotations/ describes, and those of Lua's own that the sandbox changes.
const Texts& ApiFunctions() {
  static const Texts functions = [] {
    Texts all = Words(
        "get set get set method size person pack list map bytes geojson iterator tostring pairs "
        "ipairs next getmetatable setmetatable rawget rawlen tonumber load collectgarbage info "
        "table.insert table.remove table.concat table.sort table.unpack table.move string.rep "
        "string.format string.find string.gsub string.gmatch string.pack string.unpack utf8.char "
        "os.date debug.traceback getfenv setfenv");
    for (const char* file : {"list", "map", "bytes", "record", "json", "base64", "hash", "re",
                             "time", "bit", "protobuf"}) {
      for (std::string& name : FoundIn(fmt::format("annotations/{}.lua", file),
                                       R"((?m)^(?:function )?(\w+[.:]\w+)(?:\(| = \w))")) {
        if (const size_t colon = name.find(':'); colon != std::string::npos) name[colon] = '.';
        if (!name.starts_with("Iterator")) all.push_back(std::move(name));
      }
    }
    return all;
  }();
  return functions;
}

std::string AnyArgument(Choices& choices) {
  static const Texts kConstants = Words(
      "nil true rec rec aerospike rec.a rec.list rec.map rec.bytes list{1,2} map{a=1} bytes('xyz') "
      "{} -1 0.5 0/0 1e308 255 65536 1<<31 1<<32 math.maxinteger math.mininteger json.null get "
      "pack person() person()() {id=1,name='n',phones={{number='1'}}} 'a' 'list' 'id' 'name' "
      "'phones' 'add' 'append' 'remove' 'next' 'has_next' 'SerializeToString' 'ParseFromString' "
      "'MergeFrom' 'CopyFrom' 'Clear' 'ClearField' 'HasField' 'yyyy-MM-dd' 'Europe/Paris' "
      "'2024-02-29T12:34:56Z' '(a)|(b)*' '{\"a\":[1,2.5,null]}' ('x'):rep(600)");
  const size_t kind = choices.Below(8);
  if (kind < 4) return fmt::format("v[{}]", kind);
  if (kind == 4) return std::to_string(choices.Below(12));
  if (kind == 5) return LuaText(choices.Take(choices.Below(32)));
  return choices.Among(kConstants);
}

std::string AnyCalls(Choices choices) {
  std::string source(kCallsPrelude);
  for (int calls = 0; calls < 64 && !choices.empty(); ++calls) {
    const size_t target = choices.Below(8);
    source += fmt::format("v[{}], v[{}] = try(", target % 4, target < 6 ? 4 : (target + 1) % 4);
    source += choices.Below(16) == 15 ? AnyArgument(choices) : choices.Among(ApiFunctions());
    for (size_t args = choices.Below(5); args > 0; --args) source += ", " + AnyArgument(choices);
    source += ")\n";
  }
  return source + R"(
survives(base64.encode, base64.decode, v[0])
if type(v[1]) ~= "table" and type(v[1]) ~= "userdata" then
  survives(json.encode, json.decode, v[1])
end
try(aerospike.update, aerospike, rec)
return v[0]
end)";
}

// Whatever the source does, what comes out of it must be fit to store.
void CheckSandboxed(ValueView bins, const std::string& source, bool generated) {
  static const auto schema = std::make_shared<const lua::Module>(
      lua::Module{"person.proto", 1, FileText("examples/protobuf/person.proto")});
  lua::Program program(
      std::make_shared<lua::Module>(lua::Module{"main", 1, source}),
      [](std::string_view name) { return name == schema->name ? schema : nullptr; });
  lua::Runner runner(program, "f");
  const Cancellation never;
  const SetName set = {"test", "demo"};
  const Value key = Value::Int(1);
  for (int call = 0; call < 2; ++call) {
    const Record record(key, {.generation = 1}, bins.as_map());
    Watch watch({.time = std::chrono::milliseconds(15), .memory_bytes = 2 << 20}, never);
    RecordEffect effect;
    const absl::Status status = runner.CallOnRecord({set, key, record, {}, 0}, watch, effect);
    if (ReachedLimit(status)) return;
    if (!status.ok()) {
      RequireClear(status);
      const std::string_view message = MessageOf(status);
      Require(!generated || (Is(status, kUdfRaised) &&
                             message.find("no round trip") == std::string_view::npos),
              "the calls are made, and decoding undoes encoding", message);
      continue;
    }
    RequireCanonical(effect.result);
    RequireOk(CheckValue(effect.result), "a result is within the limits");
    if (effect.action != RecordEffect::Action::kWrite) continue;
    RequireCanonical(effect.bins.value());
    RequireOk(CheckBins(effect.bins), "saved bins are within the limits");
    Require(!effect.bins.empty() && !HasNilBins(effect.bins), "saved bins have values");
  }
}

bool AreBins(ValueView value) {
  if (!value.is(Type::kMap) || value.as_map().empty() || value.depth() > 20) return false;
  for (const auto [name, bin] : value.as_map()) {
    if (!name.is(Type::kString) || !CheckBinName(name.as_string()).ok()) return false;
  }
  return !HasNilBins(value.as_map());
}

// With more bins, and larger ones, than the runtime handles by copying.
Value UsualBins() {
  const std::string large(600, 'x');
  return ParseJson(R"({"a": [1, null, [2], {"k": "v"}], "b": 2, "c": "c", "d": 2.0, "e": {},
      "f": [], "g": {"$geo": "{}"}, "bytes": {"$b": "0001ff"},
      "list": [[1, ")" +
                   large + R"("], 2, {"$b": "00"}, {"k": [3]}],
      "map": {"$m": [[1, [1]], [7, null], ["k", {"n": ")" +
                   large + R"("}], [{"$b": "6b"}, 3]]}})")
      .value();
}

void FuzzLua(std::string_view input) {
  if (input.empty()) return;
  static const Value usual = UsualBins();
  const auto [json, rest] = SplitAtNul(input.substr(1));
  const Value given = ParseJson(json).value_or(Value());
  const ValueView bins = AreBins(given) ? given : usual;
  if (input[0] == 'm') return CheckAgainstModel(bins, Choices(rest));
  const std::string source = input[0] == 's' ? std::string(rest) : AnyCalls(Choices(rest));
  if (std::getenv("PERIGEE_FUZZ_SHOW") != nullptr) fmt::print(stderr, "{}\n", source);
  CheckSandboxed(bins, source, input[0] != 's');
}

Texts LuaSeeds() {
  Texts seeds;
  std::mt19937 random(1);
  for (const Value& one : UdfCases()) {
    const MapView fields = one.view().as_map();
    const std::string bins =
        fields["before"].is(Type::kMap) ? ToJson(fields["before"].as_map()["bins"]) : "";
    if (fields["lua"].is(Type::kString)) {
      seeds.push_back("s" + bins + '\0' + std::string(fields["lua"].as_string()));
    }
    if (random() % 4 != 0) continue;
    std::string& calls = seeds.emplace_back(random() % 2 == 0 ? "m" : "c");
    calls += (random() % 4 == 0 ? bins : "") + '\0';
    for (auto left = random() % 300; left > 0; --left) calls += static_cast<char>(random());
  }
  return seeds;
}

}  // namespace

std::string LuaText(std::string_view text) {
  std::string literal = "\"";
  for (const uint8_t byte : text) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    literal += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03}", byte);
  }
  return literal + '"';
}

const Target kLuaTarget = {"lua", FuzzLua, LuaSeeds, [] { return ApiFunctions(); }};

}  // namespace perigee::fuzz
