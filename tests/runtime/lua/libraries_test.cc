// What `require` offers beside Lua modules.
#include <filesystem>

#include "runtime/lua/libraries/native.h"
#include "tests/runtime/lua/harness.h"
#include "tests/support/process.h"

namespace perigee::lua {
namespace {

constexpr char kShopProto[] = R"(
  syntax = "proto3";
  package shop;
  import "common/money.proto";
  import "google/protobuf/timestamp.proto";
  enum State { NEW = 0; PAID = 1; }
  message Order {
    message Line { string sku = 1; common.Money price = 2; }
    int64 id = 1;
    repeated Line lines = 2;
    map<string, int32> counts = 3;
    map<int32, Line> slots = 4;
    State state = 5;
    oneof payer { string email = 6; Line gift = 7; }
    repeated sint64 deltas = 8;
    google.protobuf.Timestamp placed = 9;
  }
  message Scalars {
    int32 i32 = 1; uint32 u32 = 2; uint64 u64 = 3; sfixed64 f64 = 4; float f = 5; double d = 6;
    bool b = 7; string s = 8; bytes raw = 9; optional int32 maybe = 10;
  }
  message Stub { int64 id = 1; }
  message Tree { Tree left = 1; Tree right = 2; repeated Tree rest = 3; optional string note = 4; })";

constexpr char kLegacyProto[] = R"(
  message Person {
    enum Kind { HOME = 1; WORK = 2; }
    required int32 id = 1;
    optional Kind kind = 2 [default = WORK];
    repeated string tags = 3;
    optional group Note = 4 { optional string text = 5; }
    extensions 10 to max;
  }
  message Phone {
    extend Person { repeated Phone phones = 10; }
    optional string num = 1;
  })";

// `body` sees each library in a local.
Harness WithLibraries(const std::string& body) {
  return Harness(
      R"(local json, base64, hash, re, time, protobuf = require "json", require "base64",
           require "hash", require "re", require "time", require "protobuf"
         local shop, legacy = require "shop_pb", require "legacy.proto"
         local function hex(s) return (s:gsub(".", function(c) return ("%02x"):format(c:byte()) end)) end
         local function again(type, t) return protobuf.decode(type, protobuf.encode(type, t)) end )" +
          Body(body),
      {{"shop.proto", kShopProto},
       {"money.proto", "syntax = 'proto3'; package common; message Money { int64 cents = 1; }"},
       {"legacy.proto", kLegacyProto}});
}

struct LibraryCase {
  std::string body;
  std::string expected;  // The result as JSON, or after "!" a part of the error's message.
};

void ExpectCases(const std::vector<LibraryCase>& cases) {
  for (const auto& [body, expected] : cases) {
    SCOPED_TRACE(body);
    if (expected.starts_with('!')) {
      EXPECT_FAILS(WithLibraries(body).Call("f"), kUdfRaised, expected.substr(1));
    } else {
      EXPECT_EQ(WithLibraries(body).Show("f"), expected);
    }
  }
}

