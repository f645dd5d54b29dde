#include "runtime/jmespath/signature.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.h"

namespace perigee::jmespath {
namespace {

constexpr int kMaxConstraintDepth = 8;

// In the order of Type.
constexpr std::array<std::string_view, 9> kTypeNames = {
    "null", "boolean", "number", "number", "string", "bytes", "geojson", "array", "object"};

uint32_t TypesNamed(std::string_view name) {
  if (name == "integer") return 1U << static_cast<int>(Type::kInt);
  uint32_t types = 0;
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    if (name == kTypeNames[i] || name == "any") types |= 1U << i;
  }
  return types;
}

bool DropPrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Such as "number" or "array[number|string]".
std::string TypeWithElements(ValueView value) {
  std::string text(TypeOf(value));
  if (!value.is(Type::kList) || value.as_list().empty()) return text;
  uint32_t seen = 0;
  for (const ValueView element : value.as_list()) {
    if ((seen >> static_cast<int>(element.type()) & 1) != 0) continue;
    text.append(seen == 0 ? "[" : "|").append(TypeOf(element));
    seen |= TypesNamed(TypeOf(element));
  }
  return text + "]";
}

}  // namespace

std::string_view TypeOf(ValueView value) { return kTypeNames[static_cast<size_t>(value.type())]; }

absl::StatusOr<Constraint> Constraint::Parse(std::string_view text) {
  std::string compact;
  for (const unsigned char c : text) {
    if (std::isspace(c) == 0) compact += static_cast<char>(std::tolower(c));
  }
  Constraint constraint;
  std::string_view rest = compact;
  const bool read = DropPrefix(rest, "expression") || constraint.ReadAlternatives(rest, 0);
  constraint.text_ = compact.substr(0, compact.size() - rest.size());
  constraint.optional_ = DropPrefix(rest, "?");
  constraint.variadic_ = DropPrefix(rest, "...");
  if (read && rest.empty()) return constraint;
  return Error(kInvalidValue,
               "{} is not an argument constraint: write any, null, boolean, number, integer, "
               "string, bytes, geojson, object, array or array[TYPE], with | between "
               "alternatives, then ? if it is optional and ... if it repeats",
               Quote(text));
}

bool Constraint::ReadAlternatives(std::string_view& text, int depth) {
  do {
    if (DropPrefix(text, "array[")) {
      if (depth == kMaxConstraintDepth ||
          !elements_.emplace_back().ReadAlternatives(text, depth + 1) || !DropPrefix(text, "]")) {
        return false;
      }
      continue;
    }
    const std::string_view name = text.substr(0, text.find_first_of("|]?."));
    if (TypesNamed(name) == 0) return false;
    types_ |= TypesNamed(name);
    text.remove_prefix(name.size());
  } while (DropPrefix(text, "|"));
  return true;
}

bool Constraint::AcceptsElements(ValueView value) const {
  return value.is(Type::kList) && std::ranges::any_of(elements_, [value](const Constraint& each) {
           for (const ValueView element : value.as_list()) {
             if (!each.Accepts(element)) return false;
           }
           return true;
         });
}

std::string Constraint::ToString() const {
  return text_ + (optional_ ? "?" : "") + (variadic_ ? "..." : "");
}

absl::StatusOr<Signature> Signature::Parse(std::string_view text) {
  Signature signature;
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) return signature;
  std::string_view rest = text;
  do {
    const std::string_view part = rest.substr(0, rest.find(','));
    rest.remove_prefix(part.size());
    ASSIGN_OR_RETURN(Constraint next, Constraint::Parse(part));
    if (!signature.parameters_.empty()) {
      const Constraint& last = signature.parameters_.back();
      if (last.variadic() || (last.optional() && !next.optional())) {
        return Error(kInvalidValue, "in {}, {} cannot follow {}", Quote(text), next.ToString(),
                     last.ToString());
      }
    }
    if (!next.optional()) ++signature.required_;
    signature.parameters_.push_back(std::move(next));
  } while (DropPrefix(rest, ","));
  return signature;
}

absl::Status Signature::CheckCount(std::string_view function, size_t count) const {
  const bool unbounded = !parameters_.empty() && parameters_.back().variadic();
  if (count >= required_ && (unbounded || count <= parameters_.size())) return absl::OkStatus();
  std::string expected = std::to_string(required_);
  if (unbounded) {
    expected += " or more";
  } else if (parameters_.size() > required_) {
    expected += fmt::format(" to {}", parameters_.size());
  }
  return WithFact(Error(kInvalidArity, "{}({}) takes {} argument{}, not {}", function, ToString(),
                        expected, expected == "1" ? "" : "s", count),
                  "function", function);
}

absl::Status Signature::CheckTypes(std::string_view function,
                                   std::span<const ValueView> args) const {
  for (size_t i = 0; i < args.size(); ++i) {
    if (at(i).Accepts(args[i]) || at(i).is_expression()) continue;
    return WithFact(Error(kInvalidType, "argument {} of {}() must be {}, not {}", i + 1, function,
                          at(i).types(), TypeWithElements(args[i])),
                    "function", function);
  }
  return absl::OkStatus();
}

std::string Signature::ToString() const {
  std::string text;
  for (const Constraint& parameter : parameters_) {
    text.append(text.empty() ? "" : ", ").append(parameter.ToString());
  }
  return text;
}

}  // namespace perigee::jmespath
