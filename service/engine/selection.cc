#include "service/engine/selection.h"

#include "base/text.h"
#include "record/json.h"
#include "service/engine/pushdown/plan.h"
#include "service/engine/pushdown/sql_mount.h"
#include "store/blocking.h"
#include "store/sql/source.h"

namespace perigee {
namespace {

absl::Status InFilter(const absl::Status& status) {
  return WithFact(WithContext(status, "filter"), "part", "filter");
}

}  // namespace

absl::StatusOr<Selection> Selection::Compile(Target target, const SelectionSpec& spec,
                                             const Linker& linker) {
  Selection selection(std::move(target));
  if (!spec.filter.empty()) {
    absl::StatusOr<jmespath::Predicate> filter = jmespath::Predicate::Compile(spec.filter, &linker);
    if (!filter.ok()) return InFilter(filter.status());
    selection.filter_ = *std::move(filter);
  }
  if (spec.transform) {
    ASSIGN_OR_RETURN(selection.transform_, jmespath::Transform::Compile(*spec.transform, &linker));
  }
  ASSIGN_OR_RETURN(
      selection.pushdown_,
      PlanPushdown(selection.target_, selection.filter_ ? &*selection.filter_ : nullptr,
                   selection.transform_ ? &*selection.transform_ : nullptr));
  return selection;
}

absl::StatusOr<std::vector<Split>> Selection::ListSplits() const {
  if (filter_ || computes()) RETURN_IF_ERROR(Explain().status());
  return BlockingStore(*target_.space.store).ListSplits(target_.name);
}

absl::StatusOr<ScanPage> Selection::Scan(const Split& split, const std::string& cursor,
                                         size_t limit, sql::Computed& computed) const {
  if (const SqlMount* mount = target_.space.sql) {
    return mount->source->ScanWith(target_.name, split, cursor, limit, pushdown_, computed);
  }
  return BlockingStore(*target_.space.store).Scan(target_.name, split, cursor, limit);
}

absl::StatusOr<std::vector<Record>> Selection::Read(std::span<const ValueView> keys,
                                                    sql::Computed& computed) const {
  if (const SqlMount* mount = target_.space.sql) {
    return mount->source->ReadWith(target_.name, keys, pushdown_, computed);
  }
  return BlockingStore(*target_.space.store).Read(target_.name, keys);
}

absl::StatusOr<sql::Statement> Selection::Explain() const {
  if (target_.space.sql == nullptr) return sql::Statement();
  return target_.space.sql->source->Prepare(target_.name, pushdown_);
}

absl::Status Selector::AddComputed(jmespath::RecordInput& input) const {
  ASSIGN_OR_RETURN(input.computed, ComputedFor(selection_.pushdown_, computed_, input.key));
  return absl::OkStatus();
}

jmespath::RecordInput Selector::InputOf(const Record& record) const {
  return {selection_.target_.name, record.key(), record, pass_.now()};
}

absl::StatusOr<bool> Selector::RunFilter(const Record& record) {
  jmespath::RecordInput input = InputOf(record);
  if (selection_.computes()) RETURN_IF_ERROR(AddComputed(input));
  absl::StatusOr<bool> matches = selection_.filter_->Matches(input, evaluator_, pass_.watch());
  if (!matches.ok()) return InFilter(matches.status());
  return matches;
}

absl::StatusOr<jmespath::Transform::Rows> Selector::RowsOf(const Record& record) {
  jmespath::RecordInput input = InputOf(record);
  if (selection_.computes()) RETURN_IF_ERROR(AddComputed(input));
  return selection_.transform_->Run(input, evaluator_, pass_.watch());
}

absl::Status AtKey(const absl::Status& status, ValueView key) {
  constexpr size_t kMaxShownBytes = 200;
  const std::string text = ToJson(key);
  return WithFact(WithContext(status, "record " + Printable(text, kMaxShownBytes)), "key", text);
}

}  // namespace perigee
