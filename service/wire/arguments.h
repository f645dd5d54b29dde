#pragma once

#include <absl/container/inlined_vector.h>
#include <google/protobuf/repeated_ptr_field.h>

#include <span>
#include <string>
#include <vector>

#include "service/wire/wire.h"

namespace perigee {

inline constexpr size_t kMaxArguments = 1000;

// Writes a request's `args` or `args_json`, whichever it has, to `out` as a list.
absl::Status ReadArguments(const google::protobuf::RepeatedPtrField<v1::Value>& args,
                           const std::string& args_json, ValueWriter& out);

// Refuses anything but a list of at most kMaxArguments.
absl::Status CheckArguments(ValueView args);

using ArgumentViews = absl::InlinedVector<ValueView, 8>;

inline void SplitArguments(ValueView list, ArgumentViews& args) {
  args.clear();
  for (const ValueView arg : list.as_list()) args.push_back(arg);
}

// Reads one call's list of arguments into `scratch`, and points `args` at them.
absl::Status ReadArgumentList(const v1::Value& list, ValueWriter& scratch, ArgumentViews& args);

// The arguments that all the calls of a query or a job share.
class Arguments {
 public:
  static absl::StatusOr<Arguments> Read(const google::protobuf::RepeatedPtrField<v1::Value>& args,
                                        const std::string& args_json);

  std::span<const ValueView> views() const { return views_; }

 private:
  ValueWriter list_;
  std::vector<ValueView> views_;
};

}  // namespace perigee
