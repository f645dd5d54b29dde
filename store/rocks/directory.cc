#include "store/rocks/directory.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/text.h"
#include "store/store.h"

namespace perigee {
namespace {

constexpr char kFormatFile[] = "FORMAT";
constexpr char kFormatDraft[] = "FORMAT.new";
constexpr char kErasedFile[] = "ERASED";
constexpr char kUnfinished[] = "unfinished-restore";
constexpr std::string_view kFormatPrefix = "perigee-store ";

absl::Status SystemError(std::string_view action, int code = errno) {
  return Error(code == ENOSPC ? kStoreFull : kStoreUnavailable, "cannot {}: {}", action,
               std::generic_category().message(code));
}

absl::StatusOr<std::string> ReadSmallFile(int fd, std::string_view name) {
  std::array<char, 64> buffer{};
  const ssize_t size = pread(fd, buffer.data(), buffer.size(), 0);
  if (size < 0) return SystemError(fmt::format("read {}", name));
  return std::string(buffer.data(), size);
}

// Makes the names in `directory` and in those above it durable. One that this user may not read
// was not made by this user, and is skipped.
void SyncAncestors(std::filesystem::path directory) {
  for (; directory.has_relative_path(); directory = directory.parent_path()) {
    const int fd = open(directory.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) continue;
    fsync(fd);
    close(fd);
  }
}

}  // namespace

Disk DiskAt(const std::string& path) {
  struct statvfs found{};
  if (statvfs(path.c_str(), &found) != 0 || found.f_blocks == 0) return {};
  return {.size = found.f_blocks * found.f_frsize, .free = found.f_bavail * found.f_frsize};
}

absl::StatusOr<int> FormatVersionIn(std::string_view text, std::string_view prefix,
                                    std::string_view what) {
  const std::string line(text.substr(0, text.find('\n')));
  int version = 0;
  if (!line.starts_with(prefix) || !absl::SimpleAtoi(line.substr(prefix.size()), &version) ||
      version < 1) {
    return Error(kDataCorrupt, "{} is damaged or not Perigee's", what);
  }
  if (version < DataDirectory::kOldestFormatVersion) {
    return Error(kInvalidConfig, "{} has format {}, which no release has written", what, version);
  }
  if (version <= DataDirectory::kFormatVersion) return version;
  return Error(kFormatTooNew, "{} has format {}; this release reads up to {}", what, version,
               DataDirectory::kFormatVersion);
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Claim(const std::string& path) {
  std::error_code error;
  std::unique_ptr<DataDirectory> directory(
      new DataDirectory(std::filesystem::absolute(path, error)));
  if (!error) std::filesystem::create_directories(directory->path_, error);
  if (error) return SystemError("create it", error.value());
  RETURN_IF_ERROR(directory->Lock());
  return directory;
}

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Open(const std::string& path) {
  ASSIGN_OR_RETURN(std::unique_ptr<DataDirectory> directory, Claim(path));
  RETURN_IF_ERROR(directory->CheckFormat());
  RETURN_IF_ERROR(directory->OpenAcknowledged());
  return directory;
}

absl::Status DataDirectory::Create(const std::string& path,
                                   absl::FunctionRef<absl::Status(const std::string&)> fill) {
  ASSIGN_OR_RETURN(const std::unique_ptr<DataDirectory> directory, Claim(path));
  ASSIGN_OR_RETURN(const std::string content, directory->AnyContent(kUnfinished));
  if (!content.empty()) {
    return Error(kInvalidConfig, "the directory is not empty: it holds {}", Quote(content));
  }

  // A failure leaves this, emptied, so that a server does not start a new store in its place.
  const std::filesystem::path draft = directory->path_ / kUnfinished;
  const auto clear_draft = [&draft] {
    std::error_code ignored;
    std::filesystem::remove_all(draft, ignored);
    return mkdir(draft.c_str(), 0700) == 0 ? absl::OkStatus() : SystemError("write to it");
  };
  RETURN_IF_ERROR(clear_draft());
  if (absl::Status status = fill(draft); !status.ok()) {
    clear_draft().IgnoreError();
    return status;
  }
  if (rename(draft.c_str(), directory->database_path().c_str()) != 0 ||
      fsync(directory->directory_fd_) != 0) {
    return SystemError("write to it");
  }
  return directory->WriteFormat();
}

DataDirectory::~DataDirectory() {
  if (acknowledged_fd_ >= 0) close(acknowledged_fd_);
  if (directory_fd_ >= 0) close(directory_fd_);
}

absl::Status DataDirectory::Lock() {
  directory_fd_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (directory_fd_ < 0) return SystemError("open it");
  if (flock(directory_fd_, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  if (errno != EWOULDBLOCK) return SystemError("lock it");
  return Error(kStoreLocked, "it is locked: another process is using it");
}

absl::Status DataDirectory::CheckFormat() {
  const int fd = openat(directory_fd_, kFormatFile, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return errno == ENOENT ? Initialize() : SystemError("read FORMAT");
  const absl::Cleanup closer = [fd] { close(fd); };
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(fd, kFormatFile));
  ASSIGN_OR_RETURN(format_at_open_, FormatVersionIn(text, kFormatPrefix, "its FORMAT file"));
  return absl::OkStatus();
}

absl::StatusOr<std::string> DataDirectory::AnyContent(std::string_view ignored) const {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(path_, error)) {
    std::string name = entry.path().filename();
    if (name != "lost+found" && !name.starts_with('.') && name != ignored) return name;
  }
  if (error) return SystemError("list it", error.value());
  return "";
}

absl::Status DataDirectory::Initialize() const {
  ASSIGN_OR_RETURN(const std::string content, AnyContent(kFormatDraft));
  if (content.empty()) return WriteFormat();
  if (content == kUnfinished) return Error(kInvalidConfig, "a restore into it did not finish");
  return Error(kInvalidConfig, "it is not a Perigee store: it holds {} but no FORMAT file",
               Quote(content));
}

absl::Status DataDirectory::WriteFormat() const {
  const int fd =
      openat(directory_fd_, kFormatDraft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  if (fd < 0) return SystemError("write to it");
  const absl::Cleanup closer = [fd] { close(fd); };
  const std::string text = fmt::format("{}{}\n", kFormatPrefix, kFormatVersion);
  if (write(fd, text.data(), text.size()) != std::ssize(text) || fsync(fd) != 0 ||
      renameat(directory_fd_, kFormatDraft, directory_fd_, kFormatFile) != 0 ||
      fsync(directory_fd_) != 0) {
    return SystemError("write to it");
  }
  SyncAncestors(path_);
  return absl::OkStatus();
}

absl::Status DataDirectory::OpenAcknowledged() {
  acknowledged_fd_ = openat(directory_fd_, "ACKNOWLEDGED", O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  if (acknowledged_fd_ < 0) return SystemError("write to it");
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(acknowledged_fd_, "ACKNOWLEDGED"));
  // It is empty in a new store, and may hold anything after a power failure.
  if (!absl::SimpleAtoi(text, &acknowledged_at_open_)) acknowledged_at_open_ = 0;

  // Only its owner may read the records.
  if (mkdirat(directory_fd_, "rocksdb", 0700) != 0 && errno != EEXIST) {
    return SystemError("write to it");
  }
  return fsync(directory_fd_) == 0 ? absl::OkStatus() : SystemError("sync it");
}

void DataDirectory::NoteAcknowledged(uint64_t sequence) const {
  const std::string text = fmt::format("{:020}\n", sequence);
  // After a failure the number is only too low.
  [[maybe_unused]] const ssize_t written = pwrite(acknowledged_fd_, text.data(), text.size(), 0);
}

Erasure DataDirectory::LastErasure() const {
  Erasure erasure;
  return std::ifstream(path_ / kErasedFile) >> erasure.began >> erasure.sequence ? erasure
                                                                                 : Erasure();
}

void DataDirectory::NoteErasure(const Erasure& erasure) const {
  std::ofstream(path_ / kErasedFile) << erasure.began << ' ' << erasure.sequence << '\n';
}

}  // namespace perigee
