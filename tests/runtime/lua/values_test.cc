#include "record/limits.h"
#include "record/value_writer.h"
#include "tests/runtime/lua/harness.h"

namespace perigee::lua {
namespace {

Value OneBin(std::string_view name, ValueView value) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String(name);
  bins.Append(value);
  bins.EndMap();
  return Value(bins.view());
}

TEST(LuaValues, AnyValueSurvives) {
  Harness lua(R"(
    local function rebuild(value)
      local kind = getmetatable(value)
      if kind ~= List and kind ~= Map then return value end
      local copy = kind == List and list() or map()
      for k, v in pairs(value) do copy[k] = rebuild(v) end
      return copy
    end
    function identity(rec, value) return value end
    function rebuilt(rec, value) return rebuild(value) end
    function move(rec)
      rebuild(rec.from)
      rec.to, rec.from = rec.from, nil
      aerospike:update(rec)
      return rebuild(rec.to)
    end)");
  std::mt19937_64 random(1);
  for (int i = 0; i < 1000; ++i) {
    const Value value = RandomValue(random);
    ASSERT_EQ(lua.Call("identity", {value}).value(), value);
    ASSERT_EQ(lua.Call("rebuilt", {value}).value(), value);
    if (value.view().is_nil()) continue;
    lua.Put(OneBin("from", value));
    ASSERT_EQ(lua.Call("move").value(), value);
    ASSERT_EQ(lua.bins(), OneBin("to", value));
  }
}

// Each call makes random changes to a stored list and map and to plain tables that model them.
TEST(LuaValues, CollectionsBehaveLikeTheirModels) {
  Harness lua(R"(
    local l_model, m_model = {}, {}
    local function value()
      local n = math.random(1000)
      return ({n, 'text' .. n, n + 0.5, false})[math.random(4)]
    end
    local function key()
      local n = math.random(-60, 60)
      return n % 2 == 0 and n or ('k'):rep(n % 3 * 30) .. n
    end
    local function check(l, m)
      assert(#l == #l_model)
      for i, v in pairs(l) do assert(v == l_model[i]) end
      local size, last = 0, nil
      for k, v in pairs(m) do
        assert(v == m_model[k] and m[k] == v)
        assert(last == nil or (type(last) == type(k) and last < k) or type(last) < type(k))
        size, last = size + 1, k
      end
      assert(size == #m)
      for _ in pairs(m_model) do size = size - 1 end
      assert(size == 0)
    end
    function f(rec, seed)
      math.randomseed(seed)
      local l, m = rec.deep.l, rec.deep.m
      check(l, m)
      for _ = 1, math.random(40) do
        local i, k, v, choice = math.random(#l + 1), key(), value(), math.random(100)
        if choice <= 15 then list.insert(l, i, v) table.insert(l_model, i, v)
        elseif choice <= 25 then list.prepend(l, v) table.insert(l_model, 1, v)
        elseif choice <= 35 then l[i] = v l_model[i] = v
        elseif choice <= 50 then assert(table.remove(l, i) == table.remove(l_model, i))
        elseif choice <= 51 then list.trim(l, i) for j = #l_model, i, -1 do l_model[j] = nil end
        elseif choice <= 75 then m[k] = v m_model[k] = v
        elseif choice <= 95 then map.remove(m, k) m_model[k] = nil
        elseif choice <= 98 then aerospike:update(rec)
        else collectgarbage('step') end
      end
      check(l, m)
      aerospike:update(rec)
    end)");
  lua.Put(Json(R"({"deep": {"l": [], "m": {}}})"));
  for (int seed = 0; seed < 400; ++seed) {
    ASSERT_EQ(lua.Show("f", {Value::Int(seed)}), "null") << seed;
    ASSERT_TRUE(IsWellFormed(lua.bins().view().encoded()));
  }
}

TEST(LuaValues, UpdateSavesWhatTheFunctionSees) {
  struct Case {
    std::string body;
    std::string bins;
  };
  for (const Case& c : std::vector<Case>{
           {"local x = rec.m.l save() x[1] = 2 save()", R"({"m":{"l":[2]},"n":1})"},
           {"local m = rec.m save() m.l[1] = 2 save()", R"({"m":{"l":[2]},"n":1})"},
           {"rec.m.l[1] = 2 save() rec.m.l[1] = 3", R"({"m":{"l":[2]},"n":1})"},
           {"local t = {} rec.m = {t} save() t.x = 1 save()", R"({"m":[{"x":1}],"n":1})"},
           {"rec.m.t = {} list.append(rec.m.t, 1) map.remove(rec.m, 'l') save()",
            R"({"m":{"t":[1]},"n":1})"},
           {"rec.n = rec.m.l save() rec.n[1] = 2 save()", R"({"m":{"l":[2]},"n":[2]})"},
           {"rec.m = bytes('a') save() rec.m[1] = 1 save()", R"({"m":{"$b":"01"},"n":1})"},
           {"rec.m.l[1] = 2 rec.m = 5 save()", R"({"m":5,"n":1})"},
           {"rec.n = 2 save() rec.a = 1 rec.n = {{print}} pcall(save)", R"({"m":{"l":[1]},"n":2})"},
           {"rec.a = 1 rec.n = {{print}} pcall(save) rec.n = 3 save()",
            R"({"a":1,"m":{"l":[1]},"n":3})"},
           {"for name in pairs(rec) do rec[name] = #rec .. name end save()",
            R"({"m":"2m","n":"2n"})"},
           {"for i = 1, 100 do rec[('x'):rep(50)] = i % 2 == 1 or nil end save()",
            R"({"m":{"l":[1]},"n":1})"},
       }) {
    Harness lua(Body("local function save() aerospike:update(rec) end " + c.body));
    lua.Put(Json(R"({"m": {"l": [1]}, "n": 1})"));
    EXPECT_OK(lua.Call("f")) << c.body;
    EXPECT_EQ(lua.bins(), Json(c.bins)) << c.body;
  }
}

TEST(LuaValues, AWriteOfTheSameSizeKeepsTheDepthRight) {
  Harness lua(Body("rec.a = 'xy' aerospike:update(rec)"));
  lua.Put(Json(R"({"a": []})"));
  EXPECT_OK(lua.Call("f"));
  EXPECT_EQ(lua.bins(), Json(R"({"a": "xy"})"));
}

TEST(LuaValues, RefusesWhatIsPastTheLimits) {
  const std::vector<std::pair<std::string, std::string>> values = {
      {"local v = list() v[1] = v", "contains itself"},
      {"local v = map() v.t = {v}", "contains itself"},
      {"local v = {('x'):rep(1e6)} v[2] = v", "contains itself"},
      {"local v = 1 for i = 1, 101 do v = list{v} end", "deeper than the limit of 100"},
      {"local v = ('x'):rep(1000) for i = 1, 60 do v = list{v, v} end", "larger than the limit"},
      {"local v = ('x'):rep(1000) for i = 1, 60 do v = {a = v, b = v} end",
       "larger than the limit"},
      {"local v = ('x'):rep(9e6)", "larger than the limit of 8388608"},
      {"local v = {[1.5] = 1}", "a map key must be"},
  };
  for (const auto& [make, message] : values) {
    for (const char* use :
         {" return v", " return tostring(list{v})", " rec.v = v aerospike:create(rec)"}) {
      EXPECT_FAILS(Harness(Body(make + use)).Call("f"), kUdfRaised, message) << make << use;
    }
  }
  for (const auto& [body, message] : std::vector<std::pair<std::string, std::string>>{
           {"rec.a = ('x'):rep(5e6) rec.b = rec.a aerospike:create(rec)", "record is larger"},
           {"rec[('x'):rep(1025)] = 1", "the limit is 1024"},
           {"list()[math.maxinteger] = 1", "longer than the limit"},
           {"bytes()[1 << 40] = 1", "cannot set byte 1099511627776: the last position is"},
           {R"(geojson('\xff'))", "must be UTF-8"},
       }) {
    EXPECT_FAILS(Harness(Body(body)).Call("f"), kUdfRaised, message) << body;
  }
}

TEST(LuaValues, TakesValuesUpToTheLimits) {
  Harness deep(
      Body("local v = 1 for i = 1, 100 do v = list{v} end rec.v = v "
           "aerospike:create(rec) return v"));
  EXPECT_EQ(deep.Call("f").value().view().depth(), kMaxValueDepth);

  Harness large(R"(
    function f(rec) rec.l[2] = (rec.l[2] or 0) + 1 aerospike:update(rec) return rec.l end
    function grow(rec) rec.more = ('x'):rep(1000) aerospike:update(rec) end)");
  large.Put(Json(R"({"l": [")" + std::string(kMaxRecordBytes - 100, 'x') + "\"]}"));
  for (int i = 1; i <= 10; ++i) EXPECT_EQ(large.Call("f").value().view().as_list()[1].as_int(), i);
  EXPECT_FAILS(large.Call("grow"), kUdfRaised, "8388608");
}

TEST(LuaValues, BuildsLargeCollectionsAndRecords) {
  Harness lua(Body(R"(
    local n = 30000
    local l, m = list(), map()
    for i = 1, n do
      list.prepend(l, i) list.append(l, i)
      m[i * 7919 % n] = i
    end
    rec.l, rec.m = l, m
    aerospike:create(rec)
    for i = 1, 500 do rec['bin' .. i] = ('x'):rep(i) aerospike:update(rec) end
    for i = 1, 5000 do rec.bin1 = ('y'):rep(1000) .. i aerospike:update(rec) end
    local expected = 0
    for k in map.keys(m) do assert(k == expected) expected = k + 1 end
    return {#l, expected, record.numbins(rec)})"));
  EXPECT_EQ(lua.Show("f"), "[60000,30000,502]");
  const MapView bins = lua.record.bins();
  EXPECT_EQ(bins["bin1"].as_string(), std::string(1000, 'y') + "5000");
  EXPECT_EQ(bins["bin500"].as_string(), std::string(500, 'x'));
  EXPECT_EQ(bins["l"].as_list()[0].as_int(), 30000);
  EXPECT_EQ(bins["m"].as_map().size(), 30000);
}

TEST(LuaValues, ReadOnlyRecordsRefuseWrites) {
  for (const std::string method : {"create", "update", "remove"}) {
    Harness lua(Body("aerospike:" + method + "(rec)"));
    lua.read_only = true;
    EXPECT_FAILS(lua.Call("f"), kUdfRaised, "read-only");
  }
}

TEST(LuaValues, WritesIntegersAsTheCLibraryDoes) {
  Harness lua(Body(R"(
    for shift = 0, 63 do
      for _, n in ipairs{1 << shift, -(1 << shift), (1 << shift) - 1} do
        local text = ('%i'):format(n)
        assert(('%d'):format(n) == text and tostring(n) == text and n .. '' == text, text)
      end
    end
    return ('%d %d|%3d'):format(2.0, '7', 1))"));
  EXPECT_EQ(lua.Show("f"), R"("2 7|  1")");
}

TEST(LuaValues, OlderModulesFindTheirFunctions) {
  for (const auto& [body, result] : std::vector<std::pair<std::string, std::string>>{
           {"return {table.getn{1, 2}, math.pow(2, 3), math.sum(1, 2), unpack{4}}", "[2,8.0,3,4]"},
           {"local g = loadstring('return x') setfenv(g, {x = 5}) return {g(), getfenv(g).x}",
            "[5,5]"},
           {"local function g() return type end setfenv(g, {}) return {g() == nil, type(g)}",
            R"([true,"function"])"},
           {"setfenv(1, {x = 6}) return x", "6"},
           {"return (debug.traceback('why'))",
            R"("why\nstack traceback:\n\tmain.lua:1: in the function at line 1")"},
       }) {
    EXPECT_EQ(Harness(Body(body)).Show("f"), result) << body;
  }
}

}  // namespace
}  // namespace perigee::lua
