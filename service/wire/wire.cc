#include "service/wire/wire.h"

#include <algorithm>

#include "base/text.h"
#include "record/bins.h"
#include "record/json.h"
#include "record/limits.h"
#include "record/msgpack.h"
#include "record/ttl.h"
#include "service/wire/typed_form.h"

namespace perigee {
namespace {

// Protobuf's own limit on nesting bounds this recursion.
absl::Status ReadAnyValue(const v1::Value& value, ValueWriter& out) {
  switch (value.kind_case()) {
    case v1::Value::KIND_NOT_SET:
      out.Nil();
      break;
    case v1::Value::kBool:
      out.Bool(value.bool_());
      break;
    case v1::Value::kInt:
      out.Int(value.int_());
      break;
    case v1::Value::kDouble:
      out.Double(value.double_());
      break;
    case v1::Value::kString:
      out.String(value.string());
      break;
    case v1::Value::kRawString:
      out.String(value.raw_string());
      break;
    case v1::Value::kBytes:
      out.Bytes(value.bytes());
      break;
    case v1::Value::kTypedBytes: {
      const uint32_t subtype = value.typed_bytes().type();
      if (subtype < 1 || subtype > UINT8_MAX) {
        return Error(kInvalidValue, "the type of typed_bytes is 1 to 255, not {}", subtype);
      }
      out.Bytes(value.typed_bytes().bytes(), static_cast<uint8_t>(subtype));
      break;
    }
    case v1::Value::kGeojson:
      out.GeoJson(value.geojson());
      break;
    case v1::Value::kList:
      out.BeginList();
      for (const v1::Value& item : value.list().values()) RETURN_IF_ERROR(ReadAnyValue(item, out));
      out.EndList();
      break;
    case v1::Value::kMap:
      out.BeginMap();
      for (const v1::Map::Entry& entry : value.map().entries()) {
        const size_t key_start = out.size();
        RETURN_IF_ERROR(ReadAnyValue(entry.key(), out));
        if (const ValueView key = out.view_from(key_start); !IsKey(key)) {
          return Error(kInvalidValue, "a map's key is an integer, a string or bytes, not a {}",
                       TypeName(key.type()));
        }
        RETURN_IF_ERROR(ReadAnyValue(entry.value(), out));
      }
      out.EndMap();
      break;
    case v1::Value::kJson:
      return ReadJson(value.json(), out);
    case v1::Value::kMsgpack:
      return ReadMsgpack(value.msgpack(), out);
  }
  return absl::OkStatus();
}

// Such a bin name is valid, which this tells without a call.
bool IsShortAscii(std::string_view name) {
  constexpr size_t kShortBytes = 15;
  if (name.size() > kShortBytes) return false;
  unsigned char bits = 0;
  for (const char byte : name) bits |= static_cast<unsigned char>(byte);
  return bits < 0x80;
}

absl::Status ReadAnyBins(const v1::Record& record, ValueWriter& out) {
  const bool typed = !record.bins().empty();
  const bool json = !record.json().empty();
  const bool packed = !record.msgpack().empty();
  if ((typed && json) || (typed && packed) || (json && packed)) {
    return Error(kInvalidRequest, "a record takes only one of bins, json and msgpack");
  }
  if (json) return ReadJson(record.json(), out);
  if (packed) return ReadMsgpack(record.msgpack(), out);
  out.BeginMap();
  for (const auto& [name, value] : record.bins()) {
    out.String(name);
    if (const absl::Status status = ReadAnyValue(value, out); !status.ok()) {
      return WithContext(status, "bin " + Quote(name));
    }
  }
  out.EndMap();
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadValue(const v1::Value& value, ValueWriter& out) {
  const size_t start = out.size();
  RETURN_IF_ERROR(ReadAnyValue(value, out));
  return CheckValue(out.view_from(start));
}

absl::Status ReadBins(const v1::Record& record, ValueWriter& out) {
  const size_t start = out.size();
  RETURN_IF_ERROR(ReadAnyBins(record, out));
  const ValueView value = out.view_from(start);
  if (!value.is(Type::kMap)) {
    return Error(kInvalidValue, "a record's bins are a map, not a {}", TypeName(value.type()));
  }
  const MapView bins = value.as_map();
  for (size_t i = 0; i < bins.size(); ++i) {
    const ValueView name = bins.key_at(i);
    if (!name.is(Type::kString)) {
      return Error(kInvalidValue, "a bin's name is a string, not {}", TypeName(name.type()));
    }
    if (!IsShortAscii(name.as_string())) RETURN_IF_ERROR(CheckBinName(name.as_string()));
  }
  return CheckBins(bins);
}

void ReadKey(const v1::Key& key, ValueWriter& out) {
  switch (key.kind_case()) {
    case v1::Key::KIND_NOT_SET:
      return out.Nil();
    case v1::Key::kInt:
      return out.Int(key.int_());
    case v1::Key::kString:
      return out.String(key.string());
    case v1::Key::kRawString:
      return out.String(key.raw_string());
    case v1::Key::kBytes:
      return out.Bytes(key.bytes());
  }
}

absl::StatusOr<Value> FromWire(const v1::Value& value) {
  ValueWriter writer;
  RETURN_IF_ERROR(ReadValue(value, writer));
  return Value(writer.view());
}

absl::StatusOr<Record> ReadRecord(const v1::Record& record, ValueView key, UnixMillis now,
                                  ValueWriter& scratch) {
  if (record.ttl() < kTtlNever || record.ttl() > kMaxTtlSeconds) {
    return Error(kInvalidTtl, "a record's ttl is up to {} seconds, or -1 for never, not {}",
                 kMaxTtlSeconds, record.ttl());
  }
  scratch.Clear();
  RETURN_IF_ERROR(ReadBins(record, scratch));
  MapView bins = scratch.view().as_map();
  ValueWriter without_nils;
  if (HasNilBins(bins)) bins = MergeBins({}, bins, without_nils);
  if (bins.empty()) return Record();

  const google::protobuf::Timestamp& time = record.update_time();
  constexpr int64_t kLastSecond = 253'402'300'799;  // Of the year 9999, where a Timestamp ends.
  const UnixMillis updated =
      std::clamp<int64_t>(time.seconds(), 0, kLastSecond) * 1000 + time.nanos() / 1'000'000;
  return Record(key,
                {.generation = std::max(record.generation(), 1U),
                 .updated = record.has_update_time() ? updated : now,
                 .expires = record.ttl() > 0 ? now + record.ttl() * 1000 : 0},
                bins);
}

void WriteValue(ValueView value, v1::Format format, v1::Value& out) {
  if (format == v1::FORMAT_JSON) return AppendJson(value, *out.mutable_json());
  if (format == v1::FORMAT_MSGPACK) return AppendMsgpack(value, *out.mutable_msgpack());
  WriteTyped(value, out);
}

void WriteKey(ValueView key, v1::Key& out) {
  if (key.is(Type::kInt)) {
    out.set_int_(key.as_int());
  } else if (key.is(Type::kBytes)) {
    out.mutable_bytes()->assign(key.as_string());
  } else if (key.is(Type::kString)) {
    const std::string_view text = key.as_string();
    (IsUtf8(text) ? out.mutable_string() : out.mutable_raw_string())->assign(text);
  }
}

void WriteBins(const MapView& bins, v1::Format format, v1::Record& out) {
  if (format == v1::FORMAT_JSON) return AppendJson(bins.value(), *out.mutable_json());
  if (format == v1::FORMAT_MSGPACK) return AppendMsgpack(bins.value(), *out.mutable_msgpack());
  WriteTypedBins(bins, out);
}

void WriteMetadata(const Record& record, UnixMillis now, v1::Record& out) {
  if (!record.key().is_nil()) WriteKey(record.key(), *out.mutable_key());
  out.set_generation(record.generation());
  out.set_ttl(TtlOf(record, now));
  WriteTime(record.updated(), *out.mutable_update_time());
}

void WriteTime(UnixMillis time, google::protobuf::Timestamp& out) {
  out.set_seconds(time / 1000);
  out.set_nanos(static_cast<int32_t>(time % 1000) * 1'000'000);
}

void WriteError(const absl::Status& status, v1::Error& out) {
  constexpr size_t kMaxTextBytes = 1024;
  out.set_code(static_cast<int32_t>(status.code()));
  out.set_message(Printable(MessageOf(status), kMaxTextBytes));
  out.set_reason(ReasonOf(status));
  for (const auto& [name, value] : FactsOf(status)) {
    (*out.mutable_metadata())[name] = Printable(value, kMaxTextBytes);
  }
}

absl::Status FromWire(const v1::Error& error) {
  absl::Status status =
      Error({static_cast<absl::StatusCode>(error.code()), error.reason()}, "{}", error.message());
  for (const auto& [name, value] : error.metadata()) status = WithFact(status, name, value);
  return status;
}

}  // namespace perigee