TEST(LuaLibraries, Json) {
  const std::string document = R"({"a":[],"b":{},"c":[1,null,2.0],"d":9223372036854775807})";
  ExpectCases({
      {"return json.decode('" + document + "')", document},
      {"return json.decode(json.encode(json.decode('" + document + "')))", document},
      {R"(local t = json.decode('{"a":[1],"$f":null}') table.remove(t.a)
          return {type(t), getmetatable(t) == nil, t["$f"] == json.null, json.encode(t.a)})",
       R"(["table",true,true,"[]"])"},
      {"local t = json.decode('{}') t[1] = 5 return {json.encode(t), t}", R"(["[5]",[5]])"},
      {"return json.encode{{}, setmetatable({}, json.array_mt), list(), map(), {1, nil, 3}}",
       R"("[{},[],[],{},[1,null,3]]")"},
      {"return json.encode{{[100] = 1}, {[0] = 1}, {[1.5] = 1}, map{[1] = list{false}}}",
       R"("[{\"100\":1},{\"0\":1},{\"1.5\":1},{\"1\":[false]}]")"},
      {R"(return json.decode(json.encode{"é\0\"\\\n", 0.1, 1e300, math.mininteger}))",
       R"(["é\u0000\"\\\n",0.1,1e+300,-9223372036854775808])"},
      {R"(return json.decode(bytes('\u{feff} "\\ud83d\\ude00"\r\n')))", R"("😀")"},
      {"rec.a, rec.b = 1, 2 rec.b = json.null aerospike:create(rec) return json.encode(rec)",
       R"("{\"a\":1}")"},
      {"return {type(json.null), tostring(json.null), json.encode(nil), list{json.null}[1] == nil}",
       R"(["userdata","null","null",true])"},
      {"return require('cjson').new().null == json.null and require('cjson.safe').decode('1')",
       "1"},
      {"local value, why = require('cjson.safe').decode('{') return {value == nil, why:sub(1, 12)}",
       R"([true,"invalid JSON"])"},
      {"json.array_mt.__gc = function() G = 1 end json.decode('[]') collectgarbage() return G",
       "null"},
      {"return json.null + 1", "!arithmetic on a null value"},
      {"json.decode('[1] x')", "!invalid JSON"},
      {"json.decode('')", "!invalid JSON"},
      {"json.decode('9223372036854775808')", "!64 signed bits"},
      {"json.decode(('['):rep(1001) .. (']'):rep(1001))", "!limit of 1000"},
      {"json.decode(('['):rep(1e5) .. (']'):rep(1e5))", "!limit of 1000"},
      {"json.decode(('x'):rep(1024):rep(8193))", "!limit of 8388608"},
      {"local t = {} for i = 1, 1000 do t = {t} end json.encode(t)", "!limit of 1000"},
      {"local t = {} t.a = {t} json.encode(t)", "!cycle"},
      {"local l = list() l[1] = {l} json.encode(l)", "!cycle"},
      {"json.encode(0 / 0)", "!no NaN"},
      {"json.encode('\\xff')", "!UTF-8"},
      {"json.encode{bytes('x')}", "!no bytes"},
      {"json.encode{print}", "!type function"},
      {"json.encode{[true] = 1}", "!not a boolean"},
  });
}

TEST(LuaLibraries, TextAndBits) {
  ExpectCases({
      {"return {base64.encode('\\0\\xff'), base64.encode(bytes('ab')), hex(base64.decode('-_8'))}",
       R"(["AP8=","YWI=","fbff"])"},
      {"base64.decode('*')", "!not base64"},
      {"return {hash.md5(''), hex(hash.sha1(bytes('abc'), true)), hash.sha256('abc'):sub(1, 8),"
       "hash.sha512('abc'):sub(1, 8), ('%x'):format(hash.xxh3(''))}",
       R"(["d41d8cd98f00b204e9800998ecf8427e","a9993e364706816aba3e25717850c26c9cd0d89d",)"
       R"("ba7816bf","ddaf35a1","2d06800538d394c2"])"},
      {"hash.md5({})", "!string expected"},
      {"return {re.test('ab', '^a'), re.test('ab', '^b'), re.match('ab', 'c') == nil}",
       "[true,false,true]"},
      {"return {{re.match('a12', [[\\d+]])}, {re.match('a1', '(x)?(.)(1)')}, {re.find('éab', "
       "'a(b)')}}",
       R"([["12"],[false,"a","1"],[3,4,"b"]])"},
      {"return {re.match_all('a1b2', '.(.)', 1), json.encode(re.match_all('a', 'b'))}",
       R"([["1","2"],"[]"])"},
      {"return {re.split(',a, b,', ', ?'), re.split('aéb', ''), re.split('', ',')}",
       R"([["","a","b",""],["a","é","b"],[""]])"},
      {"return re.replace('a-b', '(.)-(.)', '$2$$$1')", R"("b$a")"},
      {"return select('#', re.match('', ('()'):rep(500)))", "500"},
      {"re.test('a', '(')", "!invalid regular expression"},
      {"re.match_all('a', 'a', 1)", "!no group 1"},
      {"return {time.format(1500), time.format(0, 'HH:mm', 'Asia/Tokyo'),"
       "time.parse('02.01.1970', 'dd.MM.yyyy'), math.abs(time.now() // 1000 - os.time()) < 100}",
       R"(["1970-01-01T00:00:01.500Z","09:00",86400000,true])"},
      {"time.parse('soon')", "!does not fit ISO 8601"},
      {"require 'bit' return {bit.tobit(0xffffffff), bit.tobit(2^40 + 1234), bit.tobit(2.5),"
       "bit.bnot(0), bit.band(0xff, 0x0f, '6'), bit.bor(1, 2, 4), bit.bxor(-1, 1)}",
       "[-1,1234,2,-1,6,7,-2]"},
      {"local b = require 'bit' return {b.lshift(1, 31), b.lshift(1, 40), b.rshift(-256, 8),"
       "b.arshift(-256, 8), b.tohex(b.rol(0x12345678, 12)), b.tohex(b.ror(0x12345678, 12)),"
       "b.tohex(b.bswap(0x12345678)), b.tohex(-2, -4), b.tohex(1, 2^31)}",
       R"([-2147483648,256,16777215,-1,"45678123","67812345","78563412","FFFE","00000001"])"},
  });
}

