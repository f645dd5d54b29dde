#include <absl/cleanup/cleanup.h>

#include <thread>

#include "runtime/lua/lua_budget.h"
#include "runtime/lua/stream.h"
#include "runtime/lua/usage.h"
#include "tests/runtime/lua/harness.h"

namespace perigee::lua {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

constexpr std::chrono::milliseconds kShortTime{20};

TEST(LuaSandbox, StopsWhateverRunsTooLong) {
  const std::string liar =
      "local t = setmetatable({}, {__len = function() return math.maxinteger - 1 end}) ";
  const std::vector<std::string> bodies = {
      "while true do end",
      "local function again() return again() end again()",
      "while true do pcall(function() while true do end end) end",
      "return pcall(function() while true do end end)",
      "local function spin() while true do end end while true do xpcall(spin, spin) end",
      "xpcall(error, function() while true do end end)",
      R"(local function spin() while true do end end
         local x <close> = setmetatable({}, {__close = spin}) spin())",
      "error(setmetatable({}, {__tostring = function() while true do end end}))",
      "info('%s', setmetatable({}, {__tostring = function() while true do end end}))",
      "pcall(require, 'spin')",
      "load(function() while true do end end)",
      "load('return x' .. (' and x'):rep(1e6))",
      "local t = {} setmetatable(t, {__call = t}) t()",
      "('a'):rep(40):find(('a*'):rep(40) .. 'b')",
      "('a'):rep(1e6):match('.-.-.-b')",
      "string.gsub(('a'):rep(1e6), 'a*b', '')",
      "for _ in ('('):rep(1e6):gmatch('%b()') do end",
      "('a'):rep(1e6):find('[' .. ('b'):rep(1e6) .. 'a]*')",
      "table.move({}, 1, math.maxinteger - 1, 2)",
      liar + "table.insert(t, 1, 0)",
      liar + "table.remove(t, 1)",
      "table.concat(setmetatable({}, {__index = table.concat}), '', 1, math.maxinteger)",
      R"(table.sort(setmetatable({}, {__len = function() return 2^31 - 2 end,
         __index = rawlen, __newindex = rawequal})))",
      "local m = map{1} for k in map.keys(m) do map.remove(m, k) m[k + 1] = 1 end",
  };
  for (const std::string& body : bodies) {
    SCOPED_TRACE(body);
    Harness lua(Body("rec.a = 1 aerospike:create(rec) do local _ = 0; " + body + " end") +
                    " function ok() return 1 end",
                {{"spin", "while true do end"}});
    ASSERT_OK(lua.Load());
    const auto patient = std::exchange(lua.limits.time, kShortTime);
    EXPECT_FAILS(lua.Call("f"), kTimeLimit, "20 ms");
    EXPECT_FALSE(lua.record);
    lua.limits.time = patient;
    EXPECT_EQ(lua.Show("ok"), "1");
  }
}

TEST(LuaSandbox, FinishesLibraryCallsThatStockLuaWouldNot) {
  Harness lua(Body(R"(
    local text = ('a'):rep(4e6)
    return {(''):rep(math.maxinteger), text:find(('a'):rep(2e6) .. 'b', 1, true) == nil})"));
  EXPECT_EQ(lua.Show("f"), R"(["",true])");
}

TEST(LuaSandbox, LimitsTheTopLevelToo) {
  Harness spin("while true do end");
  spin.limits.time = kShortTime;
  EXPECT_FAILS(spin.Load(), kTimeLimit, "");
  EXPECT_FAILS(Harness("x = ('x'):rep(1e9)").Load(), kMemoryLimit, "");
}

TEST(LuaSandbox, StopsWhenTheCallerCancels) {
  Harness lua(Body("while true do end"));
  const std::jthread caller([&] {
    std::this_thread::sleep_for(kShortTime);
    lua.cancellation.Cancel();
  });
  EXPECT_FAILS(lua.Call("f"), kCancelled, "");
}

TEST(LuaSandbox, StopsWhateverTakesTooMuchMemory) {
  for (const std::string bomb : {
           "local s = 'x' while true do s = s .. s end",
           "string.rep('x', 1e9)",
           "local t = {} for i = 1, 1e9 do t[i] = {} end",
           "local l = list() for i = 1, 1e9 do list.append(l, i) end",
           "local l = list{1} while true do list.concat(l, l) end",
           "list()[5e6] = 1",
           "local m = map() for i = 1, 1e9 do m[i] = i end",
           "bytes()[1e9] = 1",
           "for i = 1, 1e9 do rec['b' .. i] = i end",
           "local s = ('x'):rep(3e5) for i = 1, 20 do rec['b' .. i] = s end aerospike:create(rec)",
           "local function deep() return 1 + deep() end deep()",
           "load(function() return 'x = {} ' end)",
           // The object that is being written to is reachable only through a weak metatable.
           R"(local mt = setmetatable({}, {__mode = 'v'}) local t = setmetatable({}, mt)
              mt.__newindex = {} for i = 1, 1e9 do t[i] = i end)",
       }) {
    SCOPED_TRACE(bomb);
    Harness lua(Body("pcall(function() " + bomb + " end) return 'survived'") +
                " function ok() return #('x'):rep(5e5) end");
    lua.limits.memory_bytes = 2 << 20;
    EXPECT_FAILS(lua.Call("f"), kMemoryLimit, "memory limit");
    EXPECT_EQ(lua.Show("ok"), "500000");
  }
}

