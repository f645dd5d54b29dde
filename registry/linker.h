#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "registry/linked_function.h"
#include "registry/snapshot.h"

namespace perigee {

inline constexpr size_t kMaxLinkedFunctions = 1000;
inline constexpr int kMaxFunctionDepth = 16;

class Overloads;

// Finds users' functions in a snapshot, for one request, and remembers what it has found:
//
//   Linker linker(*snapshot);
//   ASSIGN_OR_RETURN(auto filter, jmespath::Predicate::Compile(text, &linker));
//   batch.concurrency_key = linker.ConcurrencyKey();
//
// What it finds stays usable after the linker and the snapshot are gone. Never waits for a store.
class Linker final : public jmespath::Resolver {
 public:
  explicit Linker(const Snapshot& snapshot) : snapshot_(snapshot) {}

  bool HasCatalog(std::string_view name) const override;
  absl::StatusOr<std::shared_ptr<const jmespath::Function>> Find(
      std::string_view name, size_t argument_count) const override;
  std::vector<std::string> FullNamesOf(std::string_view function) const override;

  // A built-in, a transform or a namespaced scalar function, with all its overloads. For a name
  // that means nothing it fails, showing the right form if there is one.
  absl::StatusOr<std::shared_ptr<const jmespath::Function>> FindScalar(std::string_view name) const;
  // The record UDFs of a full name.
  absl::StatusOr<std::shared_ptr<const Overloads>> FindRecordUdf(std::string_view name) const;
  // One overload of the snapshot, whatever is wrong with the others.
  absl::StatusOr<std::shared_ptr<const Overloads>> LinkAlone(const DefinitionPtr& function) const;

  // Count code that was found some other way among what is used.
  void AddModule(std::string_view name);
  void Add(const std::shared_ptr<const LinkedFunction>& function) const;

  // Names the code found so far, for Batch::concurrency_key; empty if there is none. Requests share
  // a key only if they run the same code, so a runaway function holds up nobody who does not call
  // it.
  std::string ConcurrencyKey() const { return uses_.ConcurrencyKey(); }

  // Enough for a Snapshot in which all that was found so far is found again, the same. Lua decides
  // what it requires while it runs, so where it can require modules, this has them all.
  Definitions Used() const;

  const CodeUses& uses() const { return uses_; }
  const Snapshot& snapshot() const { return snapshot_; }

 private:
  // Which overloads of a name are wanted.
  struct Wanted {
    std::string Key() const;

    std::string name;
    bool record = false;
    std::optional<size_t> count;
  };
  template <typename T>
  using Found = absl::StatusOr<std::shared_ptr<const T>>;

  // Null if nothing has the name.
  Found<LinkedFunction> FindLinked(const Wanted& wanted) const;
  Found<LinkedFunction> LinkOverloads(const Wanted& wanted) const;
  // A linker for the bodies of what is wanted.
  absl::StatusOr<Linker> Inside(const Wanted& wanted) const;
  absl::Status CheckSize(const CodeUses& uses) const;
  absl::Status NotFound(std::string_view name) const;

  const Snapshot& snapshot_;
  std::vector<std::string> callers_;  // The keys of the functions whose bodies are being linked.
  // A Resolver's methods are const.
  mutable std::set<std::shared_ptr<const LinkedFunction>> found_;
  mutable CodeUses uses_;
};

}  // namespace perigee
