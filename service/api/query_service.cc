#include <algorithm>
#include <optional>

#include "perigee/v1/query.pb.h"
#include "record/bins.h"
#include "registry/udf.h"
#include "service/api/reply_stream.h"
#include "service/api/services.h"
#include "service/engine/blocking_engine.h"
#include "service/engine/operations.h"
#include "service/engine/read_plan.h"
#include "service/engine/set_reader.h"
#include "service/wire/arguments.h"
#include "service/wire/transform_spec.h"
#include "store/sql/connection.h"

namespace perigee {
namespace {

constexpr Reason kFilterWrites{absl::StatusCode::kFailedPrecondition, "FILTER_WRITES"};

class QueryStream final : public ReplyStream<v1::QueryResponse> {
 public:
  QueryStream(Backend& backend, Call& call, const v1::QueryRequest& request)
      : ReplyStream(call),
        backend_(backend),
        request_(request),
        engine_{backend.engine, call.cancellation()},
        bin_names_(request.bins().begin(), request.bins().end()),
        wanted_(request.limit() == 0 ? UINT64_MAX : request.limit()),
        page_records_(std::clamp<uint64_t>(wanted_, kLeastPageRecords, kMostPageRecords)) {}

 private:
  static constexpr size_t kLeastPageRecords = 16;
  static constexpr size_t kMostPageRecords = 1024;

  absl::Status Open() override {
    ASSIGN_OR_RETURN(Target target,
                     backend_.namespaces.Find(request_.namespace_(), request_.set()));
    const std::shared_ptr<const Snapshot> snapshot = backend_.registry.snapshot();
    Linker linker(*snapshot);
    SelectionSpec spec{.filter = request_.filter()};
    if (request_.has_transform()) {
      if (!bin_names_.empty()) {
        return Error(kInvalidRequest, "a query takes bins or a transform, not both");
      }
      spec.transform = FromWire(request_.transform(), /*on_records=*/true);
    }
    ASSIGN_OR_RETURN(selection_, Selection::Compile(std::move(target), spec, linker));

    ASSIGN_OR_RETURN(args_, Arguments::Read(request_.args(), request_.args_json()));
    if (!request_.filter_function().empty()) {
      ASSIGN_OR_RETURN(udf_, FindUdf(*snapshot, request_.filter_function(), 0));
      udf_->AddTo(linker);
    } else if (!args_.views().empty()) {
      return Error(kInvalidRequest, "a query takes arguments only for a filter_function");
    }
    engine_.concurrency_key = linker.ConcurrencyKey();
    if (udf_) RETURN_IF_ERROR(engine_.CheckCallable(*udf_));
    if (request_.explain()) return absl::OkStatus();
    ASSIGN_OR_RETURN(reader_, SetReader::Open(*selection_, request_.resume_token()));
    return absl::OkStatus();
  }

  bool ended() const override { return wanted_ == 0 || (reader_ && reader_->done()); }

  size_t held_bytes() const override { return reader_ ? HeldBytes(reader_->unread()) : 0; }

  absl::Status Extend(v1::QueryResponse& reply) override {
    if (request_.explain()) return Explain(reply);
    ASSIGN_OR_RETURN(std::vector<Record> records, reader_->Next(page_records_));
    const size_t bytes_before = reply_bytes_;
    absl::Status status;
    RETURN_IF_ERROR(engine_.Visit(selection_->target(), std::move(records),
                                  [&](Pass& pass) { status = RunPage(pass, reply); }));
    // What is left of a page goes into the token, so a page should fit into a reply.
    if (full()) {
      page_records_ = std::max(page_records_ / 2, kLeastPageRecords);
    } else if (reply_bytes_ - bytes_before < kFullReplyBytes / 4) {
      page_records_ = std::min(page_records_ + page_records_ / 4, kMostPageRecords);
    }
    return status;
  }

  void Seal(v1::QueryResponse& reply) override {
    if (reader_) reply.set_resume_token(reader_->Token());
  }

  absl::Status Explain(v1::QueryResponse& reply) {
    ASSIGN_OR_RETURN(const sql::Statement statement, selection_->Explain());
    reply.set_sql(statement.text);
    for (const Value& parameter : statement.parameters) {
      WriteValue(parameter, request_.format(), *reply.add_sql_parameters());
    }
    wanted_ = 0;
    return absl::OkStatus();
  }

  absl::Status RunPage(Pass& pass, v1::QueryResponse& reply) {
    Selector selector(*selection_, pass, reader_->computed());
    std::optional<UdfRunner> runner;
    if (udf_) runner.emplace(*udf_, pass);
    std::vector<Record> unread;
    while (pass.Next()) {
      const Record& record = pass.original();
      if (full() && wanted_ > 0) {
        unread.push_back(record);
        continue;
      }
      absl::StatusOr<bool> chosen = selector.Matches(record);
      if (runner && chosen.value_or(false)) chosen = AskFunction(*runner);
      if (!chosen.value_or(true)) continue;
      if (wanted_ == 0) {
        unread.push_back(record);
        continue;
      }
      const absl::Status status = chosen.ok() ? AddResult(pass, selector, reply) : chosen.status();
      if (!status.ok()) return AtKey(status, pass.key());
    }
    reader_->PutBack(std::move(unread));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> AskFunction(UdfRunner& runner) const {
    RETURN_IF_ERROR(runner.Apply(args_.views(), kTtlKeep));
    if (runner.wrote()) {
      return Error(kFilterWrites, "a filter_function cannot write: start a job for that");
    }
    return !runner.result().is_nil() && runner.result() != ValueView::Bool(false);
  }

  absl::Status AddResult(const Pass& pass, Selector& selector, v1::QueryResponse& reply) {
    const Record& record = pass.original();
    v1::QueryResult* result = nullptr;
    if (selection_->has_transform()) {
      ASSIGN_OR_RETURN(const jmespath::Transform::Rows rows, selector.RowsOf(record));
      if (rows.empty()) return absl::OkStatus();
      result = reply.add_results();
      for (const ValueView row : rows) WriteValue(row, request_.format(), *result->add_rows());
    } else {
      result = reply.add_results();
      WriteBins(bin_names_.empty() ? record.bins() : SelectBins(record.bins(), bin_names_, bins_),
                request_.format(), *result->mutable_record());
    }
    WriteMetadata(record, pass.now(), *result->mutable_record());
    reply_bytes_ += result->ByteSizeLong();
    --wanted_;
    return absl::OkStatus();
  }

  Backend& backend_;
  const v1::QueryRequest& request_;
  BlockingEngine engine_;
  const std::vector<std::string> bin_names_;
  std::optional<Selection> selection_;
  std::optional<Udf> udf_;
  Arguments args_;
  std::optional<SetReader> reader_;

  uint64_t wanted_;
  size_t page_records_;
  ValueWriter bins_;
};

absl::Status StartQuery(Backend& backend, Call& call, const v1::QueryRequest& request,
                        v1::QueryResponse& /*response*/) {
  call.New<QueryStream>(backend, call, request).Start();
  return absl::OkStatus();
}

}  // namespace

void AddQueryService(Backend& backend, Router& router) {
  router.Add("Executor.Query", backend, StartQuery);
}

}  // namespace perigee
