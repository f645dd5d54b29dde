#include "service/ops/watched_files.h"

#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "service/ops/log.h"

namespace perigee {

absl::StatusOr<std::unique_ptr<WatchedFiles>> WatchedFiles::Start(std::vector<std::string> paths,
                                                                  Load load) {
  std::unique_ptr<WatchedFiles> files(new WatchedFiles(std::move(paths), std::move(load)));
  files->tried_ = files->seen_ = files->Read();
  RETURN_IF_ERROR(files->tried_.status());
  RETURN_IF_ERROR(files->load_(*files->tried_));
  files->poller_.emplace([self = files.get()] {
    self->Poll();
    return absl::Milliseconds(250);
  });
  return files;
}

WatchedFiles::~WatchedFiles() {
  poller_.reset();
  all_broken_ -= broken_;
}

WatchedFiles::Contents WatchedFiles::Read() const {
  constexpr size_t kMaxWatchedBytes = size_t{16} << 20;
  std::vector<std::string> contents;
  for (const std::string& path : paths_) {
    std::string& content = contents.emplace_back();
    if (path.empty()) continue;
    // A pipe could be read only once.
    std::error_code error;
    if (std::filesystem::is_other(path, error)) return CannotRead(path, ESPIPE);
    ASSIGN_OR_RETURN(content, ReadUserFile(path, kMaxWatchedBytes));
  }
  return contents;
}

void WatchedFiles::Poll() {
  // Only what is seen twice counts: half a line could be a principal without its limits.
  const Contents before = std::exchange(seen_, Read());
  if (seen_ != before || seen_ == tried_) return;
  tried_ = seen_;
  const absl::Status status = tried_.ok() ? load_(*tried_) : tried_.status();
  all_broken_ -= std::exchange(broken_, status.ok() ? 0 : 1);
  all_broken_ += broken_;
  if (status.ok()) return Log(Severity::kInfo, "reloaded", {{"file", paths_.front()}});
  Log(Severity::kError, "cannot reload, so the last good version stays in force",
      {{"file", paths_.front()}, {"error", std::string(MessageOf(status))}});
}

}  // namespace perigee
