#include "registry/snapshot.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/mutex.h"
#include "registry/modules.h"

namespace perigee {
namespace {

std::shared_ptr<const lua::Module> ToLua(const Definition& module) {
  return std::make_shared<const lua::Module>(
      lua::Module{module.name, module.version, std::string(SourceOf(module))});
}

bool SameModule(const Definitions& a, const Definitions& b, std::string_view name) {
  return a.Find(kModuleKind, name) == b.Find(kModuleKind, name);
}

}  // namespace

// The modules that a program can require, and the names that it has asked for.
class Snapshot::Imports {
 public:
  explicit Imports(std::shared_ptr<const Definitions> live) : live_(std::move(live)) {}

  std::shared_ptr<const lua::Module> Find(std::string_view name) {
    const MutexLock lock(mutex_);
    // A function can make names up, so there is a bound on what is remembered.
    constexpr size_t kMostBytes = size_t{16} << 10;
    forgot_ = forgot_ || asked_bytes_ + name.size() > kMostBytes;
    if (!forgot_ && asked_.emplace(name).second) asked_bytes_ += name.size();
    const DefinitionPtr module = live_->Find(kModuleKind, name);
    return module == nullptr ? nullptr : ToLua(*module);
  }

  // Unless `live` has another answer to something that was asked.
  bool MoveTo(const std::shared_ptr<const Definitions>& live) {
    const MutexLock lock(mutex_);
    if (forgot_) return false;
    for (const std::string& name : asked_) {
      if (!SameModule(*live_, *live, name)) return false;
    }
    live_ = live;
    return true;
  }

 private:
  Mutex mutex_;
  std::shared_ptr<const Definitions> live_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> asked_ ABSL_GUARDED_BY(mutex_);
  size_t asked_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool forgot_ ABSL_GUARDED_BY(mutex_) = false;
};

void Snapshot::Inherit(const Snapshot& before) {
  const bool same_modules =
      live_->OfKind(kModuleKind).data() == before.live_->OfKind(kModuleKind).data();
  const MutexLock own_lock(mutex_);
  const MutexLock lock(before.mutex_);
  if (same_modules) {
    programs_ = before.programs_;
    for (const auto& [key, adopted] : programs_) adopted.imports->MoveTo(live_);  // Frees the old.
    return;
  }
  for (auto next = before.programs_.begin(); next != before.programs_.end();) {
    const auto entry = next++;
    const auto& [key, adopted] = *entry;
    // Whoever is running it may yet require a module, and must get the one of its own snapshot.
    const bool moves = adopted.program.use_count() == 1 &&
                       SameModule(*live_, *before.live_, key.first) &&
                       adopted.imports->MoveTo(live_);
    if (moves) programs_.insert(before.programs_.extract(entry));
  }
}

absl::StatusOr<std::shared_ptr<lua::Program>> Snapshot::FindProgram(std::string_view module,
                                                                    uint32_t version) const {
  const DefinitionPtr live = live_->Find(kModuleKind, module);
  if (live == nullptr) return ModuleNotFound(module);
  if (version == 0 || version == live->version) return Adopt(*live);
  const MutexLock lock(mutex_);
  const auto found = programs_.find(ProgramKey(module, version));
  return found == programs_.end() ? nullptr : found->second.program;
}

std::shared_ptr<lua::Program> Snapshot::Adopt(const Definition& module) const {
  const MutexLock lock(mutex_);
  Adopted& adopted = programs_[ProgramKey(module.name, module.version)];
  if (adopted.program == nullptr) {
    adopted.imports = std::make_shared<Imports>(live_);
    adopted.program = std::make_shared<lua::Program>(
        ToLua(module), std::bind_front(&Imports::Find, adopted.imports));
  }
  return adopted.program;
}

std::shared_ptr<const LinkedFunction> Snapshot::Remember(
    const std::string& key, std::shared_ptr<const LinkedFunction> function) const {
  const MutexLock lock(mutex_);
  std::shared_ptr<const LinkedFunction>& first = functions_[key];
  if (first == nullptr) first = std::move(function);
  return first;
}

std::shared_ptr<const LinkedFunction> Snapshot::Recall(const std::string& key) const {
  const MutexLock lock(mutex_);
  const auto found = functions_.find(key);
  return found == functions_.end() ? nullptr : found->second;
}

lua::ModuleFinder Snapshot::finder() const {
  return std::bind_front(&Imports::Find, std::make_shared<Imports>(live_));
}

}  // namespace perigee
