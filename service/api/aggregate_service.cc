#include <optional>

#include "perigee/v1/query.pb.h"
#include "registry/udf.h"
#include "service/api/reply_stream.h"
#include "service/api/services.h"
#include "service/engine/aggregation.h"
#include "service/engine/read_plan.h"
#include "service/wire/arguments.h"

namespace perigee {
namespace {

class AggregateStream final : public ReplyStream<v1::AggregateResponse> {
 public:
  AggregateStream(Backend& backend, Call& call, const v1::AggregateRequest& request)
      : ReplyStream(call),
        backend_(backend),
        request_(request),
        engine_{backend.engine, call.cancellation()} {}

 private:
  absl::Status Open() override {
    ASSIGN_OR_RETURN(Target target,
                     backend_.namespaces.Find(request_.namespace_(), request_.set()));
    ASSIGN_OR_RETURN(udf_, FetchUdf(backend_.registry, request_.function(), request_.version()));
    ASSIGN_OR_RETURN(args_, Arguments::Read(request_.args(), request_.args_json()));
    const std::shared_ptr<const Snapshot> snapshot = backend_.registry.snapshot();
    Linker linker(*snapshot);
    ASSIGN_OR_RETURN(selection_,
                     Selection::Compile(std::move(target), {request_.filter()}, linker));
    udf_.AddTo(linker);
    engine_.concurrency_key = linker.ConcurrencyKey();
    return aggregation_.emplace(*selection_, udf_, args_.views(), engine_).Begin();
  }

  bool ended() const override { return aggregation_->done(); }

  // Only a page, since it may work for long and its replies are usually small.
  size_t working_bytes() const override { return Store::kMaxPageBytes + kMaxRecordBytes; }
  size_t held_bytes() const override { return HeldBytes(aggregation_->unread()); }

  absl::Status Extend(v1::AggregateResponse& reply) override {
    return aggregation_->Advance([&](ValueView item) {
      v1::Value& value = *reply.add_values();
      WriteValue(item, request_.format(), value);
      reply_bytes_ += sizeof value + value.ByteSizeLong();
      return !full();
    });
  }

  Backend& backend_;
  const v1::AggregateRequest& request_;
  BlockingEngine engine_;
  Udf udf_;
  Arguments args_;
  std::optional<Selection> selection_;
  std::optional<Aggregation> aggregation_;
};

absl::Status StartAggregate(Backend& backend, Call& call, const v1::AggregateRequest& request,
                            v1::AggregateResponse& /*response*/) {
  call.New<AggregateStream>(backend, call, request).Start();
  return absl::OkStatus();
}

}  // namespace

void AddAggregateService(Backend& backend, Router& router) {
  router.Add("Executor.Aggregate", backend, StartAggregate);
}

}  // namespace perigee
