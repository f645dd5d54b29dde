// Idempotency keys. docs/operations.md has what they promise.
#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "perigee/v1/error.pb.h"
#include "service/rpc/services.h"

namespace perigee {

inline constexpr size_t kMaxReceiptBytes = size_t{1} << 20;

// Makes a batch safe to send again. A claim ties the key to one request. Then each item's result
// commits with its write, as a receipt in the record's partition; an item that has one is not run.
class Receipts {
 public:
  // Makes a serialized result the item's. False if it is not one.
  using Restore = std::function<bool(size_t index, std::string_view result)>;

  Receipts(Backend& backend, Call& call, Batch& batch, Restore restore)
      : backend_(backend), call_(call), batch_(batch), restore_(std::move(restore)) {}
  Receipts(const Receipts&) = delete;
  Receipts& operator=(const Receipts&) = delete;
  ~Receipts() { EndTurn(); }

  // Whether a failure says nothing about the request, so that it gets no receipt.
  static bool MayPass(const v1::Error& failure);
  // What stands in for a result of over kMaxReceiptBytes.
  static absl::Status ResultNotKept();

  // In place of Executor::Execute.
  void Execute(const std::string& key, const google::protobuf::Message& request);

  // For the pass's present item.
  void Keep(Pass& pass, std::string_view result) const;

  // After an item has failed with kSideConflict, because a twin of this request got there first.
  void NoteTwin() { twin_seen_ = true; }
  // Before the reply: takes over the results of any twin.
  void Settle(Task then);

 private:
  Store& store() const { return *batch_.target.space.store; }
  Value KeyOf(ValueView record_key, size_t index) const;
  Record NewEntry(ValueView key, std::string_view content) const;

  void AwaitTurn();
  void EndTurn();
  using Then = absl::AnyInvocable<void(const absl::Status&)>;
  // Sets `entries_`. Receipts count only once they are as durable as the writes that they stand
  // for.
  void ReadEntries(Then then);
  void ConfirmReceipts(Then then);
  void Begin();
  void Claim();
  // Whether the item that `keys_[position]` is for had a receipt.
  bool RestoreFrom(size_t position);

  Backend& backend_;
  Call& call_;
  Batch& batch_;
  const Restore restore_;
  bool has_turn_ = false;
  std::string request_digest_;
  // One for each of the batch's items as they were at first, and last the claim.
  std::vector<uint32_t> indexes_;
  std::vector<Value> keys_;
  std::vector<ValueView> key_views_;
  std::vector<Record> entries_;
  Write claim_;
  std::vector<Write> checks_;
  std::atomic<bool> twin_seen_ = false;
};

}  // namespace perigee
