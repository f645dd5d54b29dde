// Executor.Transform and Executor.StreamTransform
#include <absl/hash/hash.h>

#include "registry/linker.h"
#include "service/api/request_batch.h"
#include "service/api/services.h"
#include "service/engine/pushdown/plan.h"
#include "service/engine/pushdown/sql_mount.h"
#include "service/engine/read_plan.h"
#include "service/wire/transform_spec.h"
#include "store/sql/source.h"

namespace perigee {
namespace {

class TransformBatch final : public ResultBatch<v1::TransformResult> {
 public:
  TransformBatch(Call& call, Target batch_target, const v1::TransformRequest& request,
                 jmespath::Transform transform, sql::Pushdown pushdown)
      : ResultBatch(
            call, std::move(batch_target),
            request.keys().empty() || !pushdown.calls.empty() ? Mode::kGiven : Mode::kReadOnly),
        request_(request),
        transform_(std::move(transform)),
        pushdown_(std::move(pushdown)) {}

  // Where there are external calls, the source reads the records and makes the calls in one go.
  absl::Status ReadFromSource() {
    sql::Source& source = *target.space.sql->source;
    RETURN_IF_ERROR(source.Prepare(target.name, pushdown_).status());
    std::vector<ValueView> keys(items.size());
    std::ranges::transform(items, keys.begin(), &Item::key);
    const auto read = [&](std::span<const ValueView> slice) {
      sql::Computed computed;
      auto rows = source.ReadWith(target.name, slice, pushdown_, computed);
      for (auto& [key, values] : computed) computed_.insert_or_assign(key, std::move(values));
      return rows;
    };
    ASSIGN_OR_RETURN(records, ReadWithinLimit(keys, read));
    for (; items.size() > records.size(); items.pop_back()) {
      Fail(items.back().index, BatchReadLimitError());
    }
    return absl::OkStatus();
  }

  void Run(Pass& pass) override {
    jmespath::Evaluator evaluator;
    ValueWriter input;
    while (pass.Next()) {
      const absl::StatusOr<jmespath::Transform::Rows> rows = RowsOf(pass, evaluator, input);
      if (!rows.ok()) {
        Fail(pass.index(), rows.status());
        continue;
      }
      v1::TransformResult& out = Fresh(pass.index());
      out.set_filtered(rows->empty());
      for (const ValueView row : *rows) {
        WriteValue(row, request_.format(), *out.add_rows());
        CountReply(sizeof(v1::Value) + row.encoded().size());
      }
    }
  }

 private:
  absl::StatusOr<jmespath::Transform::Rows> RowsOf(Pass& pass, jmespath::Evaluator& evaluator,
                                                   ValueWriter& input) {
    RETURN_IF_ERROR(CheckReplyRoom());
    if (!request_.values().empty()) {
      input.Clear();
      RETURN_IF_ERROR(ReadValue(request_.values(static_cast<int>(pass.index())), input));
      return transform_.Run(input.view(), evaluator, pass.watch());
    }
    if (!request_.keys().empty() && !pass.record()) return RecordNotFound();
    jmespath::RecordInput record{target.name, pass.key(), pass.record(), pass.now()};
    ASSIGN_OR_RETURN(record.computed, ComputedFor(pushdown_, computed_, pass.key()));
    return transform_.Run(record, evaluator, pass.watch());
  }

  const v1::TransformRequest& request_;
  const jmespath::Transform transform_;
  const sql::Pushdown pushdown_;
  sql::Computed computed_;
};

// A transform that calls no user's function can still run away, so it has a key of its own.
std::string ConcurrencyKeyOf(const jmespath::TransformSpec& spec, const Linker& linker) {
  if (std::string key = linker.ConcurrencyKey(); !key.empty()) return key;
  size_t hash = absl::HashOf(spec.expression, spec.filter, spec.explode);
  for (const auto& column : spec.columns) hash = absl::HashOf(hash, column.expression);
  return fmt::format("#{:x}", hash);
}

absl::Status HandleTransform(Backend& backend, Call& call, const v1::TransformRequest& request,
                             v1::TransformResponse& response) {
  const int count = std::max({request.keys_size(), request.records_size(), request.values_size()});
  if (count != request.keys_size() + request.records_size() + request.values_size()) {
    return Error(kInvalidRequest, "a request takes only one of keys, records and values");
  }
  RETURN_IF_ERROR(CheckBatchSize(static_cast<size_t>(count)));
  ASSIGN_OR_RETURN(Target target, FindTarget(backend.namespaces, request.namespace_(),
                                             request.set(), /*given=*/request.keys().empty()));
  const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
  const Linker linker(*snapshot);
  const jmespath::TransformSpec spec = FromWire(request.transform(), request.values().empty());
  ASSIGN_OR_RETURN(jmespath::Transform transform, jmespath::Transform::Compile(spec, &linker));
  sql::Pushdown pushdown;
  if (request.keys().empty()) {
    RETURN_IF_ERROR(RefuseExternalCalls("the input comes with the request", nullptr, &transform));
  } else {
    ASSIGN_OR_RETURN(pushdown, PlanPushdown(target, nullptr, &transform));
  }
  const bool pushes = !pushdown.calls.empty();

  auto& batch = call.New<TransformBatch>(call, std::move(target), request, std::move(transform),
                                         std::move(pushdown));
  batch.concurrency_key = ConcurrencyKeyOf(spec, linker);
  batch.ReplyTo(*response.mutable_results(), static_cast<size_t>(count));
  if (!request.keys().empty()) {
    batch.AddKeys(request.keys());
  } else if (!request.records().empty()) {
    batch.AddRecords(request.records());
  } else {
    batch.AddWithoutRecords(static_cast<size_t>(count));
  }
  if (!pushes) {
    backend.engine.Execute(batch);
    return absl::OkStatus();
  }
  call.Block([&] {
    const absl::Status status = batch.ReadFromSource();
    status.ok() ? backend.engine.Execute(batch) : call.Finish(status);
  });
  return absl::OkStatus();
}

}  // namespace

void AddTransformService(Backend& backend, Router& router) {
  router.Add("Executor.Transform", backend, HandleTransform);
  router.Add("Executor.StreamTransform", backend, HandleTransform);
}

}  // namespace perigee
