#include "registry/packages/directory.h"

#include <absl/strings/match.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>

#include "base/periodic_task.h"
#include "base/text.h"
#include "registry/packages/packages.h"

namespace perigee {
namespace {

// Differs whenever the file does, also when a link has been turned to another file.
using FileStamp = std::tuple<ino_t, off_t, time_t, long>;

absl::StatusOr<std::map<std::string, FileStamp>> ListArchives(const std::string& directory) {
  std::map<std::string, FileStamp> archives;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || !absl::EndsWithIgnoreCase(name, ".zip")) continue;
    struct stat file = {};
    // Reading a file that cannot be looked at will say what is wrong with it.
    if (stat(entry->path().c_str(), &file) == 0 && !S_ISREG(file.st_mode)) continue;
    archives[entry->path()] = {file.st_ino, file.st_size, file.st_ctim.tv_sec,
                               file.st_ctim.tv_nsec};
  }
  if (error) return Error(kInvalidConfig, "cannot read {}: {}", Quote(directory), error.message());
  return archives;
}

absl::StatusOr<DefinitionPtr> LoadArchive(const std::string& path, const Limits& limits) {
  const absl::StatusOr<PackageFiles> files = ReadArchiveFile(path);
  absl::StatusOr<DefinitionPtr> package =
      files.ok() ? BuildPackage(*files, path, limits, Cancellation()) : files.status();
  if (package.ok()) return package;
  return WithContext(package.status(), Printable(path, 1024));
}

class DirectoryWatcher final : public PackageWatcher {
 public:
  DirectoryWatcher(Registry& registry, std::string directory, const Limits& limits, Report report)
      : registry_(registry),
        directory_(std::move(directory)),
        limits_(limits),
        report_(std::move(report)) {}

  absl::Status Start() {
    if (const std::vector<absl::Status> refusals = Update(); !refusals.empty()) {
      return refusals.front();
    }
    task_.emplace([this] {
      std::set<std::string> messages;
      for (const absl::Status& refusal : Update()) {
        const std::string& message = *messages.emplace(MessageOf(refusal)).first;
        if (!reported_.contains(message)) report_(/*refused=*/true, message);
      }
      reported_ = std::move(messages);
      return absl::Milliseconds(250);
    });
    return absl::OkStatus();
  }

 private:
  struct Archive {
    FileStamp stamp;
    absl::StatusOr<DefinitionPtr> package;
  };
  using Packages = std::map<std::string, DefinitionPtr>;  // By path.

  // Returns what is refused.
  std::vector<absl::Status> Update() {
    if (const absl::Status status = ReadChangedFiles(); !status.ok()) return {status};
    Packages next;
    std::vector<absl::Status> refusals;
    const auto edit = [&](Ledger::Draft& draft) {
      next = Choose(refusals);
      return next == running_ ? absl::OkStatus() : Write(next, draft);
    };
    if (const absl::Status status = registry_.Change(edit, Home::kReplica); !status.ok()) {
      return {status};
    }
    for (const auto& [path, package] : running_) {
      if (!next.contains(path)) report_(false, "unloaded " + PackageView(*package).Owner());
    }
    for (const auto& [path, package] : next) {
      if (running_[path] != package) report_(false, "loaded " + PackageView(*package).Owner());
    }
    running_ = std::move(next);
    return refusals;
  }

  absl::Status ReadChangedFiles() {
    ASSIGN_OR_RETURN(const auto stamps, ListArchives(directory_));
    std::erase_if(archives_, [&](const auto& archive) { return !stamps.contains(archive.first); });
    for (const auto& [path, stamp] : stamps) {
      const auto known = archives_.find(path);
      if (known != archives_.end() && known->second.stamp == stamp) continue;
      archives_[path] = {stamp, LoadArchive(path, limits_)};
    }
    return absl::OkStatus();
  }

  // What is to run: what does now, with as many of the changed files as fit in.
  Packages Choose(std::vector<absl::Status>& refusals) const {
    Packages chosen = running_;
    std::erase_if(chosen, [this](const auto& one) { return !archives_.contains(one.first); });
    Packages changed;
    for (const auto& [path, archive] : archives_) {
      if (!archive.package.ok()) {
        refusals.push_back(archive.package.status());
      } else if (!chosen.contains(path) || chosen[path] != *archive.package) {
        changed[path] = *archive.package;
      }
    }

    // All at once first, since transforms may have moved between packages.
    Packages all = changed;
    all.insert(chosen.begin(), chosen.end());
    const auto fits = [&](const auto& one) { return CheckFit(one.first, *one.second, all).ok(); };
    if (std::ranges::all_of(changed, fits)) return all;
    for (const auto& [path, package] : changed) {
      if (absl::Status status = CheckFit(path, *package, chosen); status.ok()) {
        chosen[path] = package;
      } else {
        refusals.push_back(std::move(status));
      }
    }
    return chosen;
  }

  absl::Status CheckFit(const std::string& path, const Definition& package,
                        const Packages& among) const {
    const std::shared_ptr<const Snapshot> snapshot = registry_.snapshot();
    std::vector<DefinitionPtr> others;
    for (const DefinitionPtr& other : snapshot->live().OfKind(kPackageKind)) {
      if (PackageView(*other).origin().empty()) others.push_back(other);
    }
    for (const auto& [other_path, other] : among) {
      if (other_path != path) others.push_back(other);
    }
    return CheckNamesFree(package, others);
  }

  absl::Status Write(const Packages& next, Ledger::Draft& draft) const {
    std::set<std::string_view> names;
    for (const auto& [path, package] : next) {
      RETURN_IF_ERROR(draft.Put(kPackageKind, package->name, package->body).status());
      names.insert(package->name);
    }
    for (const auto& [path, package] : running_) {
      if (!names.contains(package->name))
        RETURN_IF_ERROR(draft.Remove(kPackageKind, package->name));
    }
    return absl::OkStatus();
  }

  Registry& registry_;
  const std::string directory_;
  const Limits limits_;
  const Report report_;
  std::map<std::string, Archive> archives_;  // By path, as they were last read.
  Packages running_;
  std::set<std::string> reported_;
  std::optional<PeriodicTask> task_;
};

}  // namespace

absl::StatusOr<Definitions> ReadPackageDirectory(const std::string& directory,
                                                 const Limits& limits) {
  ASSIGN_OR_RETURN(const auto archives, ListArchives(directory));
  Definitions packages;
  for (const auto& [path, stamp] : archives) {
    ASSIGN_OR_RETURN(DefinitionPtr package, LoadArchive(path, limits));
    RETURN_IF_ERROR(CheckNamesFree(*package, packages.OfKind(kPackageKind)));
    packages.Put(std::move(package));
  }
  return packages;
}

absl::StatusOr<std::unique_ptr<PackageWatcher>> PackageWatcher::Start(Registry& registry,
                                                                      std::string directory,
                                                                      const Limits& limits,
                                                                      Report report) {
  auto watcher =
      std::make_unique<DirectoryWatcher>(registry, std::move(directory), limits, std::move(report));
  RETURN_IF_ERROR(watcher->Start());
  return watcher;
}

}  // namespace perigee
