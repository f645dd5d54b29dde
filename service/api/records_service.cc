#include "perigee/v1/records.pb.h"
#include "record/bins.h"
#include "service/api/request_batch.h"
#include "service/api/services.h"

namespace perigee {
namespace {

// Get, Put and Delete are functions like any other, only not in Lua.
class RecordsBatch : public ResultBatch<v1::RecordResult> {
 public:
  RecordsBatch(Call& call, Target batch_target, Mode batch_mode)
      : ResultBatch(call, std::move(batch_target), batch_mode) {}

  void Run(Pass& pass) final {
    ValueWriter scratch;
    while (pass.Next()) {
      absl::Status status;
      if (!if_generations.empty()) status = CheckGeneration(pass, if_generations[pass.index()]);
      if (status.ok()) status = RunOne(pass, scratch, Fresh(pass.index()));
      if (!status.ok()) Fail(pass.index(), status);
      RememberResult(pass);
    }
  }

  // Empty, or one for each item; negative accepts any.
  std::vector<int64_t> if_generations;

 protected:
  virtual absl::Status RunOne(Pass& pass, ValueWriter& scratch, v1::RecordResult& out) = 0;
};

class GetBatch final : public RecordsBatch {
 public:
  template <typename Request>
  GetBatch(Call& call, Target batch_target, const Request& request)
      : RecordsBatch(call, std::move(batch_target), Mode::kReadOnly),
        names_(request.bins().begin(), request.bins().end()),
        format_(request.format()) {
    std::ranges::sort(names_);
    names_.erase(std::unique(names_.begin(), names_.end()), names_.end());
  }

 private:
  absl::Status RunOne(Pass& pass, ValueWriter& scratch, v1::RecordResult& out) override {
    const Record& record = pass.record();
    if (!record) return RecordNotFound();
    RETURN_IF_ERROR(CheckReplyRoom());
    const MapView bins =
        names_.empty() ? record.bins() : SelectBins(record.bins(), names_, scratch);
    CountReply(bins.value().encoded().size());
    WriteBins(bins, format_, *out.mutable_record());
    WriteMetadata(record, pass.now(), *out.mutable_record());
    return absl::OkStatus();
  }

  std::vector<std::string> names_;
  v1::Format format_;
};

class PutBatch final : public RecordsBatch {
 public:
  PutBatch(Call& call, Target batch_target, OneOrMany<v1::Record> messages, bool replace)
      : RecordsBatch(call, std::move(batch_target), Mode::kCommit),
        messages_(messages),
        replace_(replace) {}

 private:
  absl::Status RunOne(Pass& pass, ValueWriter& scratch, v1::RecordResult& out) override {
    const v1::Record& message = messages_[pass.index()];
    scratch.Clear();
    RETURN_IF_ERROR(ReadBins(message, scratch));
    ASSIGN_OR_RETURN(const WriteKind kind,
                     PutRecord(pass, scratch.view().as_map(), message.ttl(), replace_));
    out.set_write(ToWire(kind));
    if (pass.record()) {
      out.mutable_record()->set_generation(pass.record().generation());
      out.mutable_record()->set_ttl(TtlOf(pass.record(), pass.now()));
    }
    return absl::OkStatus();
  }

  OneOrMany<v1::Record> messages_;
  bool replace_;
};

class DeleteBatch final : public RecordsBatch {
 public:
  DeleteBatch(Call& call, Target batch_target)
      : RecordsBatch(call, std::move(batch_target), Mode::kCommit) {}

 private:
  absl::Status RunOne(Pass& pass, ValueWriter& /*scratch*/, v1::RecordResult& out) override {
    ASSIGN_OR_RETURN(const WriteKind kind, DeleteRecord(pass));
    out.set_write(ToWire(kind));
    return absl::OkStatus();
  }
};

// Runs a `Kind` of batch on `messages`, which are keys or records, for a single or a batch request.
template <typename Kind, typename Request, typename Message, typename Response, typename... Args>
absl::Status RunRecords(Backend& backend, Call& call, const Request& request,
                        OneOrMany<Message> messages, Response& response, const Args&... args) {
  RETURN_IF_ERROR(CheckBatchSize(messages.size()));
  ASSIGN_OR_RETURN(Target target, backend.namespaces.Find(request.namespace_(), request.set()));
  Kind& batch = call.New<Kind>(call, std::move(target), args...);

  if constexpr (requires { request.if_generation(); }) {
    if (request.has_if_generation()) batch.if_generations = {request.if_generation()};
  } else if constexpr (requires { request.if_generations(); }) {
    batch.if_generations.assign(request.if_generations().begin(), request.if_generations().end());
    if (!batch.if_generations.empty() && batch.if_generations.size() != messages.size()) {
      return Error(kInvalidRequest, "if_generations has {} items for {} records",
                   batch.if_generations.size(), messages.size());
    }
  }
  if constexpr (std::is_same_v<Response, v1::RecordResult>) {
    batch.ReplyTo(response);
  } else {
    batch.ReplyTo(*response.mutable_results(), messages.size());
  }
  if constexpr (std::is_same_v<Message, v1::Key>) {
    batch.AddKeys(messages);
  } else {
    batch.AddKeysOf(messages);
  }
  if constexpr (requires { request.idempotency_key(); }) {
    batch.Execute(backend.engine, request.idempotency_key(), request);
  } else {
    backend.engine.Execute(batch);
  }
  return absl::OkStatus();
}

absl::Status HandleGet(Backend& backend, Call& call, const v1::GetRequest& request,
                       v1::RecordResult& response) {
  return RunRecords<GetBatch>(backend, call, request, OneOrMany(request.key()), response, request);
}

absl::Status HandleBatchGet(Backend& backend, Call& call, const v1::BatchGetRequest& request,
                            v1::RecordResults& response) {
  const OneOrMany<v1::Key> keys(request.keys());
  return RunRecords<GetBatch>(backend, call, request, keys, response, request);
}

absl::Status HandlePut(Backend& backend, Call& call, const v1::PutRequest& request,
                       v1::RecordResult& response) {
  const OneOrMany record(request.record());
  return RunRecords<PutBatch>(backend, call, request, record, response, record, request.replace());
}

absl::Status HandleBatchPut(Backend& backend, Call& call, const v1::BatchPutRequest& request,
                            v1::RecordResults& response) {
  const OneOrMany<v1::Record> records(request.records());
  return RunRecords<PutBatch>(backend, call, request, records, response, records,
                              request.replace());
}

absl::Status HandleDelete(Backend& backend, Call& call, const v1::DeleteRequest& request,
                          v1::RecordResult& response) {
  return RunRecords<DeleteBatch>(backend, call, request, OneOrMany(request.key()), response);
}

absl::Status HandleBatchDelete(Backend& backend, Call& call, const v1::BatchDeleteRequest& request,
                               v1::RecordResults& response) {
  const OneOrMany<v1::Key> keys(request.keys());
  return RunRecords<DeleteBatch>(backend, call, request, keys, response);
}

}  // namespace

void AddRecordsService(Backend& backend, Router& router) {
  router.Add("Records.Get", backend, HandleGet);
  router.Add("Records.Put", backend, HandlePut);
  router.Add("Records.Delete", backend, HandleDelete);
  router.Add("Records.BatchGet", backend, HandleBatchGet);
  router.Add("Records.BatchPut", backend, HandleBatchPut);
  router.Add("Records.BatchDelete", backend, HandleBatchDelete);
}

}  // namespace perigee
