// Running cases on a server, which may hold other people's data.
#pragma once

#include <set>
#include <string>

#include "cli/cases/case.h"
#include "service/transport/grpc/client.h"

namespace perigee {

inline constexpr Reason kWouldOverwrite{absl::StatusCode::kAlreadyExists, "WOULD_OVERWRITE"};

// It changes only the modules that it registered itself, and the record that it wrote.
class CaseRunner {
 public:
  explicit CaseRunner(Client client) : client_(std::move(client)) {}

  // Runs the case on a cold Lua state, then on a warm one. Returns what was not as expected, as
  // lines to show; none if it passed. An error means that no more cases can run.
  absl::StatusOr<std::string> Run(const Case& test);

  // Removes whatever the cases have left on the server.
  absl::Status CleanUp();

 private:
  // The modules of `test` that must be registered.
  absl::StatusOr<std::vector<ModuleSource>> ClaimModules(const Case& test);
  absl::Status RemoveModulesExcept(const std::set<std::string>& kept);
  absl::StatusOr<std::string> RunOnce(const Case& test);
  absl::StatusOr<std::optional<CaseRecord>> FetchRecord();
  absl::Status RemoveRecord();

  Client client_;
  std::set<std::string> own_modules_;
  bool owns_record_ = false;
};

}  // namespace perigee
