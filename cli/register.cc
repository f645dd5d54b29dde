// perigee register
#include "base/files.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/module_files.h"
#include "cli/print.h"

namespace perigee {
namespace {

class RegisterCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({{.name = "PATH",
                                   .help = "Modules, or directories of them",
                                   .set = Into(paths_),
                                   .repeated = true,
                                   .required = true}});
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const std::vector<ModuleSource> modules, ReadModules(paths_));
    if (modules.empty()) return Error(kFileError, "there are no modules to register");
    ASSIGN_OR_RETURN(const Client client, connection_.Open());
    const auto registered = RegisterModules(client, modules);
    if (!registered.ok()) {
      PrintError(WithContext(registered.status(), "Error"), /*with_facts=*/true);
      return 1;
    }
    for (size_t i = 0; i < modules.size(); ++i) {
      const v1::Module& module = (*registered)[i];
      PrintWarnings(modules[i], module);
      Print(fmt::format("{} is at version {}\n", ForTerminal(module.name()), module.version()));
    }
    return 0;
  }

 private:
  Connection connection_;
  std::vector<std::string> paths_;
};

}  // namespace

std::unique_ptr<Command> MakeRegisterCommand() { return std::make_unique<RegisterCommand>(); }

}  // namespace perigee