TEST(LuaLibraries, ARegisteredModuleComesFirst) {
  Harness lua(Body("return {require 'json', require 'a_pb', type(require('cjson').encode)}"),
              {{"json", "return 1"}, {"a_pb", "return 2"}, {"a.proto", ""}});
  EXPECT_EQ(lua.Show("f"), R"([1,2,"function"])");
}

TEST(LuaProtobuf, Tables) {
  const std::string order =
      R"({"counts":{"a":1,"b":0},"deltas":[-1,9007199254740993],"gift":{"sku":""},)"
      R"("id":-9223372036854775808,"lines":[{"price":{"cents":5},"sku":"x"}],)"
      R"("placed":{"nanos":0,"seconds":7},"slots":{"$m":[[1,{"sku":"y"}]]},"state":"PAID"})";
  const Value argument = Json(order);
  EXPECT_EQ(WithLibraries("return again(shop.Order, again(shop.Order, ...))").Show("f", {argument}),
            order);
  ExpectCases({
      {"return protobuf.encode(shop.Order, {id = 150, deltas = {-1, 1}, counts = {b = 2, a = 1}})",
       R"({"$b":"0896011a050a016110011a050a0162100242020102"})"},
      {"return protobuf.decode(shop.Order, '')",
       R"({"counts":{},"deltas":[],"id":0,"lines":[],"slots":{},"state":"NEW"})"},
      {"return again(shop.Scalars, {i32 = -2.0, u32 = 2^32 - 1, u64 = -1, f64 = math.maxinteger,"
       "f = 0.5, d = 1, b = true, s = 'é', raw = '\\xff', maybe = 0})",
       R"({"b":true,"d":1.0,"f":0.5,"f64":9223372036854775807,"i32":-2,"maybe":0,)"
       R"("raw":{"$b":"ff"},"s":"é","u32":4294967295,"u64":-1})"},
      {"return again(shop.Order, {state = 7, email = json.null}).state", "7"},
      {"return again(shop['google.protobuf.Timestamp'], {nanos = 1})",
       R"({"nanos":1,"seconds":0})"},
      {"return again(legacy.Person, {id = 1, note = {text = 'a'}, [legacy.Phone.phones] = {{}}})",
       R"({"[Phone.phones]":[{}],"id":1,"note":{"text":"a"},"tags":[]})"},
      {R"(local stub = protobuf.decode(shop.Stub, protobuf.encode(shop.Order, {id = 1, email = "e"}))
          stub.id = 2
          local order = protobuf.decode(shop.Order, protobuf.encode(shop.Stub, stub))
          return {order.id, order.email})",
       R"([2,"e"])"},
      {"again(shop.Order, {nope = 1})", "!message shop.Order has no field 'nope'"},
      {"again(shop.Order, {id = '1'})", "!shop.Order.id takes an integer"},
      {"again(shop.Order, {id = 1.5})", "!1.5 does not fit"},
      {"again(shop.Scalars, {i32 = 2^31})", "!does not fit the int32 field"},
      {"again(shop.Scalars, {u32 = -1})", "!does not fit the uint32 field"},
      {"again(shop.Scalars, {s = '\\xff'})", "!only UTF-8"},
      {"again(shop.Order, {state = 'LOST'})", "!no value 'LOST'"},
      {"again(legacy.Person, {id = 1, kind = 3})", "!no value '3'"},
      {"again(shop.Order, {email = '', gift = {}})", "!oneof shop.Order.payer has both"},
      {"again(shop.Order, {lines = {sku = 'x'}})", "!the keys 1, 2, 3"},
      {"again(shop.Order, {lines = {1}})", "!takes a message"},
      {"again(shop.Order, {['$unknown'] = bytes('x')})", "!$unknown"},
      {"again(shop.Order, 1)", "!made from a table"},
      {"again(legacy.Person, {})", "!required field Person.id"},
      {"local t = {} t.rest = {t} again(shop.Tree, t)", "!cycle"},
      {"local t = {} for i = 1, 100 do t = {left = t} end again(shop.Tree, t)", "!limit of 100"},
      {"again(shop.Tree, {note = ('x'):rep(1024):rep(8192)})", "!limit of 8388608"},
      {"protobuf.decode(shop.Order, '\\x12\\x05ab')", "!not a valid shop.Order"},
      {"protobuf.decode(shop.Nope, '')", "!protobuf.Type expected"},
  });
}

