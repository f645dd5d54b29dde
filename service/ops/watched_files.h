#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/periodic_task.h"

namespace perigee {

// Files that belong together, loaded again within a second of a change. It compares their
// contents, so it also follows the links that Kubernetes swaps.
class WatchedFiles {
 public:
  // Gets each file's content, which is empty for an empty path. If it fails it must change nothing.
  using Load = std::function<absl::Status(std::span<const std::string>)>;

  // The first load must succeed. A later failure is logged.
  static absl::StatusOr<std::unique_ptr<WatchedFiles>> Start(std::vector<std::string> paths,
                                                             Load load);
  ~WatchedFiles();

  // How many in this process are at present in a state that could not be loaded.
  static int broken() { return all_broken_; }

 private:
  using Contents = absl::StatusOr<std::vector<std::string>>;

  WatchedFiles(std::vector<std::string> paths, Load load)
      : paths_(std::move(paths)), load_(std::move(load)) {}

  Contents Read() const;
  void Poll();

  static inline std::atomic<int> all_broken_ = 0;

  const std::vector<std::string> paths_;
  const Load load_;
  Contents seen_;
  Contents tried_;
  int broken_ = 0;
  std::optional<PeriodicTask> poller_;
};

}  // namespace perigee
