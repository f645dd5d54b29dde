// The records of a set that a query, an aggregation or a job works on, and what it sees of them.
// They all compile their expressions and reach the store through here.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "registry/linker.h"
#include "runtime/jmespath/transform.h"
#include "service/engine/batch.h"
#include "store/sql/pushdown.h"

namespace perigee {

namespace sql {
struct Statement;
}

struct SelectionSpec {
  std::string filter;  // Empty chooses every record.
  std::optional<jmespath::TransformSpec> transform;
};

// Immutable and thread-safe.
class Selection {
 public:
  static absl::StatusOr<Selection> Compile(Target target, const SelectionSpec& spec,
                                           const Linker& linker);

  const Target& target() const { return target_; }
  bool has_transform() const { return transform_.has_value(); }
  // Whether records are read together with the results of external calls.
  bool computes() const { return !pushdown_.calls.empty(); }

  // As the store's, and they wait for it. The records have yet to pass a Selector, which needs what
  // they put in `computed`. A SQL source may leave out of a scan what the filter would drop, and
  // ListSplits fails if it cannot do its part.
  absl::StatusOr<std::vector<Split>> ListSplits() const;
  absl::StatusOr<ScanPage> Scan(const Split& split, const std::string& cursor, size_t limit,
                                sql::Computed& computed) const;
  absl::StatusOr<std::vector<Record>> Read(std::span<const ValueView> keys,
                                           sql::Computed& computed) const;
  // What a SQL source is sent. For any other store it has no text.
  absl::StatusOr<sql::Statement> Explain() const;

 private:
  friend class Selector;

  explicit Selection(Target target) : target_(std::move(target)) {}

  Target target_;
  std::optional<jmespath::Predicate> filter_;
  std::optional<jmespath::Transform> transform_;
  sql::Pushdown pushdown_;
};

// A selection at work in one pass, within the time of the pass's present item.
class Selector {
 public:
  Selector(const Selection& selection, Pass& pass, const sql::Computed& computed)
      : selection_(selection), pass_(pass), computed_(computed) {}

  absl::StatusOr<bool> Matches(const Record& record) {
    if (!selection_.filter_) return true;
    return RunFilter(record);
  }
  // Requires a transform. None if its own filter drops the record. They last until the next call.
  absl::StatusOr<jmespath::Transform::Rows> RowsOf(const Record& record);

 private:
  absl::StatusOr<bool> RunFilter(const Record& record);
  jmespath::RecordInput InputOf(const Record& record) const;
  absl::Status AddComputed(jmespath::RecordInput& input) const;

  const Selection& selection_;
  Pass& pass_;
  const sql::Computed& computed_;
  jmespath::Evaluator evaluator_;
};

// `status` as the failure of a whole query, naming the record that caused it.
absl::Status AtKey(const absl::Status& status, ValueView key);

}  // namespace perigee