TEST(LuaProtobuf, Objects) {
  ExpectCases({
      {R"(local order = shop_pb.Order()
          order.id = 1 order.state = shop.PAID
          order.lines:add().price.cents = 5
          order.deltas:append(3) table.insert(order.deltas, 1, 4) order.deltas:append(5)
          order.deltas:remove(2)
          order.counts.a = 1 order.slots[2] = {sku = "s"} order.slots[2].price.cents = 6
          local copy = shop.Order()
          copy.email = "gone"
          copy:ParseFromString(order:SerializeToString())
          local seen = {copy.id, copy.state, copy.email, #copy.lines, #copy.counts}
          for _, line in ipairs(copy.lines) do seen[#seen + 1] = line.price.cents end
          for _, delta in pairs(copy.deltas) do seen[#seen + 1] = delta end
          for key, line in pairs(copy.slots) do seen[#seen + 1] = key * line.price.cents end
          return seen)",
       R"([1,1,"",1,1,5,4,5,12])"},
      {R"(local order = shop.Order{email = "e"}
          local price = order.gift.price
          local seen = {price.cents, order:HasField("gift"), order:WhichOneof("payer")}
          price.cents = 1
          return {seen, order:HasField("gift"), order:HasField("email"), order.gift.price.cents})",
       R"([[0,false,"email"],true,false,1])"},
      {R"(local p = legacy.Person()
          local before = {p.kind, p:HasField("kind"), p:IsInitialized()}
          p.id, p.kind = 1, "HOME"
          p.Extensions[legacy.Phone.phones]:add().num = "5"
          p:ClearField("kind")
          return {before, p:ByteSize(), hex(p:SerializeToString()), tostring(p)})",
       R"([[2,false,false],7,"080152030a0135","id: 1\n[Phone.phones] {\n  num: \"5\"\n}\n"])"},
      {"local P = legacy.Person return {P.HOME, P.Kind.WORK, P().WORK, P.TAGS_FIELD_NUMBER}",
       "[1,2,2,3]"},
      {R"(local a = shop.Order{lines = {{sku = "a"}}, placed = {seconds = 1}}
          local line = a.lines[1]
          a:MergeFrom(shop.Order{lines = a.lines, placed = {nanos = 2}})
          line.sku = "b"
          a:CopyFrom(a)
          return {a.lines[1].sku, a.lines[2].sku, a.placed.seconds, a.placed.nanos})",
       R"(["b","a",1,2])"},
      {R"(local order = shop.Order()
          order.deltas = list{1, 2}
          order.gift.price = require("money_pb").Money{cents = 3}
          local stub = shop.Stub.FromString(order:SerializeToString())
          return stub:SerializeToString() == order:SerializeToString() and hex(stub:SerializeToString()))",
       R"("3a041202080342020204")"},
      {"require 'nope_pb'", "!module 'nope_pb' not found, nor 'nope.proto'"},
      {"shop.Order().nope = 1", "!no field 'nope'"},
      {"shop.Order().id = 'x'", "!takes an integer"},
      {"shop.Order().deltas:add()", "!takes an integer"},
      {"shop.Order().deltas[2] = 1", "!no position 2"},
      {"shop.Order().counts[1] = 1", "!takes a string"},
      {"shop.Order():HasField('lines')", "!repeated"},
      {"shop.Order():CopyFrom(shop.Stub())", "!a shop.Stub is not a shop.Order"},
      {"shop.Order().SerializeToString()", "!protobuf.Message expected"},
      {"legacy.Person():SerializeToString()", "!required field Person.id"},
      {"local t = shop.Tree() while true do t = t.left end", "!limit of 100"},
  });
}

