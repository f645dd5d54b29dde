#include "cli/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "cli/interrupt.h"

namespace perigee {
namespace {

// One that cannot be read or synced is left to the file system.
void SyncDirectoryOf(const std::filesystem::path& file) {
  const int fd = open((file.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  fsync(fd);
  close(fd);
}

}  // namespace

absl::Status CannotWriteOutput(const std::string& path) {
  const char* const cause = std::strerror(errno);
  return Error(kFileError, "cannot write {}: {}", path == "-" ? "the output" : Quote(path), cause);
}

absl::Status WriteOutputFile(const std::string& path, std::filesystem::perms permissions,
                             absl::FunctionRef<absl::Status(std::FILE*)> write) {
  if (path == "-") {
    RETURN_IF_ERROR(write(stdout));
    return std::fflush(stdout) == 0 ? absl::OkStatus() : CannotWriteOutput(path);
  }
  std::error_code unknown;
  const auto found = std::filesystem::status(path, unknown);
  // These stand for a descriptor, even if that is a regular file's.
  const bool descriptor = path == "/dev/stdout" || path.starts_with("/dev/fd/");
  const bool in_place = descriptor || (exists(found) && !is_regular_file(found));
  std::string target = std::filesystem::canonical(path, unknown);  // A link stays one.
  if (unknown) target = path;
  const std::string written = in_place ? path : fmt::format("{}.{}.part", target, getpid());
  const int fd =
      open(written.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (in_place ? O_TRUNC : O_EXCL),
           static_cast<mode_t>(permissions));
  std::FILE* file = fd < 0 ? nullptr : fdopen(fd, "wb");
  if (file == nullptr) return CannotWriteOutput(path);
  if (!in_place && exists(found)) {
    std::filesystem::permissions(written, found.permissions() & permissions, unknown);
  }

  CatchInterrupts({SIGINT, SIGTERM, SIGHUP});
  absl::Status status = write(file);
  // A pipe or a device cannot be synced.
  if (status.ok() && (std::fflush(file) != 0 || (fsync(fd) != 0 && errno != EINVAL))) {
    status = CannotWriteOutput(path);
  }
  if (std::fclose(file) != 0) status.Update(CannotWriteOutput(path));
  if (in_place) return status;
  if (status.ok() && std::rename(written.c_str(), target.c_str()) != 0) {
    status = CannotWriteOutput(path);
  }
  if (!status.ok()) std::remove(written.c_str());
  SyncDirectoryOf(target);
  return status;
}

}  // namespace perigee
