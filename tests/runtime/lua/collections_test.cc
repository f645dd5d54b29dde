// Lists, maps, bytes and the record beside simple models of them, under seeded random changes.

#include "tests/runtime/lua/harness.h"

namespace perigee::lua {
namespace {

// The model is a table by the key's text, which sorts as the keys do.
constexpr char kMapModel[] = R"(
  local function key_of(n)
    if n % 4 < 2 then return n - 100, ('a%05d'):format(n) end
    local text = (n % 8 == 2 and ('long'):rep(12) or 'k') .. n
    if n % 4 == 2 then return text, 'b' .. text end
    return bytes(text), 'c' .. text
  end
  local function name_of(k)
    if type(k) == 'number' then return ('a%05d'):format(k + 100) end
    return type(k) == 'string' and 'b' .. k or 'c' .. bytes.get_string(k, 1, #k)
  end
  local function after(model, last)
    local best
    for name in pairs(model) do
      if name > last and (not best or name < best) then best = name end
    end
    return best
  end
  local function check(m, model)
    local size, last = 0, ''
    for k, v in pairs(m) do
      assert(name_of(k) > last and v == model[name_of(k)] and m[k] == v)
      size, last = size + 1, name_of(k)
    end
    assert(size == #m)
    for _ in pairs(model) do size = size - 1 end
    assert(size == 0)
  end

  local model = {}
  function f(rec, seed)
    math.randomseed(seed)
    check(rec.m, model)
    local m, span = rec.m, ({6, 30, 300})[seed // 20 % 3 + 1]
    local step, cursor = pairs(m)
    local last, removals = '', math.random(10, 60)
    for _ = 1, math.random(300) do
      local choice, k, name = math.random(100), key_of(math.random(span))
      if choice <= removals then
        map.remove(m, k) model[name] = nil
      elseif choice <= 70 then
        model[name] = ({7, 70000, 0.5, 'text'})[math.random(4)] m[k] = model[name]
        if type(k) == 'userdata' then k[1] = 0 end
      elseif choice <= 75 then
        assert(m[k] == model[name])
      elseif choice <= 96 then
        local expected = after(model, last)
        assert(cursor:has_next() == (expected ~= nil))
        local found, v = step(cursor)
        assert((found and name_of(found)) == expected and v == model[expected])
        if expected then last = expected else last, step, cursor = '', pairs(m) end
      elseif choice <= 97 then
        m = map.clone(m) rec.m = m
        last, step, cursor = '', pairs(m)
      elseif choice <= 99 then aerospike:update(rec)
      else collectgarbage() end
    end
    check(m, model)
    aerospike:update(rec)
  end)";

TEST(LuaCollections, AMapKeepsItsOrderWhileItChanges) {
  Harness lua(kMapModel);
  lua.Put(Json(R"({"m": {}})"));
  for (int seed = 0; seed < 240; ++seed) {
    ASSERT_EQ(lua.Show("f", {Value::Int(seed)}), "null") << seed;
    ASSERT_TRUE(IsWellFormed(lua.bins().view().encoded()));
  }
}

// The model of what was saved is the text of the bins at the last update that succeeded.
constexpr char kSavedModel[] = R"(
  local function show(rec) return tostring(list(rec.a, rec.b, rec.c)) end
  local kept, seen
  function stored(rec) return show(rec) end
  function unharmed() return tostring(kept) == seen end

  function f(rec, seed)
    math.randomseed(seed)
    local function fresh()
      local n = math.random(1000)
      local kind = n % 12
      if kind == 0 then return list{n, map{}} end
      if kind == 1 then return map{[n % 5] = list{n}} end
      if kind == 2 then return bytes('b' .. n) end
      if kind == 3 then return nil end
      return kind < 6 and ('s'):rep(n % 40) or n
    end
    local function any_object()
      local at = rec[({'a', 'b', 'c'})[math.random(3)]]
      while getmetatable(at) ~= Bytes and math.random(3) > 1 do
        local inner = at[math.random(6)]
        if type(inner) == 'userdata' then at = inner end
      end
      return at
    end
    local function change(at, v)
      local i, choice = math.random(#at + 2), math.random(20)
      if getmetatable(at) == Map then
        if choice <= 5 then map.remove(at, i) else at[i] = v end
      elseif getmetatable(at) == Bytes then
        if choice == 1 then bytes.set_type(at, math.random(3, 4))
        elseif choice <= 4 then bytes.set_size(at, #at // 2 + i)
        elseif choice <= 8 then bytes.append_bytes(at, at, 3)
        else bytes.set_int32(at, i, choice) end
      elseif choice <= 5 then list.remove(at, i)
      elseif choice <= 10 then list.insert(at, i, v)
      elseif choice <= 11 then list.trim(at, math.max(i, #at - 2))
      else at[i] = v end
    end

    local saved
    local function update()
      if pcall(aerospike.update, aerospike, rec) then saved = show(rec) end
    end
    update()
    for _ = 1, math.random(120) do
      local choice, at = math.random(200), any_object()
      if choice <= 50 then update()
      elseif choice <= 52 then rec.a = list.drop(rec.a, 1)
      elseif choice <= 54 then change(at, rec.c)
      elseif choice <= 56 then collectgarbage()
      elseif choice <= 62 and getmetatable(at) ~= Bytes then
        local t, old = {1}, at[1]
        at[1] = ({t, at, {print}})[choice % 3 + 1]
        update()
        t[1], at[1] = 2, old
      elseif choice == 63 then
        for _ = 1, 100 do change(at, ('x'):rep(1000)) change(at, 1) end
      else change(at, fresh()) end
    end
    kept = list(rec.a, rec.b, rec.c)
    seen = tostring(kept)
    return saved
  end

  function fill(rec)
    rec.a, rec.b, rec.c = list(), map(), bytes(('c'):rep(300))
    for i = 1, 60 do
      rec.a[i] = i % 2 == 0 and list{i, map{list{i}}} or i
      rec.b[i] = i % 3 == 0 and map{bytes('x'), list{i}} or 'text'
    end
    aerospike:create(rec)
  end)";

TEST(LuaCollections, TheRecordGetsWhatTheLastUpdateSaw) {
  Harness lua(kSavedModel);
  ASSERT_OK(lua.Call("fill"));
  const Value bins = lua.bins();
  for (int seed = 0; seed < 300; ++seed) {
    lua.Put(bins);
    const absl::StatusOr<Value> saved = lua.Call("f", {Value::Int(seed)});
    ASSERT_OK(saved) << seed;
    ASSERT_TRUE(IsWellFormed(lua.bins().view().encoded())) << seed;
    ASSERT_EQ(lua.Call("stored").value(), *saved) << seed;
    ASSERT_EQ(lua.Show("unharmed"), "true") << seed;
  }
}

constexpr char kSavedTwice[] =
    "local function save() aerospike:update(rec) end local l = rec.l "
    "l[2] = 1 save() l[2] = 2 save() ";

Value LargeList() { return Json(R"({"l": [")" + std::string(1000, 'x') + "\"]}"); }

TEST(LuaCollections, AnUpdateInALoopStillRefusesAtOnce) {
  for (const auto& [loop, outcome] : std::vector<std::pair<std::string, std::string>>{
           {"list.append(l, ('x'):rep(1e5))", "85 85"},
           {"list.append(l, list()) l = l[#l]", "0 3"},
       }) {
    Harness lua(Body(kSavedTwice + ("repeat " + loop) +
                     " until not pcall(save) return #rec.l > 3 and #rec.l - 1 or 0"));
    lua.Put(LargeList());
    const std::string result = lua.Show("f");
    EXPECT_EQ(fmt::format("{} {}", result, lua.record.bins()["l"].as_list().size()), outcome);
  }
}

TEST(LuaCollections, ABinThatOutgrowsTheLimitUnnoticedFailsTheCall) {
  Harness lua(Body(std::string(kSavedTwice) + R"(
    local shared = list()
    for i = 1, 1000 do list.append(l, shared) end
    save()
    shared[1] = ('x'):rep(10000)
    pcall(save))"));
  lua.Put(LargeList());
  EXPECT_FAILS(lua.Call("f"), kUdfRaised, "larger than the limit");
  EXPECT_EQ(lua.bins(), LargeList());
}

TEST(LuaCollections, ChangesAfterTheLastUpdateHoldNoMemory) {
  Harness lua(Body(std::string(kSavedTwice) + R"(
    for i = 1, 200 do l[2] = ('x'):rep(1e5) end
    save() l[2] = 3 save()
    for i = 1, 2e5 do l[2] = i end)"));
  lua.limits.memory_bytes = 4 << 20;
  lua.Put(LargeList());
  EXPECT_OK(lua.Call("f"));
  EXPECT_EQ(lua.record.bins()["l"].as_list()[1].as_int(), 3);
}

TEST(LuaCollections, CopiesShareTheirElementsAndOutliveTheirSource) {
  Harness lua(Body(R"(
    local l, m = ...
    local copies = {list.take(l, 2), list.drop(l, 1), map.clone(m), map.clone(m.none)}
    l[2][1], m.a[1] = 5, 6
    l[1], m.b = 0, 0
    l, m = nil
    collectgarbage()
    table.insert(copies[2], 1, 'first') table.insert(copies[2], 'last')
    return copies)"));
  EXPECT_EQ(lua.Show("f", {Json("[1, [2], 3]"), Json(R"({"a": [1], "b": 2, "none": {}})")}),
            R"([[1,[5]],["first",[5],3,"last"],{"a":[6],"b":2,"none":{}},{}])");
}

TEST(LuaCollections, HoldsAHundredThousandSmallMaps) {
  Harness lua(Body("local l = list() for i = 1, 1e5 do l[i] = map{a = i, b = 'x'} end return l"));
  EXPECT_EQ(lua.Call("f").value().view().as_list().size(), 100'000);
}

}  // namespace
}  // namespace perigee::lua
