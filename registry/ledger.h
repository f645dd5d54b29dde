// How definitions lie in a store.
//
// All are side entries of one partition, so that any change commits atomically:
//
//   set `registry`            "head"               {format}, rewritten by every change
//   set `registry-names`      "KIND/NAME"          {version, latest, created, deleted}
//   set `registry-versions`   "KIND/NAME@VERSION"  {body}, written once
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "registry/definition.h"
#include "store/blocking.h"

namespace perigee {

// What is known of a name, live or not.
struct NameStatus {
  uint32_t version = 0;    // The one that is live, or was last.
  uint32_t latest = 0;     // The highest; 0 if the name was never defined.
  UnixMillis created = 0;  // When `version` was.
  bool live = false;
};

// Every operation waits for the store.
class Ledger {
 public:
  struct State {
    Record head;
    Definitions live;
  };
  class Draft;

  explicit Ledger(Store& store) : store_(store) {}

  // The present state. It reads only the head if `known` is current, and only new bodies if not.
  absl::StatusOr<State> Read(const State& known) const;

  absl::StatusOr<NameStatus> StatusOf(std::string_view kind, std::string_view name) const;
  // Null if there is no such version.
  absl::StatusOr<DefinitionPtr> ReadVersion(std::string_view kind, std::string_view name,
                                            uint32_t version) const;

 private:
  BlockingStore store_;
};

// Changes to a state, which commit together.
class Ledger::Draft {
 public:
  Draft(const Ledger& ledger, State base) : ledger_(ledger), state_(std::move(base)) {}

  // As it will be after the changes so far.
  const Definitions& live() const { return state_.live; }
  const Ledger& ledger() const { return ledger_; }

  // Makes `body` live. That takes a new version unless it equals the one that is, or was last,
  // live. A name is put at most once in a draft.
  absl::StatusOr<DefinitionPtr> Put(std::string_view kind, std::string_view name,
                                    const Value& body);
  // Makes a stored version live.
  absl::Status MakeLive(DefinitionPtr definition);
  // The name must be live. Its versions stay.
  absl::Status Remove(std::string_view kind, std::string_view name);

  bool empty() const { return writes_.empty(); }

  // Succeeds once the state that it started from is known to be durable. Both of these fail with
  // kConflict if the ledger has changed since that was read.
  absl::Status ConfirmBase() const;
  absl::StatusOr<State> Commit() &&;

 private:
  // The write of the name's entry, begun if there is none yet.
  absl::StatusOr<Write*> EntryOf(std::string_view kind, std::string_view name);

  const Ledger& ledger_;
  State state_;
  std::vector<Write> writes_;
  std::map<std::string, size_t> entries_;  // Where in `writes_` each name's is, by encoded key.
};

}  // namespace perigee
