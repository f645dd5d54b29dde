// JSON records from a file or a pipe, in memory that does not grow with their number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "record/value_writer.h"

namespace perigee {

inline constexpr size_t kMaxInputTextBytes = size_t{32} << 20;  // Of one record.

enum class InputForm : uint8_t {
  kAuto,    // kArray if the input is one array that is empty or starts with an object.
  kValues,  // Each value is a record. It takes up a line, or several.
  kArray,   // Each element of one array is a record.
};

// Hears of the records in order. An error from it ends the reading.
class JsonSink {
 public:
  virtual ~JsonSink() = default;

  // `line` is where the record starts, from 1. The value has passed CheckValue.
  virtual absl::Status Take(ValueView record, size_t line) = 0;
  virtual absl::Status Reject(const absl::Status& problem, size_t line) = 0;
  // More input may be long in coming.
  virtual absl::Status Flush() = 0;
};

// "-" is standard input. A bad record is rejected and the rest go on; it fails only if the file
// cannot be read.
absl::Status ReadJsonRecords(const std::string& path, InputForm form, JsonSink& sink);

}  // namespace perigee
