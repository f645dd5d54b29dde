// Lua's reader and writer of the wire format beside libprotobuf's, on seeded random input.

#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <random>

#include "tests/runtime/lua/harness.h"

namespace perigee::lua {
namespace {

namespace protobuf = google::protobuf;

// Every type of scalar as fields 1 to 16 and, repeated, as 17 to 32.
std::string SchemaWithEverything(bool proto3) {
  const std::string optional = proto3 ? "" : "optional ";
  std::string schema = proto3 ? "syntax = 'proto3';" : "syntax = 'proto2';";
  schema += "enum E { A = 0; B = 1; C = -1; } message M {";
  int number = 0;
  for (const std::string& label : {optional, std::string("repeated ")}) {
    for (const char* type :
         {"int32", "int64", "uint32", "uint64", "sint32", "sint64", "bool", "E", "fixed32",
          "sfixed32", "float", "fixed64", "sfixed64", "double", "string", "bytes"}) {
      schema += fmt::format("{0}{1} f{2} = {2};", label, type, ++number);
    }
  }
  schema += optional + R"(M inner = 33; repeated M items = 34;
      oneof choice { M left = 35; int32 right = 36; })";
  if (proto3) return schema + "optional int32 maybe = 37; }";
  return schema + R"(repeated E packed = 37 [packed = true];
      optional group G = 38 { optional int32 a = 1; }
      extensions 39 to 40; } extend M { optional M more = 39; })";
}

std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string RandomFields(std::mt19937_64& random, int depth) {
  // Varints stay within 32 bits and a sign, as libprotobuf cuts an unknown enum value to that.
  const auto varint = [&] {
    return Varint(std::array<int64_t, 6>{0, 1, -1, 7, INT32_MAX, INT32_MIN}[random() % 6]);
  };
  const auto fixed = [&](size_t size) {  // Never a NaN, whose bits a conversion may change.
    return std::string(size, "\x00\x01\x80\xc1"[random() % 4]);
  };
  const auto delimited = [](const std::string& content) {
    return Varint(content.size()) + content;
  };
  std::string bytes;
  for (size_t count = random() % 8; count > 0; --count) {
    const uint64_t number = random() % 3 == 0 ? 33 + random() % 9 : 1 + random() % 32;
    const uint64_t kind = random() % 8 == 0 ? random() % 16 : (number - 1) % 16;
    const std::string value = kind < 8 ? varint() : fixed(kind < 11 ? 4 : 8);
    const uint64_t tag = number << 3;
    if (number == 38 && depth > 0) {
      bytes += Varint(tag | 3) + RandomFields(random, depth - 1) + Varint(tag | 4);
    } else if ((number == 39 || (number >= 33 && number <= 35)) && depth > 0) {
      bytes += Varint(tag | 2) + delimited(RandomFields(random, depth - 1));
    } else if (kind >= 14) {
      bytes += Varint(tag | 2) + delimited(std::string(random() % 200, "aaa\xff"[random() % 4]));
    } else if (number > 16 && random() % 2 == 0) {
      bytes += Varint(tag | 2) + delimited(value + value);
    } else {
      bytes += Varint(tag | (kind < 8 ? 0 : kind < 11 ? 5 : 1)) + value;
    }
  }
  return bytes;
}

class ReferenceCodec {
 public:
  explicit ReferenceCodec(const std::string& schema) {
    protobuf::io::ArrayInputStream input(schema.data(), static_cast<int>(schema.size()));
    protobuf::io::Tokenizer tokens(&input, nullptr);
    protobuf::FileDescriptorProto file;
    file.set_name("m.proto");
    protobuf::compiler::Parser().Parse(&tokens, &file);
    message_.reset(factory_.GetPrototype(pool_.BuildFile(file)->message_type(0))->New());
  }

  // The message parsed and written again; nil if it does not parse.
  Value Rewrite(const std::string& bytes) {
    if (!message_->ParsePartialFromString(bytes)) return {};
    std::string out;
    {
      protobuf::io::StringOutputStream stream(&out);
      protobuf::io::CodedOutputStream coded(&stream);
      coded.SetSerializationDeterministic(true);
      message_->SerializePartialToCodedStream(&coded);
    }
    return Value::String(out);
  }

 private:
  protobuf::LogSilencer silencer_;
  protobuf::DescriptorPool pool_;
  protobuf::DynamicMessageFactory factory_{&pool_};
  std::unique_ptr<protobuf::Message> message_;
};

void ExpectSameAsLibprotobuf(const std::string& schema, const std::vector<std::string>& inputs) {
  Harness lua(R"(
    local protobuf, M = require 'protobuf', require('m.proto').M
    function table_style(_, data)
      local ok, message = pcall(protobuf.decode, M, data)
      if not ok then return nil end
      local encoded = protobuf.encode(M, message)
      return bytes.get_string(encoded, 1, #encoded)
    end
    function object_style(_, data)
      local ok, message = pcall(M.FromString, data)
      return ok and message:SerializeToString() or nil
    end)",
              {{"m.proto", schema}});
  ReferenceCodec reference(schema);
  size_t valid = 0;
  for (const std::string& input : inputs) {
    const Value expected = reference.Rewrite(input);
    if (!expected.view().is_nil()) ++valid;
    for (const char* style : {"table_style", "object_style"}) {
      const absl::StatusOr<Value> actual = lua.Call(style, {Value::String(input)});
      ASSERT_OK(actual);
      ASSERT_EQ(*actual, expected) << style << " " << ToJson(Value::Bytes(input));
    }
  }
  EXPECT_GT(valid, inputs.size() / 3);
}

TEST(LuaProtobufWire, AgreesWithLibprotobuf) {
  std::mt19937_64 random(1);
  for (const bool proto3 : {false, true}) {
    std::vector<std::string> inputs(4000);
    for (std::string& input : inputs) {
      input = RandomFields(random, 3);
      if (random() % 4 == 0) input.resize(random() % (input.size() + 1));
    }
    for (const int depth : {99, 101}) {
      std::string& nested = inputs.emplace_back();
      for (int i = 0; i < depth; ++i) nested.insert(0, Varint(33 << 3 | 2) + Varint(nested.size()));
    }
    ExpectSameAsLibprotobuf(SchemaWithEverything(proto3), inputs);
  }
}

TEST(LuaProtobufWire, OrdersMapsAsLibprotobufDoes) {
  std::mt19937_64 random(2);
  std::vector<std::string> inputs(50);
  for (std::string& input : inputs) {
    for (uint64_t i = 0; i < 40; ++i) {
      const uint64_t number = 1 + random() % 3;
      const std::string name = std::string(random() % 150, "a\x7f"[random() % 2]) + Varint(i);
      const std::string value = "\x10" + Varint(random() % 2);
      const std::string key =
          number == 1 ? "\x0a" + Varint(name.size()) + name : "\x08" + Varint(random());
      const std::string entry = random() % 2 == 0 ? key + value : i % 2 == 0 ? value + key : key;
      input += Varint(number << 3 | 2) + Varint(entry.size()) + entry;
    }
  }
  ExpectSameAsLibprotobuf(R"(syntax = 'proto3'; message M {
      map<string, int32> a = 1; map<uint64, bool> b = 2; map<sint64, int32> c = 3; })",
                          inputs);
}

}  // namespace
}  // namespace perigee::lua
