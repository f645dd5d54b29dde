// What a job does to a record.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "perigee/v1/jobs.pb.h"
#include "registry/udf.h"
#include "service/engine/operations.h"
#include "service/engine/selection.h"
#include "service/wire/arguments.h"

namespace perigee {

// Refuses a request whose fields do not go together.
absl::Status CheckJobRequest(const v1::StartJobRequest& request);

// A job's request, compiled for each of its sets. Immutable and thread-safe.
struct Work {
  // The function runs in the version that is live in `snapshot`. `linker`, which is that
  // snapshot's, learns what is used.
  static absl::StatusOr<Work> Compile(const v1::StartJobRequest& request, const Namespace& space,
                                      std::span<const std::string> sets, const Snapshot& snapshot,
                                      Linker& linker);

  std::vector<Selection> selections;
  std::optional<Udf> udf;
  Arguments args;
  std::optional<Target> destination;  // If the writes go to another set.
  bool replace = false;
  int64_t ttl = kTtlKeep;
  bool dry_run = false;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  std::string concurrency_key;
};

// Does the work in one pass, whose items are the records that may be written.
class WorkRunner {
 public:
  enum class Outcome : uint8_t { kFiltered, kUnchanged, kWritten };

  WorkRunner(const Work& work, const Selection& selection, Pass& pass,
             const sql::Computed& computed);

  // `source` is what was scanned: the present item's own record, unless the work has a destination.
  absl::StatusOr<Outcome> Run(const Record& source);

 private:
  absl::StatusOr<Outcome> WriteRow(const Record& source, ValueView row);

  const Work& work_;
  Pass& pass_;
  Selector selector_;
  std::optional<UdfRunner> udf_;
  ValueWriter bins_;
};

}  // namespace perigee
