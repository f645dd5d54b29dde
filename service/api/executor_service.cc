#include <array>
#include <mutex>

#include "base/text.h"
#include "perigee/v1/executor.pb.h"
#include "registry/udf.h"
#include "runtime/jmespath/transform.h"
#include "service/api/request_batch.h"
#include "service/api/services.h"
#include "service/engine/pushdown/plan.h"
#include "service/wire/arguments.h"

namespace perigee {
namespace {

std::string_view LevelName(LogLevel level) {
  static constexpr std::array<std::string_view, 4> kNames = {"warn", "info", "debug", "trace"};
  return kNames.at(static_cast<size_t>(level) - 1);
}

class ApplyBatch final : public ResultBatch<v1::ApplyResult> {
 public:
  ApplyBatch(Call& call, Target batch_target, Mode batch_mode, Udf udf,
             const v1::ApplyOptions& options)
      : ResultBatch(call, std::move(batch_target), batch_mode),
        udf_(std::move(udf)),
        options_(options) {
    concurrency_key = udf_.concurrency_key();
  }

  absl::Status CompileFilter(const Snapshot& snapshot) {
    Linker linker(snapshot);
    absl::StatusOr<jmespath::Predicate> filter =
        jmespath::Predicate::Compile(options_.filter(), &linker);
    if (!filter.ok()) return WithContext(filter.status(), "filter");
    RETURN_IF_ERROR(RefuseExternalCalls("it is in the filter of an Apply", &*filter, nullptr));
    filter_ = *std::move(filter);
    udf_.AddTo(linker);
    concurrency_key = linker.ConcurrencyKey();
    return absl::OkStatus();
  }

  void Run(Pass& pass) override {
    UdfRunner runner(udf_, pass);
    if (const absl::Status status = runner.Prepare(); !status.ok()) {
      // No record can have run, so it is the request that is wrong.
      if (Is(status, kFunctionNotFound)) std::call_once(refused_, [&] { refusal_ = status; });
      return pass.FailRest(status);
    }
    ArgumentViews args;
    SplitArguments(shared_args.view(), args);
    ValueWriter own_args;
    std::optional<jmespath::Evaluator> evaluator;
    if (filter_) evaluator.emplace();
    while (pass.Next()) {
      if (filter_ && !PassesFilter(pass, *evaluator)) {
        RememberResult(pass);
        continue;
      }
      absl::Status status = CheckReplyRoom();
      if (status.ok() && each_args != nullptr) {
        status = ReadArgumentList(each_args->Get(static_cast<int>(pass.index())), own_args, args);
      }
      if (status.ok()) {
        ApplyOne(pass, runner, args);
        RememberResult(pass);
      } else {
        Fail(pass.index(), status);
      }
    }
  }

  void Finish() override { refusal_.ok() ? ResultBatch::Finish() : call_.Finish(refusal_); }

  ValueWriter shared_args;
  const google::protobuf::RepeatedPtrField<v1::Value>* each_args = nullptr;

 private:
  // If not, the item has its result.
  bool PassesFilter(Pass& pass, jmespath::Evaluator& evaluator) {
    const absl::StatusOr<bool> matches = filter_->Matches(
        {target.name, pass.key(), pass.record(), pass.now()}, evaluator, pass.watch());
    if (!matches.ok()) {
      Fail(pass.index(), WithContext(matches.status(), "filter"));
    } else if (!*matches) {
      Fresh(pass.index()).set_filtered(true);
    }
    return matches.value_or(false);
  }

  void ApplyOne(Pass& pass, UdfRunner& runner, std::span<const ValueView> args) {
    if (const absl::Status status = runner.Apply(args, options_.ttl()); status.ok()) {
      Describe(pass, runner, Fresh(pass.index()));
    } else {
      Fail(pass.index(), options_.log() && is_single() ? WithLog(status, runner.log()) : status);
    }
    if (options_.log()) WriteLog(runner.log(), result(pass.index()));
  }

  void Describe(const Pass& pass, const UdfRunner& runner, v1::ApplyResult& out) {
    const v1::Format format = options_.format();
    if (!runner.result().is_nil() || format > v1::FORMAT_TYPED) {
      WriteValue(runner.result(), format, *out.mutable_result());
      CountReply(runner.result().encoded().size());
    }
    const Record& after = pass.record();
    out.set_write(ToWire(runner.write_kind()));
    if (!after) return;
    out.set_generation(after.generation());
    out.set_ttl(TtlOf(after, pass.now()));
    if (runner.wrote() && mode != Mode::kCommit) {
      WriteBins(after.bins(), format, *out.mutable_record());
      CountReply(after.stored().size());
    }
  }

