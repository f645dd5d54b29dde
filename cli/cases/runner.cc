#include "cli/cases/runner.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/connection.h"
#include "cli/messages.h"
#include "cli/print.h"
#include "google/protobuf/empty.pb.h"
#include "perigee/v1/executor.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "record/ttl.h"

namespace perigee {
namespace {

constexpr int64_t kTtlToleranceSeconds = 10;
constexpr size_t kMaxShownBytes = 2000;

SetName CaseSet() { return {"test", "demo"}; }
Value CaseKey() { return Value::String("k"); }

// Whether a failure is the server's or the way to it, and so is no outcome of a case.
bool IsTrouble(const absl::Status& status) {
  return !status.ok() && (absl::IsUnavailable(status) || absl::IsUnauthenticated(status) ||
                          absl::IsPermissionDenied(status) || ReasonOf(status).empty());
}

std::string Mismatch(std::string_view what, std::string_view expected, std::string_view actual) {
  return fmt::format("  {}\n    expected  {}\n    actual    {}\n", what,
                     ForTerminal(Printable(expected, kMaxShownBytes)),
                     ForTerminal(Printable(actual, kMaxShownBytes)));
}

// `actual` is the function's result, or why the call or the registration failed.
std::string CompareOutcome(const Case& test, bool at_registration,
                           const absl::StatusOr<Value>& actual) {
  const std::string_view message = MessageOf(actual.status());
  std::string expected = test.result ? ToJson(*test.result) : "success";
  // As JSON, because that has one spelling for every NaN.
  bool same = actual.ok() && (!test.result || expected == ToJson(*actual));
  if (const std::optional<CaseError>& error = test.error) {
    expected = error->at_registration ? "an error at registration" : "an error";
    if (!error->reason.empty()) expected += " with the reason " + error->reason;
    if (!error->contains.empty()) expected += " that contains: " + error->contains;
    same = !actual.ok() && at_registration == error->at_registration &&
           message.find(error->contains) != message.npos &&
           (error->reason.empty() || error->reason == ReasonOf(actual.status()));
  }
  if (same) return "";
  if (actual.ok()) return Mismatch("result", expected, at_registration ? "none" : ToJson(*actual));
  return Mismatch(
             "result", expected,
             fmt::format("an error{}: {}", at_registration ? " at registration" : "", message)) +
         FormatFacts(actual.status(), "              ");
}

std::string CompareRecord(const std::optional<CaseRecord>& expected,
                          const std::optional<CaseRecord>& actual) {
  const auto bins = [](const std::optional<CaseRecord>& record) {
    return !record ? "no record" : record->bins ? ToJson(*record->bins) : "a record";
  };
  if (expected.has_value() != actual.has_value()) {
    return Mismatch("record", bins(expected), bins(actual));
  }
  std::string report;
  if (!expected) return report;
  if (expected->bins && bins(expected) != bins(actual)) {
    report += Mismatch("bins", bins(expected), bins(actual));
  }
  if (expected->generation && expected->generation != actual->generation) {
    report += Mismatch("generation", std::to_string(*expected->generation),
                       std::to_string(*actual->generation));
  }
  if (const std::optional<int64_t> ttl = expected->ttl) {
    const int64_t tolerance = *ttl < 0 || *actual->ttl < 0 ? 0 : kTtlToleranceSeconds;
    if (*ttl < *actual->ttl - tolerance || *ttl > *actual->ttl + tolerance) {
      report += Mismatch("ttl", std::to_string(*ttl), std::to_string(*actual->ttl));
    }
  }
  return report;
}

}  // namespace

absl::StatusOr<std::string> CaseRunner::Run(const Case& test) {
  ASSIGN_OR_RETURN(const std::vector<ModuleSource> modules, ClaimModules(test));
  absl::Status registered = RegisterModules(client_, modules).status();
  if (IsTrouble(registered)) return registered;
  if (!registered.ok()) return CompareOutcome(test, /*at_registration=*/true, registered);
  if (test.error && test.error->at_registration) {
    return CompareOutcome(test, /*at_registration=*/true, Value());
  }

  ASSIGN_OR_RETURN(std::string cold, RunOnce(test));
  if (!cold.empty()) return cold;
  ASSIGN_OR_RETURN(std::string warm, RunOnce(test));
  if (warm.empty()) return warm;
  return "  Only the second call failed: the first left something in the module's state.\n" + warm;
}

absl::StatusOr<std::vector<ModuleSource>> CaseRunner::ClaimModules(const Case& test) {
  std::vector<ModuleSource> wanted = test.dependencies;
  wanted.push_back(test.module);
  std::set<std::string> names;
  for (const ModuleSource& module : wanted) names.insert(module.name);
  RETURN_IF_ERROR(RemoveModulesExcept(names));

  std::vector<ModuleSource> changes;
  for (ModuleSource& module : wanted) {
    v1::GetModuleRequest request;
    request.set_name(Printable(module.name, module.name.size()));
    const auto live = client_.Call<v1::Module>("Modules.Get", request, kCallTimeout);
    // A bad name fails again at registration, where it is the case's outcome.
    if (!absl::IsNotFound(live.status()) && !absl::IsInvalidArgument(live.status())) {
      RETURN_IF_ERROR(live.status());
      const bool same = SourceOf(*live) == module.source;
      if (!own_modules_.contains(module.name)) {
        if (same) continue;
        return Error(kWouldOverwrite,
                     "the server has another module named {}, and the cases would replace it: "
                     "remove it, or leave out --addr",
                     Quote(module.name));
      }
      // Only a new version gets a cold state, with its dependencies loaded anew.
      if (same && module.name != test.module.name) continue;
      if (same) module.source += ' ';
    }
    if (!absl::IsInvalidArgument(live.status())) own_modules_.insert(module.name);
    changes.push_back(std::move(module));
  }
  return changes;
}

absl::Status CaseRunner::RemoveModulesExcept(const std::set<std::string>& kept) {
  for (const std::string& name : std::set(own_modules_)) {
    if (kept.contains(name)) continue;
    v1::DeleteModuleRequest request;
    request.set_name(name);
    const auto reply =
        client_.Call<google::protobuf::Empty>("Modules.Delete", request, kCallTimeout);
    if (!absl::IsNotFound(reply.status())) RETURN_IF_ERROR(reply.status());
    own_modules_.erase(name);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> CaseRunner::RunOnce(const Case& test) {
  ASSIGN_OR_RETURN(const std::optional<CaseRecord> existing, FetchRecord());
  if (existing) {
    return Error(kWouldOverwrite,
                 "the server has a record 'k' in test.demo, and the cases would overwrite it: "
                 "delete it, or leave out --addr");
  }
  if (test.before) {
    auto put = RequestFor<v1::PutRequest>(CaseSet());
    put.set_if_generation(0);
    WriteKey(CaseKey(), *put.mutable_record()->mutable_key());
    WriteBins(test.before->bins->view().as_map(), v1::FORMAT_MSGPACK, *put.mutable_record());
    put.mutable_record()->set_ttl(test.before->ttl.value_or(kTtlDefault));
    const auto stored = client_.Call<v1::RecordResult>("Records.Put", put, kCallTimeout);
    if (absl::IsInvalidArgument(stored.status())) {
      return LinesForTerminal(fmt::format("'before': {}", MessageOf(stored.status())), "  ");
    }
    RETURN_IF_ERROR(stored.status());
  }
  owns_record_ = true;

  auto apply = RequestFor<v1::ApplyRequest>(CaseSet(), CaseKey());
  apply.set_function(Printable(test.module.name + "." + test.function, kMaxShownBytes));
  for (const Value& arg : test.args) WriteValue(arg, v1::FORMAT_MSGPACK, *apply.add_args());
  apply.mutable_options()->set_ttl(test.policy_ttl);
  apply.mutable_options()->set_log(true);
  const auto reply = client_.Call<v1::ApplyResult>("Executor.Apply", apply, kCallTimeout);
  if (IsTrouble(reply.status())) return reply.status();
  std::string report = CompareOutcome(test, /*at_registration=*/false,
                                      reply.ok() ? FromWire(reply->result()) : reply.status());

  ASSIGN_OR_RETURN(const std::optional<CaseRecord> after, FetchRecord());
  if (test.checks_after) report += CompareRecord(test.after, after);
  if (!report.empty() && reply.ok()) {
    for (const v1::LogLine& line : reply->log()) {
      report += LinesForTerminal(line.level() + ": " + line.text(), "  ");
    }
  }
  RETURN_IF_ERROR(RemoveRecord());
  return report;
}

absl::StatusOr<std::optional<CaseRecord>> CaseRunner::FetchRecord() {
  const auto reply = client_.Call<v1::RecordResult>(
      "Records.Get", RequestFor<v1::GetRequest>(CaseSet(), CaseKey()), kCallTimeout);
  if (absl::IsNotFound(reply.status())) return std::nullopt;
  RETURN_IF_ERROR(reply.status());
  ASSIGN_OR_RETURN(Value bins, BinsOf(reply->record()));
  return CaseRecord{std::move(bins), reply->record().generation(), reply->record().ttl()};
}

absl::Status CaseRunner::RemoveRecord() {
  if (!owns_record_) return absl::OkStatus();
  const auto reply = client_.Call<v1::RecordResult>(
      "Records.Delete", RequestFor<v1::DeleteRequest>(CaseSet(), CaseKey()), kCallTimeout);
  if (!absl::IsNotFound(reply.status())) RETURN_IF_ERROR(reply.status());
  owns_record_ = false;
  return absl::OkStatus();
}

absl::Status CaseRunner::CleanUp() {
  absl::Status status = RemoveRecord();
  status.Update(RemoveModulesExcept({}));
  return status;
}

}  // namespace perigee
