#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string_view>

#include "base/mutex.h"
#include "registry/definition.h"
#include "runtime/lua/program.h"

namespace perigee {

inline constexpr Reason kModuleNotFound{absl::StatusCode::kNotFound, "MODULE_NOT_FOUND"};

class LinkedFunction;

// The registry at one moment. Whoever holds it keeps running that code, whatever is registered
// meanwhile. Thread-safe, and never waits for a store.
class Snapshot {
 public:
  explicit Snapshot(Definitions live) : live_(std::make_shared<Definitions>(std::move(live))) {}

  // Before it is shared: takes over the programs of `before` that would run the same code here, so
  // that a change leaves other modules' interpreters warm.
  void Inherit(const Snapshot& before);

  const Definitions& live() const { return *live_; }

  // The program of a live module, in the given version or, for 0, the live one. It requires the
  // live versions of other modules. Null for an older version that has not been given to Adopt.
  absl::StatusOr<std::shared_ptr<lua::Program>> FindProgram(std::string_view module,
                                                            uint32_t version = 0) const;

  // The program of any version of a module, which FindProgram finds from then on.
  std::shared_ptr<lua::Program> Adopt(const Definition& module) const;

  // What `require` finds. It stays usable after the snapshot is gone.
  lua::ModuleFinder finder() const;

  // Keep what a Linker has compiled, for later requests. Remember returns the first one that it was
  // given for the key, and Recall that or null.
  std::shared_ptr<const LinkedFunction> Remember(
      const std::string& key, std::shared_ptr<const LinkedFunction> function) const;
  std::shared_ptr<const LinkedFunction> Recall(const std::string& key) const;

 private:
  using ProgramKey = std::pair<std::string, uint32_t>;
  class Imports;
  struct Adopted {
    std::shared_ptr<lua::Program> program;
    std::shared_ptr<Imports> imports;
  };

  std::shared_ptr<const Definitions> live_;
  mutable Mutex mutex_;
  mutable absl::flat_hash_map<ProgramKey, Adopted> programs_ ABSL_GUARDED_BY(mutex_);
  mutable absl::flat_hash_map<std::string, std::shared_ptr<const LinkedFunction>> functions_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace perigee