TEST(LuaProtobuf, SaysWhereASchemaIsWrong) {
  const auto load = [](const std::string& name, const std::string& source) {
    Harness::Sources others = {{"loop.proto", "import 'a.proto';"}};
    Program program(std::make_shared<Module>(Module{name, 1, source}), [&](std::string_view other) {
      if (other == name) return std::make_shared<Module>(Module{name, 1, source});
      const auto found = others.find(other);
      return found == others.end()
                 ? nullptr
                 : std::make_shared<Module>(Module{found->first, 1, found->second});
    });
    const Cancellation never;
    Watch watch({.time = std::chrono::minutes(2)}, never);
    return program.Load(watch).status();
  };
  std::string deep;
  std::string many;
  for (int i = 0; i <= 5000; ++i) {
    deep += "message A {";
    many += fmt::format("message A{} {{}}", i);
  }
  for (const auto& [source, message] : std::vector<std::pair<std::string, std::string>>{
           {"\xef\xbb\xbf// A\r\nmessage A {\r  optional int32 a = ;\n}", "a.proto:3:22: Expected"},
           {"message A {\n  optional B b = 1;\n}", "a.proto:2:12: \"B\" is not defined"},
           {"\nimport 'x/b.proto';", "a.proto:2:1: module 'b.proto' not found"},
           {"import 'loop.proto';", "imports itself"},
           {deep, "limit of 64"},
           {many, "limit of 5000"},
       }) {
    EXPECT_FAILS(load("a.proto", source), kModuleSyntax, message);
  }
  EXPECT_EQ(FactsOf(load("a.proto", "\n\nmessage {"))["line"], "3");
  EXPECT_FAILS(load("a.desc", "message A {}"), kModuleSyntax, "not a descriptor set");
}

