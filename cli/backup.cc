// perigee backup
#include <unistd.h>

#include "base/files.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/output_file.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/replies.h"
#include "perigee/v1/backups.pb.h"

namespace perigee {
namespace {

class BackupCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({{.name = "FILE",
                                   .value = "PATH",
                                   .help = "Where the backup goes; - is standard output",
                                   .set = Into(path_),
                                   .required = true}});
  }

  absl::StatusOr<int> Run() override {
    using std::filesystem::perms;
    ASSIGN_OR_RETURN(const Client client, connection_.Open());
    RETURN_IF_ERROR(WriteOutputFile(path_, perms::owner_read | perms::owner_write,
                                    [&](std::FILE* file) { return Receive(client, file); }));
    PrintAside(fmt::format("Backed up {} bytes.\n", WithCommas(bytes_)));
    return 0;
  }

 private:
  absl::Status Receive(const Client& client, std::FILE* file) {
    if (isatty(fileno(file)) != 0) return Error(kFileError, "a backup is not for a terminal");
    v1::TakeBackupResponse reply;
    ProgressLine progress;
    const auto take = [&]() -> absl::Status {
      const std::string& data = reply.data();
      if (std::fwrite(data.data(), 1, data.size(), file) != data.size()) {
        return CannotWriteOutput(path_);
      }
      bytes_ += data.size();
      progress.Show(fmt::format("{} MiB", WithCommas(bytes_ >> 20)));
      return absl::OkStatus();
    };
    // No patience: a second call would be another backup.
    return ForEachReply(client, "Backups.Take", v1::TakeBackupRequest(), reply, {}, take);
  }

  Connection connection_;
  std::string path_;
  uint64_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeBackupCommand() { return std::make_unique<BackupCommand>(); }

}  // namespace perigee
