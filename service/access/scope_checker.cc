#include "service/access/scope_checker.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "base/text.h"
#include "runtime/jmespath/expression.h"
#include "runtime/jmespath/failure.h"
#include "runtime/jmespath/lexer.h"

namespace perigee {
namespace {

using google::protobuf::FieldDescriptor;

absl::Status CheckCatalog(const Principal& principal, const std::string& catalog) {
  if (principal.catalogs.Has(catalog)) return absl::OkStatus();
  return Error(kPermissionDenied, "'{}' may not use catalog {}", principal.name, Quote(catalog));
}

}  // namespace

ScopeChecker::Meaning ScopeChecker::MeaningOf(const FieldDescriptor& field) {
  // By "Message.field", or else by "field".
  static const std::map<std::string, Meaning> kMeanings = {
      {"namespace", Meaning::kNamespace},
      {"catalog", Meaning::kCatalog},
      {"Catalog.name", Meaning::kCatalog},
      {"function", Meaning::kFunction},
      {"filter_function", Meaning::kFunction},
      {"module_function", Meaning::kFunction},
      {"Function.name", Meaning::kFunction},
      {"AlterFunctionRequest.name", Meaning::kFunction},
      {"DropFunctionRequest.name", Meaning::kFunction},
      {"GetFunctionRequest.name", Meaning::kFunction},
      {"jmespath", Meaning::kExpression},
      {"filter", Meaning::kExpression},
      {"expression", Meaning::kExpression},
      {"explode", Meaning::kExpression},
      {"ColumnsEntry.value", Meaning::kExpression},
  };
  auto found = kMeanings.find(field.containing_type()->name() + "." + field.name());
  if (found == kMeanings.end()) found = kMeanings.find(field.name());
  return found == kMeanings.end() ? Meaning::kNothing : found->second;
}

void ScopeChecker::Learn(const google::protobuf::Descriptor& type) {
  if (!fields_.try_emplace(&type).second) return;
  std::vector<Field> fields;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (const auto* inner = field->message_type()) {
      Learn(*inner);
      if (!fields_[inner].empty()) fields.push_back({field, Meaning::kMessage});
    } else if (field->type() == FieldDescriptor::TYPE_STRING &&
               MeaningOf(*field) != Meaning::kNothing) {
      fields.push_back({field, MeaningOf(*field)});
    }
  }
  fields_[&type] = std::move(fields);
}

absl::Status ScopeChecker::Check(const Principal& principal,
                                 const google::protobuf::Message& message) const {
  const google::protobuf::Reflection& in = *message.GetReflection();
  std::string scratch;
  for (const Field& field : fields_.at(message.GetDescriptor())) {
    const FieldDescriptor* which = field.descriptor;
    const bool repeated = which->is_repeated();
    const int count = repeated ? in.FieldSize(message, which) : int{in.HasField(message, which)};
    for (int i = 0; i < count; ++i) {
      if (field.meaning == Meaning::kMessage) {
        RETURN_IF_ERROR(Check(principal, repeated ? in.GetRepeatedMessage(message, which, i)
                                                  : in.GetMessage(message, which)));
      } else {
        RETURN_IF_ERROR(CheckText(principal, field,
                                  repeated
                                      ? in.GetRepeatedStringReference(message, which, i, &scratch)
                                      : in.GetStringReference(message, which, &scratch)));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ScopeChecker::CheckText(const Principal& principal, const Field& field,
                                     const std::string& text) const {
  if (field.meaning == Meaning::kNamespace) {
    if (text.empty() || principal.namespaces.Has(text)) return absl::OkStatus();
    return Error(kPermissionDenied, "'{}' may not use namespace {}", principal.name, Quote(text));
  }
  if (principal.catalogs.all) return absl::OkStatus();
  if (field.meaning == Meaning::kExpression) return CheckExpression(principal, text);
  // A bare name and "module.function" are in no catalog.
  if (field.meaning == Meaning::kFunction && std::ranges::count(text, '.') < 2) {
    return absl::OkStatus();
  }
  return CheckCatalog(principal, absl::AsciiStrToLower(text.substr(0, text.find('.'))));
}

absl::Status ScopeChecker::CheckExpression(const Principal& principal,
                                           const std::string& text) const {
  using jmespath::Symbol;
  constexpr std::array kFullCall = {Symbol::kName, Symbol::kDot,  Symbol::kName,
                                    Symbol::kDot,  Symbol::kName, Symbol::kOpenParen};
  // What the lexer cannot take does not compile either, and the compiler says why.
  if (text.size() > jmespath::kMaxExpressionBytes) return absl::OkStatus();
  const auto tokens = jmespath::Catching([&] { return jmespath::Tokenize(WithoutBom(text)); });
  if (!tokens.ok()) return absl::OkStatus();
  for (std::span rest(*tokens); rest.size() >= kFullCall.size(); rest = rest.subspan(1)) {
    if (std::ranges::equal(rest.first(kFullCall.size()), kFullCall, {}, &jmespath::Token::symbol)) {
      // Otherwise it is a path, and a call by a bare name.
      const std::string first = absl::AsciiStrToLower(std::string(rest.front().text));
      if (is_catalog_(first)) RETURN_IF_ERROR(CheckCatalog(principal, first));
    }
  }
  return absl::OkStatus();
}

}  // namespace perigee
