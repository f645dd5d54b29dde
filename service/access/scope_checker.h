#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "service/access/principal.h"

namespace perigee {

// Keeps a limited principal within its namespaces and catalogs, by what a message names in any of
// its fields. It knows fields by their names, so it also covers messages that are added later.
// Thread-safe once every type has been learnt.
class ScopeChecker {
 public:
  enum class Meaning : uint8_t { kNothing, kNamespace, kCatalog, kFunction, kExpression, kMessage };

  // What a field of text names.
  static Meaning MeaningOf(const google::protobuf::FieldDescriptor& field);

  explicit ScopeChecker(std::function<bool(std::string_view)> is_catalog)
      : is_catalog_(std::move(is_catalog)) {}

  // Prepares for messages of this type, and of those within it.
  void Learn(const google::protobuf::Descriptor& type);

  absl::Status Check(const Principal& principal, const google::protobuf::Message& message) const;

 private:
  struct Field {
    const google::protobuf::FieldDescriptor* descriptor;
    Meaning meaning;
  };

  absl::Status CheckText(const Principal& principal, const Field& field,
                         const std::string& text) const;
  absl::Status CheckExpression(const Principal& principal, const std::string& text) const;

  std::function<bool(std::string_view)> is_catalog_;
  // Only the fields that name something, or that hold one that does.
  std::unordered_map<const google::protobuf::Descriptor*, std::vector<Field>> fields_;
};

}  // namespace perigee