TEST(LuaSandbox, SurvivesRunningOutOfMemoryAnywhere) {
  const std::string source = Body(R"(
    local m = map{l = list{1, 2}, s = ('x'):rep(3000)}
    for i = 1, 30 do m['k' .. i] = {i, bytes('b')} end
    rec.m = map.merge(m, rec.m) aerospike:update(rec)
    rec.l = list.clone(list{m.s, bytes(m.s)})
    for i = 1, 12 do
      aerospike:update(rec)
      list.append(rec.l, map{[bytes('k')] = i}) bytes.append_byte(rec.l[2], i) list.trim(rec.l, 9)
    end
    info('%s', rec.m) pcall(error, {}) pcall(string.gsub, 'a', 'a', error)
    return require('other').name)");
  const Value bins = Json(R"({"m": {"s": ")" + std::string(1000, 'y') + "\"}}");
  int failures = 0;
  for (size_t limit = 0;; limit += 499, ++failures) {
    Harness lua(source, {{"other", "return {name = ...}"}});
    lua.Put(bins);
    lua.limits.memory_bytes = limit;
    const absl::StatusOr<Value> result = lua.Call("f");
    if (result.ok()) break;
    ASSERT_TRUE(Fails(result.status(), kMemoryLimit, "")) << limit;
  }
  EXPECT_GT(failures, 50);
}

