#include <absl/strings/escaping.h>

#include "record/json.h"
#include "record/msgpack.h"
#include "tests/support/values.h"

namespace perigee {
namespace {

using namespace std::string_view_literals;

absl::Status Unpack(std::string_view packed) {
  ValueWriter writer;
  return ReadMsgpack(packed, writer);
}

std::string Packed(std::string_view json) {
  std::string packed;
  AppendMsgpack(Json(json), packed);
  return packed;
}

TEST(JsonTest, AnyValueSurvives) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 5000; ++round) {
    const Value value = RandomValue(random);
    ASSERT_EQ(Json(ToJson(value)), value);
  }
}

TEST(JsonTest, WritesPlainlyWhatJsonCanSay) {
  for (const char* text :
       {"2", "2.0", "-0.0", "1e+100", R"("a\"\n\u0000ż")", R"({"a":[null,true,{}]})",
        R"({"$f":"nan"})", R"({"$b":"00ff"})", R"({"$b":"01","type":7})", R"({"$s":"61ff"})",
        R"({"$m":[["$f",1]]})", R"({"$geo":"{}"})", R"({"$ref":1})"}) {
    EXPECT_EQ(ToJson(Json(text)), text);
  }
  EXPECT_EQ(ToJson(Json(R"({"$f": 3})")), "3.0");
}

TEST(JsonTest, NamesWhatIsWrong) {
  EXPECT_FAILS(ParseJson(""), kInvalidValue, "invalid JSON");
  EXPECT_FAILS(ParseJson("[1] 2"), kInvalidValue, "invalid JSON");
  EXPECT_FAILS(ParseJson("9223372036854775808"), kInvalidValue, "64");
  EXPECT_FAILS(ParseJson("99999999999999999999999"), kInvalidValue, "64");
  EXPECT_FAILS(ParseJson(R"({"$b":"abc"})"), kInvalidValue, "hexadecimal");
  EXPECT_FAILS(ParseJson(R"({"$m":[[1.5,1]]})"), kInvalidValue, "key");
  for (const size_t depth : {200, 100'000}) {
    EXPECT_FAILS(ParseJson(std::string(depth, '[') + std::string(depth, ']')), kLimitExceeded,
                 "nested");
  }
}

TEST(MsgpackTest, AnyValueSurvives) {
  std::mt19937_64 random(5);
  for (int round = 0; round < 5000; ++round) {
    const Value value = RandomValue(random);
    std::string packed;
    AppendMsgpack(value, packed);
    ValueWriter writer;
    ASSERT_OK(ReadMsgpack(packed, writer));
    ASSERT_EQ(writer.view(), value.view());
  }
}

TEST(MsgpackTest, UsesTheStandardForms) {
  EXPECT_EQ(Packed(R"({"a":[1,null,{"$b":"ff"}]})"),
            "\x81\xa1"
            "a\x93\x01\xc0\xc4\x01\xff"sv);
  EXPECT_EQ(Packed("2.0"), "\xcb\x40\0\0\0\0\0\0\0"sv);
}

TEST(MsgpackTest, ReadsEveryFormOfTheSpecificationAndNoPartOfOne) {
  const std::pair<std::string, std::string> kForms[] = {
      {"7f", "127"},
      {"e0", "-32"},
      {"c0", "null"},
      {"c2", "false"},
      {"c3", "true"},
      {"ccff", "255"},
      {"cdff01", "65281"},
      {"ceff000001", "4278190081"},
      {"cf7fffffffffffffff", "9223372036854775807"},
      {"d080", "-128"},
      {"d18001", "-32767"},
      {"d280000001", "-2147483647"},
      {"d38000000000000001", "-9223372036854775807"},
      {"cac0200000", "-2.5"},
      {"cbc004000000000000", "-2.5"},
      {"a161", R"("a")"},
      {"d90161", R"("a")"},
      {"da000161", R"("a")"},
      {"db0000000161", R"("a")"},
      {"c40161", R"({"$b":"61"})"},
      {"c5000161", R"({"$b":"61"})"},
      {"c60000000161", R"({"$b":"61"})"},
      {"9101", "[1]"},
      {"dc000101", "[1]"},
      {"dd0000000101", "[1]"},
      {"82a16201a16102", R"({"a":2,"b":1})"},
      {"de0001a16101", R"({"a":1})"},
      {"df00000001a16101", R"({"a":1})"},
      {"d41761", R"({"$geo":"a"})"},
      {"d5010761", R"({"$b":"61","type":7})"},
      {"d61761616161", R"({"$geo":"aaaa"})"},
      {"d717" + std::string(16, '3'), R"({"$geo":"33333333"})"},
      {"d817" + std::string(32, '3'), R"({"$geo":"3333333333333333"})"},
      {"c7011761", R"({"$geo":"a"})"},
      {"c800011761", R"({"$geo":"a"})"},
      {"c9000000011761", R"({"$geo":"a"})"},
  };
  for (const auto& [hex, json] : kForms) {
    const std::string packed = absl::HexStringToBytes(hex);
    ValueWriter writer;
    ASSERT_OK(ReadMsgpack(packed, writer));
    EXPECT_EQ(ToJson(writer.view()), json) << hex;
    for (size_t size = 0; size < packed.size(); ++size) {
      EXPECT_FAILS(Unpack(packed.substr(0, size)), kInvalidValue, "one whole value");
    }
  }
  EXPECT_FAILS(Unpack("\xc1"), kInvalidValue, "one whole value");
  EXPECT_FAILS(Unpack("\xdf\xff\xff\xff\xff"), kInvalidValue, "one whole value");
}

TEST(MsgpackTest, HasRoomForTheItemsThatGrowMost) {
  for (const std::string item : {"4294967296", "-32769", R"({"$geo":""})", "[]"}) {
    std::string list = "[" + item;
    for (int i = 0; i < 40; ++i) list += "," + item;
    EXPECT_OK(Unpack(Packed(list + "]")));
  }
}

TEST(MsgpackTest, NamesWhatIsWrong) {
  EXPECT_FAILS(Unpack(""), kInvalidValue, "one whole value");
  EXPECT_FAILS(Unpack("\x92\x01"), kInvalidValue, "one whole value");
  EXPECT_FAILS(Unpack("\x01\x01"), kInvalidValue, "one whole value");
  EXPECT_FAILS(Unpack("\x81\xc3\x01"), kInvalidValue, "key");
  EXPECT_FAILS(Unpack("\x81\x81\x01\x01\x01"), kInvalidValue, "key");
  EXPECT_FAILS(Unpack("\xcf\xff\xff\xff\xff\xff\xff\xff\xff"), kInvalidValue, "64");
  EXPECT_FAILS(Unpack("\xd4\x09\x01"), kInvalidValue, "extension");
  EXPECT_FAILS(Unpack(std::string(5000, '\x91') + "\x01"), kLimitExceeded, "nested");
}

}  // namespace
}  // namespace perigee
