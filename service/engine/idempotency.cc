#include "service/engine/idempotency.h"

#include <absl/strings/escaping.h>

#include "record/value_writer.h"
#include "runtime/library/hash.h"
#include "service/engine/engine.h"

namespace perigee {
namespace {

constexpr Reason kKeyReused{absl::StatusCode::kInvalidArgument, "IDEMPOTENCY_KEY_REUSED"};
constexpr Reason kResultNotKept{absl::StatusCode::kAlreadyExists, "RESULT_NOT_KEPT"};

const SetName& IdempotencySet() {
  static const auto* const set = new SetName{std::string(kSystemNamespace), "receipts"};
  return *set;
}

std::string Fingerprint(std::string_view text) {
  constexpr size_t kKeptBytes = 18;
  return absl::WebSafeBase64Escape({library::Sha256(text).data(), kKeptBytes});
}

std::string_view ContentOf(const Record& entry) {
  const ValueView content = entry.bins()["v"];
  return content.is(Type::kString) ? content.as_string() : "\xff";  // Neither digest nor message.
}

}  // namespace

bool IdempotentRun::IsTemporary(absl::StatusCode failure) {
  using enum absl::StatusCode;
  return failure == kCancelled || failure == kDeadlineExceeded || failure == kResourceExhausted ||
         failure == kUnavailable;
}

absl::Status IdempotentRun::ResultNotKept() {
  return Error(kResultNotKept,
               "the call has been made, and its result was over the {} bytes that are remembered",
               kMaxRememberedBytes);
}

void IdempotentRun::Execute(const std::string& key, std::string_view request) {
  constexpr size_t kMaxIdempotencyKeyBytes = 256;
  if (key.size() > kMaxIdempotencyKeyBytes) {
    return batch_.Refuse(Error(kLimitExceeded, "the idempotency key has {} bytes; the limit is {}",
                               key.size(), kMaxIdempotencyKeyBytes));
  }
  if (store().evicts()) return batch_.Refuse(StoreEvictsError("an idempotency key"));
  request_digest_ = Fingerprint(request);
  for (const Batch::Item& item : batch_.items) {
    indexes_.push_back(item.index);
    keys_.push_back(KeyOf(item.key, item.index));
  }
  const std::string claim = Fingerprint(batch_.target.name.ns + "/" + key);
  keys_.push_back(SideKey(PartitionOf(Value::String(claim)), claim));
  key_views_.assign(keys_.begin(), keys_.end());
  AwaitTurn();
}

// Two attempts on one replica could meet in a key's queue, where both would run towards one commit.
void IdempotentRun::AwaitTurn() {
  {
    Idempotency& shared = engine_.idempotency_;
    const MutexLock lock(shared.mutex_);
    has_turn_ = shared.running_.insert(request_digest_).second;
  }
  if (has_turn_) return Begin();
  if (batch_.cancellation.requested()) return batch_.Refuse(batch_.cancellation.status());
  engine_.context_.tasks.PostAfter(std::chrono::milliseconds(10), [this] { AwaitTurn(); });
}

void IdempotentRun::EndTurn() {
  if (!std::exchange(has_turn_, false)) return;
  Idempotency& shared = engine_.idempotency_;
  const MutexLock lock(shared.mutex_);
  shared.running_.erase(request_digest_);
}

Value IdempotentRun::KeyOf(ValueView record_key, size_t index) const {
  // A source commits any side entry with any record.
  return SideKey(batch_.target.space.mapped ? 0 : PartitionOf(record_key),
                 fmt::format("{}/{}", request_digest_, index));
}

Record IdempotentRun::NewEntry(ValueView key, std::string_view content) const {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("v");
  bins.String(content);
  bins.EndMap();
  const UnixMillis now = NowMillis();
  return NextRecord(Record(), key, bins.view().as_map(), now + engine_.idempotency_.ttl_.count(),
                    now);
}

void IdempotentRun::ReadEntries(Store::Done then) {
  entries_.assign(keys_.size(), Record());
  engine_.context_.stage.Read(store(), IdempotencySet(), key_views_, entries_,
                              [this, then = std::move(then)](const absl::Status& status) mutable {
                                status.ok() ? ConfirmResults(std::move(then)) : then(status);
                              });
}

void IdempotentRun::ConfirmResults(Store::Done then) {
  checks_.clear();
  for (const Record& result : std::span(entries_).first(indexes_.size())) {
    if (result) checks_.push_back(CheckOf(IdempotencySet(), result));
  }
  if (checks_.empty() || !store().shared()) return then(absl::OkStatus());
  engine_.context_.stage.Commit(store(), checks_, [this, then = std::move(then)]() mutable {
    absl::Status status;
    for (const Write& check : checks_) status.Update(check.status);
    // A failover has lost a result, and its write with it.
    if (Is(status, kConflict)) return ReadEntries(std::move(then));
    if (status.ok()) return then(status);
    then(Error(kCommitUnknown, "an earlier attempt is not yet known to be durable: {}",
               MessageOf(status)));
  });
}

void IdempotentRun::Begin() {
  ReadEntries([this](const absl::Status& status) {
    if (!status.ok()) return batch_.Refuse(status);
    if (entries_.back() && ContentOf(entries_.back()) != request_digest_) {
      return batch_.Refuse(Error(kKeyReused, "the idempotency key was used for another request"));
    }
    Claim();
  });
}

void IdempotentRun::Claim() {
  if (entries_.back()) return RunTheRest();
  claim_ = {&IdempotencySet(), Record(), NewEntry(keys_.back(), request_digest_)};
  engine_.context_.stage.Commit(store(), {&claim_, 1}, [this] {
    const absl::Status status = claim_.status;
    // A full store must still take deletes. The results alone keep a request from running twice,
    // and the claim only catches a key that is used for another.
    if (status.ok() || Is(status, kStoreFull)) return RunTheRest();
    if (Is(status, kConflict)) return Begin();
    if (!Is(status, kCommitUnknown)) return batch_.Refuse(status);
    batch_.Refuse(Error(kStoreUnavailable,
                        "no record was written, since storing the idempotency key failed: {}",
                        MessageOf(status)));
  });
}

void IdempotentRun::RunTheRest() {
  size_t kept = 0;
  for (size_t position = 0; position < indexes_.size(); ++position) {
    if (!RestoreFrom(position)) batch_.items[kept++] = batch_.items[position];
  }
  batch_.items.resize(kept);
  engine_.Execute(batch_);
}

bool IdempotentRun::RestoreFrom(size_t position) {
  if (!entries_[position]) return false;
  if (!restore_(indexes_[position], ContentOf(entries_[position]))) {
    batch_.Fail(indexes_[position], Error(kDataCorrupt, "the remembered result is damaged"));
  }
  return true;
}

void IdempotentRun::Remember(Pass& pass, std::string_view result) const {
  pass.WriteBeside(
      {&IdempotencySet(), Record(), NewEntry(KeyOf(pass.key(), pass.index()), result)});
}

void IdempotentRun::Settle(Task reply) {
  EndTurn();
  if (!other_attempt_seen_) return reply();
  ReadEntries([this, reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) {
      return batch_.Refuse(Error(kCommitUnknown, "send the request again: {}", MessageOf(status)));
    }
    for (size_t position = 0; position < indexes_.size(); ++position) RestoreFrom(position);
    reply();
  });
}

}  // namespace perigee
