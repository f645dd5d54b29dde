// Registering Lua modules from files.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "perigee/v1/modules.pb.h"
#include "service/transport/grpc/client.h"

namespace perigee {

struct ModuleSource {
  std::string name;
  std::string source;
  std::string path{};  // Empty if it is from no file.
};

// The module is named after the file.
absl::StatusOr<ModuleSource> ReadModuleFile(const std::string& path);
// The files directly in `directory` that are modules.
absl::StatusOr<std::vector<std::string>> ModulePathsIn(const std::string& directory);
// Each path is a module's file, or a directory of them.
absl::StatusOr<std::vector<ModuleSource>> ReadModules(const std::vector<std::string>& paths);

// All or none, whichever way they require each other. The results are in the same order.
absl::StatusOr<std::vector<v1::Module>> RegisterModules(const Client& client,
                                                        std::span<const ModuleSource> modules);

// "PATH:LINE: warning: MESSAGE" for each warning that registering `source` gave.
std::vector<std::string> WarningsOf(const ModuleSource& source, const v1::Module& registered);
void PrintWarnings(const ModuleSource& source, const v1::Module& registered);

// Of a reply to Modules.Get.
const std::string& SourceOf(const v1::Module& module);

}  // namespace perigee
