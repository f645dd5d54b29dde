#include "service/rpc/receipts.h"

#include <absl/strings/escaping.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "record/value_writer.h"
#include "runtime/library/hash.h"

namespace perigee {
namespace {

constexpr Reason kKeyReused{absl::StatusCode::kInvalidArgument, "IDEMPOTENCY_KEY_REUSED"};
constexpr Reason kResultNotKept{absl::StatusCode::kAlreadyExists, "RESULT_NOT_KEPT"};

const SetName& ReceiptSet() {
  static const auto* const set = new SetName{std::string(kSystemNamespace), "receipts"};
  return *set;
}

std::string Fingerprint(std::string_view text) {
  constexpr size_t kKeptBytes = 18;
  return absl::WebSafeBase64Escape({library::Sha256(text).data(), kKeptBytes});
}

// Not of the bytes that came, in which a map's entries may be in any order.
std::string Fingerprint(const google::protobuf::Message& request) {
  std::string bytes = request.GetTypeName() + "/";
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream out(&sink);
    out.SetSerializationDeterministic(true);
    request.SerializeToCodedStream(&out);
  }
  return Fingerprint(bytes);
}

std::string_view ContentOf(const Record& entry) {
  const ValueView content = entry.bins()["v"];
  return content.is(Type::kString) ? content.as_string() : "\xff";  // Neither digest nor message.
}

}  // namespace

bool Receipts::MayPass(const v1::Error& failure) {
  using enum absl::StatusCode;
  const auto code = static_cast<absl::StatusCode>(failure.code());
  return code == kCancelled || code == kDeadlineExceeded || code == kResourceExhausted ||
         code == kUnavailable;
}

absl::Status Receipts::ResultNotKept() {
  return Error(kResultNotKept,
               "the call has been made, and its result was over the {} bytes that are remembered",
               kMaxReceiptBytes);
}

void Receipts::Execute(const std::string& key, const google::protobuf::Message& request) {
  constexpr size_t kMaxIdempotencyKeyBytes = 256;
  if (key.size() > kMaxIdempotencyKeyBytes) {
    return call_.Finish(Error(kLimitExceeded, "the idempotency key has {} bytes; the limit is {}",
                              key.size(), kMaxIdempotencyKeyBytes));
  }
  if (store().evicts()) return call_.Finish(StoreEvictsError("an idempotency key"));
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

// Twins on one replica could meet in a key's queue, where both would run towards one commit.
void Receipts::AwaitTurn() {
  {
    const std::lock_guard lock(backend_.keyed_mutex);
    has_turn_ = backend_.keyed_requests.insert(request_digest_).second;
  }
  if (has_turn_) return Begin();
  if (call_.cancellation().requested()) return call_.Finish(call_.cancellation().status());
  call_.After(std::chrono::milliseconds(10), [this] { AwaitTurn(); });
}

void Receipts::EndTurn() {
  if (!std::exchange(has_turn_, false)) return;
  const std::lock_guard lock(backend_.keyed_mutex);
  backend_.keyed_requests.erase(request_digest_);
}

Value Receipts::KeyOf(ValueView record_key, size_t index) const {
  // A source commits any side entry with any record.
  return SideKey(batch_.target.space.mapped ? 0 : PartitionOf(record_key),
                 fmt::format("{}/{}", request_digest_, index));
}

Record Receipts::NewEntry(ValueView key, std::string_view content) const {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("v");
  bins.String(content);
  bins.EndMap();
  const UnixMillis now = NowMillis();
  return NextRecord(Record(), key, bins.view().as_map(), now + backend_.idempotency_ttl.count(),
                    now);
}

void Receipts::ReadEntries(Then then) {
  entries_.assign(keys_.size(), Record());
  store().Read(ReceiptSet(), key_views_, entries_,
               [this, then = std::move(then)](const absl::Status& status) mutable {
                 call_.Block([this, status, then = std::move(then)]() mutable {
                   status.ok() ? ConfirmReceipts(std::move(then)) : then(status);
                 });
               });
}

void Receipts::ConfirmReceipts(Then then) {
  checks_.clear();
  for (const Record& receipt : std::span(entries_).first(indexes_.size())) {
    if (receipt) checks_.push_back(CheckOf(ReceiptSet(), receipt));
  }
  if (checks_.empty() || !store().shared()) return then(absl::OkStatus());
  store().Commit(checks_, [this, then = std::move(then)]() mutable {
    call_.Block([this, then = std::move(then)]() mutable {
      absl::Status status;
      for (const Write& check : checks_) status.Update(check.status);
      // A failover has lost a receipt, and its write with it.
      if (Is(status, kConflict)) return ReadEntries(std::move(then));
      if (status.ok()) return then(status);
      then(Error(kCommitUnknown, "an earlier attempt is not yet known to be durable: {}",
                 MessageOf(status)));
    });
  });
}

void Receipts::Begin() {
  ReadEntries([this](const absl::Status& status) {
    if (!status.ok()) return call_.Finish(status);
    if (entries_.back() && ContentOf(entries_.back()) != request_digest_) {
      return call_.Finish(Error(kKeyReused, "the idempotency key was used for another request"));
    }
    Claim();
  });
}

void Receipts::Claim() {
  const auto run = [this] {
    size_t kept = 0;
    for (size_t position = 0; position < indexes_.size(); ++position) {
      if (!RestoreFrom(position)) batch_.items[kept++] = batch_.items[position];
    }
    batch_.items.resize(kept);
    backend_.executor.Execute(batch_);
  };
  if (entries_.back()) return run();
  claim_ = {&ReceiptSet(), Record(), NewEntry(keys_.back(), request_digest_)};
  store().Commit({&claim_, 1}, [this, run] {
    call_.Block([this, run] {
      // A full store must still take deletes. Receipts alone keep a request from running twice, and
      // the claim only catches a key that is used for another.
      if (claim_.status.ok() || Is(claim_.status, kStoreFull)) return run();
      if (Is(claim_.status, kConflict)) return Begin();
      // Whatever became of the claim, no record was written.
      const bool unknown = Is(claim_.status, kCommitUnknown);
      call_.Finish(
          unknown ? Error(kStoreUnavailable,
                          "no record was written, since storing the idempotency key failed: {}",
                          MessageOf(claim_.status))
                  : absl::Status(claim_.status));
    });
  });
}

bool Receipts::RestoreFrom(size_t position) {
  if (!entries_[position]) return false;
  if (!restore_(indexes_[position], ContentOf(entries_[position]))) {
    batch_.Fail(indexes_[position], Error(kDataCorrupt, "the remembered result is damaged"));
  }
  return true;
}

void Receipts::Keep(Pass& pass, std::string_view result) const {
  pass.WriteBeside({&ReceiptSet(), Record(), NewEntry(KeyOf(pass.key(), pass.index()), result)});
}

void Receipts::Settle(Task then) {
  EndTurn();
  if (!twin_seen_) return then();
  ReadEntries([this, then = std::move(then)](const absl::Status& status) mutable {
    if (!status.ok()) {
      return call_.Finish(Error(kCommitUnknown, "send the request again: {}", MessageOf(status)));
    }
    for (size_t position = 0; position < indexes_.size(); ++position) RestoreFrom(position);
    then();
  });
}

}  // namespace perigee
