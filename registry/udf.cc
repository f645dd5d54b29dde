#include "registry/udf.h"

#include <algorithm>

#include "base/text.h"
#include "record/limits.h"
#include "registry/functions/functions.h"
#include "registry/modules.h"
#include "runtime/lua/stream.h"

namespace perigee {
namespace {

bool IsFullName(std::string_view name) { return std::ranges::count(name, '.') == 2; }

// Under which a snapshot remembers an older version.
std::string OlderVersionKey(const Definition& live, uint32_t version) {
  return fmt::format("{}@{}", live.name, version);
}

absl::StatusOr<Udf> FindNamespacedUdf(const Snapshot& snapshot, std::string_view name,
                                      uint32_t version) {
  ASSIGN_OR_RETURN(auto live, Linker(snapshot).FindRecordUdf(name));
  if (version != 0 && live->overloads().size() > 1) {
    return Error(kAmbiguousCall, "{} has several overloads, so no version can be pinned",
                 live->name());
  }
  if (version == 0 || version == live->version()) return Udf(std::move(live));
  const std::string key = OlderVersionKey(*live->overloads().front().definition, version);
  return Udf(std::static_pointer_cast<const Overloads>(snapshot.Recall(key)));
}

absl::StatusOr<Udf> FetchNamespacedUdf(const Registry& registry, const Snapshot& snapshot,
                                       std::string_view name, uint32_t version) {
  ASSIGN_OR_RETURN(const auto live, Linker(snapshot).FindRecordUdf(name));
  ASSIGN_OR_RETURN(const FunctionId id,
                   FunctionId::Parse(live->overloads().front().declaration.ToString()));
  ASSIGN_OR_RETURN(const DefinitionPtr older, GetFunction(registry, id, version));
  ASSIGN_OR_RETURN(auto linked, Linker(snapshot).LinkAlone(older));
  if (!linked->overloads().front().declaration.record) {
    return Error(kInvalidRequest, "version {} of {} is scalar", version, id.name);
  }
  snapshot.Remember(OlderVersionKey(*older, version), linked);
  return Udf(std::move(linked));
}

// `failure`, with the full name of a function that may have been meant.
absl::Status WithFullName(absl::Status failure, const Snapshot& snapshot, std::string_view name) {
  const std::vector<std::string> names =
      Linker(snapshot).FullNamesOf(name.substr(name.rfind('.') + 1));
  if (names.empty()) return failure;
  return WithContext(failure, fmt::format("call {} by its full name", names.front()));
}

}  // namespace

uint32_t Udf::version() const {
  return program ? static_cast<uint32_t>(program->module().version) : overloads->version();
}

std::unique_ptr<RecordRunner> Udf::NewRunner() const {
  if (program != nullptr) return std::make_unique<lua::Runner>(*program, function);
  return std::make_unique<OverloadRunner>(*overloads);
}

std::unique_ptr<StreamRunner> Udf::NewStreamRunner() const {
  return program != nullptr ? std::make_unique<lua::Stream>(*program, function) : nullptr;
}

std::string Udf::concurrency_key() const {
  return program ? program->module().name : overloads->uses().ConcurrencyKey();
}

void Udf::AddTo(Linker& linker) const {
  program ? linker.AddModule(program->module().name) : linker.Add(overloads);
}

absl::StatusOr<Udf> FindUdf(const Snapshot& snapshot, std::string_view name, uint32_t version) {
  if (IsFullName(name)) return FindNamespacedUdf(snapshot, name, version);
  const size_t dot = name.find('.');
  if (dot == std::string_view::npos || dot == 0 || dot + 1 == name.size()) {
    return WithFullName(
        Error(kInvalidRequest, "a function is named as module.function, not {}", Quote(name)),
        snapshot, name);
  }
  const std::string_view function = name.substr(dot + 1);
  if (function.size() > kMaxNameBytes) {
    return Error(kLimitExceeded, "the function name has {} bytes; the limit is {}", function.size(),
                 kMaxNameBytes);
  }
  auto program = snapshot.FindProgram(name.substr(0, dot), version);
  if (!program.ok()) return WithFullName(program.status(), snapshot, name);
  return Udf{*std::move(program), std::string(function)};
}

absl::StatusOr<Udf> FetchUdf(const Registry& registry, std::string_view name, uint32_t version) {
  const std::shared_ptr<const Snapshot> snapshot = registry.snapshot();
  ASSIGN_OR_RETURN(Udf udf, FindUdf(*snapshot, name, version));
  if (udf.pinned()) return udf;
  if (IsFullName(name)) return FetchNamespacedUdf(registry, *snapshot, name, version);
  ASSIGN_OR_RETURN(const DefinitionPtr module,
                   GetModule(registry, name.substr(0, name.find('.')), version));
  udf.program = snapshot->Adopt(*module);
  return udf;
}

}  // namespace perigee
