// Idempotency keys. docs/operations.md has what they promise.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "base/scheduler.h"
#include "service/engine/batch.h"

namespace perigee {

class Engine;

inline constexpr size_t kMaxRememberedBytes = size_t{1} << 20;

// What the idempotent runs of one engine share.
class Idempotency {
 public:
  explicit Idempotency(std::chrono::milliseconds ttl) : ttl_(ttl) {}

 private:
  friend class IdempotentRun;

  const std::chrono::milliseconds ttl_;
  Mutex mutex_;
  std::set<std::string> running_ ABSL_GUARDED_BY(mutex_);  // Their requests' digests.
};

// Runs a batch so that it is safe to send again. First a claim ties the key to one request. Then
// each item's result commits together with its write, as a side entry in the record's partition. An
// item that already has such an entry is not run.
class IdempotentRun {
 public:
  // Makes a remembered result the item's. False if it is not a result.
  using Restore = std::function<bool(size_t index, std::string_view result)>;

  IdempotentRun(Engine& engine, Batch& batch, Restore restore)
      : engine_(engine), batch_(batch), restore_(std::move(restore)) {}
  IdempotentRun(const IdempotentRun&) = delete;
  IdempotentRun& operator=(const IdempotentRun&) = delete;
  ~IdempotentRun() { EndTurn(); }

  // Whether a failure is temporary. Such a one is not remembered, so a retry runs the item again.
  static bool IsTemporary(absl::StatusCode failure);
  // What is remembered in place of a result of over kMaxRememberedBytes.
  static absl::Status ResultNotKept();

  // In place of Engine::Execute. `request` is the same bytes whenever the request is the same.
  void Execute(const std::string& key, std::string_view request);

  // For the pass's present item.
  void Remember(Pass& pass, std::string_view result) const;

  // After an item has failed with kSideConflict: another attempt at this request got there first.
  void NoteOtherAttempt() { other_attempt_seen_ = true; }
  // For the batch's Finish: takes over the results of any other attempt, and calls `reply`. If it
  // cannot, it calls the batch's Refuse instead.
  void Settle(Task reply);

 private:
  Store& store() const { return *batch_.target.space.store; }
  Value KeyOf(ValueView record_key, size_t index) const;
  Record NewEntry(ValueView key, std::string_view content) const;

  void AwaitTurn();
  void EndTurn();
  // Sets `entries_`. A result counts only once it is as durable as the write that it stands for.
  void ReadEntries(Store::Done then);
  void ConfirmResults(Store::Done then);
  void Begin();
  void Claim();
  void RunTheRest();
  // Whether the item that `keys_[position]` is for had a result.
  bool RestoreFrom(size_t position);

  Engine& engine_;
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
  std::atomic<bool> other_attempt_seen_ = false;
};

}  // namespace perigee