TEST(LuaSandbox, DoesNotHoldGarbageOrHoardsAgainstACall) {
  Harness lua(R"(
    local hoard = {}
    function churn() for i = 1, 200 do local l = list{('x'):rep(4e5)} l[2] = l end end
    function keep(rec) hoard[#hoard + 1] = rec.l return #hoard end)");
  lua.limits.memory_bytes = 4 << 20;
  EXPECT_EQ(lua.Show("churn"), "null");
  const Value bins = Json(R"({"l": [")" + std::string(100'000, 'x') + "\"]}");
  int64_t most = 0;
  for (int i = 0; i < 100; ++i) {
    lua.Put(bins);
    const absl::StatusOr<Value> size = lua.Call("keep");
    ASSERT_OK(size);
    most = std::max(most, size->view().as_int());
  }
  EXPECT_GT(most, 5);
  EXPECT_LT(most, 25);
}

TEST(LuaSandbox, RefusesWhatCouldEscapeIt) {
  for (const auto& [body, outcome] : std::vector<std::pair<std::string, std::string>>{
           {R"(return select(2, load('\27Lua', 'x', 'b')))", "binary chunk"},
           {R"(return select(2, loadstring('\27Lua')))", "binary chunk"},
           {"setmetatable({}, {__gc = false})", "__gc is not allowed"},
           {"require('io')", "module 'io' not found"},
           {"require('../main')", "module '../main' not found"},
           {"getmetatable(list()).__index = print", "read-only"},
           {"setmetatable(List, {})", "protected metatable"},
           {"rawset(List, '__len', print) return #list{1, 2}", "2"},
           {"collectgarbage('stop') return collectgarbage('isrunning')", "true"},
           {"setfenv(print, {})", "not a Lua function"},
           {"local function deep(a, b, c, d) return 1 + deep() end deep()", "stack overflow"},
           {"local function deep() ('a'):gsub('a', deep) end deep()", "stack overflow"},
           {"local function deep() return xpcall(deep, deep) end return (deep())", "true"},
           {"_ENV[1 < 2] = 'set' return _ENV[true]", "set"},
       }) {
    EXPECT_THAT(Harness(Body(body)).Show("f"), HasSubstr(outcome)) << body;
  }
  EXPECT_FAILS(Harness("\x1bLua").Load(), kModuleSyntax, "binary chunk");
}

TEST(LuaSandbox, ReachesOnlyWhatIsListed) {
  Harness lua(Body(R"(
    local seen, lines = {}, {}
    local function walk(path, value)
      if seen[value] or (type(value) ~= 'table' and type(value) ~= 'userdata') then return end
      seen[value] = true
      if type(value) == 'table' then
        local names = {}
        for name in next, value do names[#names + 1] = name end
        table.sort(names)
        if #names > 0 then lines[#lines + 1] = path .. ': ' .. table.concat(names, ' ') end
        for _, name in ipairs(names) do walk(path == '_G' and name or path .. '.' .. name, value[name]) end
      end
      walk(path .. '^', getmetatable(value) or nil)
    end
    walk('_G', _G)
    walk('""^', getmetatable(''))
    for _, value in ipairs{rec, list(), map(), bytes(), geojson('{}'), (select(2, map.keys{}))} do
      walk('object', value)
      lines[#lines + 1] = getmetatable(value).__name
    end
    return table.concat(lines, '\n'))"));
  std::string bytes = "bytes:";
  for (const std::string verb : {"append", "get", "set"}) {
    bytes += fmt::format(" {0}_byte {0}_bytes", verb);
    for (const int bits : {16, 32, 64}) {
      bytes += fmt::format(" {0}_int{1} {0}_int{1}_be {0}_int{1}_le", verb, bits);
    }
    bytes += fmt::format("{1} {0}_string{2} {0}_var_int", verb, verb == "set" ? " set_size" : "",
                         verb == "append" ? "" : " " + verb + "_type");
  }
  const absl::StatusOr<Value> reached = lua.Call("f");
  ASSERT_OK(reached);
  EXPECT_EQ(
      reached->view().as_string(),
      "_G: Aerospike Bytes Iterator List Map _G _VERSION aerospike assert bytes collectgarbage "
      "debug error f geojson getfenv getmetatable info ipairs iterator list load loadstring map "
      "math next os pairs pcall print rawequal rawget rawlen rawset record require select setfenv "
      "setmetatable string table tonumber tostring trace type unpack utf8 warn xpcall\n"
      "Aerospike: create exists get_config get_current_time log remove set_context update\n"
      "Iterator: has_next next\n" +
          bytes +
          " size tostring\nbytes^: __call\n"
          "debug: traceback\ndebug^: __call\n"
          "geojson: tostring\ngeojson^: __call\n"
          "iterator: has_next next\niterator^: __call\n"
          "list: append clone concat create drop insert iterator merge nbytes new prepend remove "
          "size take tostring trim\nlist^: __call\n"
          "map: clone create diff iterator keys merge nbytes new pairs remove size tostring "
          "values\nmap^: __call\n"
          "math: abs acos asin atan ceil cos deg exp floor fmod huge log max maxinteger min "
          "mininteger modf pi pow product rad random randomseed sin sqrt sum tan tointeger type "
          "ult\n"
          "os: clock date difftime time\n"
          "record: bin_names device_size digest drop_key gen key last_update_time memory_size "
          "numbins set_ttl setname size ttl\n"
          "string: byte char find format gmatch gsub len lower match pack packsize rep reverse sub "
          "unpack upper\n"
          "table: concat getn insert move pack remove sort unpack\n"
          "utf8: char charpattern codepoint codes len offset\n"
          "\"\"^: __add __div __idiv __index __mod __mul __pow __sub __unm\n"
          "Record\nList\nMap\nBytes\nGeoJSON\nIterator");
}

TEST(LuaIsolation, ForgetsTheGlobalsThatACallCreates) {
  Harness lua(R"(
    cache = {n = 0}
    unset = nil
    function create(rec, fail)
      a, _G[1], unset = 1, 1, 1
      rawset(_G, 'b', 1) table.insert(_G, 1) load('c = 1')()
      local old = cache
      cache = nil
      cache = {n = old.n + 1}
      assert(not fail)
    end
    function many() for i = 1, 5000 do _G['g' .. i] = i end end
    function look() return list(a, b, c, _G[1], _G[2], unset, g77, cache.n) end)");
  for (int round = 1; round <= 4; ++round) {
    const bool fail = round % 2 == 0;
    EXPECT_EQ(lua.Call("create", {ValueView::Bool(fail)}).ok(), !fail);
    EXPECT_EQ(lua.Show("look"), fmt::format("[null,null,null,null,null,null,null,{}]", round));
  }
  EXPECT_OK(lua.Call("many"));
  EXPECT_THAT(lua.Show("look"), HasSubstr("[null,null,null,null,null,null,null,"));
}

TEST(LuaIsolation, KeepsWhatAModuleCreatesWhenRequiredInMidCall) {
  Harness lua(R"(
    function f()
      local before = mine
      mine, both = 'call', 'call'
      require('late')
      pcall(require, 'broken')
      return list(before, mine, saw, names, partial)
    end
    function look() return list(mine, both, partial) end)",
              {{"late", "saw = mine; both = 'late'; names = list{'a'}"},
               {"broken", "partial = 1; error('no')"}});
  EXPECT_EQ(lua.Show("f"), R"([null,"call",null,["a"],1])");
  EXPECT_EQ(lua.Show("look"), R"([null,"late",null])");
  EXPECT_EQ(lua.Show("f"), R"([null,"call",null,["a"],1])");
}

TEST(LuaIsolation, KeepsModulesApart) {
  const Harness::Sources shared = {{"shared", "return {}"}};
  Harness writer(Body("string.x, list.x, require('shared').x, Aerospike.x = 1, 1, 1, 1"), shared);
  Harness reader(Body("return list(('').x, list.x, require('shared').x, aerospike.x)"), shared);
  EXPECT_OK(writer.Call("f"));
  EXPECT_EQ(reader.Show("f"), "[null,null,null,null]");
}

TEST(LuaIsolation, KeptValuesStayValidAndKeptRecordsRaise) {
  Harness lua(R"(
    local kept
    function keep(rec, arg)
      local step, state = pairs(rec)
      kept = {rec = rec, small = rec.small, inner = rec.big.inner, arg = arg, step = step}
    end
    function values() collectgarbage() return {kept.small, kept.inner[2], kept.arg} end
    function read() return kept.rec.small end
    function write() kept.rec.small = 1 end
    function update() return aerospike:update(kept.rec) end
    function step() return kept.step(kept.rec) end
    function give() return kept.rec end)");
  lua.Put(Json(R"({"small": [1], "big": {"inner": [")" + std::string(5000, 'x') + R"(", 2]}})"));
  EXPECT_OK(lua.Call("keep", {Json(R"({"k": [3]})")}));
  lua.Put(Json(R"({"small": "another record"})"));
  EXPECT_EQ(lua.Show("values"), R"([[1],2,{"k":[3]}])");
  for (const char* function : {"read", "write", "update", "step", "give"}) {
    EXPECT_FAILS(lua.Call(function), kUdfRaised, "a call that has ended") << function;
  }
}

TEST(LuaProgram, CallsOnlyWhatModulesDefine) {
  Harness lua(
      R"(
    require('other')
    local function hidden() end
    function global() return 'global' end
    function info() return 'mine' end
    number = 5
    return {global = hidden, member = function() return 'member' end, builtin = load})",
      {{"other", "function theirs() require('late') end"}, {"late", "function late() end"}});
  EXPECT_THAT(lua.Load().value(), ElementsAre("global", "info", "member", "theirs"));
  EXPECT_EQ(lua.Show("global") + lua.Show("info") + lua.Show("member"),
            R"("global""mine""member")");
  EXPECT_OK(lua.Call("theirs"));
  for (const char* name : {"load", "list", "debug", "builtin", "hidden", "number", "late"}) {
    EXPECT_FAILS(lua.Call(name), kFunctionNotFound, name);
  }
  EXPECT_THAT(Harness("return _G").Load().value(), ElementsAre());
}

TEST(LuaProgram, LoadsSourceAsPeopleSaveIt) {
  for (const std::string start : {"", "\xef\xbb\xbf", "#!/usr/bin/lua", "\xef\xbb\xbf#!lua"}) {
    for (const char* newline : {"\n", "\r\n", "\r"}) {
      const std::string source =
          fmt::format("{0}{1}function f(){1}error([[a{1}b]]) end", start, newline);
      EXPECT_EQ(Harness(source).Show("f"), "UDF_RAISED: main.lua:3: a\nb");
      EXPECT_EQ(Harness("require('other')", {{"other", source}}).Show("f"),
                "UDF_RAISED: other.lua:3: a\nb");
    }
  }
}

TEST(LuaProgram, SaysWhereThingsFailed) {
  const auto facts = [](const auto& result) { return FactsOf(result.status()); };
  const auto syntax = Harness("\n\nx = = 1").Load();
  EXPECT_FAILS(syntax, kModuleSyntax, "main.lua:3:");
  EXPECT_THAT(facts(syntax), ElementsAre(Pair("line", "3"), Pair("module", "main"),
                                         Pair("source", "x = = 1"), Pair("version", "7")));

  const auto cycle = Harness("\nrequire('a')", {{"a", "require('main')"}}).Load();
  EXPECT_FAILS(cycle, kModuleLoadFailed, "module 'main' requires itself");

  Harness lua(R"(local other = require('other')
    function inside() other.fail(1) end
    function blamed() other.fail(2) end
    function name(rec) rec['\xff'] = 1 end
    function binary() error('\xff' .. ('x'):rep(1e5), 0) end
    function bomb() local s = ('x'):rep(1e9) end
    function spin() while true do end end)",
              {{"other", "return {fail = function(level)\nerror('no', level) end}"}});
  EXPECT_THAT(facts(lua.Call("inside")),
              ElementsAre(Pair("line", "2"), Pair("module", "other"),
                          Pair("source", "error('no', level) end}"),
                          Pair("traceback",
                               "[C]: in function 'error'\nother.lua:2: in function 'fail'\n"
                               "main.lua:2: in the function at line 2"),
                          Pair("version", "3")));
  EXPECT_THAT(facts(lua.Call("blamed")), Contains(Pair("line", "3")));
  EXPECT_FAILS(lua.Call("name"), kUdfRaised, "main.lua:4: the bin name");
  EXPECT_THAT(lua.Show("binary"), testing::StartsWith("UDF_RAISED: \\xffxx"));
  EXPECT_LT(lua.Show("binary").size(), 10'000);
  EXPECT_THAT(facts(lua.Call("bomb")), Contains(Pair("line", "6")));
  ASSERT_OK(lua.Load());
  lua.limits.time = std::chrono::milliseconds(100);
  EXPECT_THAT(facts(lua.Call("spin")), Contains(Pair("line", "7")));
}

TEST(LuaProgram, KeepsABoundedLogOfEachCall) {
  Harness lua(R"(
    info('while loading')
    function f()
      print('a', 1, list{2}) warn('%d%%', 5) debug('100%', nil) trace('\xff') aerospike:log(3, '%d')
      error('the log outlives this')
    end
    function flood() for i = 1, 5000 do print(('x'):rep(i)) end end)");
  EXPECT_FALSE(lua.Call("f").ok());
  std::vector<std::string> lines;
  lines.reserve(lua.log.size());
  for (const LogLine& line : lua.log) {
    lines.push_back(fmt::format("{} {}", static_cast<int>(line.level), line.text));
  }
  EXPECT_THAT(lines, ElementsAre("2 a\t1\t[2]", "1 5%", "3 100%\tnil", "4 \\xff", "3 %d"));
  EXPECT_OK(lua.Call("flood"));
  EXPECT_LT(lua.log.size(), 400);
  EXPECT_THAT(lua.log.back().text, HasSubstr("log is full"));
}

TEST(LuaProgram, ARunnerCarriesOnAfterAStop) {
  Harness lua("function f(n, ...) while n < 0 do end return n + select('#', ...) end");
  lua.limits.time = std::chrono::milliseconds(200);
  Watch watch(lua.limits, lua.cancellation);
  Runner runner(lua.program, "f");
  const Value negative = Value::Int(-1);
  EXPECT_FAILS(runner.Call({{negative}}, watch), kTimeLimit, "");
  Watch patient({.time = std::chrono::minutes(1)}, lua.cancellation);
  const Value one = Value::Int(1);
  const absl::StatusOr<ValueView> result = runner.Call(std::vector<ValueView>(500, one), patient);
  ASSERT_OK(result);
  EXPECT_EQ(result->as_int(), 500);
}

TEST(LuaProgram, KeepsAThousandModulesWarm) {
  std::vector<std::unique_ptr<Harness>> modules(1000);
  for (auto& lua : modules) {
    lua = std::make_unique<Harness>("local n = 0 function f() n = n + 1 return n end");
    ASSERT_EQ(lua->Show("f"), "1");
  }
  for (const auto& lua : modules) ASSERT_EQ(lua->Show("f"), "2");
}

// Errors leave by a long jump where only Lua's frames are in the way, and else as exceptions.
TEST(LuaProgram, CatchesErrorsThroughAnyFrames) {
  Harness lua(Body(R"(
    local closed, caught = 0, 0
    local function within(fail)
      local _ <close> = setmetatable({}, {__close = function() closed = closed + 1 end})
      fail()
    end
    for _, fail in ipairs{
      function() error('x') end, function() assert(false) end, function() return nil + 1 end,
      function() rec['\xff'] = 1 end, function() list()[0] = 1 end, function() require('bad') end,
    } do
      for _, through in ipairs{
        within,
        function() ('a'):gsub('a', function() within(fail) end) end,
        function() return setmetatable({}, {__index = function() within(fail) end}).x end,
        function() map.merge({a = 1}, {a = 1}, function() within(fail) end) end,
        function() assert(xpcall(within, function(e) return e end, fail)) end,
      } do
        local ok, message = pcall(through, fail)
        if not ok and not message:find('requires itself') then caught = caught + 1 end
      end
    end
    return {closed, caught})"),
              {{"bad", "error('x')"}});
  EXPECT_EQ(lua.Show("f"), "[30,30]");
}

TEST(LuaProgram, ReportsAnErrorTheSameWayEachTime) {
  for (const char* body : {"error('x')", "assert(rec.x)", "return rec.x + 1", "rec['\\xff'] = 1",
                           "list()[0] = 1", "return print"}) {
    Harness lua(Body(body) + " function ok() return 1 end");
    const absl::Status first = lua.Call("f").status();
    EXPECT_FAILS(first, kUdfRaised, "") << body;
    for (int i = 0; i < 300; ++i) ASSERT_EQ(lua.Call("f").status(), first) << body;
    EXPECT_EQ(lua.Show("ok"), "1");
  }
}

TEST(LuaProgram, CountsTheRecordsOfAStreamAsCalls) {
  Harness lua("function counted(s) return s:filter(function(rec) return rec.n > 0 end) end");
  Watch watch(lua.limits, lua.cancellation);
  Stream stream(lua.program, "counted");
  stream.Pause();  // As after an empty page, for which no part begins.
  ASSERT_OK(stream.Begin({}, watch));
  const Usage& usage = Usage::Of("main.counted");
  const uint64_t calls = usage.calls;
  const uint64_t errors = usage.errors;
  const uint64_t nanos = usage.nanos;
  for (const std::string bins : {R"({"n": 1})", R"({"n": 0})", R"({"x": 1})"}) {
    lua.Put(Json(bins));
    const RecordCall call{lua.set, lua.key, lua.record, {}, 0, /*read_only=*/true};
    EXPECT_EQ(stream.Add(call, watch, [](ValueView) {}).ok(), bins[2] == 'n');
  }
  stream.Pause();
  EXPECT_EQ(usage.calls - calls, 3);
  EXPECT_EQ(usage.errors - errors, 1);
  EXPECT_GT(usage.nanos, nanos);
}

TEST(LuaProgram, DropsTheInterpretersThatHaveBeenIdleLongest) {
  const std::string counter = "local n = 0 function f() n = n + 1 return n end";
  Harness busy(counter);
  Harness idle(counter);
  EXPECT_EQ(idle.Show("f"), "1");
  std::vector<std::unique_ptr<Harness>> others;
  const size_t total = LuaBudget::total();
  const absl::Cleanup restore = [total] { LuaBudget::set_total(total); };
  LuaBudget::set_total(size_t{32} << 20);
  for (int i = 1; i <= 600; ++i) {
    ASSERT_OK(others.emplace_back(std::make_unique<Harness>(""))->Load());
    ASSERT_LE(LuaBudget::taken(), LuaBudget::idle_share());
    ASSERT_EQ(busy.Show("f"), std::to_string(i));
  }
  EXPECT_EQ(idle.Show("f"), "1");
}

}  // namespace
}  // namespace perigee::lua
