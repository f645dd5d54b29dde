// The three forms in which values come in: stored, MessagePack and JSON. Each reads every input.

#include "record/record.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "record/bins.h"
#include "record/json.h"
#include "record/msgpack.h"
#include "tests/fuzz/msgpack_model.h"
#include "tests/fuzz/target.h"

namespace perigee::fuzz {
namespace {

template <typename Test>
bool AnyPart(ValueView value, Test test) {
  if (value.type() < Type::kList) return test(value);
  for (const ValueView item : ListView(value)) {
    if (AnyPart(item, test)) return true;
  }
  return false;
}

// What only damage to a stored record can make.
bool IsForeign(ValueView scalar) {
  return (scalar.is(Type::kGeoJson) && !IsUtf8(scalar.as_string())) ||
         (scalar.is(Type::kBytes) && scalar.bytes_subtype() == 0);
}

bool IsNan(ValueView scalar) { return scalar.is(Type::kDouble) && std::isnan(scalar.as_double()); }

void CheckSearches(const MapView& map) {
  for (size_t i = 0; i < map.size(); ++i) {
    const ValueView key = map.key_at(i);
    const auto at = key.is(Type::kString) ? map.Locate(key.as_string()) : map.Locate(key);
    Require(at.found && at.index == i, "a search finds each key of a map");
  }
}

void CheckMerge(const MapView& base, const MapView& changes) {
  std::map<std::string_view, ValueView> model;
  for (const auto [name, value] : base) model[name.encoded()] = value;
  for (const auto [name, value] : changes) {
    model[name.encoded()] = value;
    if (value.is_nil()) model.erase(name.encoded());
  }
  ValueWriter expected;
  expected.BeginMap();
  for (const auto& [name, value] : model) {
    expected.Append(ValueView(name));
    expected.Append(value);
  }
  expected.EndMap();
  ValueWriter merged;
  RequireSame(MergeBins(base, changes, merged).value(), expected.view(),
              "merged bins agree with std::map");
}

void CheckForms(ValueView value) {
  RequireCanonical(value);
  if (!CheckValue(value).ok()) return;

  std::string packed;
  AppendMsgpack(value, packed);
  ValueWriter unpacked;
  RequireOk(ReadMsgpack(packed, unpacked), "our MessagePack can be read");
  RequireSame(unpacked.view(), value, "a value survives MessagePack");

  const std::string json = ToJson(value);
  const absl::StatusOr<Value> parsed = ParseJson(json);
  RequireOk(parsed.status(), "our JSON can be read");
  Require(ToJson(*parsed) == json, "JSON prints as it was read", json);
  // JSON has only one NaN.
  if (!AnyPart(value, IsNan)) RequireSame(*parsed, value, "a value survives JSON");

  if (!value.is(Type::kMap)) return;
  const MapView bins = value.as_map();
  CheckSearches(bins);
  if (!bins.empty() && bins.value_at(0).is(Type::kMap)) CheckMerge(bins, bins.value_at(0).as_map());
}

void CheckStored(std::string_view stored) {
  const absl::StatusOr<Record> record = Record::FromStored(Value::Int(1), stored);
  if (!record.ok()) return RequireClear(record.status());
  Require(record->stored() == stored, "a record keeps its stored form");

  // It may still be damaged, with its keys out of order for one, but must be safe to use.
  const ValueView bins = record->bins().value();
  std::string packed;
  AppendMsgpack(bins, packed);
  Require(IsUtf8(ToJson(bins)), "a stored record prints as text");
  ValueWriter merged;
  Require(IsWellFormed(MergeBins(bins.as_map(), bins.as_map(), merged).value().encoded()),
          "a write to a stored record is well formed");
  if (!AnyPart(bins, IsForeign)) CheckForms(Rewritten(bins));
}

void FuzzRecord(std::string_view input) {
  CheckStored(input);
  const std::optional<Value> model = ModelMsgpack(input);
  ValueWriter unpacked;
  Require(ReadMsgpack(input, unpacked).ok() == model.has_value(), "we refuse what msgpack-c does");
  if (model) RequireSame(unpacked.view(), *model, "we read what msgpack-c does");

  for (const auto read : {ReadMsgpack, ReadJson}) {
    ValueWriter out;
    const absl::Status status = read(input, out);
    status.ok() ? CheckForms(out.view()) : RequireClear(status);
  }
}

Texts RecordSeeds() {
  Texts seeds;
  for (const Value& one : UdfCases()) {
    const ValueView after = one.view().as_map()["after"];
    if (!after.is(Type::kMap)) continue;
    seeds.emplace_back(Record(Value::Int(1), {.generation = 1}, after.as_map()).stored());
    seeds.push_back(ToJson(after));
    AppendMsgpack(after, seeds.emplace_back());
  }
  return seeds;
}

Texts RecordWords() {
  return Words(R"({"$f": {"$b": {"$s": {"$m":[[ {"$geo": ,"type": "nan" "-inf" \u0000 \ud83d\ude00)"
               " 9223372036854775807 -9223372036854775808 1e308 -0.0 null true");
}

}  // namespace

const Target kRecordTarget = {"record", FuzzRecord, RecordSeeds, RecordWords};

}  // namespace perigee::fuzz
