// Executor.Invoke
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "registry/linker.h"
#include "service/api/request_batch.h"
#include "service/api/services.h"
#include "service/engine/pushdown/external_calls.h"
#include "service/wire/arguments.h"

namespace perigee {
namespace {

class InvokeBatch final : public ResultBatch<v1::InvokeResult> {
 public:
  InvokeBatch(Call& call, const v1::InvokeRequest& request,
              std::shared_ptr<const jmespath::Function> function)
      : ResultBatch(call, Target(), Mode::kGiven),
        request_(request),
        function_(std::move(function)) {}

  // Returns their number.
  absl::StatusOr<size_t> ReadRows() {
    if (request_.rows_json().empty()) return static_cast<size_t>(request_.rows_size());
    if (!request_.rows().empty()) {
      return Error(kInvalidRequest, "a request takes rows or rows_json, not both");
    }
    RETURN_IF_ERROR(WithContext(ReadJson(request_.rows_json(), json_), "rows_json"));
    if (!json_.view().is(Type::kList)) {
      return Error(kInvalidValue,
                   "rows_json is an array, with an array of arguments for each call");
    }
    return json_rows_.emplace(json_.view()).size();
  }

  void Run(Pass& pass) override {
    const std::unique_ptr<jmespath::Callable> callable = function_->NewCallable();
    ValueWriter typed_row;
    ArgumentViews args;
    while (pass.Next()) {
      absl::Status status = CheckReplyRoom();
      if (status.ok()) status = ReadRow(pass.index(), typed_row, args);
      if (status.ok()) status = InvokeOne(*callable, args, pass);
      if (!status.ok()) Fail(pass.index(), status);
    }
  }

  // In place of Run and Finish, on a thread that may wait.
  absl::Status RunInSource(sql::Source& source, const Overloads& function, size_t count) {
    RETURN_IF_ERROR(cancellation.status());
    std::vector<absl::StatusOr<std::vector<Value>>> rows(count);
    ValueWriter typed_row;
    ArgumentViews args;
    for (size_t i = 0; i < count; ++i) {
      const absl::Status status = ReadRow(i, typed_row, args);
      if (status.ok()) rows[i] = std::vector<Value>(args.begin(), args.end());
      if (!status.ok()) rows[i] = status;
    }
    ASSIGN_OR_RETURN(const auto values, InvokeExternal(source, function, rows));
    for (size_t i = 0; i < count; ++i) {
      const absl::Status status = values[i].ok() ? CheckReplyRoom() : values[i].status();
      status.ok() ? Reply(i, *values[i]) : Fail(i, status);
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadRow(size_t index, ValueWriter& typed_row, ArgumentViews& args) const {
    if (!json_rows_)
      return ReadArgumentList(request_.rows(static_cast<int>(index)), typed_row, args);
    RETURN_IF_ERROR(CheckArguments((*json_rows_)[index]));
    SplitArguments((*json_rows_)[index], args);
    return absl::OkStatus();
  }

  absl::Status InvokeOne(jmespath::Callable& callable, std::span<const ValueView> args,
                         Pass& pass) {
    if (bare_) {  // A namespaced function checks its own, against each overload.
      RETURN_IF_ERROR(function_->signature().CheckCount(request_.function(), args.size()));
      RETURN_IF_ERROR(function_->signature().CheckTypes(request_.function(), args));
    }
    ASSIGN_OR_RETURN(const ValueView value, callable.Call(args, pass.watch()));
    Reply(pass.index(), value);
    return absl::OkStatus();
  }

  void Reply(size_t index, ValueView value) {
    if (value.is_nil() && request_.format() <= v1::FORMAT_TYPED) return;
    WriteValue(value, request_.format(), *result(index).mutable_result());
    CountReply(value.encoded().size());
  }

  const v1::InvokeRequest& request_;
  const std::shared_ptr<const jmespath::Function> function_;
  const bool bare_ = request_.function().find('.') == std::string::npos;
  ValueWriter json_;
  std::optional<ListView> json_rows_;
};

absl::Status HandleInvoke(Backend& backend, Call& call, const v1::InvokeRequest& request,
                          v1::InvokeResponse& response) {
  const std::shared_ptr<const Snapshot> snapshot = backend.registry.snapshot();
  const Linker linker(*snapshot);
  ASSIGN_OR_RETURN(auto function, linker.FindScalar(request.function()));
  const Overloads* const external = AsExternal(*function);
  auto& batch = call.New<InvokeBatch>(call, request, std::move(function));
  batch.concurrency_key = linker.ConcurrencyKey();
  if (batch.concurrency_key.empty()) batch.concurrency_key = request.function() + "()";
  ASSIGN_OR_RETURN(const size_t count, batch.ReadRows());
  RETURN_IF_ERROR(CheckBatchSize(count));
  batch.ReplyTo(*response.mutable_results(), count);
  if (external != nullptr) {
    ASSIGN_OR_RETURN(const SqlMount* const mount, SourceToInvoke(backend.namespaces, *external));
    // The request does not name the source, but the function can read and change all that is there.
    v1::Set reached;
    reached.set_namespace_(mount->name);
    RETURN_IF_ERROR(call.CheckScope(reached));
    call.Block([&, mount, external, count] {
      call.Finish(batch.RunInSource(*mount->source, *external, count));
    });
    return absl::OkStatus();
  }
  batch.AddWithoutRecords(count);
  backend.engine.Execute(batch);
  return absl::OkStatus();
}

}  // namespace

void AddInvokeService(Backend& backend, Router& router) {
  router.Add("Executor.Invoke", backend, HandleInvoke);
}

}  // namespace perigee
