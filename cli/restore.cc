// perigee restore
#include <cerrno>
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/print.h"
#include "store/rocks/backup.h"

namespace perigee {
namespace {

class RestoreCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{.name = "FILE",
             .value = "PATH",
             .help = "What perigee backup wrote; - is standard input",
             .set = Into(path_),
             .required = true},
            {.name = "DIR",
             .value = "PATH",
             .help = "The new store's directory, which must be missing or empty",
             .set = Into(directory_),
             .required = true}};
  }

  absl::StatusOr<int> Run() override {
    // As --store spells it.
    constexpr std::string_view kScheme = "file:";
    if (directory_.starts_with(kScheme)) directory_.erase(0, kScheme.size());
    if (path_ != "-" && std::freopen(path_.c_str(), "rb", stdin) == nullptr) {
      return CannotRead(path_, errno);
    }
    const std::string shown = Printable(directory_, 1024);
    RETURN_IF_ERROR(WithContext(RestoreBackup(stdin, directory_),
                                fmt::format("cannot restore into '{}'", shown)));
    PrintAside(fmt::format("Restored. Serve it with --store file:{}\n", shown));
    return 0;
  }

 private:
  std::string path_;
  std::string directory_;
};

}  // namespace

std::unique_ptr<Command> MakeRestoreCommand() { return std::make_unique<RestoreCommand>(); }

}  // namespace perigee
