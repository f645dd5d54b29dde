// Values as JSON text, without loss.
//
// What JSON can say, it says plainly: a number with a fraction or an exponent is a double, any
// other an integer. The rest are objects with one reserved key:
//
//   {"$f": "nan"}, "inf", "-inf", or any number    a double
//   {"$b": "00ff"}, with an optional "type": 7     bytes
//   {"$s": "61ff"}                                 a string that is not UTF-8
//   {"$m": [[1, "one"]]}                           a map whose keys are not all plain strings
//   {"$geo": "{...}"}                              GeoJSON
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "record/value.h"
#include "record/value_writer.h"

namespace perigee {

// Writes the one value in `text` to `out`. Fails with kInvalidValue or kLimitExceeded, or as a
// MemoryLease does, after which `out` must be cleared. An integer beyond 64 bits is refused, not
// rounded.
absl::Status ReadJson(std::string_view text, ValueWriter& out);
absl::StatusOr<Value> ParseJson(std::string_view text);

// Compact, on one line.
void AppendJson(ValueView value, std::string& out);
std::string ToJson(ValueView value);

}  // namespace perigee
