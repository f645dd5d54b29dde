// The part of a batch that is the same for every RPC: items from the request, results to the reply.
#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include <atomic>
#include <span>

#include "service/api/router.h"
#include "service/engine/batch.h"
#include "service/engine/engine.h"
#include "service/engine/operations.h"
#include "service/wire/wire.h"

namespace perigee {

// Once a reply holds this much, the records that are left fail without being run.
inline constexpr size_t kMaxReplyBytes = size_t{64} << 20;

// A single call's field, or a batch's repeated one.
template <typename Message>
class OneOrMany {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  OneOrMany(const Message& one) : one_(&one), size_(1) {}
  OneOrMany(const google::protobuf::RepeatedPtrField<Message>& many)
      : many_(many.data()), size_(static_cast<size_t>(many.size())) {}
  // NOLINTEND(google-explicit-constructor)

  size_t size() const { return size_; }
  const Message& operator[](size_t index) const { return one_ != nullptr ? *one_ : *many_[index]; }

 private:
  const Message* one_ = nullptr;
  const Message* const* many_ = nullptr;
  size_t size_;
};

absl::Status CheckBatchSize(size_t records);

// Records that are `given` in the request need no namespace or set, and use those that they have.
absl::StatusOr<Target> FindTarget(const Namespaces& namespaces, const std::string& ns,
                                  const std::string& set, bool given);

v1::Write ToWire(WriteKind kind);

// The request's type and content. Unlike the bytes that came, these do not depend on the order of a
// map's entries.
std::string CanonicalBytes(const google::protobuf::Message& request);

// A batch that comes from a request, and ends with that request's reply.
class RequestBatch : public Batch {
 public:
  // Each adds an item for each message, and fails at once those that are not valid.
  void AddKeys(OneOrMany<v1::Key> keys);
  void AddKeysOf(OneOrMany<v1::Record> messages);
  void AddRecords(OneOrMany<v1::Record> messages);  // For Mode::kGiven.
  // For Mode::kGiven, where the inputs are not records: items with no key and an absent record.
  void AddWithoutRecords(size_t count);

 protected:
  RequestBatch(Call& call, Target batch_target, Mode batch_mode)
      : Batch(std::move(batch_target), batch_mode, call.cancellation()), call_(call) {
    request_bytes = call.request_bytes();
    hand_off = call.crowded();
  }

  void Refuse(const absl::Status& status) final { call_.Finish(status); }

  // Before a record is run: fails if the reply is full, or the server has no room for more of it.
  absl::Status CheckReplyRoom() {
    const size_t bytes = reply_bytes_.load(std::memory_order_relaxed);
    return bytes < reply_room_.load(std::memory_order_relaxed) ? absl::OkStatus() : GrowReplyRoom();
  }
  // Passes that overlap may miss a little of each other's count, which a bound can afford.
  void CountReply(size_t bytes) {
    bytes += reply_bytes_.load(std::memory_order_relaxed);
    reply_bytes_.store(bytes, std::memory_order_relaxed);
    if (bytes > reply_room_.load(std::memory_order_relaxed)) LeaseReply();
  }

  Call& call_;

 private:
  template <typename KeyAt>
  void AddKeysFrom(size_t count, KeyAt key_at);

  absl::Status GrowReplyRoom();
  void LeaseReply();

  // A reply is held as messages, and then also as bytes.
  static constexpr size_t kReplyCopies = 2;

  ValueWriter keys_;
  std::atomic<size_t> reply_bytes_ = 0;
  // The reply may grow to this size before the budget must be asked again.
  std::atomic<size_t> reply_room_ = MemoryLease::kFreeBytes / kReplyCopies;
  Mutex reply_mutex_;
  MemoryLease reply_memory_ ABSL_GUARDED_BY(reply_mutex_);
};

// A RequestBatch whose results are messages with an `error` field. A single call's failure is the
// call's own; a batch's go into its results.
template <typename Result>
class ResultBatch : public RequestBatch {
 public:
  void ReplyTo(Result& single) { single_ = &single; }
  void ReplyTo(google::protobuf::RepeatedPtrField<Result>& results, size_t count) {
    results.Reserve(static_cast<int>(count));
    for (size_t i = 0; i < count; ++i) results.Add();
    results_ = &results;
  }

  // Runs the batch, at most once for each of its items if `request` has an idempotency key.
  void Execute(Engine& engine, const std::string& key, const google::protobuf::Message& request) {
    if (key.empty() || mode != Mode::kCommit) return engine.Execute(*this);
    idempotent_ =
        &call_.New<IdempotentRun>(engine, *this, [this](size_t index, std::string_view kept) {
          CountReply(kept.size());
          Result& restored = Fresh(index);
          if (!restored.ParseFromArray(kept.data(), static_cast<int>(kept.size()))) return false;
          if (is_single() && restored.has_error()) single_status_ = FromWire(restored.error());
          return true;
        });
    idempotent_->Execute(key, CanonicalBytes(request));
  }

  void Fail(size_t index, const absl::Status& status) override {
    if (idempotent_ != nullptr && Is(status, kSideConflict)) idempotent_->NoteOtherAttempt();
    if (single_ != nullptr) {
      single_status_ = status;
    } else {
      WriteError(status, *Fresh(index).mutable_error());
    }
  }

  void Finish() override {
    if (idempotent_ == nullptr) return call_.Finish(single_status_);
    idempotent_->Settle([this] { call_.Finish(single_status_); });
  }

 protected:
  using RequestBatch::RequestBatch;

  bool is_single() const { return single_ != nullptr; }
  Result& result(size_t index) {
    return single_ != nullptr ? *single_ : *results_->Mutable(static_cast<int>(index));
  }

  // Once the pass's present item has its result.
  void RememberResult(Pass& pass) {
    if (idempotent_ != nullptr) [[unlikely]]
      SerializeResult(pass);
  }

  // The item's result, without what an earlier run left there.
  Result& Fresh(size_t index) {
    if (single_ != nullptr) single_status_ = absl::OkStatus();
    result(index).Clear();
    return result(index);
  }

 private:
  [[gnu::noinline]] void SerializeResult(Pass& pass) {
    Result& outcome = result(pass.index());
    if (!single_status_.ok()) WriteError(single_status_, *outcome.mutable_error());
    if (IdempotentRun::IsTemporary(static_cast<absl::StatusCode>(outcome.error().code()))) return;
    if (outcome.ByteSizeLong() <= kMaxRememberedBytes) {
      return idempotent_->Remember(pass, outcome.SerializeAsString());
    }
    Result stand_in;
    WriteError(IdempotentRun::ResultNotKept(), *stand_in.mutable_error());
    idempotent_->Remember(pass, stand_in.SerializeAsString());
  }

  IdempotentRun* idempotent_ = nullptr;
  Result* single_ = nullptr;
  google::protobuf::RepeatedPtrField<Result>* results_ = nullptr;
  absl::Status single_status_;
};

}  // namespace perigee