  void WriteLog(std::span<const LogLine> log, v1::ApplyResult& out) {
    for (const auto& [level, text] : log) {
      v1::LogLine& line = *out.add_log();
      line.mutable_level()->assign(LevelName(level));
      line.set_text(Printable(text, text.size()));
      CountReply(sizeof line + text.size());
    }
  }

  static absl::Status WithLog(const absl::Status& status, std::span<const LogLine> log) {
    std::string lines;
    for (const auto& [level, text] : log) lines += fmt::format("{}: {}\n", LevelName(level), text);
    return lines.empty() ? status : WithFact(status, "log", lines);
  }

  const Udf udf_;
  const v1::ApplyOptions& options_;
  std::optional<jmespath::Predicate> filter_;
  std::once_flag refused_;
  absl::Status refusal_;
};

template <typename Request>
absl::StatusOr<ApplyBatch*> NewApplyBatch(Backend& backend, Call& call, const Request& request,
                                          bool given, Udf udf) {
  ASSIGN_OR_RETURN(Target target,
                   FindTarget(backend.namespaces, request.namespace_(), request.set(), given));
  const Batch::Mode mode = given                         ? Batch::Mode::kGiven
                           : request.options().dry_run() ? Batch::Mode::kReadOnly
                                                         : Batch::Mode::kCommit;
  auto& batch =
      call.New<ApplyBatch>(call, std::move(target), mode, std::move(udf), request.options());
  RETURN_IF_ERROR(ReadArguments(request.args(), request.args_json(), batch.shared_args));
  if (!request.options().filter().empty()) {
    RETURN_IF_ERROR(batch.CompileFilter(*backend.registry.snapshot()));
  }
  return &batch;
}

absl::Status StartApply(Backend& backend, Call& call, const v1::ApplyRequest& request,
                        v1::ApplyResult& response, Udf udf) {
  const bool given = request.has_record();
  ASSIGN_OR_RETURN(ApplyBatch* const batch,
                   NewApplyBatch(backend, call, request, given, std::move(udf)));
  batch->ReplyTo(response);
  given ? batch->AddRecords(request.record()) : batch->AddKeys(request.key());
  batch->Execute(backend.engine, request.options().idempotency_key(), request);
  return absl::OkStatus();
}

absl::Status StartApply(Backend& backend, Call& call, const v1::BatchApplyRequest& request,
                        v1::BatchApplyResponse& response, Udf udf) {
  const bool given = !request.records().empty();
  if (given && !request.keys().empty()) {
    return Error(kInvalidRequest, "a batch takes keys or records, not both");
  }
  const int count = given ? request.records_size() : request.keys_size();
  RETURN_IF_ERROR(CheckBatchSize(static_cast<size_t>(count)));
  response.set_version(udf.version());
  ASSIGN_OR_RETURN(ApplyBatch* const batch,
                   NewApplyBatch(backend, call, request, given || count == 0, std::move(udf)));
  if (!request.each_args().empty()) {
    if (request.each_args_size() != count || !batch->shared_args.view().as_list().empty()) {
      return Error(kInvalidRequest,
                   "each_args takes the place of args, with a list for each record");
    }
    batch->each_args = &request.each_args();
  }
  batch->ReplyTo(*response.mutable_results(), static_cast<size_t>(count));
  given ? batch->AddRecords(request.records()) : batch->AddKeys(request.keys());
  batch->Execute(backend.engine, request.options().idempotency_key(), request);
  return absl::OkStatus();
}

template <typename Request, typename Response>
absl::Status HandleApply(Backend& backend, Call& call, const Request& request, Response& response) {
  const uint32_t version = request.options().version();
  ASSIGN_OR_RETURN(Udf udf, FindUdf(*backend.registry.snapshot(), request.function(), version));
  if (udf.pinned()) return StartApply(backend, call, request, response, std::move(udf));

  call.Block([&, version] {
    absl::StatusOr<Udf> fetched = FetchUdf(backend.registry, request.function(), version);
    const absl::Status status =
        fetched.ok() ? StartApply(backend, call, request, response, *std::move(fetched))
                     : fetched.status();
    if (!status.ok()) call.Finish(status);
  });
  return absl::OkStatus();
}

}  // namespace

void AddExecutorService(Backend& backend, Router& router) {
  const auto batch_apply = HandleApply<v1::BatchApplyRequest, v1::BatchApplyResponse>;
  router.Add("Executor.Apply", backend, HandleApply<v1::ApplyRequest, v1::ApplyResult>);
  router.Add("Executor.BatchApply", backend, batch_apply);
  router.Add("Executor.StreamApply", backend, batch_apply);
}

}  // namespace perigee
