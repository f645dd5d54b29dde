#include "cli/module_files.h"

#include <absl/strings/ascii.h>

#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "cli/connection.h"
#include "cli/print.h"
#include "runtime/lua/libraries/protobuf/schema_names.h"
#include "service/wire/wire.h"

namespace perigee {

absl::StatusOr<ModuleSource> ReadModuleFile(const std::string& path) {
  const std::filesystem::path file(path);
  const std::string ending = absl::AsciiStrToLower(file.extension().string());
  ModuleSource module{.name = file.stem().string() + (ending == ".lua" ? "" : ending)};
  const auto read = lua::IsDescriptorSet(module.name) ? ReadUserFile : ReadUserText;
  ASSIGN_OR_RETURN(module.source, read(path, kMaxRequestBytes));
  module.path = path;
  return module;
}

absl::StatusOr<std::vector<std::string>> ModulePathsIn(const std::string& directory) {
  std::vector<std::string> paths;
  for (const std::string_view ending : lua::kModuleFileSuffixes) {
    ASSIGN_OR_RETURN(const std::vector<std::string> found, FilesIn(directory, std::string(ending)));
    paths.insert(paths.end(), found.begin(), found.end());
  }
  return paths;
}

absl::StatusOr<std::vector<ModuleSource>> ReadModules(const std::vector<std::string>& paths) {
  std::vector<ModuleSource> modules;
  for (const std::string& path : paths) {
    std::vector<std::string> files = {path};
    if (std::error_code unreadable; std::filesystem::is_directory(path, unreadable)) {
      ASSIGN_OR_RETURN(files, ModulePathsIn(path));
    }
    for (const std::string& file : files) {
      ASSIGN_OR_RETURN(modules.emplace_back(), ReadModuleFile(file));
    }
  }
  return modules;
}

absl::StatusOr<std::vector<v1::Module>> RegisterModules(const Client& client,
                                                        std::span<const ModuleSource> modules) {
  v1::BatchRegisterRequest request;
  for (const ModuleSource& module : modules) {
    v1::RegisterRequest& one = *request.add_modules();
    one.set_name(Printable(module.name, module.name.size()));
    *(IsUtf8(module.source) ? one.mutable_source() : one.mutable_raw_source()) = module.source;
  }
  ASSIGN_OR_RETURN(const auto reply, client.Call<v1::BatchRegisterResponse>("Modules.BatchRegister",
                                                                            request, kCallTimeout));
  return std::vector(reply.modules().begin(), reply.modules().end());
}

std::vector<std::string> WarningsOf(const ModuleSource& source, const v1::Module& registered) {
  std::vector<std::string> lines;
  for (const v1::Warning& warning : registered.warnings()) {
    lines.push_back(ForTerminal(
        fmt::format("{}:{}: warning: {}", source.path, warning.line(), warning.message())));
  }
  return lines;
}

void PrintWarnings(const ModuleSource& source, const v1::Module& registered) {
  for (const std::string& line : WarningsOf(source, registered)) PrintAside(line + "\n");
}

const std::string& SourceOf(const v1::Module& module) {
  return module.code_case() == v1::Module::kRawSource ? module.raw_source() : module.source();
}

}  // namespace perigee
