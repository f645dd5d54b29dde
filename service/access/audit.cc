#include "service/access/audit.h"

#include <algorithm>

#include "base/text.h"
#include "service/ops/log.h"

namespace perigee {
namespace {

// Adds those of the fields that say what a message is about which `fields` lacks.
void AddSubject(const google::protobuf::Message& message, std::vector<LogField>& fields) {
  using google::protobuf::FieldDescriptor;
  constexpr size_t kMaxSubjectBytes = 600;
  const google::protobuf::Reflection& in = *message.GetReflection();
  for (const char* name : {"id", "name", "version", "sha256", "namespace", "set", "to_set",
                           "function", "rate_limit"}) {
    const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr || field->is_repeated() || !in.HasField(message, field) ||
        std::ranges::count(fields, std::string_view(name), &LogField::name) > 0) {
      continue;
    }
    if (field->type() == FieldDescriptor::TYPE_STRING) {
      fields.push_back({name, Printable(in.GetString(message, field), kMaxSubjectBytes)});
    } else if (field->type() == FieldDescriptor::TYPE_UINT32) {
      fields.push_back({name, std::to_string(in.GetUInt32(message, field))});
    } else if (field->type() == FieldDescriptor::TYPE_MESSAGE) {
      AddSubject(in.GetMessage(message, field), fields);
    }
  }
}

}  // namespace

void Audit(const AuditedCall& call, const absl::Status& outcome) {
  // When --register fails, the server says so itself and does not start.
  if (!outcome.ok() && !call.peer.starts_with("ipv")) return;
  std::vector<LogField> fields = {
      {"method", std::string(call.rule.method)},
      {"principal", call.principal != nullptr ? call.principal->name : "(anonymous)"},
      {"peer", call.peer},
      {"outcome", outcome.ok() ? "OK" : ReasonOf(outcome)},
  };
  if (call.request != nullptr && outcome.ok()) {
    // A batch gets an entry for each thing that it has changed.
    const auto* batch = call.response->GetDescriptor()->FindFieldByName("modules");
    const google::protobuf::Reflection& in = *call.response->GetReflection();
    for (int i = 0; batch != nullptr && i < in.FieldSize(*call.response, batch); ++i) {
      std::vector<LogField> own = fields;
      AddSubject(in.GetRepeatedMessage(*call.response, batch, i), own);
      Log(Severity::kInfo, "audit", own);
    }
    if (batch != nullptr) return;
    AddSubject(*call.response, fields);
  }
  if (call.request != nullptr) AddSubject(*call.request, fields);
  Log(Severity::kInfo, "audit", fields);
}

}  // namespace perigee
