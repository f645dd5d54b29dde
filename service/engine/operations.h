// What Apply, Put and Delete do to the present record of a pass. After a failure nothing is
// written.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/function.h"
#include "service/engine/batch.h"

namespace perigee {

inline constexpr Reason kRecordNotFound{absl::StatusCode::kNotFound, "RECORD_NOT_FOUND"};
inline constexpr Reason kGenerationMismatch{absl::StatusCode::kAborted, "GENERATION_MISMATCH"};

enum class WriteKind : uint8_t { kNone, kCreated, kUpdated, kDeleted };

absl::Status RecordNotFound();

// Fails unless the record has this generation. An absent one has 0, and a negative number accepts
// any.
absl::Status CheckGeneration(const Pass& pass, int64_t expected);

// Lays `bins` over the record's, or with `replace` puts them in their place. A nil removes its bin,
// and a record without bins is deleted.
absl::StatusOr<WriteKind> PutRecord(Pass& pass, MapView bins, int64_t ttl, bool replace);

absl::StatusOr<WriteKind> DeleteRecord(Pass& pass);

// Applies a record UDF to the items of one pass.
class UdfRunner {
 public:
  UdfRunner(const UserFunction& function, Pass& pass)
      : runner_(function.NewRunner()), pass_(pass) {}

  // Loads the code, before the first item.
  absl::Status Prepare() { return runner_->Prepare(pass_.watch()); }

  // Calls the function on the present item and makes its write, with `ttl` unless it sets its own.
  absl::Status Apply(std::span<const ValueView> args, int64_t ttl);

  // Of the last Apply.
  ValueView result() const { return effect_.result; }
  bool wrote() const { return effect_.action != RecordEffect::Action::kNone; }
  WriteKind write_kind() const { return write_kind_; }
  std::span<const LogLine> log() const { return runner_->log(); }

 private:
  const std::unique_ptr<RecordRunner> runner_;
  Pass& pass_;
  RecordEffect effect_;
  WriteKind write_kind_ = WriteKind::kNone;
};

}  // namespace perigee
