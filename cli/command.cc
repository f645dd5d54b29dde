#include "cli/command.h"

namespace perigee {

// Each is in the file of its name.
std::unique_ptr<Command> MakeBackupCommand();
std::unique_ptr<Command> MakeRestoreCommand();
std::unique_ptr<Command> MakePackageCommand();
std::unique_ptr<Command> MakeRegisterCommand();
std::unique_ptr<Command> MakeRunCommand();
std::unique_ptr<Command> MakeExportCommand();
std::unique_ptr<Command> MakeImportCommand();
std::unique_ptr<Command> MakeServeCommand();
std::unique_ptr<Command> MakeShellCommand();
std::unique_ptr<Command> MakeTestCommand();
std::unique_ptr<Command> MakeTransformCommand();

std::vector<Subcommand> Subcommands() {
  return {
      {"serve", "Run the server", MakeServeCommand},
      {"shell", "Run aql-style statements on a server", MakeShellCommand},
      {"register", "Register modules on a server, all or none", MakeRegisterCommand},
      {"run", "Run a Lua function on one record, with no server", MakeRunCommand},
      {"test", "Check Lua modules against case files", MakeTestCommand},
      {"transform", "Reshape JSON records with JMESPath", MakeTransformCommand},
      {"package", "Build and check a package of transforms", MakePackageCommand},
      {"import", "Load JSON Lines into a set", MakeImportCommand},
      {"export", "Save a set as JSON Lines", MakeExportCommand},
      {"backup", "Save all of a running server's file: store", MakeBackupCommand},
      {"restore", "Make a new file: store of a backup", MakeRestoreCommand},
  };
}

}  // namespace perigee