TEST(LuaLibraries, ObeyTheCallsLimits) {
  const std::string doubled = "local t = {} for i = 1, 60 do t = {left = t, right = t} end ";
  for (const std::string& body : {
           doubled + "json.encode(t)",
           doubled + "require('cjson.safe').encode(t)",
           doubled + "protobuf.encode(shop.Tree, t)",
           std::string("json.encode(('\\1'):rep(4e5))"),
           std::string("json.decode('[' .. ('{},'):rep(1e5) .. '1]')"),
           std::string("protobuf.decode(shop.Tree, ('\\x1a\\0'):rep(2e5))"),
           std::string("tostring(shop.Tree.FromString(('\\x7a\\0'):rep(1e5)))"),
           std::string("re.replace(('a'):rep(2000), 'a', ('b'):rep(2000))"),
           std::string("re.split(('a'):rep(2e5), '')"),
           std::string("base64.encode(('a'):rep(800):rep(1000))"),
       }) {
    SCOPED_TRACE(body);
    Harness lua = WithLibraries("pcall(function() " + body + " end)");
    lua.limits.memory_bytes = 2 << 20;
    ASSERT_OK(lua.Load());
    EXPECT_FAILS(lua.Call("f"), kMemoryLimit, "memory limit");
  }
  for (const std::string& body : {
           doubled + "require('cjson.safe').encode(t)",
           doubled + "protobuf.encode(shop.Tree, t)",
           std::string("re.match_all(('a'):rep(1e6), 'a*b|a')"),
       }) {
    SCOPED_TRACE(body);
    Harness lua = WithLibraries(body);
    lua.limits.memory_bytes = size_t{1} << 30;
    ASSERT_OK(lua.Load());
    lua.limits.time = std::chrono::milliseconds(20);
    EXPECT_FAILS(lua.Call("f"), kTimeLimit, "20 ms");
  }
}

TEST(LuaNative, RunsDebiansLpeg) {
  const Scratch modules;
  for (const auto& folder : std::filesystem::directory_iterator("/usr/lib")) {
    const std::filesystem::path lpeg = folder.path() / "lua/5.4/lpeg.so";
    std::error_code absent;
    if (exists(lpeg, absent)) create_symlink(lpeg, modules.path() + "/lpeg.so");
  }
  ASSERT_OK(LoadNativeModules(modules.path()));
  const std::string lpeg = "local lpeg = require 'lpeg' local P, C = lpeg.P, lpeg.C ";
  ExpectCases({
      {lpeg + "local n = lpeg.R'09'^1 / tonumber return lpeg.Ct(n * (',' * n)^0):match('1,22')",
       "[1,22]"},
      {lpeg + "for i = 1, 1000 do (P'a'^i):match('a') end collectgarbage()"
              "return P{'(' * lpeg.V(1)^-1 * ')'}:match(('('):rep(150) .. (')'):rep(150))",
       "301"},
      {lpeg + "return {pcall(lpeg.match, P(1) / function() error('mine', 0) end, 'a')}",
       R"([false,"mine"])"},
      {lpeg + "local mt = getmetatable(P(1)) local had = mt.__gc ~= nil "
              "mt.__gc = function() G = 1 end P(2) collectgarbage()"
              "return {had, G == nil, mt.__mul(P(1), P(1)):match('ab')}",
       "[false,true,3]"},
      {lpeg + "P{lpeg.V(1)}", "!left recursive"},
      {lpeg + "return P(1)", "!cannot be stored"},
      {"require './lpeg'", "!not found"},
  });

  Harness lua(lpeg + Body("P(function() while true do end end):match('')") +
              " function grow() local p = P'ab' while true do p = p * p end end");
  lua.limits.memory_bytes = 2 << 20;
  EXPECT_FAILS(lua.Call("grow"), kMemoryLimit, "memory limit");
  ASSERT_OK(lua.Load());
  lua.limits.time = std::chrono::milliseconds(20);
  EXPECT_FAILS(lua.Call("f"), kTimeLimit, "20 ms");

  modules.Write("broken.so", "text");
  EXPECT_FAILS(LoadNativeModules(modules.path()), kInvalidConfig, "cannot load 'broken'");
  EXPECT_FAILS(LoadNativeModules(modules.path() + "/none"), kInvalidConfig, "cannot read");
}

}  // namespace
}  // namespace perigee::lua
