// Values, keys, records and errors to and from their messages.
#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <cstddef>

#include "base/error.h"
#include "perigee/v1/error.pb.h"
#include "perigee/v1/value.pb.h"
#include "record/record.h"
#include "record/value_writer.h"

namespace perigee {

inline constexpr size_t kMaxRequestBytes = size_t{64} << 20;

// Each of these writes one value to `out` and checks it against the limits. After a failure `out`
// must be cleared.
absl::Status ReadValue(const v1::Value& value, ValueWriter& out);
// A map with valid bin names. Nil bins are kept, since Put gives them a meaning.
absl::Status ReadBins(const v1::Record& record, ValueWriter& out);
// Nil if no field is set. CheckKey is left to the caller.
void ReadKey(const v1::Key& key, ValueWriter& out);

absl::StatusOr<Value> FromWire(const v1::Value& value);

// A record that was sent to be worked on, not stored; absent if it has no bins.
absl::StatusOr<Record> ReadRecord(const v1::Record& record, ValueView key, UnixMillis now,
                                  ValueWriter& scratch);

// `out` must be new, and is for sending: typed collections and bins show only once it has been
// serialised and parsed.
void WriteValue(ValueView value, v1::Format format, v1::Value& out);
void WriteBins(const MapView& bins, v1::Format format, v1::Record& out);

void WriteKey(ValueView key, v1::Key& out);
// The key and the metadata.
void WriteMetadata(const Record& record, UnixMillis now, v1::Record& out);
void WriteTime(UnixMillis time, google::protobuf::Timestamp& out);

// Long texts are cut, and made valid UTF-8.
void WriteError(const absl::Status& status, v1::Error& out);
absl::Status FromWire(const v1::Error& error);

}  // namespace perigee
